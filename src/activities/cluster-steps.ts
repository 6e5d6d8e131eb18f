import type { Verdict } from '../model/gate';
import { MASTER_POOL } from '../model/names';
import { holdsUpAddons } from '../model/node';
import type { NodeState } from '../model/node';
import { poolsOf } from '../model/pools';
import { poolsReady } from '../model/status';
import type { HeldCluster } from './cluster';
import { observe } from './observe';
import { probeStatus } from './status';
import { untilOpen } from './wait';

export async function configureCluster(cluster: HeldCluster): Promise<void> {
  await cluster.flavor.configure?.(cluster);
}

/** The probe gives the conditions their first times. */
export async function finishCreate(cluster: HeldCluster): Promise<void> {
  await cluster.amend({ lifecycle: 'created' });
  await probeStatus(cluster.with());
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
