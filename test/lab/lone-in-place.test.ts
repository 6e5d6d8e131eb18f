import merge from 'lodash/merge';
import { expectWholeCluster } from '../scenarios/shared/checks';
import { NEW, OLD } from '../scenarios/shared/world';
import { blocked } from '../support/eventually';
import { startWorld } from './world';

// A cluster of one node, which is where an update in place has the least to fall back on.

const NAME = 'solo';
const MASTER = 'solo-master-1-2';
const AUDIT_POLICY = '/etc/audit/policy.yaml';
let world;
let api;
let spec;

const done = async (operation) => (await operation).result();
const edited = (changes) => merge({}, spec, changes);
const withKubeadm = (kubeadm) => ({ kubernetes: { kubeadm } });
const withApiServer = (apiServer) => withKubeadm({ clusterConfiguration: { apiServer } });
const withPolicy = (content) => ({
  ...withApiServer({ extraArgs: [{ name: 'audit-policy-file', value: AUDIT_POLICY }] }),
  hostConfiguration: { files: [{ path: AUDIT_POLICY, content }] },
});
const POLICY = 'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{ level: None }]\n';
const expectWhole = (version) => expectWholeCluster(world, api, { version, masters: 1, agents: 0 });

beforeAll(async () => {
  world = await startWorld('lone-in-place');
  // kubeadm waits for a static pod's mirror, which a kubelet whose API was down may write only at its next sync, in 90 s.
  const masterRollout = { strategy: 'inPlace', readyTimeout: '110s' };
  spec = world.spec({ name: NAME, masters: 1, masterRollout, pools: [] });
});
afterAll(() => world?.stop());

it('takes new settings, files and names, and gives back a file that is dropped', async () => {
  const files = [
    { path: '/etc/issue', content: 'ours\n' },
    { path: '/etc/dropped', content: 'x' },
    { path: '/etc/os-release', content: 'ID=debian\n' },
  ];
  await done(world.slipway.create({ spec: edited({ hostConfiguration: { files } }) }));
  api = await world.apiFor(NAME);
  spec = merge(
    edited(withPolicy(POLICY)),
    withApiServer({ certSANs: ['api.example.com'] }),
    withKubeadm({ kubeletConfiguration: { maxPods: 77, cpuManagerPolicy: 'static' } }),
  );
  const result = await world.timed(
    'apply new settings in place, 1 master',
    await world.slipway.apply({ spec }),
  );
  expect(result).toMatchObject({ nodesCreated: 0, nodesUpdated: 1, left: [] });
  expect((await api.get('nodes', MASTER)).status.capacity.pods).toBe('77');
  expect(await world.onHost(MASTER, 'pgrep -a kube-apiserver')).toContain(
    `--audit-policy-file=${AUDIT_POLICY}`,
  );
  expect(
    await world.onHost(
      MASTER,
      'openssl s_client -connect 127.0.0.1:6443 </dev/null | openssl x509 -noout -text',
    ),
  ).toContain('api.example.com');
  expect(await world.onHost(MASTER, 'cat /etc/issue; ls /etc/dropped 2>&1 || true')).toMatch(
    /^Debian.*No such file/s,
  );
  expect(await world.onHost(MASTER, 'ls /etc/kubernetes/tmp')).not.toContain('backup-etcd');
  expect(await world.onHost(MASTER, 'readlink /etc/os-release')).toContain('../usr/lib/os-release');
});

it.each([
  ['a file that the API server cannot read', withPolicy('kind: Nonsense\n'), /audit policy/],
  [
    'a flag that it does not know',
    withApiServer({ extraArgs: [{}, { name: 'no-such-flag', value: '1' }] }),
    /unknown flag: --no-such-flag/,
  ],
  [
    'a setting that stops the kubelet',
    withKubeadm({ kubeletConfiguration: { maxPods: -1 } }),
    /kubelet keeps exiting.*maxPods/s,
  ],
])(
  'blocks on %s with the cause, serves meanwhile, and is whole after a cancel',
  async (_what, changes, cause) => {
    const apply = await world.slipway.apply({ spec: edited(changes) });
    const { waitingFor } = await blocked(apply);
    world.report(waitingFor.reason);
    await apply.cancel();
    await expect(apply.result()).rejects.toMatchObject({ code: 'Cancelled' });
    expect(waitingFor.reason).toMatch(cause);
    expect((await apply.progress()).left).toEqual([]);
    await expectWhole(OLD);
    expect(await done(world.slipway.apply({ spec }))).toMatchObject({ nodesUpdated: 0 });
  },
);

it("refuses to move etcd's data", async () => {
  const moved = edited(withKubeadm({ clusterConfiguration: { etcd: { local: { dataDir: '/srv/etcd' } } } }));
  await expect(done(world.slipway.apply({ spec: moved }))).rejects.toThrow('dataDir cannot change in place');
});

it('goes to the next minor, although it crashes while its API server has no key', async () => {
  const crash = [
    'until [ -e /var/lib/slipway/before-update.tar ]; do sleep 0.2; done',
    'systemctl kill --signal STOP "slipway-update-*"',
    'rm /etc/kubernetes/pki/apiserver.key',
    'touch /var/crashed',
    'systemctl reboot --force',
  ];
  await world.onHost(MASTER, `systemd-run sh -c '${crash.join('; ')}'`);
  const upgrade = await world.slipway.upgrade({ name: NAME, version: NEW });
  expect(await world.timed('upgrade in place, 1 master that crashes', upgrade)).toMatchObject({
    nodesUpdated: 1,
    left: [],
  });
  await expectWhole(NEW);
  expect(await world.onHost(MASTER, 'ls /var/crashed')).toContain('crashed');
});
