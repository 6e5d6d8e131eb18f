import type { Verdict } from '../model/gate';
import { infrastructureGraph, partName } from '../model/infrastructure';
import { MASTER_POOL } from '../model/names';
import { holdsUpAddons } from '../model/node';
import type { NodeState } from '../model/node';
import { poolsOf } from '../model/pools';
import { assertDeletable } from '../model/record';
import { poolsReady } from '../model/status';
import type { HeldCluster } from './cluster';
import { observe } from './observe';
import { untilOpen } from './wait';

export async function buildInfrastructure(cluster: HeldCluster): Promise<void> {
  const { record, resources } = cluster;
  await resources.create(infrastructureGraph(record));
  if (record.spec.network.apiServer === 'private') return;
  const address = await resources.get('publicIPAddresses', partName(record, 'api-ip'));
  if (!address?.ipAddress) throw new Error("The API's public address has not been allocated yet.");
  await cluster.amend({ publicApiAddress: address.ipAddress });
}

export async function configureCluster(cluster: HeldCluster): Promise<void> {
  await cluster.flavor.configure?.(cluster);
}

export async function finishCreate(cluster: HeldCluster): Promise<void> {
  await cluster.amend({ lifecycle: 'created' });
}

/** Waits until the gateways, the masters and the given pools, or all, are healthy. With the masters named, the cluster's own services too. */
export function validateCluster(cluster: HeldCluster, only?: string[]): Promise<void> {
  const pools = poolsOf(cluster.record.spec).filter(
    ({ name, role }) => role !== 'agent' || (only?.includes(name) ?? true),
  );
  return untilHealthy(cluster, async (nodes) => {
    const verdict = poolsReady(pools, nodes);
    return verdict !== 'open' || only?.includes(MASTER_POOL) === false ? verdict : servicesHealth(cluster);
  });
}

/** Waits until new add-ons run on every node, unless a node that is down holds them up until it is replaced. */
export function awaitAddons(cluster: HeldCluster): Promise<void> {
  return untilHealthy(cluster, async (nodes) =>
    nodes.some(holdsUpAddons) ? 'open' : servicesHealth(cluster),
  );
}

function untilHealthy(cluster: HeldCluster, judge: (nodes: NodeState[]) => Promise<Verdict>): Promise<void> {
  return untilOpen(async () => {
    const { nodes, unreachable } = await observe(cluster);
    return unreachable ?? judge(nodes);
  }, cluster.patience(MASTER_POOL));
}

async function servicesHealth(cluster: HeldCluster): Promise<Verdict> {
  const verdict = (await cluster.flavor.validate?.(cluster)) ?? 'open';
  return verdict === 'open' ? verdict : { ...verdict, forcible: true };
}

export async function beginDelete(cluster: HeldCluster): Promise<void> {
  assertDeletable(cluster.record);
  await cluster.amend({ lifecycle: 'deleting' });
}

/** A cluster can be deleted by a worker that lacks its flavor. */
export async function unconfigureCluster(cluster: HeldCluster): Promise<string[]> {
  return (await cluster.services.flavors.get(cluster.record.spec.flavor)?.unconfigure?.(cluster)) ?? [];
}

export async function deleteInfrastructure(cluster: HeldCluster): Promise<string[]> {
  const left = await cluster.resources.delete(infrastructureGraph(cluster.record));
  await cluster.amend({ lifecycle: 'deleted' });
  return left;
}
