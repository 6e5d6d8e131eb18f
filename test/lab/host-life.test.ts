import { logsOf, throughTunnel } from '../support/access';
import { expectWholeCluster } from '../scenarios/shared/checks';
import { standIn } from '../scenarios/shared/pod-network';
import { NEW } from '../scenarios/shared/world';
import { eventually } from '../support/eventually';
import { MARKER } from '../support/workloads';
import { startOwnWorld } from './own-world';
import { withLabSettings } from './world';

const HOSTS = [
  { name: 'own-master-1', address: '10.20.1.11', suite: 'trixie' },
  { name: 'own-master-2', address: '10.20.2.12', suite: 'bookworm', user: 'root' },
  { name: 'own-web-1', address: '10.20.2.21', suite: 'bookworm' },
  { name: 'own-web-2', address: '10.20.1.22', suite: 'trixie' },
];
const [FIRST, SECOND, WEB, OTHER_WEB] = HOSTS.map(({ name }) => name);
const rollout = { soak: '0s' };

let world;
let pristine;

function listing(master, agents) {
  world.nodes = [master, ...agents];
  return {
    apiVersion: 'slipway/v1',
    name: 'own',
    hosts: { user: 'ops', jumpHost: world.jumpHost },
    masters: { hosts: [world.listed(master)], rollout },
    pools: [
      { name: 'web', hosts: agents.map((name) => ({ ...world.listed(name), zone: 'rack-1' })), rollout },
    ],
  };
}

const list = (master, agents, more = {}) =>
  world.save(
    withLabSettings(world.lab, { ...listing(master, agents), kubernetes: { version: NEW }, ...more }),
  );
const apply = () => world.run('apply', '-f', world.file, '--yes', '--exit-if-blocked');
const kubectl = (args) => world.kubectlOn(world.nodes[0], args);
const expectWhole = async () =>
  expectWholeCluster(world, await world.apiFor('own'), {
    version: NEW,
    masters: 1,
    agents: world.nodes.length - 1,
  });

async function expectAsBefore(...nodes) {
  for (const node of nodes) expect([node, ...(await world.stateOf(node))]).toEqual([node, ...pristine[node]]);
}

beforeAll(async () => {
  world = await startOwnWorld('host-life', HOSTS);
  // The owner's own firewall, with its package.
  await world.onHost(
    WEB,
    'apt-get update && apt-get install --yes iptables && iptables -A INPUT -p tcp --dport 23 -j DROP',
  );
  await world.onHost(WEB, 'echo theirs >/etc/motd');
  pristine = Object.fromEntries(
    await Promise.all(HOSTS.map(async ({ name }) => [name, await world.stateOf(name)])),
  );
});
afterAll(() => world?.stop());

const hostConfiguration = {
  files: [
    { path: '/etc/motd', content: 'ours' },
    { path: '/etc/app/new.conf', content: 'ours' },
  ],
};

it('is created, and reached by ssh, logs and tunnel through the jump host', async () => {
  list(FIRST, [WEB], { hostConfiguration });
  await world.run('create', '-f', world.file, '--exit-if-blocked');
  await (await world.apiFor('own')).create(MARKER);
  expect(await kubectl('get nodes -l topology.kubernetes.io/zone=rack-1 -o name')).toBe(`node/${WEB}`);
  expect(
    await world.cli('ssh', 'own', WEB, '-i', world.workerKey.file, '--', 'cat', '/etc/motd'),
  ).toMatchObject({ code: 0, stdout: 'ours' });
  expect((await logsOf(world, 'own', world.workerKey))[`${FIRST}.log`]).toContain('join.log');
  expect(await throughTunnel(world, 'own', world.workerKey, (api) => api.list('nodes'))).toHaveLength(2);
});

it('an apply swaps an agent, and empties no volume that is still mounted', async () => {
  const volume = '/var/lib/kubelet/pods/some pod/volume';
  await world.onHost(
    WEB,
    `mkdir -p /srv/data '${volume}'; echo precious >/srv/data/file; mount --bind /srv/data '${volume}'
    systemd-run --unit holder --working-directory '${volume}' sleep infinity`,
  );
  list(FIRST, [OTHER_WEB], { hostConfiguration });
  expect(await world.cli('apply', '-f', world.file)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`takes host ${WEB} out`),
  });

  await apply();
  await world.onHost(WEB, 'systemctl stop holder');
  await expectWhole();
  expect(await world.onHost(WEB, 'cat /srv/data/file /etc/motd; rm -r /srv/data')).toBe('precious\ntheirs');
  await expectAsBefore(WEB);
});

it('the only master moves to another host, and an agent that was away meanwhile is caught up', async () => {
  await world.powerOff(OTHER_WEB);
  await kubectl(`wait node/${OTHER_WEB} --for=condition=Ready=Unknown --timeout 120s`);
  // The pods of a host that is off cannot end by themselves.
  await kubectl(`delete pods --namespace kube-system --selector k8s-app=kube-dns --force`);
  list(SECOND, [OTHER_WEB], { hostConfiguration });
  const applying = world.start('apply', '-f', world.file, '--yes');
  await eventually(
    'the first master is given back',
    () => world.onHost(FIRST, 'test ! -e /var/lib/slipway && echo yes'),
    600_000,
  );
  await world.powerOn(OTHER_WEB);
  expect({ code: await applying.status(), output: applying.output() }).toMatchObject({ code: 0 });
  await eventually(
    'Kubernetes has taken its taints off',
    async () => !(await kubectl(`get node ${OTHER_WEB} -o yaml`)).includes('unreachable'),
  );
  await expectWhole();
  await expectAsBefore(FIRST);
});

it("is adopted after Temporal's database is lost, with nothing to change", async () => {
  await world.loseTemporal();
  expect(await world.run('adopt', '-f', world.file, '--take-over')).toMatchObject({ changes: [] });
  expect(await apply()).toMatchObject({ nodesCreated: 0, nodesDeleted: 0, nodesUpdated: 0 });
});

it('renews its certificates', async () => {
  const expiry = () =>
    world.onHost(SECOND, 'openssl x509 -noout -enddate -in /etc/kubernetes/pki/apiserver.crt');
  const before = await expiry();
  await world.run('renew-certificates', 'own', '--exit-if-blocked');
  expect(await expiry()).not.toBe(before);
});

it("is restored on its master's own host after etcd's data is destroyed", async () => {
  await world.run('backup', 'own');
  await world.onHost(
    SECOND,
    'echo garbage >/var/lib/etcd/member/snap/db; pkill -KILL -x etcd; touch -d yesterday /var/lib/etcd/member/snap/db',
  );
  const { left } = await world.run('restore', 'own', '--yes', '--exit-if-blocked');
  expect(left).toContainEqual(expect.stringMatching(/slipway-kept.*member/));
  await expectWhole();
  expect(await kubectl(`get configmap ${MARKER.metadata.name} -o name`)).toContain(MARKER.metadata.name);
  await world.onHost(SECOND, 'rm -r /var/lib/slipway-kept');
  await world.run('delete', 'own', '--yes', '--exit-if-blocked');
  await expectAsBefore(SECOND, OTHER_WEB);
});

it("uses the owner's balancer in place of the proxy, and an add-on in place of the tunnel", async () => {
  await world.onHost(
    'own-gateway-0',
    `systemd-run --socket-property ListenStream=8443 /lib/systemd/systemd-socket-proxyd ${world.listed(FIRST).address}:6443`,
  );
  list(FIRST, [OTHER_WEB], {
    network: { controlPlaneEndpoint: { host: '10.20.0.4', port: 8443 }, podNetwork: 'addon' },
    addons: [{ name: 'stand-in', namespace: 'networking', early: true, manifest: standIn() }],
  });
  await world.run('create', '-f', world.file, '--exit-if-blocked');
  expect(
    await world.onHost(
      OTHER_WEB,
      'grep server: /etc/kubernetes/kubelet.conf; ls /usr/local/lib/slipway | grep proxy || true',
    ),
  ).toBe('server: https://10.20.0.4:8443');
  expect(await kubectl('get pods -A -l k8s-app=kube-dns -o jsonpath={.items[0].status.podIP}')).toMatch(
    /^10\.129\./,
  );
  expect(await world.onHost(OTHER_WEB, 'ip -o link')).not.toContain('vxlan');
  await world.run('delete', 'own', '--yes', '--exit-if-blocked');
});

it('the flavor boh runs its scripts, and gives the hosts back', async () => {
  const scripts = {
    configure: 'echo "$SLIPWAY_NODE $SLIPWAY_MASTERS" >/srv/mark',
    unconfigure: 'rm /srv/mark',
  };
  world.save({ ...listing(SECOND, [WEB]), flavor: 'boh', scripts });
  await world.run('create', '-f', world.file, '--exit-if-blocked');
  expect(await world.onHost(WEB, 'cat /srv/mark')).toBe(`${WEB} 10.20.2.12`);
  expect(await world.run('status', 'own')).toMatchObject({ state: 'Nominal' });
  await world.run('delete', 'own', '--yes', '--exit-if-blocked');
  await expectAsBefore(...HOSTS.map(({ name }) => name));
});
