import { scaledPools } from '../../model/autoscaling/decide';
import { withSettledCounts } from '../../model/cluster/desired-state';
import { holdsUpAddons } from '../../model/cluster/node';
import type { NodeState } from '../../model/cluster/node';
import { autoscalerId, schedulesFor } from '../../model/cluster/schedules';
import type { ClosedWindow } from '../../model/cluster/windows';
import { MASTER_POOL } from '../../model/common/names';
import type { Verdict } from '../../model/common/obstacle';
import { poolsOf } from '../../model/spec/cluster-spec';
import { poolsReady } from '../../model/status/status';
import type { Cluster } from './cluster';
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
export async function setSchedules(cluster: HeldCluster, taskQueue: string): Promise<void> {
  const { record, services, name } = cluster;
  for (const schedule of schedulesFor(record)) {
    const isNew = await services.schedules.set(name, schedule, taskQueue);
    if (isNew && schedule.workflowType === 'scheduledBackup')
      await services.records.note(record, { backupsDueSince: new Date().toISOString() });
  }
  if (!(await ensureAutoscaler(cluster, taskQueue))) return;
  await services.records.wake({ workflowId: autoscalerId(name) });
}

/** Starts a cluster's autoscaler if it needs one. Resolves to whether that was running already. It ends by itself. */
export async function ensureAutoscaler(
  { record, services, name }: Cluster,
  taskQueue: string,
): Promise<boolean> {
  return scaledPools(record).length > 0 && !(await services.schedules.startAutoscaler(name, taskQueue));
}

export function checkWindow(cluster: HeldCluster): Promise<ClosedWindow | undefined> {
  return Promise.resolve(cluster.closedWindow());
}

/**
 * Waits until the gateways, the masters and the agent pools in `only` (by default, all) are healthy. Also checks
 * the cluster's own services, unless `only` omits the masters.
 */
export function validateCluster(cluster: HeldCluster, only?: string[]): Promise<void> {
  return untilHealthy(cluster, async (nodes) => {
    // A guest may change the counts meanwhile.
    const pools = poolsOf(withSettledCounts(await cluster.services.records.read(cluster.name))).filter(
      ({ name, role }) => role !== 'agent' || (only?.includes(name) ?? true),
    );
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
