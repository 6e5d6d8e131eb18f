import { randomBytes } from 'node:crypto';
import { expectWholeCluster } from '../scenarios/shared/checks';
import { NEW, NEWEST, OLD } from '../scenarios/shared/world';
import { eventually } from '../support/eventually';
import { byHand } from './by-hand';
import { startLoad } from './load';
import { startOwnWorld } from './own-world';
import { expectWorkingNetwork } from './traffic';

let world;
let owner;
let found;

async function start(name, hosts) {
  world = await startOwnWorld(name, hosts);
  owner = byHand(world);
}

const SECRET = 'only-the-cluster-knows-this';
const onMaster = (script) => world.onHost(world.nodes[0], script);

/** A Secret, and a token that must still be accepted after each upgrade. */
async function makeValuables() {
  await owner.kubectl(`create secret generic precious --from-literal word=${SECRET}`);
  return owner.kubectl('create token default --duration 24h');
}

async function expectValuables(token) {
  for (const master of world.nodes.filter((node) => node.includes('-master-'))) {
    const server = `--server https://${world.addressOf(master)}:6443`;
    expect(
      atob(await world.kubectlOn(master, `${server} get secret precious -o jsonpath={.data.word}`)),
    ).toBe(SECRET);
    const asToken = `kubectl --kubeconfig /dev/null --certificate-authority /etc/kubernetes/pki/ca.crt --token ${token}`;
    expect(await world.onHost(master, `${asToken} ${server} auth whoami`)).toContain(
      'system:serviceaccount:default:default',
    );
  }
}

function isDiscoveredAndAdopted(name, expectReport) {
  it('is discovered with no file changed on any host', async () => {
    const before = await owner.files();
    found = await owner.discover(name);
    expect(await owner.files()).toEqual(before);
    expect(found).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('Slipway can take this cluster over'),
    });
    expectReport();
  });

  it('is adopted after a backup, with no container restarted', async () => {
    const before = await owner.processes();
    await world.run('adopt', '-f', world.file, '--exit-if-blocked');
    expect(await world.run('status', name)).toMatchObject({ state: 'Nominal' });
    expect(JSON.stringify(await world.run('backups', name))).toContain('-adopt');
    expect(await world.run('apply', '-f', world.file, '--exit-if-blocked')).toMatchObject({
      changes: [],
      nodesUpdated: 0,
    });
    expect(await owner.processes()).toEqual(before);
    expect(await world.cli('delete', name, '--yes')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--delete-taken-over'),
    });
  });
}

async function release(name) {
  const before = await owner.processes();
  const { left } = await world.run('release', name, '--yes', '--exit-if-blocked');
  expect(await owner.processes()).toEqual(before);
  for (const node of world.nodes)
    expect(await world.onHost(node, 'ls -d /var/lib/slipway /usr/local/lib/slipway 2>/dev/null; true')).toBe(
      '',
    );
  expect(await world.cli('status', name)).toMatchObject({ code: 2 });
  return left;
}

describe('one master without an endpoint, from packages', () => {
  const HOSTS = [
    { name: 'lone-master-1', address: '10.20.1.11', suite: 'bookworm' },
    { name: 'lone-web-1.example.com', address: '10.20.2.21', suite: 'trixie' },
    { name: 'lone-web-2', address: '10.20.1.22', suite: 'bookworm' },
  ];
  const [MASTER, WEB, ADDED] = HOSTS.map(({ name }) => name);
  let token;
  let api;

  beforeAll(async () => {
    await start('takeover-lone', HOSTS);
    world.nodes = [MASTER, WEB];
    await owner.build({ source: 'packages', version: OLD, peers: [MASTER, WEB, ADDED] });
    await world.onHost(
      WEB,
      'echo "maxPods: 77" >>/var/lib/kubelet/config.yaml; echo KUBELET_EXTRA_ARGS=--v=1 >/etc/default/kubelet; systemctl restart kubelet',
    );
    await owner.kubectl(`label node ${WEB} node-role.kubernetes.io/web=`);
    token = await makeValuables();
    await owner.allReady();
  });
  afterAll(() => world?.stop());

  it("is refused without its authority's key, and with a second copy of a static pod", async () => {
    await onMaster(
      'cd /etc/kubernetes; mv pki/ca.key /root; cp manifests/kube-scheduler.yaml manifests/kube-scheduler.yaml.bak',
    );
    const { code, stdout, stderr } = await owner.discover('lone');
    await onMaster('cd /etc/kubernetes; mv /root/ca.key pki; rm manifests/*.bak');
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
    expect(stderr).toContain(`authority-keys: Master ${MASTER} lacks /etc/kubernetes/pki/ca.key`);
    expect(stderr).toContain('second copy of a static pod');
    expect(stderr).toContain('All 2 nodes are Ready');
    await new Promise((resolve) => setTimeout(resolve, 25_000));
    await owner.allReady();
  });

  isDiscoveredAndAdopted('lone', () => {
    expect(found.printed.network).toMatchObject({
      controlPlaneEndpoint: false,
      podCidr: 'none',
      podNetwork: 'existing',
    });
    expect(found.printed.pools).toMatchObject([{ name: 'web', hosts: [world.listed(WEB)] }]);
    for (const line of [
      'Secrets are not encrypted',
      'Support for 1.32 ended',
      'expires in 36',
      'serves on 1 of its 1 members',
      "kubelets' flag --v",
    ])
      expect(found.stderr).toContain(line);
  });

  it('is refused a second master, and given an agent', async () => {
    const { spec } = found;
    world.save({ ...spec, masters: { ...spec.masters, hosts: [world.listed(ADDED)] } });
    expect(await world.cli('apply', '-f', world.file, '--yes')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no controlPlaneEndpoint'),
    });
    spec.pools[0].hosts.push(world.listed(ADDED));
    world.save(spec);
    expect(await world.run('apply', '-f', world.file, '--exit-if-blocked')).toMatchObject({
      nodesCreated: 1,
      nodesUpdated: 0,
    });
    world.nodes.push(ADDED);
  });

  it('is upgraded, and keeps its Secrets, tokens and settings', async () => {
    expect(await world.run('upgrade', 'lone', '--to', NEW, '--exit-if-blocked')).toMatchObject({
      nodesUpdated: 3,
      left: [],
    });
    api = await world.apiFor('lone');
    await expectWholeCluster(world, api, { version: NEW, masters: 1, agents: 2 });
    await expectValuables(token);
    await expectWorkingNetwork(world, api);
    for (const node of [WEB, ADDED]) expect((await api.get('nodes', node)).status.capacity.pods).toBe('77');
    await world.run('backup', 'lone');
  });

  it("has one kubelet on each host, in its package's place, which that package cannot undo", async () => {
    await owner.step(WEB, ['packages', OLD, 'kubelet']);
    for (const node of [MASTER, WEB]) {
      expect(await world.onHost(node, 'pgrep -a -x kubelet')).toMatch(/^\d+ \/usr\/bin\/kubelet [^\n]+$/);
      expect(await world.onHost(node, 'ls /usr/local/bin; kubelet --version')).toMatch(
        new RegExp(`^Kubernetes v${NEW}`),
      );
    }
    expect(await world.onHost(WEB, 'pgrep -a -x kubelet')).toContain('--v=1');
  });

  it('is released, and plain kubeadm takes it a minor further', async () => {
    found.spec.pools[0].hosts.pop();
    found.spec.kubernetes.version = NEW;
    world.save(found.spec);
    await world.run('apply', '-f', world.file, '--yes', '--exit-if-blocked');
    world.nodes.pop();
    expect(await release('lone')).toEqual([expect.stringContaining('kubeadm, kubectl, kubelet on hold')]);
    await owner.upgrade('packages', NEWEST);
    expect((await owner.kubectl('get nodes --no-headers')).match(/Ready.*v1\.34\.3/g)).toHaveLength(2);
    expect(await world.apiServerVersion(MASTER)).toBe(NEWEST);
    await expectValuables(token);
  });
});

describe('three masters behind HAProxy, with encryption, an audit policy and edits by hand', () => {
  const HOSTS = [
    { name: 'ha-master-1', address: '10.20.1.11', suite: 'bookworm' },
    { name: 'ha-master-2', address: '10.20.2.12', suite: 'trixie' },
    { name: 'ha-master-3', address: '10.20.1.13', suite: 'trixie' },
    { name: 'ha-web-1', address: '10.20.2.21', suite: 'bookworm' },
    { name: 'ha-web-2', address: '10.20.1.22', suite: 'trixie' },
  ];
  const MASTERS = HOSTS.slice(0, 3).map(({ name }) => name);
  const BALANCER = '10.20.0.4';
  const KEY = randomBytes(32).toString('base64');
  const POLICY = '/etc/kubernetes/audit-policy.yaml';
  const FLAGS = {
    'audit-policy-file': POLICY,
    'audit-log-path': '/var/log/audit/api.log',
    'service-account-issuer': 'https://tokens.example.com',
  };
  let token;
  let load;
  let corefile;

  const coredns = (args) => owner.kubectl(`--namespace kube-system ${args}`);

  beforeAll(async () => {
    await start('takeover-ha', HOSTS);
    world.nodes = HOSTS.map(({ name }) => name);
    world.apiAddresses = () => [BALANCER];
    await owner.step('own-gateway-0', ['balance', ...MASTERS.map(world.addressOf)]);
    const rules = [{ level: 'Metadata', resources: [{ resources: ['secrets'] }] }];
    const policy = JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules });
    for (const master of MASTERS)
      await world.onHost(master, `mkdir -p /etc/kubernetes; echo '${policy}' >${POLICY}`);
    const apiServer = {
      certSANs: ['api.example.com'],
      extraArgs: Object.entries(FLAGS).map(([name, value]) => ({ name, value })),
      extraVolumes: [
        { name: 'policy', hostPath: POLICY, mountPath: POLICY, pathType: 'File', readOnly: true },
        {
          name: 'audit',
          hostPath: '/var/log/audit',
          mountPath: '/var/log/audit',
          pathType: 'DirectoryOrCreate',
        },
      ],
    };
    const configuration = {
      controlPlaneEndpoint: `${BALANCER}:6443`,
      networking: { podSubnet: '10.244.0.0/16' },
      scheduler: { extraArgs: [{ name: 'bind-address', value: '0.0.0.0' }] },
      apiServer,
    };
    await owner.build({ source: 'binaries', version: OLD, configuration });
    await Promise.all(MASTERS.map((master) => owner.step(master, ['encrypt', KEY])));
    await onMaster(`kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system get configmap coredns -o yaml |
      sed 's|forward . /etc/resolv.conf|forward . 198.18.0.53|' | kubectl --kubeconfig /etc/kubernetes/admin.conf replace -f -`);
    await coredns('set resources deployment/coredns --limits memory=333Mi');
    corefile = await coredns('get configmap coredns -o jsonpath={.data.Corefile}');
    token = await makeValuables();
    await coredns('rollout status deployment/coredns');
    await eventually(
      'the old pods are gone',
      async () => !(await coredns('get pods')).includes('Terminating'),
    );
    await owner.allReady();
  });
  afterAll(() => {
    load?.kill();
    return world?.stop();
  });

  isDiscoveredAndAdopted('ha', () => {
    const { masters, kubernetes } = found.printed;
    expect(masters.sharedFiles).toEqual([POLICY, '/etc/kubernetes/enc/enc.yaml']);
    expect(kubernetes.kubeadm.clusterConfiguration.apiServer.extraArgs).toContainEqual({
      name: 'event-ttl',
      value: '2h',
    });
    expect(found.stdout + found.stderr).not.toContain(KEY);
    expect(found.stderr).not.toMatch(/not encrypted|no audit log/);
  });

  it('blocks an upgrade that would lose a later edit, whatever is forced, and shows it', async () => {
    const [, edited] = MASTERS;
    await owner.step(edited, ['edit', 'kube-scheduler', '/^    - kube-scheduler$/a\\    - --v=3']);
    const { code, stdout, stderr } = await world.cli(
      'upgrade',
      'ha',
      '--to',
      NEW,
      '--skip-check',
      'all',
      '--exit-if-blocked',
    );
    expect(code).toBe(3);
    expect(stdout + stderr).toContain(`On ${edited}, kube-scheduler's flag --v is "3", and would be lost.`);
    await world.cli('cancel', 'ha');
    await owner.step(edited, ['edit', 'kube-scheduler', '/--v=3/d']);
    await owner.allReady();
  });

  it('is upgraded under load with no failed call', async () => {
    const api = await world.apiFor('ha');
    load = await startLoad(world, api);
    expect(await world.run('upgrade', 'ha', '--to', NEW, '--exit-if-blocked')).toMatchObject({
      nodesUpdated: 5,
      left: [],
      regressions: [],
    });
    await load.expectUndisturbed();
    await expectWholeCluster(world, api, { version: NEW, masters: 3, agents: 2 });
    await expectWorkingNetwork(world, api);
  });

  async function expectSettings() {
    await expectValuables(token);
    expect(await world.storedInEtcd(MASTERS[0], '/registry/secrets/default/precious')).toMatch(
      /^k8s:enc:aescbc:v1:theirs:/,
    );
    for (const master of MASTERS) {
      const command = await world.onHost(master, 'pgrep -a -x kube-apiserver');
      for (const [name, value] of Object.entries({ ...FLAGS, 'event-ttl': '2h' }))
        expect(command).toContain(`--${name}=${value}`);
      expect(
        await world.onHost(master, 'openssl x509 -noout -text -in /etc/kubernetes/pki/apiserver.crt'),
      ).toContain('api.example.com');
      expect(await world.onHost(master, 'grep precious /var/log/audit/api.log | tail -n 1')).toContain(
        '"verb":"get"',
      );
    }
  }

  it('keeps its Secrets, tokens and settings', async () => {
    await expectSettings();
    for (const master of MASTERS)
      expect(await world.onHost(master, 'cat /etc/kubernetes/manifests/kube-apiserver.yaml')).toMatch(
        /issuer=https:\/\/tokens[^]*issuer=https:\/\/earlier[^]*cpu: 260m/,
      );
    expect(await coredns('get configmap coredns -o jsonpath={.data.Corefile}')).toBe(corefile);
    expect(await coredns('get deployment coredns -o yaml')).toMatch(/coredns:v1\.12\.0[^]*memory: 333Mi/);
  });

  it('is released, and plain kubeadm takes it a minor further, with what was once edited by hand', async () => {
    expect(await release('ha')).toEqual([expect.stringContaining('--patches')]);
    await owner.upgrade('binaries', NEWEST);
    for (const master of MASTERS) expect(await world.apiServerVersion(master)).toBe(NEWEST);
    await expectSettings();
  });
});
