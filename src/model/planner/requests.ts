import { type NodeRef, type NodeState, type Observation, inServiceCount, slotCount } from '../cluster/node';
import type { PoolRequest } from '../cluster/requested';
import { roleOf } from '../common/names';
import { plan } from './index';
import { RECONCILE_ALL } from './intent';
import { traitsOfStep } from './traits';
import type { Goal, NodeStepPlan, Plan, PoolGoal, Step, Work } from './types';

// The lease's holder changes a pool's count, or repairs it, beside its own work. So each request is planned by itself,
// and its steps are then merged into the holder's plan.

/** What the planner is given. */
export interface Situation {
  goal: Goal;
  observation: Observation;
  work: Work;
}

/** The situation without the pools that fail the test. */
export function narrowedTo(
  { goal, observation, work }: Situation,
  keeps: (pool: string) => boolean,
): Situation {
  const only = <T extends Pick<NodeRef, 'pool'>>(all: T[]): T[] => all.filter(({ pool }) => keeps(pool));
  return {
    goal: { ...goal, pools: goal.pools.filter(({ name }) => keeps(name)) },
    observation: {
      ...observation,
      nodes: only(observation.nodes),
      vacancies: only(observation.vacancies ?? []),
    },
    work: { ...work, running: only(work.running), retrying: only(work.retrying) },
  };
}

/** The next steps of a request. It is done when there are none, no obstacle, and no step of its own runs. */
export function planRequest(pool: PoolGoal, request: PoolRequest, whole: Observation, wholeWork: Work): Plan {
  const goal = { intent: RECONCILE_ALL, pools: [pool] };
  const own = narrowedTo({ goal, observation: whole, work: wholeWork }, (name) => name === pool.name);
  const seen = pool.role === 'agent' ? withoutRollout(pool, request, own) : own;
  const { steps, obstacle, isTransient, nodeUpdates } = plan(seen.goal, seen.observation, seen.work);
  // The stale taints are the holder's to set.
  const { dropMetadata = [] } = nodeUpdates ?? {};
  return {
    steps,
    obstacle,
    isTransient,
    ...(dropMetadata.length > 0 && { nodeUpdates: { taint: [], untaint: [], dropMetadata } }),
  };
}

/** The nodes that are being added for a count that has since been lowered, or drained for one that has been raised. */
export function overtakenIn({ goal, work }: Situation): string[] {
  const counts = new Map(goal.pools.map(({ name, count }) => [name, count]));
  return work.running.flatMap(({ node, pool, action, cause, forCount }) => {
    const count = counts.get(pool);
    if (forCount === undefined || count === undefined) return [];
    const isRemoval = cause === 'scaled-in' || cause === 'named';
    return (isRemoval && count > forCount) || (['create', 'validate'].includes(action) && count < forCount)
      ? node
      : [];
  });
}

/** Hides the nodes that a rollout is in the middle of, or the planner would undo its spares and its cordons. */
function withoutRollout(
  pool: PoolGoal,
  { remove = [], repair = [] }: PoolRequest,
  { goal, observation, work }: Situation,
): Situation {
  const { nodes, vacancies = [] } = observation;
  const holders = [...work.running, ...work.retrying].filter(({ serves }) => !serves);
  const stays = ({ name, vm }: NodeState): boolean =>
    vm === 'running' && ![...remove, ...repair].includes(name);
  const staying = new Set(nodes.filter(stays).map(({ name }) => name));
  const spares = nodes.filter(({ replaces = '' }) => staying.has(replaces));
  const inPlace = nodes.filter(
    ({ retirement = 'draining' }) => !['draining', 'leaving'].includes(retirement),
  );
  const involved = [
    ...holders.map(({ node, replaces }) => ({ name: node, replaces })),
    ...spares,
    ...inPlace,
  ];

  const hidden = new Set(involved.flatMap(({ name, replaces }) => [name, replaces ?? name]));
  for (const { name, replaces = '' } of nodes) if (hidden.has(replaces)) hidden.add(name);
  const replaced = new Set([...nodes, ...involved].map(({ replaces }) => replaces));
  const places = [...hidden].filter((name) => !replaced.has(name)).length;

  const isSeen = ({ name }: NodeRef): boolean => !hidden.has(name);
  const isAboutSeen = ({ node }: NodeStepPlan): boolean => !hidden.has(node);
  const fewer = (count: number): number => Math.max(0, count - places);
  const { count, trimFrom } = pool;
  return {
    goal: { ...goal, pools: [{ ...pool, count: fewer(count), trimFrom: trimFrom && fewer(trimFrom) }] },
    observation: { ...observation, nodes: nodes.filter(isSeen), vacancies: vacancies.filter(isSeen) },
    work: { ...work, running: work.running.filter(isAboutSeen), retrying: work.retrying.filter(isAboutSeen) },
  };
}

/**
 * Merges the steps of a request into the holder's for the same pool. The two plans know nothing of each other, so
 * only one of them may take a node out of service, or change etcd's members.
 */
export function merged(own: Step[], requested: Step[], { isPaused }: Work): Step[] {
  const [first] = requested;
  if (!first) return own;
  const stops = requested.filter(({ action }) => action === 'stop');
  const goesOn = (step: Step): boolean => step.urgent === true || traitsOfStep(step).runsWhilePaused;
  if (roleOf(first.pool) !== 'agent')
    return stops.length > 0 || (isPaused && !own.some(goesOn)) ? requested : own;

  const keyOf = ({ node, replaces }: Step): string => node ?? `in place of ${replaces}`;
  const without = (steps: Step[], others: Step[]): Step[] => {
    const taken = new Set(others.map(keyOf));
    return steps.filter((step) => !taken.has(keyOf(step)));
  };
  if (isPaused) return [...requested, ...without(own, requested)];
  const harmless = requested.filter(
    (step) => step.unusable === true || ['create', 'validate'].includes(step.action),
  );
  const rest = without(own, stops);
  return [...stops, ...rest, ...without(harmless, rest)];
}

/** The holder's own steps may be what brings a pool to its count, and the request's plan does not see those. */
export function isReached(
  { name, count }: PoolGoal,
  request: PoolRequest,
  observation: Observation,
): boolean {
  if (!request.count || roleOf(name) !== 'agent') return true;
  const { from, to } = request.count;
  if (observation.nodes.some((node) => request.remove?.includes(node.name))) return false;
  if (to > from) return inServiceCount(name, observation) >= count;
  return to === from || slotCount(name, { nodes: observation.nodes }) <= count;
}
