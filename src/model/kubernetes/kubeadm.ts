import type { V1Deployment } from '@kubernetes/client-node';
import { stringify } from 'yaml';
import pick from 'lodash/pick';
import { runsCloudProvider } from '../cluster/added-identity';
import { apiNames, internalEndpoint } from '../cluster/api-endpoint';
import type { Machine, NodeRef } from '../cluster/node';
import { kubernetesOf, poolRecord } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { mergedDeeply, withoutEmptyKeys } from '../common/merge';
import { isSame, MASTER_POOL, roleOf } from '../common/names';
import { removedGates, traitsOf } from '../common/versions';
import { poolNamed } from '../spec/cluster-spec';
import type { KubernetesSpec } from '../spec/cluster-spec';
import { lacksEndpoint, podCidrOf } from '../spec/network';
import { API_PORT } from '../spec/network-schema';
import { controlPlaneDefaults, fileMounts, signsKubelets } from './control-plane-defaults';
import { KUBELET_DOCUMENT, KUBELET_DROP_INS } from './node-defaults';
import { LABELS, protectionLevelOf, STARTUP_TAINT } from './nodes';
import { EXCLUDED_LABEL } from './service-balancers';

export const KUBEADM_API = 'kubeadm.k8s.io/v1beta4';
const KUBE_PROXY_DOCUMENT = {
  apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
  kind: 'KubeProxyConfiguration',
};
export const DISCOVERY_FILE = '/run/slipway/discovery.conf';
export const CRI_SOCKET = 'unix:///run/containerd/containerd.sock';
const PATCHES_FOLDER = '/run/slipway/patches';
export const TOKEN_TTL_MINUTES = 30;

export type Joiner = NodeRef & { address: string };

export function apiUrl(address: string, port = API_PORT): string {
  return `https://${address}:${port}`;
}

function endpointOf(record: ClusterRecord): string {
  const { host, port } = internalEndpoint(record);
  return `${host}:${port}`;
}

export function internalApiUrl(record: ClusterRecord): string {
  return `https://${endpointOf(record)}`;
}

export function clusterConfiguration(record: ClusterRecord, verifiesKubelets = false): object {
  const kubernetes = kubernetesOf(record);
  const { version, kubeadm } = kubernetes;
  const { name, network } = record.spec;
  const { etcdVersion, hostConfiguration: { files = [] } = {} } = poolRecord(record, MASTER_POOL).template;
  const { featureGates = {}, ...configuration }: { featureGates?: object } = mergedDeeply([
    {
      apiVersion: KUBEADM_API,
      kind: 'ClusterConfiguration',
      clusterName: name,
      kubernetesVersion: `v${version}`,
      ...(!lacksEndpoint(record.spec) && { controlPlaneEndpoint: endpointOf(record) }),
      networking: { podSubnet: podCidrOf(record.spec), serviceSubnet: network.serviceCidr },
      featureGates: traitsOf(version).featureGates,
      apiServer: { certSANs: apiNames(record) },
    },
    controlPlaneDefaults(kubernetes, verifiesKubelets),
    fileMounts(
      kubeadm,
      files.map(({ path }) => path),
    ),
    withoutEmptyKeys(kubeadm.clusterConfiguration),
    etcdVersion ? { etcd: { local: { imageTag: `${etcdVersion}-0` } } } : {},
  ]);
  // kubeadm rejects unknown feature gates, so drop those that the spec set for an older minor.
  // https://github.com/kubernetes-sigs/kind/pull/4209
  const known = Object.entries(featureGates).filter(([gate]) => !removedGates(version).includes(gate));
  return { ...configuration, featureGates: Object.fromEntries(known) };
}

function nodeRegistration(record: ClusterRecord, node: Joiner, rotatesServingCertificate: boolean): object {
  const taints = [STARTUP_TAINT, ...poolNamed(record.spec, node.pool).taints];
  const labels = [
    `${LABELS.clusterId}=${record.id}`,
    `${LABELS.pool}=${node.pool}`,
    `${LABELS.protections}=${protectionLevelOf(record, node.pool)}`,
    ...(rotatesServingCertificate ? [`${LABELS.servingCertificate}=rotated`] : []),
    // kubeadm sets this too, but only after the Node exists, when a balancer may already have taken it.
    ...(node.pool === MASTER_POOL ? [`${EXCLUDED_LABEL}=`] : []),
  ];
  return {
    name: node.name,
    criSocket: CRI_SOCKET,
    ignorePreflightErrors: kubernetesOf(record, node.pool).kubeadm.ignorePreflightErrors,
    kubeletExtraArgs: [
      { name: 'node-ip', value: node.address },
      { name: 'config-dir', value: KUBELET_DROP_INS },
      ...(runsCloudProvider(record, node.pool) ? [{ name: 'cloud-provider', value: 'external' }] : []),
      { name: 'node-labels', value: labels.join(',') },
      {
        name: 'register-with-taints',
        value: taints.map(({ key, value = '', effect }) => `${key}=${value}:${effect}`).join(','),
      },
    ],
  };
}

/** The spec's patches of the static pods, by the names of the files in which kubeadm looks for them. */
export function patchFiles({ patches = {} }: KubernetesSpec['kubeadm']): Record<string, object[]> {
  return Object.fromEntries(Object.entries(patches).map(([pod, steps]) => [`${pod}+json.json`, steps]));
}

function patchesSetting(record: ClusterRecord): object {
  return kubernetesOf(record).kubeadm.patches ? { patches: { directory: PATCHES_FOLDER } } : {};
}

/** The documents for `kubeadm init`, and for its phases that store the configuration of a new version. */
export function initDocuments(
  record: ClusterRecord,
  node: Joiner,
  token: string,
  verifiesKubelets = false,
): object[] {
  const { kubeletConfiguration } = kubernetesOf(record).kubeadm;
  return [
    {
      apiVersion: KUBEADM_API,
      kind: 'InitConfiguration',
      bootstrapTokens: [{ token, ttl: `${TOKEN_TTL_MINUTES}m` }],
      nodeRegistration: nodeRegistration(record, node, signsKubelets(kubernetesOf(record))),
      localAPIEndpoint: { advertiseAddress: node.address, bindPort: API_PORT },
      ...patchesSetting(record),
    },
    clusterConfiguration(record, verifiesKubelets),
    {
      ...kubeletConfiguration,
      ...KUBELET_DOCUMENT,
      cgroupDriver: 'systemd',
    },
    { ...kubernetesOf(record).kubeadm.kubeProxyConfiguration, ...KUBE_PROXY_DOCUMENT },
  ];
}

/** kube-proxy's configuration with what kubeadm would fill in. kube-proxy has defaults for the rest. */
export function kubeProxyDocument(record: ClusterRecord): object {
  return mergedDeeply([
    {
      clusterCIDR: podCidrOf(record.spec),
      clientConnection: { kubeconfig: '/var/lib/kube-proxy/kubeconfig.conf' },
    },
    withoutEmptyKeys(kubernetesOf(record).kubeadm.kubeProxyConfiguration),
    KUBE_PROXY_DOCUMENT,
  ]);
}

export function joinDocuments(
  record: ClusterRecord,
  node: Joiner,
  token: string,
  rotatesServingCertificate: boolean,
): object[] {
  return [
    {
      apiVersion: KUBEADM_API,
      kind: 'JoinConfiguration',
      discovery: { file: { kubeConfigPath: DISCOVERY_FILE }, tlsBootstrapToken: token },
      nodeRegistration: nodeRegistration(record, node, rotatesServingCertificate),
      ...(roleOf(node.pool) === 'master' && {
        controlPlane: { localAPIEndpoint: { advertiseAddress: node.address, bindPort: API_PORT } },
        ...patchesSetting(record),
      }),
    },
  ];
}

export function clusterDocuments(record: ClusterRecord): object[] {
  return [clusterConfiguration(record)];
}

/** Holds only the settings that say which images kubeadm uses. Others, such as `extraEnvs`, can be confidential. */
export function imageDocuments(record: ClusterRecord): object[] {
  const ofImage = ['imageRepository', 'imageTag', 'disabled'];
  const paths = ['dns', 'proxy', 'etcd.local'].flatMap((part) => ofImage.map((field) => `${part}.${field}`));
  return [
    pick(
      clusterConfiguration(record),
      'apiVersion',
      'kind',
      'kubernetesVersion',
      'imageRepository',
      ...paths,
    ),
  ];
}

/** Holds only the settings that affect certificates, as a master's kubeadm may be too old for the pool's others. */
export function renewalDocuments(record: ClusterRecord, master: Machine): object[] {
  const { version, kubeadm } = kubernetesOf(record);
  const { certificateValidityPeriod, encryptionAlgorithm } = kubeadm.clusterConfiguration;
  return [
    {
      apiVersion: KUBEADM_API,
      kind: 'ClusterConfiguration',
      kubernetesVersion: `v${master.version ?? version}`,
      controlPlaneEndpoint: endpointOf(record),
      ...(certificateValidityPeriod && { certificateValidityPeriod }),
      ...(encryptionAlgorithm && { encryptionAlgorithm }),
    },
  ];
}

export function etcdDataDir(record: ClusterRecord): string {
  const { etcd } = kubernetesOf(record).kubeadm.clusterConfiguration as {
    etcd?: { local?: { dataDir?: string } };
  };
  return etcd?.local?.dataDir ?? '/var/lib/etcd';
}

export function upgradeDocuments(record: ClusterRecord): object[] {
  const { version, kubeadm } = kubernetesOf(record);
  return [
    {
      apiVersion: KUBEADM_API,
      kind: 'UpgradeConfiguration',
      apply: {
        kubernetesVersion: `v${version}`,
        forceUpgrade: true,
        ignorePreflightErrors: kubeadm.ignorePreflightErrors,
      },
    },
  ];
}

/**
 * Slipway has checked the cluster's health, and upgrades the add-ons itself once every master has the new version.
 * kubeadm's check by a Job would need a node that is not cordoned.
 */
const CHECKED_BY_SLIPWAY = ['CreateJob', 'CoreDNSUnsupportedPlugins', 'CoreDNSMigration'];

/** The documents for `kubeadm upgrade apply` and `kubeadm upgrade node` on a node of this pool. */
export function inPlaceDocuments(record: ClusterRecord, pool: string, timeoutSeconds: number): object[] {
  const { version } = kubernetesOf(record);
  const settings = {
    ignorePreflightErrors: [...kubernetesOf(record, pool).kubeadm.ignorePreflightErrors],
    patches: { directory: PATCHES_FOLDER },
    ...(!traitsOf(version).lacksUpgradePhases && { skipPhases: ['addon'] }),
  };
  // kubeadm refuses a list that has `all` and anything else.
  if (!settings.ignorePreflightErrors.some((name) => isSame(name, 'all')))
    settings.ignorePreflightErrors.push(...CHECKED_BY_SLIPWAY);
  return [
    {
      apiVersion: KUBEADM_API,
      kind: 'UpgradeConfiguration',
      apply: { ...settings, kubernetesVersion: `v${version}`, forceUpgrade: true },
      node: settings,
      timeouts: { upgradeManifests: `${timeoutSeconds}s` },
    },
  ];
}

/** A JSON patch that gives kubeadm's stock CoreDNS Deployment the cluster's current settings. */
export function keepingTuning(
  { metadata, spec }: V1Deployment,
  { keepsImage }: { keepsImage: boolean },
): object[] {
  const own = Math.max(0, spec?.template.spec?.containers.findIndex(({ name }) => name === 'coredns') ?? 0);
  const newImage = {
    op: 'copy',
    from: '/spec/template/spec/containers/0/image',
    path: `/own/template/spec/containers/${own}/image`,
  };
  return [
    { op: 'add', path: '/metadata/labels', value: metadata?.labels ?? {} },
    { op: 'add', path: '/metadata/annotations', value: metadata?.annotations ?? {} },
    { op: 'add', path: '/own', value: spec },
    ...(keepsImage ? [] : [newImage]),
    { op: 'move', from: '/own', path: '/spec' },
  ];
}

/** Strings are always quoted, because Kubernetes would not read a bare `no`, `1_0` or `0X1F` as a string. */
export function yamlDocuments(documents: object[]): string {
  return documents
    .map((document) =>
      stringify(document, {
        version: '1.1',
        compat: 'core',
        defaultKeyType: 'PLAIN',
        defaultStringType: 'QUOTE_DOUBLE',
        doubleQuotedAsJSON: true,
        aliasDuplicateObjects: false,
      }),
    )
    .join('---\n');
}
