import { createHash } from 'node:crypto';
import { HEADINGS } from '../site/object-index';
import { hasLabels, isReady } from '../site/objects';
import type { Pod, Workload } from '../site/objects';
import type { Site } from '../site/site';
import type { Cluster } from '../site/state';
import { namedByPods, all, find, save } from '../site/storage';
import { amountOf, deletePod } from './eviction';
import { fits, schedule } from './scheduler';
import { Unchanged } from './unchanged';

const HASH_LABEL = 'pod-template-hash';

const reconciled = new Unchanged();

/** The workloads' controllers, the garbage collector and the scheduler. */
export function runWorkloads(site: Site, cluster: Cluster): void {
  const [deployments, daemonSets] = [all(cluster, 'deployments'), all(cluster, 'daemonsets')];
  const statefulSets = all(cluster, 'statefulsets');
  const owners = new Set(
    [...deployments, ...statefulSets, ...daemonSets].map(({ metadata }) => metadata.uid),
  );
  for (const owner of namedByPods(cluster, 'owner'))
    if (!owners.has(owner))
      for (const pod of all(cluster, 'pods', HEADINGS.owner(owner))) deletePod(site, cluster, pod);
  for (const deployment of deployments)
    if (!reconciled.since(deployment, ownedBy(cluster, deployment))) runDeployment(site, cluster, deployment);
  for (const statefulSet of statefulSets) runStatefulSet(site, cluster, statefulSet);
  for (const daemonSet of daemonSets)
    if (!reconciled.since(daemonSet, ownedBy(cluster, daemonSet), all(cluster, 'nodes')))
      runDaemonSet(site, cluster, daemonSet);
  for (const pod of all(cluster, 'pods', HEADINGS.node())) schedule(cluster, pod);
}

function ownedBy(cluster: Cluster, { metadata }: Workload): readonly Pod[] {
  return all(cluster, 'pods', HEADINGS.owner(metadata.uid));
}

function digest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 10);
}

function podsOf(cluster: Cluster, workload: Workload): { current: Pod[]; outdated: Pod[]; leaving: Pod[] } {
  const hash = { [HASH_LABEL]: digest(workload.spec.template) };
  const own = ownedBy(cluster, workload);
  const staying = own.filter(({ metadata }) => !metadata.deletionTimestamp);
  return {
    current: staying.filter((pod) => hasLabels(pod, hash)),
    outdated: staying.filter((pod) => !hasLabels(pod, hash)),
    leaving: own.filter(({ metadata }) => metadata.deletionTimestamp),
  };
}

function addPod(
  cluster: Cluster,
  workload: Workload,
  kind: string,
  own: { name?: string; nodeName?: string } = {},
): void {
  const { name, namespace, uid = '' } = workload.metadata;
  const { metadata, spec } = workload.spec.template;
  const hash = digest(workload.spec.template);
  // There are no ReplicaSets here, so a Deployment's pods have its own UID under a ReplicaSet's name.
  const owner = { apiVersion: 'apps/v1', kind, name: kind === 'ReplicaSet' ? `${name}-${hash}` : name, uid };
  save(cluster, 'pods', {
    metadata: {
      name: own.name ?? `${name}-${digest(cluster.revision)}`,
      namespace,
      labels: { ...metadata.labels, [HASH_LABEL]: hash },
      annotations: metadata.annotations,
      finalizers: metadata.finalizers,
      ownerReferences: [{ ...owner, controller: true }],
    },
    spec: { ...spec, nodeName: own.nodeName },
    status: { phase: 'Pending' },
  });
}

function runDeployment(site: Site, cluster: Cluster, deployment: Workload): void {
  const { replicas = 1, strategy } = deployment.spec;
  const unavailable = amountOf(strategy?.rollingUpdate?.maxUnavailable ?? 0, replicas);
  const { current, outdated } = podsOf(cluster, deployment);
  const ready = current.filter(isReady).length;
  for (let count = current.length; count < replicas; count++) addPod(cluster, deployment, 'ReplicaSet');
  const stillNeeded = outdated.filter(isReady).slice(0, Math.max(0, replicas - unavailable - ready));
  for (const pod of [...current.slice(replicas), ...outdated.filter((each) => !stillNeeded.includes(each))])
    deletePod(site, cluster, pod);
  save(cluster, 'deployments', { ...deployment, status: statusOf(cluster, deployment) });
}

/** Behaves as with `podManagementPolicy: Parallel`. Claims are bound at once, without a volume. */
function runStatefulSet(site: Site, cluster: Cluster, statefulSet: Workload): void {
  const { replicas = 1, selector, volumeClaimTemplates = [] } = statefulSet.spec;
  const { namespace } = statefulSet.metadata;
  const names = Array.from({ length: replicas }, (_, ordinal) => `${statefulSet.metadata.name}-${ordinal}`);
  for (const name of names.filter((each) => !find(cluster, 'pods', each, namespace))) {
    for (const { metadata, spec } of volumeClaimTemplates) {
      const claim = { name: `${metadata.name}-${name}`, namespace, labels: selector.matchLabels };
      save(cluster, 'persistentvolumeclaims', { metadata: claim, spec, status: { phase: 'Bound' } });
    }
    addPod(cluster, statefulSet, 'StatefulSet', { name });
  }
  const { current, outdated, leaving } = podsOf(cluster, statefulSet);
  for (const pod of [...current, ...outdated])
    if (!names.includes(pod.metadata.name)) deletePod(site, cluster, pod);
  const last = names
    .flatMap((name) =>
      [...outdated, ...leaving, ...current.filter((pod) => !isReady(pod))].filter(
        (pod) => pod.metadata.name === name,
      ),
    )
    .at(-1);
  if (last && outdated.includes(last)) deletePod(site, cluster, last);
  save(cluster, 'statefulsets', { ...statefulSet, status: statusOf(cluster, statefulSet) });
}

function statusOf(cluster: Cluster, workload: Workload): object {
  const { current, outdated } = podsOf(cluster, workload);
  const ready = [...current, ...outdated].filter(isReady).length;
  return {
    observedGeneration: workload.metadata.generation,
    replicas: current.length + outdated.length,
    updatedReplicas: current.length,
    readyReplicas: ready,
    availableReplicas: ready,
  };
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
  for (const { metadata } of bare) addPod(cluster, daemonSet, 'DaemonSet', { nodeName: metadata.name });

  const names = new Set<string | undefined>(nodes.map(({ metadata }) => metadata.name));
  const { type, rollingUpdate } = daemonSet.spec.updateStrategy ?? {};
  const maxUnavailable = type === 'OnDelete' ? 0 : (rollingUpdate?.maxUnavailable ?? 1);
  const unavailable = bare.length + leaving.length + current.filter((pod) => !isReady(pod)).length;
  for (const pod of outdated.slice(0, Math.max(0, amountOf(maxUnavailable, nodes.length) - unavailable)))
    deletePod(site, cluster, pod);
  const status = {
    observedGeneration: daemonSet.metadata.generation,
    desiredNumberScheduled: nodes.length,
    currentNumberScheduled: nodes.length - bare.length,
    updatedNumberScheduled: current.filter((pod) => names.has(pod.spec.nodeName)).length,
    numberAvailable: [...current, ...outdated].filter(isReady).length,
  };
  save(cluster, 'daemonsets', { ...daemonSet, status });
}
