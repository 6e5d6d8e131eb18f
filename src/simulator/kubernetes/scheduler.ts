import get from 'lodash/get';
import sum from 'lodash/sum';
import countBy from 'lodash/countBy';
import sortBy from 'lodash/sortBy';
import { HEADINGS } from '../site/object-index';
import { hasLabels, ownerOf } from '../site/objects';
import type { Node, NodeTerm, Pod, PodSpec } from '../site/objects';
import type { Cluster } from '../site/state';
import { all, podsOn, save } from '../site/storage';

function meets({ metadata }: Node, { matchExpressions = [] }: NodeTerm): boolean {
  return matchExpressions.every(({ key, operator, values }) =>
    operator === 'DoesNotExist'
      ? metadata.labels?.[key] === undefined
      : values?.some((value) => value === metadata.labels?.[key]),
  );
}

/** Every node has this much, whatever its size. Of a pod's requests, only those for processors are modelled. */
export const ALLOCATABLE_MILLICORES = 3900;

function millicoresOf({ spec }: Pod): number {
  const requests = spec.containers.map((container) =>
    String(get(container, 'resources.requests.cpu') ?? '0'),
  );
  return sum(requests.map((cpu) => parseFloat(cpu) * (cpu.endsWith('m') ? 1 : 1000)));
}

function hostPortsOf({ spec }: Pod): number[] {
  return spec.hostNetwork
    ? spec.containers.flatMap(({ ports = [] }) => ports.map((port) => port.containerPort))
    : [];
}

export function fits({ nodeSelector, affinity, tolerations = [] }: PodSpec, node: Node): boolean {
  const barring = (node.spec.taints ?? []).filter(({ effect }) => effect !== 'PreferNoSchedule');
  const { nodeSelectorTerms = [{}] } =
    affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? {};
  return (
    hasLabels(node, nodeSelector) &&
    nodeSelectorTerms.some((term) => meets(node, term)) &&
    barring.every((taint) =>
      tolerations.some(
        ({ key = taint.key, effect = taint.effect, operator, value }) =>
          key === taint.key && effect === taint.effect && (operator === 'Exists' || value === taint.value),
      ),
    )
  );
}

/** The real scheduler spreads the pods of one ReplicaSet or StatefulSet, and does not count those that are ending. */
function isPeer(other: Pod, pod: Pod): boolean {
  const controllerOf = ({ metadata }: Pod): string | undefined => metadata.ownerReferences?.[0]?.name;
  return (
    ownerOf(other) === ownerOf(pod) &&
    controllerOf(other) === controllerOf(pod) &&
    !other.metadata.deletionTimestamp
  );
}

const MOST_NODES_SCORED = 100;
/** A prime above any cluster's size, so that stepping by it visits every node, with the old and the new ones mixed. */
const STRIDE = 104_729;

/**
 * Like the real scheduler, stops looking once it has found enough nodes.
 * @see https://kubernetes.io/docs/concepts/scheduling-eviction/scheduler-perf-tuning/
 */
function sampleOf(nodes: readonly Node[], isFeasible: (node: Node) => boolean, start: number): Node[] {
  if (nodes.length <= MOST_NODES_SCORED) return nodes.filter(isFeasible);
  const found: Node[] = [];
  for (let step = 0; step < nodes.length && found.length < MOST_NODES_SCORED; step++) {
    const node = nodes[(start + step * STRIDE) % nodes.length];
    if (node && isFeasible(node)) found.push(node);
  }
  return found;
}

/**
 * Schedules a pod on a node that fits. Prefers, in this order: the fewest PreferNoSchedule taints, the best match
 * for the pod's preferred affinity, the fewest peers, and the fewest pods overall.
 */
export function schedule(cluster: Cluster, pod: Pod): void {
  const siblings = all(cluster, 'pods', HEADINGS.owner(ownerOf(pod)));
  const peers = countBy(
    siblings.filter((other) => isPeer(other, pod)),
    'spec.nodeName',
  );
  const softTaints = ({ spec }: Node): number =>
    spec.taints?.filter(({ effect }) => effect === 'PreferNoSchedule').length ?? 0;
  const preferences = pod.spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
  const affinity = (node: Node): number =>
    preferences.reduce((sum, { weight, preference }) => sum + (meets(node, preference) ? weight : 0), 0);
  const loadOn = ({ metadata }: Node): number =>
    1000 * (peers[metadata.name] ?? 0) + podsOn(cluster, metadata.name).length;
  const hostPorts = hostPortsOf(pod);
  const clashes = (other: Pod): boolean => hostPortsOf(other).some((port) => hostPorts.includes(port));
  const hasRoom = ({ metadata }: Node): boolean =>
    millicoresOf(pod) === 0 ||
    sum([pod, ...podsOn(cluster, metadata.name)].map(millicoresOf)) <= ALLOCATABLE_MILLICORES;
  const nodes = all(cluster, 'nodes');
  const isFeasible = (node: Node): boolean =>
    fits(pod.spec, node) &&
    hasRoom(node) &&
    (hostPorts.length === 0 || !podsOn(cluster, node.metadata.name).some(clashes));
  const [best] = sortBy(
    sampleOf(nodes, isFeasible, cluster.revision),
    softTaints,
    (node) => -affinity(node),
    loadOn,
  );
  const nodeName = best?.metadata.name;
  const message = `0/${nodes.length} nodes are available.`;
  const conditions = nodeName
    ? undefined
    : [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message }];
  save(cluster, 'pods', {
    ...pod,
    spec: { ...pod.spec, nodeName },
    status: { phase: 'Pending', conditions },
  });
}
