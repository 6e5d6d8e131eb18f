import { set } from 'lodash';
import { parse as parseToml } from 'smol-toml';
import { templateId } from '../../src/activities/runtime/template-id';
import { hazardsOf } from '../../src/model/changes/apply/hazards';
import { currentSpec } from '../../src/model/cluster/current-spec';
import { configuredFiles } from '../../src/model/cluster/host-files';
import { containerdConfiguration, manifestUrl } from '../../src/model/kubernetes/host-setup';
import { clusterDocuments } from '../../src/model/kubernetes/kubeadm';
import { filesForJoin } from '../../src/model/kubernetes/node-defaults';
import { assertFollowable, completeSpec, givenSpec, validateSpec } from '../../src/model/spec/defaults';
import { K8S_PROFILE } from '../../src/model/spec/flavor-profile';
import { recordFor, specInput } from '../support/fixtures';

const specWith = (fields) =>
  Object.entries(fields).reduce((spec, [path, value]) => set(spec, path, value), specInput());
const CLUSTER = 'kubernetes.kubeadm.clusterConfiguration';
const KUBELET = 'kubernetes.kubeadm.kubeletConfiguration';
const PLUGINS = 'kubernetes.containerdConfiguration.plugins';
const CRI = `${PLUGINS}["io.containerd.grpc.v1.cri"]`;
const volume = (fields) => ({ [`${CLUSTER}.apiServer.extraVolumes`]: [{ name: 'own', ...fields }] });
const flag = (program, name, value) => ({ [`${CLUSTER}.${program}.extraArgs`]: [{ name, value }] });
const file = (path, more = {}) => ({ 'hostConfiguration.files': [{ path, content: 'x', ...more }] });
const OWN_KEYS = flag('apiServer', 'encryption-provider-config', '/etc/keys.yaml');
const AUDIT = flag('apiServer', 'audit-policy-file', '/etc/audit/policy.yaml');

it.each([
  [file('/etc/../root/x'), 'must be the absolute path'],
  [file('/etc/a b'), 'must be the absolute path'],
  [file('/etc/x', { mode: 420 }), 'must be an octal mode'],
  [file('/etc/x', { secret: 'X' }), 'give one of content and secret'],
  [file('/etc/x', { content: '-----BEGIN EC PRIVATE KEY-----' }), 'holds a private key'],
  [file('/etc/containerd/config.toml'), 'use kubernetes.containerdConfiguration'],
  [file('/etc/kubernetes/pki/ca.key'), 'choose another path'],
  [file('/etc/kubernetes/pki/slipway-encryption.yaml'), 'choose another path'],
  [file('/var/lib/etcd/member/snap/db'), 'choose another path'],
  [file('/home/slipway/.ssh/authorized_keys'), 'use ssh.authorizedKeys'],
  [{ 'hostConfiguration.sysctls': { 'net.ipv4.ip_forward': 0 } }, 'must be 1 for Kubernetes'],
  [{ 'hostConfiguration.sysctls': { 'vm.swappiness': '1\nkernel.x=1' } }, 'must be one line'],
  [{ 'hostConfiguration.packages': ['containerd=1.7'] }, 'see kubernetes.components'],
  [{ 'hostConfiguration.packages': ['openssh-server-'] }, 'must be NAME or NAME=VERSION'],
  [{ 'hostConfiguration.packages': ['-oDebug=1'] }, 'must be NAME or NAME=VERSION'],
  [{ 'hostConfiguration.proxy.url': 'http://me:secret@proxy:3128' }, 'must hold no credentials'],
  [
    { 'hostConfiguration.registries': { 'registry.k8s.io': { mirror: 'https://m' } } },
    'is set by mirrors.images',
  ],
  [{ 'hostConfiguration.registries': { '../x': {} } }, "must be a registry's host"],
  [AUDIT, 'which nothing writes. Add it to masters.hostConfiguration.files'],
  [
    {
      ...AUDIT,
      pools: [
        {
          name: 'web',
          count: 1,
          hostConfiguration: { files: [{ path: '/etc/audit/policy.yaml', content: '' }] },
        },
      ],
    },
    'which nothing writes',
  ],
  [flag('apiServer', 'audit-webhook-config-file', '/etc/kubernetes/webhook.conf'), 'which nothing writes'],
  [flag('apiServer', 'oidc-ca-file', '/etc/ssl/oidc/ca.pem'), 'which its pod does not mount'],
  [
    { ...OWN_KEYS, ...file('/etc/keys.yaml', { content: 'keys: [{ secret: c2VjcmV0 }]' }) },
    'holds encryption keys',
  ],
  [{ [`${KUBELET}.tlsCertFile`]: '/etc/own.crt' }, 'Add it to hostConfiguration.files'],
  [{ [`${CLUSTER}.networking.podSubnet`]: '172.31.0.0/23' }, 'Use network.podCidr'],
  [{ [`${CLUSTER}.etcd.external`]: { endpoints: [] } }, 'It runs etcd on the masters'],
  [
    { ...flag('controllerManager', 'node-cidr-mask-size', '22'), 'network.podCidr': '10.128.0.0/21' },
    'with a /22 for each, has room for 2 nodes',
  ],
  [flag('controllerManager', 'node-cidr-mask-size', '26'), 'has 61 addresses for pods'],
  [flag('apiServer', 'authorization-mode', 'AlwaysAllow'), 'must include Node and RBAC'],
  [
    flag('apiServer', 'encryption-provider-config-automatic-reload', 'false'),
    'A rotation of the key needs it',
  ],
  [flag('etcd.local', 'listen-metrics-urls', 'http://0.0.0.0:9000'), 'must include http://127.0.0.1:2381'],
  [{ [`${KUBELET}.cgroupDriver`]: 'cgroupfs' }, 'both use systemd'],
  [{ [`${CRI}.cni.conf_template`]: '' }, 'conf_template cannot be empty'],
  [{ [`${CRI}.registry.config_path`]: '' }, 'config_path cannot be empty'],
  [{ [`${CLUSTER}.networking.podSubnet`]: '' }, 'podSubnet cannot be empty'],
  [{ [`${CLUSTER}.networking.serviceSubnet`]: '' }, 'serviceSubnet cannot be empty'],
  [{ [`${CRI}.registry.mirrors`]: {} }, 'Use hostConfiguration.registries'],
  [{ [`${CRI}.registry.configs.corp.auth.password`]: 'hush' }, /^(?![^]*hush)[^]*configs cannot be set/],
  [{ [`${PLUGINS}["io.containerd.cri.v1.images"].registry`]: {} }, 'Use hostConfiguration.registries'],
  [
    { [`${PLUGINS}["io.containerd.cri.v1.runtime"].containerd.runtimes.nvidia`]: {} },
    'Write it under io.containerd.grpc.v1.cri',
  ],
  [{ [`${CLUSTER}.apiServer.extraArgs`]: { profiling: 'true' } }, 'Write a list of { name, value }'],
  [flag('apiServer', 'audit-log-path', '/var/log/own.log'), 'would be lost with its container'],
  [volume({ hostPath: '/etc/own', mountPath: '/etc/own', pathType: 'File' }), 'which nothing writes'],
  [file('/etc/containerd/pod-network.template'), 'use kubernetes.containerdConfiguration'],
  [file('/etc/sysctl.d/99-mine.conf'), 'use sysctls'],
  [{ 'hostConfiguration.sysctls': { 'net.netfilter.nf_conntrack_max': 1 } }, 'is set by kube-proxy'],
  [
    { 'hostConfiguration.proxy': { url: 'http://proxy', noProxy: ['*.example.com'] } },
    'such as .example.com',
  ],
])('%j is refused', (fields, why) => {
  expect(() => validateSpec(specWith(fields))).toThrow(why);
});

it.each([
  [{ [`${CLUSTER}.networking`]: { podSubnet: '10.128.0.0/15', dnsDomain: 'own.local' } }],
  [flag('etcd.local', 'listen-metrics-urls', 'http://0.0.0.0:2381')],
  [flag('apiServer', 'kubelet-certificate-authority', '/etc/kubernetes/pki/ca.crt')],
  [
    {
      ...flag('apiServer', 'audit-webhook-config-file', '/etc/kubernetes/webhook.conf'),
      ...file('/etc/kubernetes/webhook.conf'),
    },
  ],
  [
    {
      ...flag('apiServer', 'tls-sni-cert-key', '/etc/own.pem,/etc/own.pem:api.example.com'),
      ...file('/etc/own.pem'),
    },
  ],
  [flag('apiServer', 'audit-log-path', '-')],
  [
    {
      ...flag('apiServer', 'audit-log-path', '/var/log/own/audit.log'),
      ...volume({ hostPath: '/var/log/own', mountPath: '/var/log/own' }),
    },
  ],
  [{ 'kubernetes.kubeadm.kubeProxyConfiguration.clusterCIDR': '' }],
  [{ [`${PLUGINS}["io.containerd.cri.v1.runtime"].enable_cdi`]: true }],
  [{ [`${KUBELET}.serverTLSBootstrap`]: true }],
  [
    {
      ...AUDIT,
      ...file('/srv/policy.yaml'),
      [`${CLUSTER}.apiServer.extraVolumes`]: [{ name: 'a', hostPath: '/srv/', mountPath: '/etc/audit' }],
    },
  ],
  [file('/etc/kubernetes/pki/oidc-ca.crt', { mode: 644 })],
])('%j is followed', (fields) => {
  expect(validateSpec(specWith(fields)).name).toBe('prod');
});

it('lets a cluster keep a contradiction that it has, but not add one', () => {
  const complete = (fields) => completeSpec(givenSpec.parse(specWith(fields)), K8S_PROFILE);
  const old = { [`${CLUSTER}.networking.podSubnet`]: '172.31.0.0/16' };
  expect(() => assertFollowable(complete(old), complete(old))).not.toThrow();
  expect(() => assertFollowable(complete({ ...old, ...AUDIT }), complete(old))).toThrow(
    /^(?![^]*podSubnet)[^]*nothing writes/,
  );
});

it("mounts in the API server's pod the file that its flag names", () => {
  const [{ apiServer, scheduler }] = clusterDocuments(
    recordFor(specWith({ ...AUDIT, ...file('/etc/audit/policy.yaml') })),
  );
  expect(apiServer.extraVolumes).toContainEqual(
    expect.objectContaining({ mountPath: '/etc/audit/policy.yaml' }),
  );
  expect(scheduler.extraVolumes).toBeUndefined();
});

it("gives a pool its own file in place of the cluster's, and keeps a secret's file private", () => {
  const own = { files: [{ path: '/etc/x', secret: 'X' }] };
  const record = recordFor(specWith({ ...file('/etc/x'), 'masters.hostConfiguration': own }));
  const written = (pool) =>
    configuredFiles(record, pool, new Map([['X', 'hush']]), btoa).filter(({ path }) => path === '/etc/x');
  expect(written('master')).toEqual([{ path: '/etc/x', content: 'hush', mode: '0600', isSecret: true }]);
  expect(written('default')).toEqual([{ path: '/etc/x', content: 'x' }]);
  expect(JSON.stringify(record)).not.toContain('hush');
});

function registryFileOf(registry, fields) {
  const files = configuredFiles(recordFor(specWith(fields)), 'master', new Map([['X', 'hush']]), btoa);
  const { content } = files.find(({ path }) => path.includes(`/certs.d/${registry}/`)) ?? {};
  return content && parseToml(content);
}

it("gives containerd the login for the registry of kubeadm's images, and for no other without a mirror", () => {
  const login = { username: 'robot', passwordSecret: 'X' };
  const fields = {
    [`${CLUSTER}.imageRepository`]: 'corp.example.com/k8s',
    'hostConfiguration.registries': { 'corp.example.com': login, 'docker.io': login },
  };
  const header = { Authorization: `Basic ${btoa('robot:hush')}` };
  expect(registryFileOf('corp.example.com', fields)).toEqual({ header });
  expect(registryFileOf('docker.io', fields)).toBeUndefined();
});

it("finds Kubernetes' images in a mirror whose URL has the API's root", () => {
  const server = 'https://harbor.example.com/v2/k8s';
  expect(registryFileOf('registry.k8s.io', { 'mirrors.images': server })).toEqual({
    server,
    override_path: true,
  });
  expect(manifestUrl('registry.k8s.io/pause:3.10', server)).toBe(`${server}/pause/manifests/3.10`);
});

it("keeps containerd's pod network beside an empty key, and gives another runc systemd's cgroups", () => {
  const nvidia = { runtime_type: 'io.containerd.runc.v2', options: { BinaryName: '/usr/bin/nvidia' } };
  const record = recordFor(specWith({ [`${CRI}.cni`]: null, [`${CRI}.containerd.runtimes.nvidia`]: nvidia }));
  expect(containerdConfiguration(record, 'master').plugins['io.containerd.grpc.v1.cri']).toMatchObject({
    cni: { conf_template: '/etc/containerd/pod-network.template' },
    containerd: { runtimes: { nvidia: { options: { ...nvidia.options, SystemdCgroup: true } } } },
  });
});

it('gives a kubelet no grace period if its gate is off', () => {
  const graceWith = (GracefulNodeShutdown) => {
    const record = recordFor(specWith({ [`${KUBELET}.featureGates`]: { GracefulNodeShutdown } }));
    const [dropIn] = filesForJoin(record, 'master', { cpus: 2, memoryMiB: 8192 }, true);
    return JSON.parse(dropIn.content).shutdownGracePeriod;
  };
  expect([graceWith(true), graceWith(false)]).toEqual(['30s', undefined]);
});

it('makes no node outdated by an empty section, or by another order', () => {
  const idWith = (hostConfiguration) => templateId(recordFor({ hostConfiguration }).pools.master.template);
  expect(idWith({ files: [], sysctls: {}, registries: {} })).toBe(idWith(undefined));
  expect(idWith({ packages: ['bc', 'at'] })).toBe(idWith({ packages: ['at', 'bc'] }));
  expect(idWith({ packages: ['at'] })).not.toBe(idWith(undefined));
});

it("needs confirmation to change a user's own encryption keys", () => {
  const withKeys = (secret) =>
    specWith({ ...OWN_KEYS, ...file('/etc/keys.yaml', { content: undefined, secret }) });
  const hazards = (secret) => hazardsOf(recordFor(withKeys('KEYS')), validateSpec(withKeys(secret)));
  expect([hazards('KEYS'), hazards('OTHERS')]).toEqual([
    [],
    [expect.stringContaining('your file of encryption keys')],
  ]);
});

it('describes the hosts as they are built when an apply has stored other settings', () => {
  const built = recordFor(
    specWith({
      ...file('/etc/x'),
      'hostConfiguration.sysctls': { 'vm.swappiness': 1 },
      'masters.hostConfiguration.packages': ['at'],
    }),
  );
  const { spec } = recordFor({ hostConfiguration: { packages: ['typo'] } });
  expect(currentSpec({ ...built, spec })).toEqual(currentSpec(built));
});
