import { parseAllDocuments } from 'yaml';
import type { Verbs } from '../../activities/ssh/verbs';
import { isReady, RESOURCES } from '../site/objects';
import type { KubeObject, Plural, Pod, Workload } from '../site/objects';
import { HostError } from '../site/site';
import type { Cluster } from '../site/state';
import { save } from '../site/storage';
import { CONTROL_PLANE } from './bootstrap';

type Installation = Verbs['apply-addon']['input'];

const CNI_FOLDER = '/etc/cni/net.d';
const POD_NETWORKS = /calico|tigera|cilium|flannel/;
const NODE_MANAGER = 'cloud-node-manager';
const DISK_DRIVER_PORT = 29604;
const ON_A_MASTERS_NETWORK = {
  hostNetwork: true,
  nodeSelector: { [CONTROL_PLANE]: '' },
  tolerations: [{ key: CONTROL_PLANE, operator: 'Exists' }],
};

/**
 * Applies an add-on without downloading anything. A chart becomes one workload. Of an inline manifest, only the
 * objects whose kinds the simulator models are applied.
 */
export function applyAddon(
  cluster: Cluster,
  { name, namespace = 'default', chart, manifest = '' }: Installation,
): void {
  if (chart) {
    const { revision = 0 } = cluster.releases[name] ?? {};
    cluster.releases[name] = { version: chart.version, values: chart.values, revision: revision + 1 };
    const annotations = { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace };
    const [plural, workload] = workloadOf(name, chart);
    save(cluster, plural, { ...workload, metadata: { ...workload.metadata, namespace, annotations } });
  }
  // kubectl reads a file that begins with a brace as JSON throughout.
  if (manifest.startsWith('{') && manifest.includes('\n---'))
    throw new HostError("json: invalid character '-'");
  for (const document of parseAllDocuments(manifest)) {
    if (document.errors[0]) throw new HostError(`error parsing the manifest: ${document.errors[0].message}`);
    const object = document.toJS() as (KubeObject & { kind?: string }) | null;
    const [plural, type] = Object.entries(RESOURCES).find(([, { kind }]) => kind === object?.kind) ?? [];
    if (!object || !type) continue;
    const metadata = {
      ...(type.namespaced && { namespace }),
      ...object.metadata,
      managedFields: [{ manager: `slipway-${name}` }],
    };
    save(cluster, plural as Plural, { ...object, metadata });
  }
}

function workloadOf(
  release: string,
  { reference, version }: NonNullable<Installation['chart']>,
): ['daemonsets' | 'deployments', Workload] {
  const isCloud = reference.endsWith('cloud-provider-azure');
  const isNetwork = POD_NETWORKS.test(reference);
  const name = isCloud ? NODE_MANAGER : release;
  const labels = { app: name };
  const onEveryNode = isCloud || isNetwork;
  const spec = {
    containers: [{ name, image: `${reference}:${version}` }],
    ...(onEveryNode && { tolerations: [{ operator: 'Exists' }] }),
    ...(reference.endsWith('azuredisk-csi-driver') && {
      ...ON_A_MASTERS_NETWORK,
      containers: [{ name, image: `${reference}:${version}`, ports: [{ containerPort: DISK_DRIVER_PORT }] }],
    }),
    ...(isNetwork && { volumes: [{ name: 'cni', hostPath: { path: CNI_FOLDER } }] }),
  };
  return [
    onEveryNode ? 'daemonsets' : 'deployments',
    {
      metadata: { name },
      spec: {
        ...(!onEveryNode && { replicas: 1 }),
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec },
      },
    },
  ];
}

export function bringsPodNetwork(pod: Pod): boolean {
  return isReady(pod) && (pod.spec.volumes ?? []).some(({ hostPath }) => hostPath?.path === CNI_FOLDER);
}

export function initialisesNode(pod: Pod): boolean {
  return isReady(pod) && pod.metadata.labels?.app === NODE_MANAGER;
}
