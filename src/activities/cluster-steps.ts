import type { Verdict } from '../model/gate';
import { infrastructureGraph, partName } from '../model/infrastructure';
import { MASTER_POOL } from '../model/names';
import { holdsUpAddons } from '../model/node';
import type { NodeState } from '../model/node';
import { chooseAgentPool, poolsOf, withPoolCount } from '../model/pools';
import { assertCreated, rolloutOf } from '../model/record';
import { poolsReady } from '../model/status';
import type { HeldCluster } from './cluster';
import { flavorOf } from './flavors';
import { observe, observeReachable } from './observe';
import { untilOpen } from './wait';

export interface Scaling {
  pool: string;
  from: number;
  to: number;
}

export async function buildInfrastructure(cluster: HeldCluster): Promise<void> {
  const { record, resources } = cluster;
  await resources.create(infrastructureGraph(record));
  if (record.spec.network.apiServer === 'private') return;
  const address = await resources.get('publicIPAddresses', partName(record, 'api-ip'));
  if (!address?.ipAddress) throw new Error("The API's public address has not been allocated yet.");
  await cluster.amend({ publicApiAddress: address.ipAddress });
}

export async function configureCluster(cluster: HeldCluster): Promise<void> {
  await flavorOf(cluster.record.spec).configure(cluster);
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
  return untilOpen(
    async () => {
      const { nodes, unreachable } = await observe(cluster);
      return unreachable ?? judge(nodes);
    },
    {
      pollMs: cluster.services.intervals.pollMs,
      timeoutMs: cluster.milliseconds(rolloutOf(cluster.record, MASTER_POOL).readyTimeout),
    },
  );
}

async function servicesHealth(cluster: HeldCluster): Promise<Verdict> {
  const verdict = await flavorOf(cluster.record.spec).validate(cluster);
  return verdict === 'open' ? verdict : { ...verdict, forcible: true };
}

export function checkScaling(
  { record }: HeldCluster,
  pool: string | undefined,
  count: number,
): Promise<Scaling> {
  assertCreated(record);
  const { name, count: from } = chooseAgentPool(record.spec, pool);
  withPoolCount(record.spec, name, count);
  return Promise.resolve({ pool: name, from, to: count });
}

export async function setPoolCount(cluster: HeldCluster, pool: string, count: number): Promise<void> {
  await cluster.amend({ spec: withPoolCount(cluster.record.spec, pool, count) });
}

/** Ends a scale where it stands: finished nodes stay, and none is made again for one that has gone. */
export async function settlePoolCount(cluster: HeldCluster, { pool, from, to }: Scaling): Promise<void> {
  const standing = (await observeReachable(cluster)).filter(
    (node) => node.pool === pool && node.stage === 'valid' && node.vm === 'running',
  );
  await setPoolCount(
    cluster,
    pool,
    Math.max(Math.min(from, to), Math.min(standing.length, Math.max(from, to))),
  );
}

export async function beginDelete(cluster: HeldCluster): Promise<void> {
  await cluster.amend({ lifecycle: 'deleting' });
}

export async function deleteInfrastructure(cluster: HeldCluster): Promise<string[]> {
  const left = await cluster.resources.delete(infrastructureGraph(cluster.record));
  await cluster.amend({ lifecycle: 'deleted' });
  return left;
}
