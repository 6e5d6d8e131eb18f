import { roleOf } from '../names';
import type { Role } from '../names';
import type { Observation } from '../node';
import { choresOf } from './chores';
import { withGatesMarked } from './health-gates';
import { viewPool } from './pool-view';
import type { PoolView } from './pool-view';
import { planQuorum } from './quorum';
import { planRolling } from './rolling';
import { stepFor } from './steps';
import type { Goal, Intent, Plan, Work } from './types';

/** Keeps a plan small enough for Temporal's history, whatever the size of the cluster. */
export const MAX_STEPS = 50;

export const NO_WORK: Work = { running: [], retrying: [], abandoned: [], accepted: [], canariesPassed: [] };

/** Each tier needs the one before it: gateways to reach masters, masters to admit agents. */
const TIERS: Role[] = ['gateway', 'master', 'agent'];

/** The next steps towards the goal. No step, no obstacle and no running work means that it is reached. */
export function plan(goal: Goal, observation: Observation, work: Work): Plan {
  const { intent } = goal;
  const next = isAzureOnly(intent)
    ? planInAzure(intent, observation, work)
    : planTiers(goal, observation, work);
  const retrying = new Set(work.retrying.map(({ node }) => node));
  const retries = next.steps.filter(({ node = '' }) => retrying.has(node));
  const others = next.steps.filter(({ node = '' }) => !retrying.has(node));
  const steps = withGatesMarked(goal.intent, observation.nodes, [...retries, ...others].slice(0, MAX_STEPS));
  const reached = steps.length === 0 && !next.obstacle && !next.canaries;
  const chores =
    work.running.length === 0 && !isAzureOnly(intent) ? choresOf(goal, observation, reached) : undefined;
  return { ...next, steps, ...(chores && { chores }) };
}

/** Deleting, stopping and starting ask nothing of the cluster, which may not be there to answer. */
export function isAzureOnly(intent: Intent): intent is Extract<Intent, { kind: 'tearDown' | 'power' }> {
  return intent.kind === 'tearDown' || intent.kind === 'power';
}

function planInAzure(
  intent: Extract<Intent, { kind: 'tearDown' | 'power' }>,
  { nodes }: Observation,
  { running, abandoned, powered = [] }: Work,
): Plan {
  const done = new Set([...powered, ...abandoned.map(({ node }) => node)]);
  const busy = new Set(running.map(({ node }) => node));
  const pending = nodes.filter(({ name }) => !done.has(name));
  if (intent.kind === 'tearDown')
    return { steps: pending.filter(({ name }) => !busy.has(name)).map((node) => stepFor('discard', node)) };
  // A whole role at once: no master can be ready before most of them run.
  const role = intent.roles.find((each) => pending.some(({ pool }) => roleOf(pool) === each));
  const due = pending.filter(({ name, pool }) => roleOf(pool) === role && !busy.has(name));
  return { steps: due.map((node) => stepFor(intent.action, node)) };
}

function planTiers({ intent, pools }: Goal, observation: Observation, work: Work): Plan {
  const { unreachable } = observation;
  for (const role of TIERS) {
    if (intent.kind === 'converge' && role === intent.later) break;
    if (unreachable && role !== 'gateway') return { steps: [], obstacle: unreachable };
    const tier = pools.filter((pool) => pool.role === role);
    const plans = tier.map((pool) => planPool(viewPool(pool, intent, observation, work), work));
    const steps = plans.flatMap((each) => each.steps);
    const obstacle = plans.find((each) => each.obstacle)?.obstacle;
    const underWay = work.running.some(({ pool }) => tier.some(({ name }) => name === pool));
    // One pause serves the canaries of all pools.
    const waiting = plans.filter(({ view }) => view.heldBack.length > 0);
    if (waiting.length > 0 && waiting.every(isSettled))
      return { steps, obstacle, canaries: waiting.map(({ view }) => view.goal.name) };
    if (steps.length > 0 || obstacle || underWay) return { steps, obstacle };
  }
  return { steps: [] };
}

type PoolPlan = Plan & { view: PoolView };

function planPool(view: PoolView, work: Work): PoolPlan {
  const isGivenUp = work.abandoned.some(
    ({ pool, action }) => pool === view.goal.name && action !== 'create' && action !== 'validate',
  );
  if (isGivenUp) return { ...planGivingUp(view, work), view };
  return { ...(view.goal.quorum ? planQuorum(view) : planRolling(view, work.accepted)), view };
}

function isSettled({ steps, obstacle, view }: PoolPlan): boolean {
  return steps.length === 0 && !obstacle && !view.nodes.some((node) => view.isBusy(node));
}

/** A wind-down that could not remove a node only puts the pool's nodes back into service. */
function planGivingUp(view: PoolView, { abandoned }: Work): Plan {
  const tried = new Set(abandoned.filter(({ action }) => action === 'restore').map(({ node }) => node));
  const cordoned = view.nodes.filter(
    (node) => node.retirement === 'draining' && !view.isBusy(node) && !tried.has(node.name),
  );
  return { steps: cordoned.map((node) => stepFor('restore', node)) };
}
