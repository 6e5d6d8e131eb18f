import { parse, parseAllDocuments } from 'yaml';
import { issue } from '../certificate';
import { SYSTEM } from '../site/objects';
import { clusterOf, HostError } from '../site/site';
import type { Site } from '../site/site';
import type { Cluster, Host, OwnHost } from '../site/state';
import { all, find } from '../site/storage';

// The verbs of host/survey.sh. A simulated static pod has only its image and the flags that kubeadm was given, so
// only the lab shows how real ones compare.

type Lines = [key: string, value: string][];

interface Configuration {
  apiServer?: { extraArgs?: { name: string; value: string }[] };
}

function manifests(
  { setup }: Host,
  { address }: OwnHost,
  { apiServer }: Configuration,
  edits: string[] = [],
): Lines {
  const given = (apiServer?.extraArgs ?? []).map(({ name, value }) => `--${name}=${value}`);
  const flags = [`--advertise-address=${address}`, '--secure-port=6443', ...given, ...edits];
  return ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map((name) => {
    const command = [name, ...(name === 'kube-apiserver' ? flags : [])];
    const containers = [{ name, image: `registry.k8s.io/${name}:v${setup?.controlPlane?.version}`, command }];
    return [
      'manifest',
      `/etc/kubernetes/manifests/${name}.yaml\n${JSON.stringify({ metadata: { name }, spec: { containers } })}`,
    ];
  });
}

function stored(cluster: Cluster, name: string, file: string): string {
  return find(cluster, 'configmaps', name, SYSTEM)?.data?.[file] ?? '{}';
}

function ofCluster(cluster: Cluster, { computerName }: Host): Lines {
  const list = (items: readonly object[]): string => JSON.stringify({ items });
  const configMap = (name: string): string =>
    list(all(cluster, 'configmaps').filter(({ metadata }) => metadata.name === name));
  const configuration = {
    certificatesDir: '/etc/kubernetes/pki',
    ...(parse(stored(cluster, 'kubeadm-config', 'ClusterConfiguration')) as object),
  };
  return [
    ['kubeletSubject', `CN = system:node:${computerName}`],
    ['nodes', list(all(cluster, 'nodes'))],
    ['pods', list(all(cluster, 'pods').filter(({ metadata }) => metadata.namespace === SYSTEM))],
    ['daemonSets', list(all(cluster, 'daemonsets'))],
    ['kubeadm', list([{ data: { ClusterConfiguration: JSON.stringify(configuration) } }])],
    ['kubelet', configMap('kubelet-config')],
    ['kubeProxy', configMap('kube-proxy')],
    ['defaults', JSON.stringify({ kind: 'KubeletConfiguration', maxPods: 110 })],
  ];
}

async function ofNode(cluster: Cluster, host: Host, own: OwnHost): Promise<Lines> {
  const { authority } = cluster.pki;
  const { cert } = await issue(authority, `O=system:nodes, CN=system:node:${host.computerName}`);
  const configuration = parse(stored(cluster, 'kubeadm-config', 'ClusterConfiguration')) as Configuration;
  const ofMaster = (): Lines => [
    ...manifests(host, own, configuration, own.handEdits),
    ['kubeadmVersion', `v${host.programs?.kubeadm}`],
    [
      'etcdMembers',
      JSON.stringify({ members: cluster.members.map(({ name, voting }) => ({ name, isLearner: !voting })) }),
    ],
  ];
  return [
    ['kubeletCommand', 'kubelet'],
    ['kubeletConfiguration', stored(cluster, 'kubelet-config', 'kubelet')],
    ['managedAs', own.claim?.cluster ?? ''],
    ['hasTunnel', host.files?.['/etc/systemd/system/slipway-vxlan.service'] ? 'yes' : ''],
    ['certificate', `/etc/kubernetes/pki/ca.crt\n${authority.cert}`],
    ['certificate', `/var/lib/kubelet/pki/kubelet-client-current.pem\n${cert}`],
    ...(host.setup?.controlPlane ? ofMaster() : []),
  ];
}

export async function runSurveyVerb(
  site: Site,
  host: Host,
  own: OwnHost,
  verb: string,
  [word = '']: string[],
): Promise<string> {
  const cluster = clusterOf(site, host);
  if (!cluster) throw new HostError('Its kubelet does not run.');
  const verbs: Record<string, () => Lines | Promise<Lines>> = {
    'survey-cluster': () => ofCluster(cluster, host),
    'survey-node': () => ofNode(cluster, host, own),
    'survey-files': () => [],
    'survey-render': () =>
      manifests(host, own, parseAllDocuments(atob(word)).at(-1)?.toJS() as Configuration),
  };
  const lines = (await verbs[verb]?.()) ?? [];
  return lines.map(([key, value]) => `${key}=${Buffer.from(value).toString('base64')}\n`).join('');
}
