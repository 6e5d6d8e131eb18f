import { vmOfMember } from './facts';
import type { Facts, Vm } from './facts';
import type { OrderBook } from './orders';

export function etcdOf(facts: Facts, cluster: string): { hasQuorum: boolean; copies: number } {
  const voters =
    facts.clusters.find(({ id }) => id === cluster)?.members.filter(({ voting }) => voting) ?? [];
  const holders = voters.flatMap(({ id }) => vmOfMember(facts, id) ?? []);
  return {
    hasQuorum: holders.filter(({ running, etcdRuns }) => running && etcdRuns).length * 2 > voters.length,
    copies: holders.filter(({ doomed }) => !doomed).length,
  };
}

/** Whether another cluster of this name holds etcd data. During a restore, the old and the new one share a name. */
function hasOtherCopy(facts: Facts, cluster: string, name: string): boolean {
  return facts.clusters.some(
    (other) => other.id !== cluster && other.name === name && etcdOf(facts, other.id).copies > 0,
  );
}

/**
 * Whether kubeadm has promoted the learner of a VM that someone else is stopping or deleting. It does so within one
 * command on that host, which cannot know what Azure is about to do to it.
 */
function promotesLostVm(before: Facts, after: Facts, lost: Vm[]): boolean {
  const learners = before.clusters.flatMap(({ members }) => members).filter(({ voting }) => !voting);
  return after.clusters
    .flatMap(({ members }) => members)
    .filter(({ id, voting }) => voting && learners.some((learner) => learner.id === id))
    .some(({ id }) => lost.some(({ name }) => name === vmOfMember(after, id)?.name));
}

/** Whether someone else is stopping a voter that still answers, which a job on another master cannot know. */
function restartsBesideLostVm(after: Facts, lost: Vm[]): boolean {
  return (
    after.vms.some(({ host }) => host?.isRestarting) &&
    after.vms.some(
      ({ name, host }) => host?.running && host.setup?.member && lost.some((vm) => vm.name === name),
    )
  );
}

/** Rule 1: no step costs etcd its quorum or the last copy of its data. */
export function quorumObjections(
  before: Facts,
  after: Facts,
  orders: OrderBook,
  bootstrapped: Set<string>,
  lost: Vm[],
): string[] {
  return before.clusters.flatMap(({ id, name, members }) => {
    // Until its `kubeadm init` has succeeded, a cluster has no data to lose.
    if (orders.get(name)?.tearDown || !bootstrapped.has(id)) return [];
    const [was, is] = [etcdOf(before, id), etcdOf(after, id)];
    if (is.hasQuorum) return [];
    // A lone member that is changed in place has no peer to keep a quorum, and its data stays.
    const restartsAlone =
      members.length === 1 && members.some((member) => vmOfMember(after, member.id)?.host?.isRestarting);
    const isExcused =
      orders.get(name)?.stop ||
      restartsAlone ||
      promotesLostVm(before, after, lost) ||
      restartsBesideLostVm(after, lost);
    const isKeptAside = before.vms.some(({ host }) => host?.setup?.cluster === id && host.own?.keepsData);
    const mayLoseCopies = orders.get(name)?.restore && (isKeptAside || hasOtherCopy(after, id, name));
    return [
      ...(was.hasQuorum && !is.hasQuorum && !isExcused ? [`etcd of ${name} lost its quorum`] : []),
      ...(was.copies > 0 && is.copies === 0 && !mayLoseCopies
        ? [`etcd of ${name} lost the last copy of its data`]
        : []),
    ];
  });
}
