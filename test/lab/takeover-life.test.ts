import { randomBytes } from 'node:crypto';
import { expectWholeCluster } from '../scenarios/shared/checks';
import { OLDEST } from '../scenarios/shared/world';
import { eventually } from '../support/eventually';
import { byHand } from './by-hand';
import { startOwnWorld } from './own-world';

const HOSTS = [
  { name: 'life-master-1', address: '10.20.1.11', suite: 'bookworm' },
  { name: 'life-web-1', address: '10.20.2.21', suite: 'trixie' },
];
const [MASTER, WEB] = HOSTS.map(({ name }) => name);

let world;
let owner;
let spec;

const expectWhole = async () =>
  expectWholeCluster(world, await world.apiFor('life'), { version: OLDEST, masters: 1, agents: 1 });

beforeAll(async () => {
  world = await startOwnWorld('takeover-life', HOSTS);
  owner = byHand(world);
  world.nodes = [MASTER, WEB];
  await owner.build({
    source: 'packages',
    version: OLDEST,
    configuration: { networking: { podSubnet: '10.244.0.0/16' } },
  });
  await owner.step(MASTER, ['encrypt', randomBytes(32).toString('base64')]);
  await owner.kubectl('create secret generic precious --from-literal word=kept');
  await owner.kubectl('--namespace kube-system set env daemonset/kube-proxy THEIRS=yes');
  await owner.kubectl('--namespace kube-system rollout status daemonset/kube-proxy');
  await world.onHost(WEB, 'echo KUBELET_EXTRA_ARGS=--v=1 >/etc/default/kubelet');
  await owner.allReady();
  ({ spec } = await owner.discover('life'));
  await world.run('adopt', '-f', world.file, '--exit-if-blocked');
});
afterAll(() => world?.stop());

it("gets Slipway's secure defaults and new settings by an apply, and keeps its own keys and its kube-proxy", async () => {
  const proxyOnAgent = () => world.onHost(WEB, 'pgrep -x kube-proxy');
  const before = await proxyOnAgent();
  spec.kubernetes.secureDefaults = true;
  spec.kubernetes.kubeadm.kubeProxyConfiguration.iptables = { minSyncPeriod: '2s' };
  world.save(spec);
  expect(await world.run('apply', '-f', world.file, '--exit-if-blocked')).toMatchObject({ nodesUpdated: 2 });
  expect(await world.onHost(MASTER, 'pgrep -a -x kube-apiserver')).toMatch(
    /audit-log-path.*enc\/enc\.yaml|enc\/enc\.yaml.*audit-log-path/,
  );
  expect(
    await owner.kubectl('--namespace kube-system get daemonset/kube-proxy configmap/kube-proxy -o yaml'),
  ).toMatch(/THEIRS[^]*minSyncPeriod: \\?"2s/);
  expect(await proxyOnAgent()).not.toBe(before);
  // The owner's pod network enforces no policies, and kube-proxy takes up to a minute to find a restarted API server.
  await eventually(
    'verify finds nothing else',
    async () => {
      const { checks } = JSON.parse((await world.cli('verify', 'life', '-o', 'json')).stdout);
      return (
        checks.flatMap(({ name, status }) => (status === 'failed' ? name : [])).join() === 'network-policy'
      );
    },
    240_000,
  );

  world.save({ ...spec, kubernetes: { ...spec.kubernetes, secureDefaults: false } });
  expect(await world.cli('apply', '-f', world.file, '--yes')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('secureDefaults'),
  });
});

it("resets an agent and joins it again with Slipway's kubelet, and not its package's", async () => {
  await world.run('upgrade', 'life', '--node', WEB, '--exit-if-blocked');
  await expectWhole();
  expect(await world.onHost(WEB, 'pgrep -a -x kubelet')).toMatch(
    /^\d+ \/usr\/local\/bin\/kubelet [^\n]+ --v=1$/,
  );
});

it("is restored on its master's host with the owner's keys, but not while that could not join again", async () => {
  await world.run('backup', 'life');
  await world.onHost(
    MASTER,
    'cd /var/lib/etcd; echo theirs >snapshot.db; echo garbage >member/snap/db; pkill -KILL -x etcd; touch -d yesterday member/snap/db',
  );
  const blocked = await world.cli('restore', 'life', '--yes', '--exit-if-blocked');
  expect(blocked.stdout + blocked.stderr).toContain(
    'could not join again, because it has /var/lib/etcd/snapshot.db',
  );
  await world.onHost(MASTER, 'mv /var/lib/etcd/snapshot.db /root');
  const { left } = await world.run('watch', 'life');
  expect(left).toContainEqual(expect.stringMatching(/slipway-kept.*kubernetes/));
  await expectWhole();
  expect(atob(await owner.kubectl('get secret precious -o jsonpath={.data.word}'))).toBe('kept');
});

it("is deleted only with its own confirmation, which leaves the owner's packages and network", async () => {
  expect(await world.cli('delete', 'life', '--yes')).toMatchObject({ code: 2 });
  await world.run('delete', 'life', '--yes', '--delete-taken-over', '--exit-if-blocked');
  for (const node of world.nodes)
    expect(
      await world.onHost(
        node,
        'dpkg --verify kubelet kubeadm; dpkg-divert --list "*kube*"; pgrep -a "kube|etcd"; ls /etc/cni/net.d /usr/bin/kubelet',
      ),
    ).toBe('/usr/bin/kubelet\n\n/etc/cni/net.d:\n10-mesh.conflist');
});
