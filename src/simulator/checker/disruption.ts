import type { Change } from '../changes';
import { isDaemon, isFinished, isMirror, isReady } from '../kubernetes/objects';
import type { Pod } from '../kubernetes/objects';
import { isStarting, MASTERS, nodeOf } from './facts';
import type { Facts, Vm } from './facts';
import type { OrderBook, PoolLimits } from './orders';

function poolIn({ vms }: Facts, { cluster, pool }: Vm): Vm[] {
  return vms.filter((vm) => vm.cluster === cluster && vm.pool === pool);
}

/** Whether Slipway has left a node open to pods. A node's own ill health is not Slipway's doing. */
function isInService(facts: Facts, name: string): boolean {
  const node = nodeOf(facts, name);
  const vm = facts.vms.find((each) => each.name === name);
  if (!vm?.running) return false;
  return node ? !node.spec.unschedulable && !isStarting(node) : isConfigured(vm);
}

function isConfigured({ host }: Vm): boolean {
  const ran = host?.scripts?.map(({ name }) => name) ?? [];
  return ran.includes('configure') && !ran.includes('unconfigure');
}

function isLive(facts: Facts, { name, running, host }: Vm): boolean {
  const node = nodeOf(facts, name);
  return running && host?.setup?.kubelet !== undefined && node !== undefined && isReady(node);
}

function workOn({ clusters }: Facts, node: string): Pod[] {
  return clusters
    .flatMap(({ pods }) => pods)
    .filter((pod) => pod.spec.nodeName === node && !isDaemon(pod) && !isMirror(pod) && !isFinished(pod));
}

/** Rule 3: a pool stays within its surge and its unavailability, and a live node goes only drained or forced. */
export function disruptionObjections(
  before: Facts,
  after: Facts,
  orders: OrderBook,
  lost: Vm[],
  change?: Change,
): string[] {
  const limitsOf = ({ cluster, pool = '' }: Vm): PoolLimits | undefined => orders.get(cluster)?.pools[pool];
  const known = new Set(before.vms.map(({ name }) => name));
  const surges = after.vms
    .filter(({ name }) => !known.has(name))
    .flatMap((vm) => surgeObjections(after, vm, orders.get(vm.cluster)?.plain, limitsOf(vm)));

  const removals = before.vms.flatMap((vm) => {
    const { tearDown, stop, plain, forced = [] } = orders.get(vm.cluster) ?? {};
    if (tearDown || (stop && !after.vms.some(({ name, doomed }) => name === vm.name && doomed))) return [];
    if (!plain && !isLive(before, vm)) return [];
    const objections =
      forced === 'all' || forced.includes(vm.name) ? [] : undrained(before, after, vm, change);
    const limits = limitsOf(vm);
    if (!limits || !isInService(before, vm.name) || isInService(after, vm.name)) return objections;
    // Others can take a node between Slipway's look and its step, so those are not held against it.
    const excused = lost.filter(({ cluster, pool }) => cluster === vm.cluster && pool === vm.pool).length;
    const serving = poolIn(after, vm).filter(({ name }) => isInService(after, name)).length;
    const floor = limits.least - limits.maxUnavailable;
    return serving + excused >= floor
      ? objections
      : [...objections, `without ${vm.name}, its pool has ${serving} nodes in service, and needs ${floor}`];
  });

  const members = after.clusters.flatMap(({ id, name, members: { length } }) => {
    const hasGrown = length > (before.clusters.find((each) => each.id === id)?.members.length ?? 0);
    const most = (orders.get(name)?.pools[MASTERS]?.most ?? Infinity) + 1;
    return hasGrown && length > most ? [`etcd of ${name} has ${length} members, and may have ${most}`] : [];
  });
  return [...surges, ...removals, ...members];
}

function surgeObjections(facts: Facts, vm: Vm, plain = false, limits?: PoolLimits): string[] {
  const pool = poolIn(facts, vm);
  const most = limits ? limits.most + limits.maxSurge : Infinity;
  const unjoined = vm.pool === MASTERS && !plain ? pool.filter(({ host }) => !host?.setup?.member) : [];
  return [
    ...(pool.length > most ? [`with ${vm.name}, its pool has ${pool.length} VMs, and may have ${most}`] : []),
    ...(unjoined.length > 1 ? [`with ${vm.name}, ${unjoined.length} masters have not joined`] : []),
  ];
}

function undrained(before: Facts, after: Facts, { name }: Vm, change?: Change): string[] {
  const [work, remaining] = [workOn(before, name), workOn(after, name)];
  const isRemoved = !after.vms.some((vm) => vm.name === name && vm.running) || !nodeOf(after, name);
  if (isRemoved && work[0]) return [`${name} was removed while it ran ${work[0].metadata.name}`];
  const deleted = change?.kind === 'DELETE pods' && work.find((pod) => !remaining.includes(pod));
  return deleted ? [`${deleted.metadata.name} on ${name} was deleted, not evicted`] : [];
}
