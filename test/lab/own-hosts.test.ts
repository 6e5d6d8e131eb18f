import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { fingerprintOf } from '../../src/activities/ssh/host-keys';
import { expectWholeCluster } from '../scenarios/shared/checks';
import { NEWEST, OLD } from '../scenarios/shared/world';
import { eventually } from '../support/eventually';
import { ledgerOn } from '../support/workloads';
import { startLoad } from './load';
import { startOwnWorld } from './own-world';
import { expectWorkingNetwork } from './traffic';
import { withLabSettings } from './world';

const HOSTS = [
  { name: 'own-master-1', address: '10.20.1.11', suite: 'bookworm' },
  { name: 'own-master-2', address: '10.20.2.12', suite: 'trixie' },
  { name: 'own-master-3', address: '10.20.1.13', suite: 'trixie' },
  { name: 'own-web-1', address: '10.20.2.21', suite: 'bookworm' },
  { name: 'own-web-2', address: '10.20.1.22', suite: 'trixie' },
  { name: 'own-web-3', address: '10.20.2.23', suite: 'bookworm' },
  { name: 'own-master-4', address: '10.20.2.14', suite: 'bookworm', user: 'root' },
];
const SIX = HOSTS.slice(0, 6);
const KEEPER = 'own-web-2';
const DEAD = 'own-master-2';
const shape = { version: NEWEST, masters: 3, agents: 3 };

let world;
let spec;
let api;
let load;
let pristine;

const statesOf = (nodes) => Promise.all(nodes.map(world.stateOf));

beforeAll(async () => {
  world = await startOwnWorld('own-hosts', HOSTS);
  world.nodes = SIX.map(({ name }) => name);
  // Things of the owner's, which Slipway overwrites or works beside.
  await world.onHost(
    'own-web-1',
    'echo theirs >/usr/local/bin/kubectl; mkdir -p /opt/cni/bin; touch /opt/cni/bin/theirs',
  );
  pristine = Object.fromEntries(
    await Promise.all(HOSTS.map(async ({ name }) => [name, await world.stateOf(name)])),
  );
});
afterAll(() => {
  load?.kill();
  return world?.stop();
});

it('init shows the fingerprints, and writes a spec only once they are confirmed', async () => {
  const args = [
    'init',
    world.file,
    '--user',
    'ops',
    '--jump-host',
    world.jumpHost.address,
    '--hosts',
    SIX.map(({ address }) => address).join(),
  ];
  const refused = await world.cli(...args);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('need confirmation') });
  for (const { hostKey } of [world.jumpHost, ...world.nodes.map(world.listed)])
    expect(refused.stderr).toContain(fingerprintOf(hostKey));
  expect(await world.cli(...args, '--yes')).toMatchObject({ code: 0 });

  const written = parse(readFileSync(world.file, 'utf8'));
  const named = (hosts) =>
    hosts.map((host) => ({ ...host, name: HOSTS.find(({ address }) => address === host.address).name }));
  const rollout = { soak: '3s' };
  spec = withLabSettings(world.lab, {
    ...written,
    name: 'own',
    kubernetes: { version: OLD },
    masters: { hosts: named(written.masters.hosts), rollout },
    pools: [{ name: 'web', hosts: named(written.pools[0].hosts), rollout }],
  });
  expect([...spec.masters.hosts, ...spec.pools[0].hosts]).toEqual(world.nodes.map(world.listed));
});

it('the preflight reports every problem at once, and leaves the hosts untouched', async () => {
  const broken = structuredClone(spec);
  delete broken.pools[0].hosts[0].hostKey;
  broken.pools[0].hosts[1].user = 'nobody';
  broken.pools[0].hosts[2].privateAddress = '10.20.2.99';
  await world.onHost('own-master-1', 'touch /var/lib/kubelet/theirs');
  await world.onHost(
    'own-master-3',
    'systemd-run --unit squatter systemd-socket-activate --listen 6443 sleep infinity',
  );
  world.save(broken);

  const { code, stderr } = await world.cli('create', '-f', world.file);
  expect(code).toBe(2);
  expect(stderr).toContain(
    `no hostKey for host own-web-1, which presents ${world.listed('own-web-1').hostKey}`,
  );
  expect(stderr).toContain('cannot work as root on host own-web-2');
  expect(stderr).toContain('own-web-3 does not have the address 10.20.2.99');
  expect(stderr).toContain('own-master-2 does not reach 10.20.2.99:10250');
  expect(stderr).toContain('own-master-1 is in use: /var/lib/kubelet is not empty');
  expect(stderr).toContain('own-master-3 already listens on 6443/tcp');

  await world.onHost('own-master-1', 'rm /var/lib/kubelet/theirs');
  await world.onHost('own-master-3', 'systemctl stop squatter');
  expect(await statesOf(world.nodes)).toEqual(world.nodes.map((node) => pristine[node]));
});

it('six hosts become a cluster, and verify passes', async () => {
  world.save(spec);
  expect(await world.run('create', '-f', world.file, '--exit-if-blocked')).toMatchObject({
    nodesCreated: 6,
    left: [],
  });
  api = await world.apiFor('own');
  await expectWholeCluster(world, api, { ...shape, version: OLD });
  const { checks } = await world.run('verify', 'own');
  expect(checks.filter(({ status }) => status !== 'passed')).toEqual([]);
});

it('an agent leaves a master whose etcd hangs, before its node counts as dead', async () => {
  const [, address] = /--to-destination ([\d.]+)/.exec(
    await world.onHost(KEEPER, 'iptables -t nat -S SLIPWAY-API'),
  );
  const { name: frozen } = HOSTS.find((host) => host.address === address);
  const kubectl = (args) =>
    world.kubectlOn(
      world.nodes.find((node) => node !== frozen),
      args,
    );
  await world.onHost(frozen, 'pkill -STOP -x etcd');
  const renewals = new Set();
  await eventually(
    'its kubelet has reported twice more',
    async () =>
      renewals.add(
        await kubectl(
          `get lease ${KEEPER} --namespace kube-node-lease -o jsonpath={.spec.renewTime} --request-timeout 5s`,
        ),
      ).size > 2,
  );
  await world.onHost(frozen, 'pkill -CONT -x etcd');
  expect(
    await kubectl(`get events --field-selector reason=NodeNotReady,involvedObject.name=${KEEPER} -o name`),
  ).toBe('');
  await eventually('all is well again', async () =>
    (await world.cli('status', 'own')).stdout.includes('Nominal'),
  );
});

it('refuses a stop, and a second cluster on the same hosts', async () => {
  expect(await world.cli('stop', 'own')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('cannot switch'),
  });
  world.save({ ...spec, name: 'other' });
  expect(
    await world.cli('create', '-f', world.file, '--skip-check', 'all', '--skip-check', 'host-in-use'),
  ).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('belongs to a cluster own'),
  });
});

it("is upgraded by two minors under load, with the worker killed during kubeadm upgrade apply and a kubelet's restart", async () => {
  await api.create(...ledgerOn(KEEPER));
  load = await startLoad(world, api);
  await eventually('the volume has data', () => world.onHost(KEEPER, 'cat /var/lib/ledger/book'));

  const upgraded = world.run('upgrade', 'own', '--to', NEWEST, '--via', '1.33.4', '--exit-if-blocked');
  for (const pool of ['master', 'web']) {
    await Promise.race([world.untilUpdateRestarts(pool), upgraded]);
    world.killWorker();
  }
  expect(await upgraded).toMatchObject({
    nodesCreated: 0,
    nodesDeleted: 0,
    nodesUpdated: 12,
    left: [],
    regressions: [],
  });
  await expectWholeCluster(world, api, shape);
}, 3_600_000);

it('a patch reboots every host, and no call has failed', async () => {
  const bootIds = () => Promise.all(world.nodes.map(world.bootIdOf));
  await world.publishPatch();
  const before = await bootIds();
  expect(await world.run('patch', 'own', '--exit-if-blocked')).toMatchObject({ nodesUpdated: 6, left: [] });
  await load.expectUndisturbed();
  expect(await Promise.all(world.nodes.map(world.isPatched))).not.toContain(false);
  expect((await bootIds()).filter((id) => before.includes(id))).toEqual([]);
  await expectWorkingNetwork(world, api);
  // The pod writes a line at each start: at first, after each minor, and after the patch.
  await eventually(
    'the volume has all its lines',
    async () => (await world.onHost(KEEPER, 'cat /var/lib/ledger/book')).split('\n').length >= 4,
  );
  for (const node of world.nodes)
    await world.onHost(node, 'dpkg --purge fix; rm -r /srv/patches /etc/apt/sources.list.d/patches.list');
});

it('a dead master is replaced by a seventh host, but only once a person has confirmed its death', async () => {
  expect(await world.cli('confirm-dead', 'own', DEAD, '--yes')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('answers'),
  });
  await world.powerOff(DEAD);
  world.nodes = HOSTS.map(({ name }) => name).filter((name) => name !== DEAD);
  spec.kubernetes.version = NEWEST;
  spec.masters.hosts = world.nodes.filter((name) => name.includes('-master-')).map(world.listed);
  world.save(spec);

  const blocked = await world.cli('apply', '-f', world.file, '--yes', '--exit-if-blocked');
  expect(blocked.stdout + blocked.stderr).toContain(`slipway confirm-dead own ${DEAD}`);
  expect(await world.kubectlOn('own-master-1', 'get nodes -o name')).toContain(DEAD);
  await world.run('confirm-dead', 'own', DEAD, '--yes');
  expect(await world.run('watch', 'own')).toMatchObject({
    nodesCreated: 1,
    nodesDeleted: 1,
    left: [expect.stringContaining('uninstall.sh')],
  });
  await expectWholeCluster(world, api, shape);
  for (const node of world.nodes)
    await eventually(
      `${node} knows the masters`,
      async () =>
        (await world.onHost(node, 'cat /var/lib/slipway/masters')) === world.apiAddresses().sort().join('\n'),
    );
});

it('a delete takes off what Slipway installed, and nothing else', async () => {
  const book = await world.onHost(KEEPER, 'cat /var/lib/ledger/book');
  expect(await world.run('delete', 'own', '--yes', '--exit-if-blocked')).toMatchObject({ left: [] });
  expect(await world.onHost(KEEPER, 'cat /var/lib/ledger/book; rm -r /var/lib/ledger')).toBe(book);

  await world.powerOn(DEAD);
  await world.onHost(
    DEAD,
    '/var/lib/slipway/uninstall.sh && test -d /var/lib/slipway-kept/*/member && rm -r /var/lib/slipway-kept',
  );
  for (const { name } of HOSTS)
    expect([name, ...(await world.stateOf(name))]).toEqual([name, ...pristine[name]]);
});

it('the same hosts take a new create', async () => {
  await world.run('create', '-f', world.file, '--exit-if-blocked');
  await expectWholeCluster(world, await world.apiFor('own'), shape);
});
