import partition from 'lodash/partition';
import { alarmObstacle } from '../cluster/etcd-space';
import type { Observation } from '../cluster/node';
import { allRecognised } from '../cluster/removal';
import { roleOf } from '../common/names';
import type { Role } from '../common/names';
import { stepsBesideGateways, withStepsAhead } from './ahead';
import type { PoolPlan } from './ahead';
import { stillAlive } from './causes';
import { isOptional, TIERS } from './intent';
import type { Intent } from './intent';
import { isMachinesOnly, planMachinesOnly } from './machines-only';
import { nodeUpdatesOf } from './node-updates';
import { viewPool } from './pool-view';
import type { PoolView } from './pool-view';
import { planQuorum, hasExtraVoter } from './quorum';
import { planRolling, poolsInTurn } from './rolling';
import { stepFor } from './steps';
import { withGatesMarked } from './traits';
import type { Goal, Plan, Work } from './types';

/** Keeps a plan small enough for Temporal's history, whatever the size of the cluster. */
export const MAX_STEPS = 200;

export const NO_WORK: Work = { running: [], retrying: [], abandoned: [], accepted: [], canariesPassed: [] };

/** The next steps towards the goal. It is reached when there are no steps, no obstacle and no running work. */
export function plan(goal: Goal, observation: Observation, work: Work): Plan {
  const { intent } = goal;
  const recognition = allRecognised(observation.nodes);
  if (recognition !== 'open') return { steps: [], obstacle: recognition };
  const next = isMachinesOnly(intent)
    ? planMachinesOnly(intent, observation, work)
    : planTiers(goal, observation, work);
  const retrying = new Set(work.retrying.map(({ node }) => node));
  const retries = next.steps.filter(({ node = '' }) => retrying.has(node));
  const others = next.steps.filter(({ node = '' }) => !retrying.has(node));
  const steps = withGatesMarked(goal.intent, observation.nodes, [...retries, ...others].slice(0, MAX_STEPS));
  const reached = steps.length === 0 && !next.obstacle && !next.canaries;
  const nodeUpdates =
    work.running.length === 0 && !isMachinesOnly(intent)
      ? nodeUpdatesOf(goal, observation, work, reached)
      : undefined;
  return { ...next, steps, ...(nodeUpdates && { nodeUpdates }) };
}

function planTiers({ intent, pools }: Goal, observation: Observation, work: Work): Plan {
  const { unreachable } = observation;
  const policy = intent.kind === 'reconcile' ? intent : undefined;
  const viewsOf = (role: Role): PoolView[] =>
    pools.filter((pool) => pool.role === role).map((pool) => viewPool(pool, intent, observation, work));
  const plansOf = (role: Role): PoolPlan[] =>
    poolsInTurn(viewsOf(role), intent).map((view) => planPool(view, intent, work));

  const left: string[] = [];
  for (const role of TIERS) {
    if (role === policy?.later) break;
    if (unreachable && role !== 'gateway') return { steps: [], obstacle: unreachable };
    const alarm = role === 'gateway' ? undefined : alarmObstacle(pools[0]?.cluster ?? '', observation.alarms);
    if (alarm) return { steps: [], obstacle: alarm };
    const plans = plansOf(role);
    const steps = plans.flatMap((each) => each.steps);
    const [tolerated, obstructed] = partition(
      plans.filter((each) => each.obstacle),
      (each) => isOptional(intent, each.view.goal.name) && !each.isTransient,
    );
    const { obstacle, isTransient } = obstructed[0] ?? {};
    const trouble = obstacle && {
      obstacle,
      isTransient,
      ...(role === 'agent' && { obstructedPools: obstructed.map(({ view }) => view.goal.name) }),
    };
    left.push(...tolerated.map((each) => `pool ${each.view.goal.name} as it is: ${each.obstacle?.reason}`));
    const isOnlyDeleting = role === 'master' && plans.every(hasFinalNodes);
    const underWay = work.running.filter(
      ({ pool, node }) => roleOf(pool) === role && !(isOnlyDeleting && work.destroying?.includes(node)),
    );
    // One pause serves the canaries of all pools.
    const waiting = plans.filter(({ view }) => view.heldBack.length > 0);
    if (waiting.length > 0 && waiting.every(isSettled) && !policy?.sparesOnly)
      return { steps, obstacle, canaries: waiting.map(({ view }) => view.goal.name) };
    if (steps.length === 0 && !obstacle && underWay.length === 0) continue;
    const [masters] = plans;
    // Provision nothing early during a block or a canary's pause, when the VM would only sit idle.
    const isHeld = obstacle || work.retrying.length > 0 || waiting.length > 0;
    if (!policy || isHeld) return { steps, ...trouble };
    if (role === 'gateway' && policy.isNew)
      return { steps: [...steps, ...stepsBesideGateways([...viewsOf('master'), ...viewsOf('agent')], work)] };
    if (role !== 'master' || !masters) return { steps };
    return { steps: withStepsAhead(masters, () => plansOf('agent'), policy, work) };
  }
  // The agents' spares come next, and need not wait for the last old master's machine to go.
  const precedesSpares = policy?.later === 'agent' && policy.replace.some((pool) => roleOf(pool) === 'agent');
  return {
    steps: [],
    ...(left.length > 0 && { left }),
    ...(precedesSpares && { leftToNextStage: work.destroying }),
  };
}

function hasFinalNodes({ view: { goal, keep, surplus, unusable, inPlace } }: PoolPlan): boolean {
  const areAllValid = keep.every(({ joinStage, retirement }) => joinStage === 'valid' && !retirement);
  return areAllValid && keep.length === goal.count && surplus.length + unusable.length + inPlace.size === 0;
}

function planPool(view: PoolView, intent: Intent, work: Work): PoolPlan {
  const isGivenUp = work.abandoned.some(
    ({ pool, action }) => pool === view.goal.name && action !== 'create' && action !== 'validate',
  );
  if (isGivenUp) return { ...planGivingUp(view, work), view };
  if (view.deadButReporting.length > 0)
    return { steps: [], obstacle: stillAlive(view.deadButReporting), isTransient: true, view };
  const policy = intent.kind === 'reconcile' && view.goal.role === 'agent' ? intent : {};
  const next = view.goal.quorum ? planQuorum(view) : planRolling(view, work.accepted, policy);
  const isTolerated = intent.kind === 'reconcile' && intent.toleratesSurplus;
  return { ...next, obstacle: (isTolerated ? undefined : view.unexplained) ?? next.obstacle, view };
}

function isSettled({ steps, obstacle, view }: PoolPlan): boolean {
  return steps.length === 0 && !obstacle && !view.nodes.some((node) => view.isBusy(node));
}

/**
 * Once a wind-down has failed to remove a node, it only takes an extra voter out of etcd, and puts the pool's cordoned
 * nodes back into service.
 */
function planGivingUp(view: PoolView, { abandoned }: Work): Plan {
  const failed = new Set(abandoned.map(({ node }) => node));
  const isEtcdUntouched = !view.nodes.some(({ name, member }) => member && failed.has(name));
  const settling = isEtcdUntouched && hasExtraVoter(view) ? planQuorum(view).steps : [];
  if (settling.some(({ node = '' }) => !failed.has(node))) return { steps: settling };
  const tried = new Set(abandoned.filter(({ action }) => action === 'reinstate').map(({ node }) => node));
  const cordoned = view.nodes.filter(
    (node) => node.retirement === 'draining' && !view.isBusy(node) && !tried.has(node.name),
  );
  return { steps: cordoned.map((node) => stepFor('reinstate', node)) };
}
