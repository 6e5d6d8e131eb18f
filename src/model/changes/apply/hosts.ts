import { claimedHosts, droppedHosts } from '../../cluster/claims';
import { refusal } from '../../cluster/guards';
import type { ClusterRecord } from '../../cluster/record';
import { someOf } from '../../common/errors';
import type { ClusterSpec } from '../../spec/cluster-spec';
import { inventoryOf } from '../../spec/inventory';

/** A Node's pool, address and zone are fixed when it joins. */
export function assertHostsStayPut(record: ClusterRecord, wanted: ClusterSpec): void {
  const listed = inventoryOf(wanted);
  for (const host of claimedHosts(record)) {
    const next = listed.find(({ name, address }) => name === host.name || address === host.address);
    const field =
      next && (['name', 'pool', 'address', 'zone'] as const).find((each) => next[each] !== host[each]);
    if (field)
      throw refusal(
        record,
        `the ${field} of host ${host.name} cannot change. Put it back, or take the host out with one apply and add it with another.`,
      );
  }
}

export function hostHazards(record: ClusterRecord, wanted: ClusterSpec): string[] {
  const dropped = droppedHosts(record, wanted).map(({ name }) => name);
  return dropped.length > 0 ? [`It takes host ${someOf(dropped)} out of the cluster.`] : [];
}
