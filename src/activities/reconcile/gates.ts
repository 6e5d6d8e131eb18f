import union from 'lodash/union';
import maxBy from 'lodash/maxBy';
import { isInService } from '../../model/cluster/node';
import type { NodeState } from '../../model/cluster/node';
import { rolloutPolicyOf } from '../../model/cluster/record';
import { MASTER_POOL, roleOf } from '../../model/common/names';
import type { Obstacle } from '../../model/common/obstacle';
import { traitsOfStep } from '../../model/planner/traits';
import type { Plan, Step, Work } from '../../model/planner/types';
import { protectsWorkloads } from '../../model/spec/rollout-policy';
import type { WaitOptions } from '../runtime/wait';
import type { Cluster } from './cluster';
import type { HeldCluster } from './cluster';

// Holds back the steps that would disrupt workloads, for as long as those workloads are not ready for it.

export async function behindGates(
  cluster: HeldCluster,
  next: Plan,
  nodes: NodeState[],
  work: Work,
): Promise<Plan> {
  const allowed = work.gatesForced ? next : await behindHealthGates(cluster, next);
  return sparingWorkloads(cluster, allowed, nodes, work);
}

/** Nothing is provisioned early either, as its VM would only sit idle. */
function holding(
  cluster: HeldCluster,
  next: Plan,
  isHeld: (step: Step) => boolean,
  obstacle: Obstacle,
): Plan {
  const pools = [...new Set(next.steps.filter(isHeld).map((step) => step.pool))];
  const [pool = MASTER_POOL] = pools;
  return {
    ...next,
    steps: next.steps.filter((step) => step.action !== 'provision' && !isHeld(step)),
    ...(!next.obstacle && {
      obstacle,
      obstructedPools: pools,
      isWorkloadFailing: true,
      blockAfterMs: cluster.readyTimeout(pool).timeoutMs,
    }),
  };
}

async function behindHealthGates(cluster: HeldCluster, next: Plan): Promise<Plan> {
  let allowed = next;
  for (const pool of new Set(next.steps.filter(({ gated }) => gated).map((step) => step.pool))) {
    const { healthGates } = rolloutPolicyOf(cluster.record, pool);
    const verdict = (await cluster.flavor.healthGates?.(cluster, healthGates)) ?? 'open';
    if (verdict !== 'open')
      allowed = holding(cluster, allowed, (step) => step.gated === true && step.pool === pool, verdict);
  }
  return allowed;
}

/** Waits for the workloads that earlier drains have moved, and notes those that the next drains will move. */
async function sparingWorkloads(
  cluster: HeldCluster,
  next: Plan,
  nodes: NodeState[],
  work: Work,
): Promise<Plan> {
  const { workloads } = cluster.flavor;
  const { displaced = [] } = work;
  const inService = new Set(nodes.filter(isInService).map(({ name }) => name));
  const isProtective = ({ pool }: Step): boolean =>
    roleOf(pool) !== 'gateway' && protectsWorkloads(rolloutPolicyOf(cluster.record, pool));
  const isGated = (step: Step): boolean => step.gated === true && isProtective(step);
  const mayHavePods = new Set(
    nodes.filter(({ joinStage }) => joinStage !== 'unjoined').map(({ name }) => name),
  );
  const drains = (step: Step): boolean =>
    traitsOfStep(step).disruptsWorkloads && isProtective(step) && mayHavePods.has(step.node ?? '');
  const begins = (step: Step): boolean => drains(step) && inService.has(step.node ?? '');
  if (!workloads || !next.steps.some((step) => isGated(step) || drains(step))) return next;

  const { unrecovered, obstacle } = await workloads.recovery(cluster, displaced);
  const allowed = obstacle && !work.gatesForced ? holding(cluster, next, isGated, obstacle) : next;
  if (allowed !== next && !allowed.steps.some(drains)) return allowed;

  const namesOf = (steps: Step[]): string[] => steps.flatMap(({ node }) => node ?? []);
  const draining = [...work.running, ...allowed.steps.filter((step) => !begins(step))].filter(drains);
  const { displaces, held, present } = await workloads.displacement(
    cluster,
    namesOf(allowed.steps.filter(begins)),
    namesOf(draining),
  );
  const [waitingFor] = Object.values(held);
  // A force gives up on the workloads that hold the run, so that they do not hold it again at the next node.
  const stillMoving = new Set(namesOf(draining).flatMap((node) => present.get(node) ?? []));
  const isShort = new Set(unrecovered);
  const watched = new Set(
    displaced.filter((name) => (isShort.has(name) ? !work.gatesForced : stillMoving.has(name))),
  );
  const withWorkloads = (step: Step): Step => {
    const { node = '' } = step;
    const names = union(
      displaces[node],
      present.get(node)?.filter((name) => watched.has(name)),
    );
    return drains(step) && names.length > 0 ? { ...step, displaces: names } : step;
  };
  return {
    ...allowed,
    steps: allowed.steps.filter(({ node = '', gated }) => !(gated && held[node])).map(withWorkloads),
    displaced: [...watched],
    ...(work.running.length > 0 && { waitingFor }),
  };
}

/** The first health gate of any pool that fails, or else the first of these workloads that has not recovered. */
export async function failingWorkload(cluster: Cluster, displaced: string[]): Promise<Obstacle | undefined> {
  const { record, flavor } = cluster;
  const gates = new Set(
    Object.keys(record.pools).flatMap((pool) => rolloutPolicyOf(record, pool).healthGates),
  );
  const verdict = (await flavor.healthGates?.(cluster, [...gates])) ?? 'open';
  if (verdict !== 'open') return verdict;
  return displaced.length > 0 ? (await flavor.workloads?.recovery(cluster, displaced))?.obstacle : undefined;
}

/** How long a workload may fail before that is put down to the upgrade. */
export function workloadTimeout(cluster: Cluster): WaitOptions {
  const { record } = cluster;
  const timeouts = Object.keys(record.pools)
    .filter((pool) => roleOf(pool) === 'agent' || rolloutPolicyOf(record, pool).healthGates.length > 0)
    .map((pool) => cluster.readyTimeout(pool));
  return maxBy(timeouts, 'timeoutMs') ?? cluster.readyTimeout(MASTER_POOL);
}
