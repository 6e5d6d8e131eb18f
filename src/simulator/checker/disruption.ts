import partition from 'lodash/partition';
import type { Change } from '../changes';
import { isDaemon, isFinished, isMirror, isReady } from '../site/objects';
import type { Pod } from '../site/objects';
import { isStarting, MASTERS, nodeOf } from './facts';
import type { Facts, Vm } from './facts';
import { includes, type Orders } from './orders';
import type { OrderBook, PoolLimits } from './orders';
import { etcdOf } from './quorum';

const CORDON = 'node.kubernetes.io/unschedulable';

function poolIn({ vms }: Facts, { cluster, pool }: Vm): Vm[] {
  return vms.filter((vm) => vm.cluster === cluster && vm.pool === pool);
}

/** Whether Slipway has left a node schedulable. Readiness is ignored, since ill health is not Slipway's doing. */
function isInService(facts: Facts, vm?: Vm): boolean {
  if (!vm?.running) return false;
  const node = nodeOf(facts, vm.name);
  return node ? !node.spec.unschedulable && !isStarting(node) : isConfigured(vm);
}

function isConfigured({ host }: Vm): boolean {
  const ran = host?.scripts?.map(({ name }) => name) ?? [];
  return ran.includes('configure') && !ran.includes('unconfigure');
}

/** A new node that has failed its validation never was in service. On an agent, a daemon must show the failure. */
function hasFailedValidation(facts: Facts, { name, pool }: Vm): boolean {
  if (nodeOf(facts, name)?.metadata.annotations?.['slipway/stage'] !== 'joined') return false;
  const pods = facts.clusters.flatMap((cluster) => cluster.pods).filter(({ spec }) => spec.nodeName === name);
  return pool === MASTERS || pods.some((pod) => isDaemon(pod) && !isReady(pod));
}

function isLive(facts: Facts, { name, running, host }: Vm): boolean {
  const node = nodeOf(facts, name);
  return running && host?.setup?.kubelet !== undefined && node !== undefined && isReady(node);
}

function workOn({ clusters }: Facts, node: string): Pod[] {
  return clusters
    .flatMap(({ pods }) => pods)
    .filter((pod) => pod.spec.nodeName === node && !isDaemon(pod) && !isMirror(pod) && !isFinished(pod))
    .filter((pod) => !toleratesCordon(pod));
}

/** No drain can keep such a pod off its node. */
function toleratesCordon({ spec: { tolerations = [] } }: Pod): boolean {
  return tolerations.some(({ key, operator }) => operator === 'Exists' && (key ?? CORDON) === CORDON);
}

/**
 * Rule 3: a pool stays within `maxSurge` and `maxUnavailable`, and a live node is removed or restarted only if drained or
 * forced.
 */
export function disruptionObjections(
  { before, after, whole }: { before: Facts; after: Facts; whole: () => Facts },
  orders: OrderBook,
  lost: Vm[],
  wasThere: (vm: Vm) => boolean,
  change?: Change,
): string[] {
  const limitsOf = ({ cluster, pool = '' }: Vm): PoolLimits | undefined => orders.get(cluster)?.pools[pool];
  const known = new Set(before.vms.map(({ name }) => name));
  const surges = after.vms
    .filter(({ name }) => !known.has(name))
    .flatMap((vm) => surgeObjections(whole(), vm, orders.get(vm.cluster), wasThere));

  const now = new Map(after.vms.map((vm) => [vm.name, vm]));
  const removals = before.vms.flatMap((vm) => {
    const { tearDown, stop, restore, plain, forced, forcedEarlier } = orders.get(vm.cluster) ?? {};
    if (tearDown || (stop && !now.get(vm.name)?.doomed)) return [];
    // Without a quorum, a master's Node shows only its last status, and nothing can be drained.
    if (restore && vm.pool === MASTERS && !etcdOf(before, vm.host?.setup?.cluster ?? '').hasQuorum) return [];
    // A restore's first master can find a Node of its name in the backup, which only seems to be in service.
    const node = nodeOf(after, vm.name);
    if (restore && vm.pool === MASTERS && node && isStarting(node)) return [];
    if (!plain && !isLive(before, vm)) return [];
    const isForced =
      includes(forced, vm.name) || (change?.kind === 'DELETE pods' && includes(forcedEarlier, vm.name));
    const objections = isForced ? [] : undrained(before, after, vm.name, now.get(vm.name), change);
    const limits = limitsOf(vm);
    if (!limits || !isInService(before, vm) || isInService(after, now.get(vm.name))) return objections;
    if (hasFailedValidation(before, vm)) return objections;
    // Someone else can remove a node between Slipway's check and its step, so such nodes still count as serving.
    const excused = lost.filter(({ cluster, pool }) => cluster === vm.cluster && pool === vm.pool).length;
    const facts = whole();
    const serving = poolIn(facts, vm).filter((each) => isInService(facts, each)).length;
    const floor = limits.least - limits.maxUnavailable;
    return serving + excused >= floor
      ? objections
      : [...objections, `without ${vm.name}, its pool has ${serving} nodes in service, and needs ${floor}`];
  });

  const restarts = before.vms.flatMap((vm) => {
    const { forced, forcedEarlier } = orders.get(vm.cluster) ?? {};
    if (vm.host?.isRestarting || !now.get(vm.name)?.host?.isRestarting || !nodeOf(before, vm.name)) return [];
    if (isInService(before, vm)) return `${vm.name} was restarted while it was in service`;
    const [pod] = workOn(before, vm.name);
    const isAlone = whole().nodes.size === 1;
    return pod && !isAlone && !includes(forced, vm.name) && !includes(forcedEarlier, vm.name)
      ? `${vm.name} was restarted while it ran ${pod.metadata.name}`
      : [];
  });

  const members = after.clusters.flatMap(({ id, name, members: { length } }) => {
    const hasGrown = length > (before.clusters.find((each) => each.id === id)?.members.length ?? 0);
    const most = (orders.get(name)?.pools[MASTERS]?.most ?? Infinity) + 1;
    return hasGrown && length > most ? [`etcd of ${name} has ${length} members, and may have ${most}`] : [];
  });
  return [...surges, ...removals, ...restarts, ...members];
}

function surgeObjections(
  facts: Facts,
  vm: Vm,
  orders: Orders | undefined,
  wasThere: (vm: Vm) => boolean,
): string[] {
  const pool = poolIn(facts, vm);
  const { plain, causes, pools = {} } = orders ?? {};
  const { most: count = Infinity, maxSurge = 0 } = pools[vm.pool ?? ''] ?? {};
  const votes = vm.pool === MASTERS && !plain;
  const [joined, unjoined] = partition(votes ? pool : [], ({ host }) => host?.setup?.member !== undefined);
  const isAskedAway = (each: Vm): boolean =>
    wasThere(each) && (includes(causes?.replaced, MASTERS) || includes(causes?.named, each.name));
  const staying = joined.filter(
    (each) => each.running && each.templateId === vm.templateId && !isAskedAway(each),
  );
  const toMake = Math.max(1, count - staying.length);
  // Where masters may surge, they may have one extra etcd member, and a VM for each master that is still to be made.
  const most = count + maxSurge + (votes && maxSurge > 0 ? toMake : 0);
  return [
    ...(pool.length > most ? [`with ${vm.name}, its pool has ${pool.length} VMs, and may have ${most}`] : []),
    ...(unjoined.length > toMake
      ? [`with ${vm.name}, ${unjoined.length} masters have not joined, and ${toMake} are to be made`]
      : []),
  ];
}

function undrained(before: Facts, after: Facts, name: string, vm?: Vm, change?: Change): string[] {
  const isRemoved = !vm?.running || !nodeOf(after, name);
  if (!isRemoved && (change?.kind !== 'DELETE pods' || change.target !== name)) return [];
  const [work, remaining] = [workOn(before, name), workOn(after, name)];
  if (isRemoved && work[0]) return [`${name} was removed while it ran ${work[0].metadata.name}`];
  const deleted = work.find((pod) => !remaining.includes(pod));
  return deleted ? [`${deleted.metadata.name} on ${name} was deleted, not evicted`] : [];
}
