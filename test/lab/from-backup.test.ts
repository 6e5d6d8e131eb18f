import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { stringify } from 'yaml';
import { deleteAndExpectNothingLeft, expectNoSecretKept, mastersIn } from '../scenarios/shared/checks';
import { NEW } from '../scenarios/shared/world';
import { eventually } from '../support/eventually';
import {
  OBJECTS,
  ownedBy,
  PASSWORD,
  refusingWebhook,
  RIVAL,
  servedWebhook,
  SETTINGS_COUNT,
  WIDGET,
  WORKLOAD,
} from './from-backup-objects';
import { startWorld } from './world';

const SHAPE = { masters: 1, pools: [{ name: 'web', count: 1 }] };
const OTHER_RANGES = { cidr: '10.20.0.0/16', podCidr: '10.140.0.0/16', serviceCidr: '10.100.0.0/20' };
const READER = 'slipway-backup-reader';

describe("a cluster that is created from a deleted one's backup", () => {
  let world;
  let api;
  let kubectl;
  let backup;
  let stored;
  let spec;
  let result;
  beforeAll(async () => {
    world = await startWorld('from-backup');
  });
  afterAll(() => world?.stop());

  async function connectTo(name) {
    api = await world.apiFor(name);
    kubectl = world.kubectlFor(api);
  }
  function fileOf(name, content) {
    writeFileSync(path.join(world.folder, name), stringify(content));
    return path.join(world.folder, name);
  }
  const create = (...items) =>
    kubectl('create', '-f', fileOf('objects.yaml', { apiVersion: 'v1', kind: 'List', items }));
  const get = async (...args) =>
    JSON.parse(await kubectl('get', '--namespace', 'shop', '-o', 'json', ...args));
  const namesOf = async (...args) => (await get(...args)).items.map(({ metadata }) => metadata.name).sort();
  const onMaster = (script) => world.lab.exec(mastersIn(world.vms())[0], script);
  const originalsFiles = () =>
    readdirSync(path.join(world.settings.SLIPWAY_BACKUP_STORE, 'prod'), {
      recursive: true,
      withFileTypes: true,
    })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => [
        name,
        createHash('sha256')
          .update(readFileSync(path.join(parentPath, name)))
          .digest('hex'),
      ]);

  it('begins with an original that is backed up, and whose restore can be tried', async () => {
    await world.timed(
      'create the original',
      await world.slipway.create({ spec: world.spec({ name: 'prod', ...SHAPE }) }),
    );
    await connectTo('prod');
    await create(...OBJECTS);
    await kubectl('wait', '--for=condition=Established', 'crd/widgets.example.com');
    await create(WIDGET);
    await create(ownedBy(await get('widgets.v1.example.com', 'blue')), refusingWebhook(), servedWebhook());
    await kubectl(
      'patch',
      '--namespace',
      'shop',
      'serviceaccount',
      'default',
      '-p',
      '{"automountServiceAccountToken":false}',
    );
    await (await world.slipway.deploy({ name: 'prod', workload: WORKLOAD })).result();
    await api.rolledOut('web', 'shop');
    await eventually(
      'the claim is bound',
      async () => (await get('pvc', 'data-db-0')).status.phase === 'Bound',
    );
    ({ backup } = await (await world.slipway.backup({ name: 'prod' })).result());

    const { code, stdout } = await world.cli('restore', 'prod', '--dry-run');
    expect({ code, stdout }).toEqual({
      code: 0,
      stdout: expect.stringContaining(`It would use backup ${backup.id}`),
    });
    expect(stdout).toContain('has a quorum');
  });

  it("lists the backups once the original is deleted and Temporal's database is lost", async () => {
    await deleteAndExpectNothingLeft(world, 'prod');
    await world.loseTemporal();
    expect((await world.slipway.backups('prod')).map(({ kind }) => kind)).toEqual(['manual', 'create']);
    stored = originalsFiles();
  });

  it('is built at the next minor and in other ranges, although the worker is killed while the backup is open', async () => {
    const plain = world.spec({ name: 'phoenix', version: NEW, ...SHAPE });
    spec = { ...plain, addons: [RIVAL], network: { ...plain.network, ...OTHER_RANGES } };
    const operation = await world.slipway.create({ spec, fromBackup: 'prod' });
    const finished = world.timed('create from a backup, with one kill', operation);
    await eventually(
      'the backup is open',
      async () => (await onMaster(`test -e /run/slipway/backup-reader/ready`)).code === 0,
      900_000,
    );
    await world.killWorker();

    const inside = 'nsenter --net --target "$(cat /run/slipway/backup-reader/ready)"';
    expect((await onMaster(`${inside} ip -o link show up | cut -d : -f 2`)).stdout.trim()).toBe('lo');
    const anonymous = await onMaster(
      `${inside} curl -sk -o /dev/null -w '%{http_code}' https://127.0.0.1:6443/api/v1/secrets`,
    );
    expect(anonymous.stdout).toBe('401');

    result = await finished;
    world.report(`objects copied: ${result.recovery.copied}`);
    expect(result.recovery).toMatchObject({ cluster: 'prod', backup, refused: 0 });
    await connectTo('phoenix');
  });

  it("runs the original's Deployments with their Secrets, behind Services in its own range", async () => {
    await api.rolledOut('web', 'shop');
    const { clusterIP } = (await get('service', 'web')).spec;
    expect(clusterIP).toMatch(/^10\.100\./);
    const [pod] = (await get('pods', '-l', 'app=web')).items;
    expect(pod.status.podIP).toMatch(/^10\.140\./);
    const fetched = await eventually('the Service answers', () =>
      kubectl(
        'exec',
        '--namespace',
        'shop',
        pod.metadata.name,
        '--',
        'timeout',
        '5',
        'wget',
        '-qO-',
        'http://web.shop.svc.cluster.local/password',
      ),
    );
    expect(fetched).toBe(PASSWORD);
    expect(atob((await api.get('secrets', 'registry', 'kube-system')).data.password)).toBe(PASSWORD);
    expect(await namesOf('configmaps', '-l', 'app=settings')).toHaveLength(SETTINGS_COUNT);
    expect((await get('configmap', 'settings-7')).data).toEqual({ index: '7 ü $(one)' });
    expect((await get('serviceaccount', 'default')).automountServiceAccountToken).toBe(false);
  });

  it('has custom resources, their owned objects and the webhooks', async () => {
    const widget = await get('widgets.v1.example.com', 'blue');
    expect(widget.spec).toEqual({ size: 3 });
    expect((await get('secret', 'of-blue')).metadata.ownerReferences).toMatchObject([
      { uid: widget.metadata.uid },
    ]);
    expect(await namesOf('validatingwebhookconfigurations')).toEqual([
      'closed.example.com',
      'served.example.com',
    ]);
    expect(await namesOf('clusterroles')).toContain('shop:reader #1?');
  });

  it("has nothing that leads to the original's nodes, disks, addresses or users", async () => {
    expect(await namesOf('nodes')).toEqual(world.vms().filter((name) => !name.includes('gateway')));
    expect([await namesOf('pv'), await namesOf('jobs'), await namesOf('secrets')]).toEqual([
      [],
      [],
      ['login', 'of-blue'],
    ]);
    expect(await world.slipway.access('phoenix')).toHaveLength(1);
    expect(await get('pvc', 'data-db-0')).toMatchObject({
      metadata: { ownerReferences: [{ uid: (await get('statefulset', 'db')).metadata.uid }] },
      spec: { volumeName: 'disk-1' },
      status: { phase: 'Pending' },
    });
    const front = (await get('service', 'front')).spec;
    expect([front.loadBalancerIP, front.externalIPs, (await get('service', 'db')).spec.clusterIP]).toEqual([
      undefined,
      undefined,
      'None',
    ]);
    expect((await get('pods', '-l', 'app=files')).items).toMatchObject([
      { status: { conditions: [{ reason: 'SchedulingGated' }] } },
    ]);
    expect((await get('cronjob', 'invoices')).spec.suspend).toBe(true);
    expect(result.left).toEqual([
      expect.stringContaining('shop/data-db-0 Pending. Its volume was disk-1 (/srv/disk-1)'),
      expect.stringContaining('Deployment shop/files without running pods'),
      expect.stringContaining('Deployment kube-system/extra not copied'),
      expect.stringContaining('Service shop/front without its externalIPs, loadBalancerIP'),
      expect.stringMatching(/^Service shop\/web on node port \d+, because .* 30080/),
      expect.stringContaining('CronJob shop/invoices suspended'),
    ]);
  });

  it("keeps no temporary server, data or secret, and has not changed the original's backups", async () => {
    const traces = `systemctl is-active ${READER}; pgrep -af '^backup-reader'; ls -d /{run,var/lib}/slipway/backup-reader`;
    expect((await onMaster(traces)).stdout.trim()).toBe('inactive');
    await expectNoSecretKept(world, 'phoenix', [PASSWORD, btoa(PASSWORD)]);
    expect(originalsFiles()).toEqual(stored);
  });

  it('starts the database once it is given a volume of the name that its claim has', async () => {
    await create(OBJECTS.find(({ kind }) => kind === 'PersistentVolume'));
    await eventually('it runs', async () => (await get('statefulset', 'db')).status.readyReplicas === 1);
    expect((await get('pvc', 'data-db-0')).status.phase).toBe('Bound');
  });

  it('lets a deploy remove a field of a copied workload', async () => {
    const containers = [{ ...WORKLOAD.containers[0], env: { NEW: 'yes' } }];
    await (await world.slipway.deploy({ name: 'phoenix', workload: { ...WORKLOAD, containers } })).result();
    const [{ spec }] = await api.list('deployments');
    expect(spec.template.spec.containers[0].env.map(({ name }) => name)).not.toContain('OLD');
  });

  it('is not filled again by a second create, and is deleted without a trace', async () => {
    await api.delete('secrets', 'registry', 'kube-system');
    const again = await world.cli('create', '-f', fileOf('phoenix.yaml', spec), '--from-backup', 'prod');
    expect(again).toMatchObject({ code: 0 });
    expect(await namesOf('secrets', '--namespace', 'kube-system')).not.toContain('registry');
    await deleteAndExpectNothingLeft(world, 'phoenix');
  });
});
