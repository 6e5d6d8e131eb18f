import { holdsUpAddons } from '../../model/cluster/node';
import type { NodeState } from '../../model/cluster/node';
import { schedulesFor } from '../../model/cluster/schedules';
import type { ClosedWindow } from '../../model/cluster/windows';
import { MASTER_POOL } from '../../model/common/names';
import type { Verdict } from '../../model/common/obstacle';
import { poolsOf } from '../../model/spec/cluster-spec';
import { poolsReady } from '../../model/status/status';
import type { HeldCluster } from './cluster';
import { waitForCluster } from './cluster-wait';
import { assertNoneHangs, catchUpAbsentees, observe } from './observe';

export function buildInfrastructure(cluster: HeldCluster): Promise<void> {
  return cluster.provider.ensureInfrastructure((facts) => cluster.learn(facts).then(() => cluster.record));
}

export function finishInfrastructure({ provider }: HeldCluster): Promise<void> {
  return provider.finishInfrastructure();
}

/** `taskQueue` is the workflows' queue, which can differ from this activity's. */
export async function setSchedules(
  { record, services, name }: HeldCluster,
  taskQueue: string,
): Promise<void> {
  for (const schedule of schedulesFor(record)) await services.schedules.set(name, schedule, taskQueue);
}

export function checkWindow(cluster: HeldCluster): Promise<ClosedWindow | undefined> {
  return Promise.resolve(cluster.closedWindow());
}

/**
 * Waits until the gateways, the masters and the agent pools in `only` (by default, all) are healthy. Also checks
 * the cluster's own services, unless `only` omits the masters.
 */
export function validateCluster(cluster: HeldCluster, only?: string[]): Promise<void> {
  const pools = poolsOf(cluster.record.spec).filter(
    ({ name, role }) => role !== 'agent' || (only?.includes(name) ?? true),
  );
  return untilHealthy(cluster, async (nodes) => {
    const verdict = poolsReady(pools, nodes);
    return verdict !== 'open' || only?.includes(MASTER_POOL) === false ? verdict : servicesHealth(cluster);
  });
}

/** Waits until new add-ons run on every node. Returns early if a node that is down would stall their rollout. */
export function awaitAddons(cluster: HeldCluster): Promise<void> {
  return untilHealthy(cluster, async (nodes) =>
    nodes.some(holdsUpAddons) ? 'open' : servicesHealth(cluster),
  );
}

function untilHealthy(cluster: HeldCluster, judge: (nodes: NodeState[]) => Promise<Verdict>): Promise<void> {
  return waitForCluster(cluster, async () => {
    const observation = await observe(cluster);
    assertNoneHangs(observation);
    await catchUpAbsentees(cluster, observation);
    return observation.unreachable ?? judge(observation.nodes);
  });
}

async function servicesHealth(cluster: HeldCluster): Promise<Verdict> {
  const verdict = (await cluster.flavor.validate?.(cluster)) ?? 'open';
  return verdict === 'open' ? verdict : { ...verdict, forcible: true };
}

export const clusterSteps = {
  buildInfrastructure,
  finishInfrastructure,
  setSchedules,
  checkWindow,
  validateCluster,
  awaitAddons,
};
