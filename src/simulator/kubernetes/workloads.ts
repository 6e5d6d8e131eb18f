import { createHash } from 'node:crypto';
import type { Site } from '../hosts/site';
import type { Cluster } from '../hosts/state';
import { deletePod } from './eviction';
import { all, hasLabels, isReady, save } from './objects';
import type { Node, Pod, PodSpec, Workload } from './objects';

const HASH_LABEL = 'pod-template-hash';

/** The Deployment and DaemonSet controllers, the garbage collector and the scheduler. */
export function runWorkloads(site: Site, cluster: Cluster): void {
  const [deployments, daemonSets] = [all(cluster, 'deployments'), all(cluster, 'daemonsets')];
  const owners = new Set([...deployments, ...daemonSets].map(({ metadata }) => metadata.uid));
  for (const pod of all(cluster, 'pods')) {
    if (ownerOf(pod) !== undefined && !owners.has(ownerOf(pod))) deletePod(site, cluster, pod);
  }
  for (const deployment of deployments) runDeployment(site, cluster, deployment);
  for (const daemonSet of daemonSets) runDaemonSet(site, cluster, daemonSet);
  for (const pod of all(cluster, 'pods')) if (!pod.spec.nodeName) schedule(cluster, pod);
}

export function ownerOf({ metadata }: Pod): string | undefined {
  return metadata.ownerReferences?.[0]?.uid;
}

function digest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 10);
}

function podsOf(cluster: Cluster, workload: Workload): { current: Pod[]; outdated: Pod[]; leaving: Pod[] } {
  const hash = { [HASH_LABEL]: digest(workload.spec.template) };
  const own = all(cluster, 'pods').filter((pod) => ownerOf(pod) === workload.metadata.uid);
  const staying = own.filter(({ metadata }) => !metadata.deletionTimestamp);
  return {
    current: staying.filter((pod) => hasLabels(pod, hash)),
    outdated: staying.filter((pod) => !hasLabels(pod, hash)),
    leaving: own.filter(({ metadata }) => metadata.deletionTimestamp),
  };
}

function addPod(cluster: Cluster, workload: Workload, kind: string, nodeName?: string): void {
  const { name, namespace, uid = '' } = workload.metadata;
  const { metadata, spec } = workload.spec.template;
  save(cluster, 'pods', {
    metadata: {
      name: `${name}-${digest(cluster.revision)}`,
      namespace,
      labels: { ...metadata.labels, [HASH_LABEL]: digest(workload.spec.template) },
      finalizers: metadata.finalizers,
      ownerReferences: [{ apiVersion: 'apps/v1', kind, name, uid, controller: true }],
    },
    spec: { ...spec, nodeName },
    status: { phase: 'Pending' },
  });
}

function runDeployment(site: Site, cluster: Cluster, deployment: Workload): void {
  const { replicas = 1 } = deployment.spec;
  const { current, outdated } = podsOf(cluster, deployment);
  const ready = current.filter(isReady).length;
  if (current.length < replicas) addPod(cluster, deployment, 'ReplicaSet');
  for (const pod of [...current.slice(replicas), ...outdated.slice(Math.max(0, replicas - ready))])
    deletePod(site, cluster, pod);
  const status = {
    observedGeneration: deployment.metadata.generation,
    replicas: current.length + outdated.length,
    updatedReplicas: current.length,
    readyReplicas: ready,
    availableReplicas: ready,
  };
  save(cluster, 'deployments', { ...deployment, status });
}

function runDaemonSet(site: Site, cluster: Cluster, daemonSet: Workload): void {
  const { current, outdated, leaving } = podsOf(cluster, daemonSet);
  const { spec } = daemonSet.spec.template;
  const tolerations = [
    ...(spec.tolerations ?? []),
    { key: 'node.kubernetes.io/unschedulable', operator: 'Exists' },
  ];
  const nodes = all(cluster, 'nodes').filter((node) => fits({ ...spec, tolerations }, node));
  const served = new Set([...current, ...outdated, ...leaving].map((pod) => pod.spec.nodeName));
  const bare = nodes.filter(({ metadata }) => !served.has(metadata.name));
  for (const { metadata } of bare) addPod(cluster, daemonSet, 'DaemonSet', metadata.name);

  const isCalm = bare.length + leaving.length === 0 && current.every(isReady);
  if (outdated[0] && isCalm) deletePod(site, cluster, outdated[0]);
  const names = new Set<string | undefined>(nodes.map(({ metadata }) => metadata.name));
  const status = {
    observedGeneration: daemonSet.metadata.generation,
    desiredNumberScheduled: nodes.length,
    updatedNumberScheduled: current.filter((pod) => names.has(pod.spec.nodeName)).length,
    numberAvailable: [...current, ...outdated].filter(isReady).length,
  };
  save(cluster, 'daemonsets', { ...daemonSet, status });
}

function fits({ nodeSelector, tolerations = [] }: PodSpec, node: Node): boolean {
  const barring = (node.spec.taints ?? []).filter(({ effect }) => effect !== 'PreferNoSchedule');
  return (
    hasLabels(node, nodeSelector) &&
    barring.every((taint) =>
      tolerations.some(
        ({ key = taint.key, effect = taint.effect, operator, value }) =>
          key === taint.key && effect === taint.effect && (operator === 'Exists' || value === taint.value),
      ),
    )
  );
}

/** Onto a node that does not prefer otherwise; then the one with the fewest pods of the same owner; then the emptiest. */
function schedule(cluster: Cluster, pod: Pod): void {
  const load = new Map<string | undefined, number>();
  for (const other of all(cluster, 'pods')) {
    const weight = ownerOf(other) === ownerOf(pod) ? 1000 : 1;
    load.set(other.spec.nodeName, (load.get(other.spec.nodeName) ?? 0) + weight);
  }
  const reluctance = ({ spec }: Node): number =>
    spec.taints?.filter(({ effect }) => effect === 'PreferNoSchedule').length ?? 0;
  const loadOn = ({ metadata }: Node): number => load.get(metadata.name) ?? 0;
  const [nodeName] = all(cluster, 'nodes')
    .filter((node) => fits(pod.spec, node))
    .sort((a, b) => reluctance(a) - reluctance(b) || loadOn(a) - loadOn(b))
    .map(({ metadata }) => metadata.name);
  if (nodeName) save(cluster, 'pods', { ...pod, spec: { ...pod.spec, nodeName } });
}
