import { claimedHosts, droppedHosts } from '../../cluster/claims';
import { refusal } from '../../cluster/guards';
import type { ClusterRecord } from '../../cluster/record';
import { someOf } from '../../common/errors';
import { withEachPool } from '../../spec/cluster-spec';
import type { ClusterSpec } from '../../spec/cluster-spec';
import { hasInventory, inventoryOf, nameOfHost } from '../../spec/inventory';
import { WHY_ONE_MASTER } from '../../spec/inventory-rules';
import { lacksEndpoint } from '../../spec/network';

/** A Node's pool, address and zone are fixed when it joins. */
export function assertHostsStayPut(record: ClusterRecord, wanted: ClusterSpec): void {
  const listed = inventoryOf(wanted);
  const [[master], [nextMaster]] = [inventoryOf(record.spec), listed];
  const isSameMaster = master?.address === nextMaster?.address && master?.name === nextMaster?.name;
  if (lacksEndpoint(record.spec) && !isSameMaster)
    throw refusal(record, `its master must stay ${master?.name} at ${master?.address}. ${WHY_ONE_MASTER}`);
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

/** The spec with the same hosts, but with the ways to log in to them that `wanted` gives. */
export function withLoginsOf(spec: ClusterSpec, wanted: ClusterSpec): ClusterSpec {
  if (!hasInventory(spec)) return spec;
  const latest = new Map(inventoryOf(wanted).map(({ name, listed }) => [name, listed]));
  return withEachPool({ ...spec, hosts: wanted.hosts }, ({ hosts }) =>
    hosts ? { hosts: hosts.map((host) => latest.get(nameOfHost(spec.name, host)) ?? host) } : {},
  );
}

export function hostHazards(record: ClusterRecord, wanted: ClusterSpec): string[] {
  const dropped = droppedHosts(record, wanted).map(({ name }) => name);
  return dropped.length > 0 ? [`It takes host ${someOf(dropped)} out of the cluster.`] : [];
}
