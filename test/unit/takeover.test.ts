import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { get, set } from 'lodash';
import { asYaml } from '../../src/cli/output';
import { readSpecFile } from '../../src/client/files';
import { discover } from '../../src/activities/takeover/discover';
import { isFixed } from '../../src/model/spec/changes';
import { validateSpec } from '../../src/model/spec/defaults';
import { flagsOf, programOf, volumesOf } from '../../src/model/spec/kubeadm-flags';
import { runtimeFinding } from '../../src/model/takeover/comparison';
import { misdescriptionsIn } from '../../src/model/takeover/record';
import { flagsIn } from '../../src/model/takeover/static-pods';
import { addressOf, nameOf } from '../../src/model/takeover/survey';
import { containerOf, host, manifests, node, plainSurvey, podOf } from './takeover-fixtures';

const NOW = Date.parse('2027-01-01');

/** Stands in for a master's kubeadm: a given flag takes the place of its own. */
function render({ address }, configuration, patches = {}) {
  return manifests(address).map(({ file, pod }) => {
    const program = programOf(pod.metadata.name);
    const [container] = pod.spec.containers;
    const flags = flagsOf(configuration, program);
    container.command = [
      ...container.command.filter((word) => !flags.some(({ name }) => word.startsWith(`--${name}=`))),
      ...flags.map(({ name, value }) => `--${name}=${value}`),
    ];
    // kubeadm sorts the flags, and probes the address that a program binds.
    container.command = [container.command[0], ...container.command.slice(1).sort()];
    if (flags.some(({ name }) => name === 'bind-address')) delete container.livenessProbe.httpGet.host;
    container.env = get(configuration, `${program}.extraEnvs`);
    for (const { name, hostPath, pathType, ...mount } of volumesOf(configuration, program)) {
      container.volumeMounts.push({ name, ...mount });
      pod.spec.volumes.push({ name, hostPath: { path: hostPath, type: pathType } });
    }
    for (const { path, value } of patches[`${pod.metadata.name}+json.json`] ?? [])
      set(pod, path.replace(/-$/, container.command.length).split('/').slice(1), value);
    return { file, pod };
  });
}

function discovered(change = undefined, filesOn = () => []) {
  const survey = plainSurvey();
  change?.(survey, survey.hosts.slice(0, 3));
  const listed = new Map(
    survey.cluster.nodes.map((each) => [nameOf(each), { name: nameOf(each), address: addressOf(each) }]),
  );
  const surveyor = { render: async (...args) => render(...args), files: async (...args) => filesOn(...args) };
  return discover(surveyor, survey, { name: 'prod', hosts: { user: 'ops', port: 22 }, listed }, NOW);
}

const infoOf = ({ cluster }, index = 3) => cluster.nodes[index].status.nodeInfo;

it('describes a cluster that follows the guide, with nothing to explain', async () => {
  const { spec, refusals, unexplained } = await discovered();
  expect({ refusals, unexplained }).toEqual({ refusals: [], unexplained: [] });
  expect(spec).toMatchObject({
    kubernetes: { version: '1.32.3', secureDefaults: false },
    network: { controlPlaneEndpoint: { host: 'api.example.com', port: 6443 }, podNetwork: 'existing' },
    pools: [{ name: 'default', hosts: [{ name: 'w1' }] }],
  });
  expect(spec.kubernetes.kubeadm).toEqual({ clusterConfiguration: { clusterName: 'kubernetes' } });
  expect(misdescriptionsIn(validateSpec(spec), plainSurvey())).toEqual([]);
});

it.each([
  [
    'external-etcd',
    'external etcd',
    ({ cluster }) => (cluster.stored.etcd = { external: { endpoints: ['https://a:2379'] } }),
  ],
  ['external-etcd', 'no static pod for etcd', (_survey, [first]) => first.master.manifests.pop()],
  [
    'container-runtime',
    'w1 (cri-o://1.32.0)',
    (survey) => (infoOf(survey).containerRuntimeVersion = 'cri-o://1.32.0'),
  ],
  [
    'container-runtime',
    'w1 (docker://27.0.1)',
    (survey) => (infoOf(survey).containerRuntimeVersion = 'docker://27.0.1'),
  ],
  [
    'authority-keys',
    'm2 lacks /etc/kubernetes/pki/ca.key',
    (_survey, [, second]) => second.master.missingKeys.push('/etc/kubernetes/pki/ca.key'),
  ],
  ['version', 'w1 (v1.30.9) is too old', (survey) => (infoOf(survey).kubeletVersion = 'v1.30.9')],
  ['version', 'newer than this Slipway knows', (survey) => (infoOf(survey).kubeletVersion = 'v1.60.0')],
  ['version', 'different versions', (survey) => (infoOf(survey, 1).kubeletVersion = 'v1.31.4')],
  ['version', 'its kubeadm is 1.33.4', (_survey, [first]) => (first.master.kubeadmVersion = '1.33.4')],
  [
    'other-manager',
    'Cluster API',
    ({ cluster }) => (cluster.nodes[0].metadata.annotations['cluster.x-k8s.io/machine'] = 'm1'),
  ],
  [
    'other-manager',
    'KubeOne',
    ({ cluster }) => (cluster.nodes[0].metadata.labels['v1.kubeone.io/operating-system'] = 'ubuntu'),
  ],
  ['other-manager', 'Kubespray', ({ cluster }) => (cluster.stored.certificatesDir = '/etc/kubernetes/ssl')],
  [
    'other-manager',
    'Slipway already manages this cluster, as other',
    ({ hosts }) => (hosts[3].managedAs = 'other'),
  ],
  ['not-kubeadm', 'kubeadm-config', ({ cluster }) => delete cluster.stored],
  ['system', 'Rocky', (survey) => (infoOf(survey).osImage = 'Rocky Linux 9.5')],
  ['system', 'Ubuntu 20.04', (survey) => (infoOf(survey).osImage = 'Ubuntu 20.04.6 LTS')],
  ['system', 'bullseye', (survey) => (infoOf(survey).osImage = 'Debian GNU/Linux 11 (bullseye)')],
  ['system', 'arm64', (survey) => (infoOf(survey).architecture = 'arm64')],
  ['layout', 'IPv6', ({ cluster }) => (cluster.stored.networking.podSubnet += ',fd00::/56')],
  ['layout', '/srv/pki', ({ cluster }) => (cluster.stored.certificatesDir = '/srv/pki')],
  ['layout', 'v1beta3', ({ cluster }) => (cluster.stored.apiVersion = 'kubeadm.k8s.io/v1beta3')],
  ['layout', '/data/kubelet', ({ hosts }) => hosts[3].kubeletCommand.push('--root-dir', '/data/kubelet')],
  [
    'layout',
    'is at 10.9.9.9:6443',
    (_survey, [first]) => containerOf(first).command.push('--advertise-address=10.9.9.9'),
  ],
  [
    'layout',
    'second copy',
    (_survey, [{ master }]) =>
      master.manifests.push({ ...master.manifests[0], file: '/etc/kubernetes/manifests/old' }),
  ],
  [
    'layout',
    'has its data in /var/lib/restored',
    (_survey, [first]) => {
      containerOf(first, 'etcd').command.push('--data-dir=/var/lib/etcd');
      containerOf(first, 'etcd').volumeMounts.push({ name: 'data', mountPath: '/var/lib/etcd' });
      podOf(first, 'etcd').spec.volumes.push({ name: 'data', hostPath: { path: '/var/lib/restored' } });
    },
  ],
  ['etcd', 'member gone', (_survey, [{ master }]) => master.etcdMembers.push({ name: 'gone' })],
  [
    'login',
    'not that node of this cluster',
    ({ hosts }) => (hosts[3].certificates[0].fingerprint = 'another'),
  ],
])('refuses by the name %s: %s', async (name, reason, change) => {
  const { spec, refusals, report } = await discovered(change);
  expect(refusals).toEqual([expect.objectContaining({ name, reason: expect.stringContaining(reason) })]);
  expect(spec).toBeNull();
  expect(report.health).toContainEqual(expect.objectContaining({ evidence: 'All 4 nodes are Ready.' }));
});

it('prints a spec, and still refuses, for a setting that Slipway cannot follow or an agent that is silent', async () => {
  const { spec, refusals } = await discovered((survey) => {
    survey.cluster.kubelet.cgroupDriver = 'cgroupfs';
    survey.silent.push({ name: survey.hosts.pop().name, why: 'it hung up' });
  });
  expect(spec.pools[0].hosts).toHaveLength(1);
  expect(refusals.map(({ reason }) => reason)).toEqual([
    expect.stringContaining('w1'),
    expect.stringContaining('cgroupDriver cannot be cgroupfs'),
  ]);
});

it('carries over the flags, mounts, variables and fields that all masters share, and only the paths of their files', async () => {
  const file = (path, digest = 'same') => ({ path, bytes: 10, digest });
  const { spec, unexplained, refusals, report } = await discovered(
    (_survey, masters) => {
      for (const master of masters) {
        const container = containerOf(master);
        container.command.splice(
          3,
          1,
          '--service-account-issuer',
          'https://ours',
          '--encryption-provider-config=/enc/keys.yaml',
        );
        container.volumeMounts.push({ name: 'enc', mountPath: '/enc', readOnly: true });
        podOf(master, 'kube-apiserver').spec.volumes.push({ name: 'enc', hostPath: { path: '/srv/enc' } });
        container.env = [{ name: 'https_proxy', value: 'http://proxy:3128' }];
        containerOf(master, 'etcd').resources.requests.cpu = '1';
      }
    },
    ({ name }) => [
      file('/srv/enc/keys.yaml', name),
      file('/srv/enc/kms.pem'),
      file('/srv/enc/own.pem', name),
    ],
  );
  expect({ refusals, unexplained }).toEqual({ refusals: [], unexplained: [] });
  expect(spec.masters.sharedFiles).toEqual(['/srv/enc/keys.yaml', '/srv/enc/kms.pem']);
  expect(report.notCarriedOver.join()).toMatch(/keys.yaml differs.*own.pem is in no backup/);
  expect(spec.kubernetes.kubeadm).toMatchObject({
    clusterConfiguration: {
      apiServer: {
        extraArgs: [
          { name: 'service-account-issuer', value: 'https://ours' },
          { name: 'encryption-provider-config' },
        ],
        extraVolumes: [{ hostPath: '/srv/enc', mountPath: '/enc', readOnly: true }],
        extraEnvs: [{ name: 'https_proxy' }],
      },
    },
    patches: { etcd: [{ op: 'add', path: '/spec/containers/0/resources/requests/cpu', value: '1' }] },
  });
});

it.each([
  ['in its configuration', (container) => delete container.livenessProbe.httpGet.host, undefined],
  [
    'by hand',
    () => undefined,
    {
      'kube-scheduler': [
        { op: 'add', path: '/spec/containers/0/livenessProbe/httpGet/host', value: '127.0.0.1' },
      ],
    },
  ],
])('keeps the probes as they are, with a bind address that was set %s', async (_how, change, patches) => {
  const { spec, unexplained } = await discovered((_survey, masters) => {
    for (const container of masters.map((master) => containerOf(master, 'kube-scheduler'))) {
      container.command.push('--bind-address=0.0.0.0');
      change(container);
    }
  });
  expect([unexplained, spec.kubernetes.kubeadm.patches]).toEqual([[], patches]);
});

it('keeps the issuer that signs tokens first', async () => {
  const { spec, unexplained } = await discovered((_survey, masters) =>
    masters.forEach((master) => containerOf(master).command.push('--service-account-issuer=https://earlier')),
  );
  expect(unexplained).toEqual([]);
  expect(spec.kubernetes.kubeadm.patches['kube-apiserver']).toMatchObject([
    { value: '--service-account-issuer=https://earlier' },
  ]);
});

it("shares the owner's static pods and a flag's file in /usr, and accepts ranges that overlap the hosts", async () => {
  const [keys, vip] = ['/usr/local/etc/keys.yaml', '/etc/kubernetes/manifests/kube-vip.yaml'];
  const { spec, refusals } = await discovered(
    ({ cluster }, masters) => {
      cluster.stored.networking.podSubnet = '192.0.0.0/16';
      for (const master of masters) {
        containerOf(master).command.push(`--encryption-provider-config=${keys}`);
        containerOf(master).volumeMounts.push({ name: 'enc', mountPath: keys });
        podOf(master, 'kube-apiserver').spec.volumes.push({ name: 'enc', hostPath: { path: keys } });
        master.master.manifests.push({ file: vip, pod: { metadata: { name: 'kube-vip' } } });
      }
    },
    (_master, paths) =>
      paths.map((path) => ({ path: path.replace(/pki$/, 'pki/ca.key'), bytes: 1, digest: '' })),
  );
  expect([refusals, spec.masters.sharedFiles]).toEqual([[], [vip, keys]]);
});

it('shows what only some masters have, and a flag that was taken out', async () => {
  const { unexplained } = await discovered((_survey, masters) => {
    containerOf(masters[1]).command.push('--event-ttl=2h');
    for (const master of masters) containerOf(master).command.splice(3, 1);
  });
  expect(unexplained.sort()).toEqual([
    'On m1, m2, m3, kube-apiserver\'s flag --service-account-issuer is not set, and would become "https://usual".',
    'On m2, kube-apiserver\'s flag --event-ttl is "2h", and would be lost.',
  ]);
});

const WORD = 'hunter2hunter2';
it.each([
  [
    'a login in a URL',
    (master) => (containerOf(master).env = [{ name: 'HTTPS_PROXY', value: `http://me:${WORD}@proxy` }]),
  ],
  [
    'a variable of an unknown name',
    (master) => (containerOf(master).env = [{ name: 'VAULT_ROLE_ID', value: WORD }]),
  ],
  ['a flag', (master) => containerOf(master).command.push(`--oidc-client-secret=${WORD}`)],
  ['a sidecar', (master) => podOf(master, 'etcd').spec.containers.push({ name: 'backup', args: [WORD] })],
  ['an annotation', (master) => (podOf(master, 'etcd').metadata.annotations = { 'api-token': WORD })],
  [
    'a login without a scheme',
    (master) => (containerOf(master).env = [{ name: 'HTTPS_PROXY', value: `me:${WORD}@proxy:3128` }]),
  ],
  [
    "a probe's header",
    (master) => (containerOf(master).livenessProbe.httpGet.httpHeaders = [{ name: 'X-Login', value: WORD }]),
  ],
  [
    "a kubelet's header",
    (master) => (master.kubeletConfiguration.staticPodURLHeader = { 'X-Login': [WORD] }),
  ],
])(
  'keeps a secret in %s out of the spec and the report, and does not lose it in silence',
  async (_where, change) => {
    const discovery = await discovered((_survey, masters) => masters.forEach(change));
    expect(JSON.stringify(discovery)).not.toContain(WORD);
    expect(discovery.unexplained).toEqual([expect.stringContaining('may be secret')]);
  },
);

it("groups agents by what they share, and keeps a pool's own settings of the kubelet", async () => {
  const { spec, unexplained } = await discovered(({ cluster, hosts }) => {
    const add = (name, details, settings = {}) => {
      const address = `192.0.2.${hosts.length + 1}`;
      cluster.nodes.push(node(name, address, { ...details, labels: { serial: name, ...details.labels } }));
      hosts.push(host(name, address));
      Object.assign(hosts.at(-1).kubeletConfiguration, settings);
    };
    hosts[3].kubeletDropIns.push('50-inherited.conf');
    const gpu = { taints: [{ key: 'nvidia.com/gpu', effect: 'NoSchedule' }] };
    add('g1.example.com', gpu);
    add('g2.example.com', gpu);
    add('d1', { labels: { 'node-role.kubernetes.io/db': '' } }, { maxPods: 20 });
    add('old', { kubeletVersion: 'v1.31.4' }, { providerID: 'metal://7' });
  });
  expect(spec.pools.map(({ name, hosts, version }) => [name, hosts.length, version])).toEqual([
    ['default', 1, undefined],
    ['gpu', 2, undefined],
    ['db', 1, undefined],
    ['old', 1, '1.31.4'],
  ]);
  expect(spec.pools[2].hostConfiguration.files[0].path).toMatch(/\/51-inherited.conf$/);
  expect(JSON.parse(spec.pools[2].hostConfiguration.files[0].content)).toMatchObject({ maxPods: 20 });
  expect(unexplained).toEqual([expect.stringContaining("On old, the kubelet's providerID")]);
});

it('reports what expires, what is full and what is missing', async () => {
  const { report } = await discovered(({ cluster, hosts }) => {
    hosts[1].certificates.push({
      ...hosts[1].certificates[0],
      file: '/etc/kubernetes/pki/apiserver.crt',
      expiresAt: '2027-01-11T00:00:00.000Z',
    });
    hosts[2].master.etcdStatus = {
      version: '3.5.16',
      dbSize: String(2 ** 31),
      dbSizeInUse: '1',
      errors: ['alarm:NOSPACE'],
    };
    delete hosts[0].master.etcdMembers;
    cluster.nodes[3].status.conditions = [];
    cluster.stored.apiServer = { extraArgs: [{ name: 'event-ttl', value: '9h' }] };
  });
  const findings = Object.values(report)
    .flat()
    .filter(({ status }) => status !== 'passed');
  const text = JSON.stringify(findings);
  for (const part of [
    'w1 is not Ready',
    'expires in 10 days',
    '1.32 ended on',
    'serves on 2 of its 3',
    'NOSPACE',
    '2048.0 MiB of its quota',
    'Secrets are not encrypted',
    '--event-ttl of kube-apiserver',
  ])
    expect(text).toContain(part);
});

it("warns of an owner's containerd that is behind, and fails for one of an older major version", () => {
  const statusAt = (version) => runtimeFinding(plainSurvey().cluster, new Map([['w1', version]])).status;
  expect(['1.33.4', '1.34.3', '1.36.0'].map(statusAt)).toEqual(['passed', 'warning', 'failed']);
});

it('a printed spec reads back from its file as it was, with false for no endpoint and no jump host', async () => {
  const { spec } = await discovered((survey, [first]) => {
    delete survey.cluster.stored.controlPlaneEndpoint;
    survey.hosts.splice(1, 2);
    survey.cluster.nodes.splice(1, 2);
    first.master.etcdMembers.length = 1;
    containerOf(first).command.push('--profiling=false', '--v=02', '--switch=on');
    containerOf(first, 'etcd').resources.requests.cpu = '1';
  });
  spec.masters.hosts[0].jumpHost = false;
  const file = path.join(mkdtempSync(path.join(tmpdir(), 'slipway-')), 'spec.yaml');
  writeFileSync(file, await asYaml(spec));
  expect(validateSpec(await readSpecFile(file))).toEqual(validateSpec(spec));
  rmSync(path.dirname(file), { recursive: true });
});

it('reads flags in each way that people write them', () => {
  expect(flagsIn(['program', '--a=1=2', '--b', 'two', '--c', '-v=3', '--a=4'])).toEqual({
    a: ['1=2', '4'],
    b: ['two'],
    c: ['true'],
    v: ['3'],
  });
});

it('lets the secure defaults be turned on, and never off', () => {
  const field = 'kubernetes.secureDefaults';
  expect([isFixed({ field, from: false, to: null }), isFixed({ field, from: null, to: false })]).toEqual([
    false,
    true,
  ]);
});
