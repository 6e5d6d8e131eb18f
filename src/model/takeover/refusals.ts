import type { V1Node } from '@kubernetes/client-node';
import uniq from 'lodash/uniq';
import { someOf } from '../common/errors';
import type { Obstacle } from '../common/obstacle';
import { minorOf, NEWEST_MINOR, OLDEST_MINOR, seriesOf } from '../common/versions';
import { KUBEADM_API } from '../kubernetes/kubeadm';
import { isSupportedSystem } from '../providers/hosts/preflight';
import { STATIC_PODS } from '../spec/kubeadm-flags';
import { API_PORT } from '../spec/network-schema';
import { flagsIn, flagsOfPod, mountsOf } from './static-pods';
import { apiServerVersionOf, certificateOf, kubeletVersionOf, mastersOf, nameOf, podIn } from './survey';
import type { ClusterSurvey, HostSurvey, Survey, SurveyedMaster } from './survey';

// What Slipway does not understand, and so does not take over.

export interface Refusal extends Pick<Obstacle, 'reason' | 'remedy'> {
  name:
    | 'other-manager'
    | 'not-kubeadm'
    | 'version'
    | 'external-etcd'
    | 'container-runtime'
    | 'authority-keys'
    | 'system'
    | 'layout'
    | 'etcd'
    | 'login'
    | 'spec';
}

export function refuse(name: Refusal['name'], isWrong: unknown, reason: string, remedy: string): Refusal[] {
  return isWrong ? [{ name, reason, remedy }] : [];
}

/** Other tools, by the labels and annotations that they give their Nodes. */
const MANAGERS: [name: string, key: RegExp][] = [
  ['Cluster API', /^cluster\.x-k8s\.io\//],
  ['KubeOne', /kubeone\.io\//],
  ["Kubermatic's machine-controller", /^machine-controller\/owned-by$/],
  ['kOps', /^kops\.k8s\.io\//],
  ['Rancher', /^(rke2?\.cattle\.io|rke2\.io|k3s\.io)\//],
  ['Gardener', /gardener\.cloud\//],
];

export function refusalsOf(survey: Survey): Refusal[] {
  // Any other remedy would have a person work against that manager.
  const managers = otherManagers(survey);
  if (managers.length > 0) return managers;
  const masters = mastersOf(survey);
  return [
    ...ofStoredConfiguration(survey.cluster),
    ...ofNodes(survey.cluster),
    ...ofVersions(survey),
    ...survey.hosts.flatMap((host) => ofIdentity(host, masters[0])),
    ...masters.flatMap(ofMaster),
    ...ofEtcd(survey),
  ];
}

function otherManagers({ cluster, hosts }: Survey): Refusal[] {
  const keys = cluster.nodes.flatMap(({ metadata }) =>
    Object.keys({ ...metadata?.labels, ...metadata?.annotations }),
  );
  const managedAs = hosts.find((host) => host.managedAs)?.managedAs;
  return [
    ...MANAGERS.flatMap(([manager, pattern]) => {
      const key = keys.find((each) => pattern.test(each));
      return refuse(
        'other-manager',
        key,
        `${manager} manages this cluster: its Nodes have ${key}.`,
        'Two managers would undo each other. Have that one let go without deleting the machines, and take its labels and annotations off the Nodes.',
      );
    }),
    ...refuse(
      'other-manager',
      cluster.stored?.certificatesDir === '/etc/kubernetes/ssl',
      'Kubespray manages this cluster: its certificates are in /etc/kubernetes/ssl.',
      "Slipway cannot follow Kubespray's layout. Build a new cluster, and move the workloads.",
    ),
    ...refuse(
      'other-manager',
      managedAs,
      `Slipway already manages this cluster, as ${managedAs}.`,
      `slipway get ${managedAs} prints its spec.`,
    ),
  ];
}

function ofStoredConfiguration({ stored, nodes }: ClusterSurvey): Refusal[] {
  if (!stored)
    return refuse(
      'not-kubeadm',
      true,
      'The cluster has no ConfigMap kubeadm-config.',
      'Slipway takes over only what kubeadm has built.',
    );
  const { apiVersion, certificatesDir = '', networking, etcd } = stored;
  const ranges = `${networking?.podSubnet},${networking?.serviceSubnet}`;
  return [
    ...refuse(
      'external-etcd',
      etcd?.external,
      'The cluster has an external etcd.',
      'Slipway upgrades and backs up only an etcd that kubeadm runs on the masters.',
    ),
    ...refuse(
      'layout',
      apiVersion !== KUBEADM_API && !nodes.some(isTooOld),
      `The ConfigMap kubeadm-config is in the format ${apiVersion}.`,
      'Convert it with kubeadm config migrate, and store it with kubeadm init phase upload-config kubeadm.',
    ),
    ...refuse(
      'layout',
      !/^\/etc\/kubernetes\/pki\/?$/.test(certificatesDir),
      `The certificates are in ${certificatesDir}.`,
      'Slipway needs them in /etc/kubernetes/pki.',
    ),
    ...refuse(
      'layout',
      ranges.includes(':'),
      'The cluster has IPv6 ranges.',
      'Slipway manages only clusters on IPv4.',
    ),
  ];
}

/** `image` is such as `Debian GNU/Linux 12 (bookworm)`. */
function isSupported(image: string): boolean {
  const [, system = '', release] = /^(\w+)\D*(\d+(?:\.\d+)?)?/.exec(image.toLowerCase()) ?? [];
  return isSupportedSystem(system, release);
}

function isTooOld(node: V1Node): boolean {
  return minorOf(kubeletVersionOf(node)) < OLDEST_MINOR;
}

function ofNodes({ nodes }: ClusterSurvey): Refusal[] {
  const whose = (
    field: 'containerRuntimeVersion' | 'osImage' | 'architecture' | 'kubeletVersion',
    isWrong: (value: string, node: V1Node) => boolean,
  ): string =>
    someOf(
      nodes.flatMap((node) => {
        const value = node.status?.nodeInfo?.[field] ?? 'unknown';
        return isWrong(value, node) ? `${nameOf(node)} (${value})` : [];
      }),
    );
  const otherRuntime = whose('containerRuntimeVersion', (runtime) => !runtime.startsWith('containerd://'));
  const otherSystem = whose('osImage', (system) => !isSupported(system));
  const otherMachine = whose('architecture', (architecture) => architecture !== 'amd64');
  const old = whose('kubeletVersion', (_version, node) => isTooOld(node));
  const unknown = whose('kubeletVersion', (version) => minorOf(version) > NEWEST_MINOR);
  return [
    ...refuse(
      'container-runtime',
      otherRuntime,
      `Node ${otherRuntime} runs another runtime than containerd.`,
      'Move it to containerd first.',
    ),
    ...refuse(
      'system',
      otherSystem,
      `Node ${otherSystem} runs a system that Slipway does not support.`,
      'Move it to Debian 12, Ubuntu 22.04 or a later release of either.',
    ),
    ...refuse(
      'system',
      otherMachine,
      `Node ${otherMachine} is no x86_64 machine.`,
      'Replace that node first.',
    ),
    ...refuse(
      'version',
      old,
      `Node ${old} is too old.`,
      `Upgrade it to Kubernetes 1.${OLDEST_MINOR} with kubeadm first.`,
    ),
    ...refuse(
      'version',
      unknown,
      `Node ${unknown} is newer than this Slipway knows.`,
      'Upgrade Slipway first.',
    ),
  ];
}

function ofVersions(survey: Survey): Refusal[] {
  const masters = mastersOf(survey);
  const kubelets = survey.cluster.nodes.filter((node) => masters.some(({ name }) => name === nameOf(node)));
  const versions = uniq([...masters.map(apiServerVersionOf), ...kubelets.map(kubeletVersionOf)]);
  return [
    ...refuse(
      'version',
      versions.length > 1,
      `The masters' API servers and kubelets run different versions: ${versions.join(', ')}.`,
      'Finish that upgrade with kubeadm first.',
    ),
    ...masters.flatMap((host) =>
      refuse(
        'version',
        !canRender(host),
        `Master ${host.name} runs ${apiServerVersionOf(host)}, and its kubeadm is ${host.master.kubeadmVersion ?? 'missing'}.`,
        'Install a kubeadm of the minor that runs. Only that can tell its own defaults from your edits.',
      ),
    ),
  ];
}

export function canRender(host: SurveyedMaster): boolean {
  return seriesOf(host.master.kubeadmVersion ?? '') === seriesOf(apiServerVersionOf(host));
}

/** An address can lead to another machine than its Node's, and a spec can list a wrong one. */
function ofIdentity(host: HostSurvey, master = host): Refusal[] {
  const { name, certificates, kubeletCommand } = host;
  const isThatNode =
    certificateOf(host, 'ca.crt')?.fingerprint === certificateOf(master, 'ca.crt')?.fingerprint &&
    certificates.some(({ subject }) => subject.split('\n').includes(`CN=system:node:${name}`));
  const folder = flagsIn(kubeletCommand)['root-dir']?.at(-1) ?? '/var/lib/kubelet';
  return [
    ...refuse(
      'login',
      !isThatNode,
      `The host that was reached for ${name} is not that node of this cluster.`,
      'Check its address.',
    ),
    ...refuse(
      'layout',
      folder !== '/var/lib/kubelet',
      `The kubelet on ${name} keeps its data in ${folder}.`,
      'Slipway needs it in /var/lib/kubelet.',
    ),
  ];
}

function ofMaster({ name, address, master: { manifests, missingKeys } }: SurveyedMaster): Refusal[] {
  const flags = flagsOfPod(podIn(manifests, 'kube-apiserver'));
  const [advertised, port] = [flags['advertise-address']?.at(-1), flags['secure-port']?.at(-1)];
  const copies = manifests.flatMap(({ file, pod }) =>
    STATIC_PODS.some((each) => each === pod?.metadata?.name && !file.endsWith(`/${each}.yaml`)) ? file : [],
  );
  const missing = STATIC_PODS.filter((pod) => !podIn(manifests, pod)?.spec?.containers?.length);
  const etcd = podIn(manifests, 'etcd') ?? {};
  const dataDir = flagsOfPod(etcd)['data-dir']?.at(-1);
  const { hostPath = dataDir } = mountsOf(etcd).find(({ mountPath }) => mountPath === dataDir) ?? {};
  const hasEtcd = !missing.includes('etcd');
  const keys = missingKeys.filter((key) => hasEtcd || !key.includes('/etcd/'));
  return [
    ...refuse(
      'external-etcd',
      !hasEtcd,
      `Master ${name} has no static pod for etcd.`,
      'Slipway upgrades and backs up only an etcd that kubeadm runs on the masters.',
    ),
    ...refuse(
      'authority-keys',
      keys.length > 0,
      `Master ${name} lacks ${keys.join(', ')}.`,
      "Slipway needs the authorities' keys to renew certificates, join masters and restore backups. Copy them there.",
    ),
    ...refuse(
      'layout',
      missing.some((pod) => pod !== 'etcd'),
      `Master ${name} has no readable static pod for ${missing.join(', ')}.`,
      'Put its file back in /etc/kubernetes/manifests.',
    ),
    ...refuse(
      'layout',
      hostPath?.replace(/\/$/, '') !== dataDir?.replace(/\/$/, ''),
      `etcd on ${name} has its data in ${hostPath}, and mounts that at ${dataDir}.`,
      `kubeadm would start it without that data. In its static pod, set both the mountPath and --data-dir to ${hostPath}.`,
    ),
    ...refuse(
      'layout',
      copies.length > 0,
      `Master ${name} has a second copy of a static pod, ${copies.join(', ')}.`,
      'The kubelet may run that one in place of an upgraded one. Move it out of that folder.',
    ),
    ...refuse(
      'layout',
      advertised !== address || port !== String(API_PORT),
      `The API server on ${name} is at ${advertised}:${port}, and Slipway needs it at its Node's address, ${address}:${API_PORT}.`,
      "If only the address differs, set the kubelet's --node-ip to the API server's.",
    ),
  ];
}

function ofEtcd(survey: Survey): Refusal[] {
  const masters = mastersOf(survey).map(({ name }) => name);
  const members = mastersOf(survey).find(({ master }) => master.etcdMembers)?.master.etcdMembers ?? [];
  const strangers = members.flatMap(({ name = '', isLearner }) =>
    masters.includes(name) && !isLearner ? [] : name || 'without a name',
  );
  return refuse(
    'etcd',
    strangers.length > 0 && !survey.cluster.stored?.etcd?.external,
    `etcd has the member ${someOf(strangers)}, which is no voter on a master that answers.`,
    'Make that master answer or, if it is gone, remove the member with etcdctl.',
  );
}

export function silenceOf({ silent }: Survey): Refusal[] {
  return silent.flatMap(({ name, why }) =>
    refuse(
      'login',
      true,
      `Node ${name} could not be looked at: ${why.replace(/\.$/, '')}.`,
      'Slipway must be root on every node. Correct its login, or delete its Node if it is gone.',
    ),
  );
}
