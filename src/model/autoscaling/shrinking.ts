import type { V1Pod } from '@kubernetes/client-node';
import sortBy from 'lodash/sortBy';
import { lossOf } from '../kubernetes/drain';
import { HOSTNAME_LABEL, isDaemonPod, isMirrorPod, podName, ZONE_LABEL } from '../kubernetes/nodes';
import { copyOf, fitsOn, put, requestsOf, selects, total } from '../kubernetes/scheduling';
import type { Place } from '../kubernetes/scheduling';
import type { RolloutPolicy } from '../spec/rollout-policy';
import type { NodePlace, Scene } from './scene';

// The annotations and the threshold are cluster-autoscaler's, so that workloads which were written for it are safe.
// https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md

const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const SAFE_VOLUMES = 'cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes';
const SCALE_DOWN_DISABLED = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
const LITTLE_USED_BELOW = 0.5;

/** Each is tried against every other node, so the least used are enough for one look. */
const MOST_EXAMINED = 50;

export interface Shrinkable {
  pool: string;
  /** How many nodes it may lose. */
  spare: number;
  policy: RolloutPolicy;
}

export interface Unneeded {
  node: string;
  pool: string;
  isEmpty: boolean;
}

function workOn({ pods }: Place): V1Pod[] {
  return pods.filter((pod) => !isDaemonPod(pod) && !isMirrorPod(pod));
}

function utilisationOf(place: NodePlace): number {
  const used = total(workOn(place).map(({ spec }) => requestsOf(spec)));
  const shares = Object.entries(used).map(
    ([name, amount]) => amount && amount / (place.allocatable[name] ?? 0),
  );
  return Math.max(0, ...shares);
}

/** The nodes that could all go together, and why the other little used ones stay. `withData` hold local data. */
export function unneededNodes(
  scene: Scene,
  pools: Shrinkable[],
  withData: string[],
): { unneeded: Unneeded[]; holds: string[] } {
  const spare = new Map(pools.map((each) => [each.pool, each.spare]));
  const littleUsed = scene.places
    .filter(({ pool = '', takesPods }) => takesPods && (spare.get(pool) ?? 0) > 0)
    .map((place) => ({ place, utilisation: utilisationOf(place) }))
    .filter(({ utilisation }) => utilisation < LITTLE_USED_BELOW);
  const others = new Map<string, Place>(
    scene.places.filter(({ takesPods }) => takesPods).map((place) => [place.name, place]),
  );
  const targets = new Set<string>();
  const unneeded: Unneeded[] = [];
  const holds: string[] = [];
  for (const { place } of sortBy(littleUsed, 'utilisation').slice(0, MOST_EXAMINED)) {
    const { name, pool = '' } = place;
    const { policy } = pools.find((each) => each.pool === pool) ?? {};
    if (!policy || spare.get(pool) === 0 || targets.has(name)) continue;
    const why = withData.includes(name) ? 'its disk holds local data' : whyKept(scene, place, policy);
    const moved = why ?? movedOff(scene, place, others);
    if (typeof moved === 'string') {
      holds.push(`Node ${name} is little used, and stays because ${moved}.`);
      continue;
    }
    others.delete(name);
    for (const target of moved) {
      others.set(target.name, target);
      targets.add(target.name);
    }
    spare.set(pool, (spare.get(pool) ?? 0) - 1);
    unneeded.push({ node: name, pool, isEmpty: moved.length === 0 });
  }
  return { unneeded, holds };
}

function whyKept(scene: Scene, place: NodePlace, policy: RolloutPolicy): string | undefined {
  if (place.node.metadata?.annotations?.[SCALE_DOWN_DISABLED] === 'true')
    return `it has the annotation ${SCALE_DOWN_DISABLED}`;
  for (const pod of workOn(place)) {
    const why = whyPodStays(scene, pod, policy);
    if (why) return `pod ${podName(pod)} ${why}`;
  }
  return undefined;
}

function whyPodStays({ budgets }: Scene, pod: V1Pod, policy: RolloutPolicy): string | undefined {
  const { namespace, labels, annotations = {} } = pod.metadata ?? {};
  if (annotations[SAFE_TO_EVICT] === 'false') return 'is marked as not safe to evict';
  const own = budgets.filter(
    ({ metadata, spec }) => metadata?.namespace === namespace && selects(spec?.selector, labels),
  );
  if (own.length > 1 || own.some(({ status }) => !status?.disruptionsAllowed))
    return 'has a disruption budget that allows no eviction';
  const loss = lossOf(pod, policy);
  if (loss && policy[loss] === 'block') return `would block a drain, as the rollout has ${loss}: block`;
  if (annotations[SAFE_TO_EVICT] === 'true') return undefined;

  if (loss === 'barePods') return 'has no controller';
  if (namespace === 'kube-system' && own.length === 0) return 'is a system pod without a disruption budget';
  const safe = (annotations[SAFE_VOLUMES] ?? '').split(',');
  const local = pod.spec?.volumes?.find(
    ({ name, emptyDir, hostPath }) =>
      (hostPath ?? (emptyDir && emptyDir.medium !== 'Memory')) && !safe.includes(name),
  );
  return local && `has the local volume ${local.name}`;
}

/** The other nodes as they would be with this one's pods, or else why those cannot all move. */
function movedOff(scene: Scene, from: NodePlace, others: Map<string, Place>): Place[] | string {
  const changed = new Map<string, Place>();
  for (const pod of workOn(from)) {
    const claimant = scene.claimantOf(pod);
    const target = [...others.values()]
      .map((place) => changed.get(place.name) ?? place)
      .find(
        (place) => place.name !== from.name && fitsOn(claimant, place) && keepsTopology(pod, from, place),
      );
    if (!target) return `pod ${podName(pod)} would fit on no other node`;
    const copy = changed.get(target.name) ?? copyOf(target);
    put(claimant, copy);
    changed.set(copy.name, copy);
  }
  return [...changed.values()];
}

/** Rules about other pods are not worked out in full. A move counts only if it cannot break one. */
function keepsTopology({ metadata, spec }: V1Pod, from: Place, to: Place): boolean {
  const { podAffinity, podAntiAffinity } = spec?.affinity ?? {};
  const spreads = (spec?.topologySpreadConstraints ?? []).filter(
    ({ whenUnsatisfiable }) => whenUnsatisfiable === 'DoNotSchedule',
  );
  const apart = [...spreads, ...(podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [])];
  const together = podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  const isSameDomain = ({ topologyKey = ZONE_LABEL }): boolean =>
    from.labels[topologyKey] === to.labels[topologyKey];
  return (
    together.every(isSameDomain) &&
    apart.every((rule) =>
      rule.topologyKey === HOSTNAME_LABEL
        ? !to.pods.some(
            (other) =>
              other.metadata?.namespace === metadata?.namespace &&
              selects(rule.labelSelector, other.metadata?.labels),
          )
        : isSameDomain(rule),
    )
  );
}
