import { vmOfMember } from './facts';
import type { Facts } from './facts';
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

/** During a restore, the old masters' etcd and the new one have the same name. */
function hasOtherCopy(facts: Facts, cluster: string, name: string): boolean {
  return facts.clusters.some(
    (other) => other.id !== cluster && other.name === name && etcdOf(facts, other.id).copies > 0,
  );
}

/** Rule 1: no step costs etcd its quorum or the last copy of its data. */
export function quorumObjections(
  before: Facts,
  after: Facts,
  orders: OrderBook,
  founded: Set<string>,
): string[] {
  return before.clusters.flatMap(({ id, name }) => {
    // Until its `kubeadm init` has succeeded, a cluster holds nobody's data.
    if (orders.get(name)?.tearDown || !founded.has(id)) return [];
    const [was, is] = [etcdOf(before, id), etcdOf(after, id)];
    return [
      ...(was.hasQuorum && !is.hasQuorum && !orders.get(name)?.stop
        ? [`etcd of ${name} lost its quorum`]
        : []),
      ...(was.copies > 0 && is.copies === 0 && !(orders.get(name)?.restore && hasOtherCopy(after, id, name))
        ? [`etcd of ${name} lost the last copy of its data`]
        : []),
    ];
  });
}
