import type { Obstacle } from '../common/obstacle';
import { MAX_STEPS } from '../planner';
import { isBesideAStage, poolsWorkedOn } from '../planner/intent';
import type { Intent } from '../planner/intent';
import type { Plan, Step, Work, NodeStepPlan } from '../planner/types';
import { canaryKey } from './checkpoint';
import { roomForSteps } from './history';
import type { History } from './history';
import {
  beginTask,
  dropUnplanned,
  endTask,
  isAside,
  mayStart,
  optionsFor,
  runningTasks,
  stoppedTasks,
  isDestroyingMaster,
} from './node-tasks';
import type { StepOutcome, TaskContext } from './node-tasks';
import { ignoresWindows } from './state';
import type { NodeTask, OperationState } from './state';
import { canaryPause, pauseOperation } from './steering';
import type { StepOptions } from './terms';

// The reconcile loop behind every operation, as a state machine: observe, plan, start the steps, and repeat until
// nothing is left. It does no I/O and reads no clock. docs/architecture.md has the table of its states.

export type LoopState =
  /** A new plan is due. */
  | { name: 'ready' }
  /** The planner is being asked. */
  | { name: 'planning'; work: Work }
  /** In a large cluster, waits so that more steps end before the next plan. No event shortens this wait. */
  | { name: 'resting'; ms: number; plan: Plan; hasMoreSteps: boolean }
  /** Waits until a step ends, a signal arrives or the timer fires. */
  | { name: 'waiting'; ms?: number }
  /** A workload has failed, and the operation was told to give up on that. */
  | { name: 'rejected'; obstacle: Obstacle }
  /** The history is long and no step runs, so the workflow continues as new. */
  | { name: 'continuing' }
  | { name: 'finished' }
  | { name: 'failed' };

export interface HistoryStatus extends History {
  /** No step should start until the operation has continued as new. */
  isFull: boolean;
  shouldContinueAsNew: boolean;
}

export type LoopEvent =
  | { type: 'look' }
  | { type: 'planned'; plan: Plan; history: HistoryStatus }
  | { type: 'stepEnded'; task: NodeTask; outcome: StepOutcome }
  /** A signal has changed the operation's state. */
  | { type: 'steered' }
  | { type: 'timerFired' };

export type LoopCommand =
  | { type: 'start'; task: NodeTask; options: StepOptions }
  /** Stops the task at its next safe point. It is planned again later. */
  | { type: 'interrupt'; task: NodeTask };

export interface Loop extends TaskContext {
  state: LoopState;
  /** A health gate or a moved workload that blocks ends the loop. */
  givesUpOnWorkloads?: boolean;
  /** Something has happened since the last plan was asked for. */
  isPlanOutdated: boolean;
}

export function newLoop(
  intent: Intent,
  context: Omit<TaskContext, 'abandoned' | 'successes' | 'intent'> & Pick<Loop, 'givesUpOnWorkloads'>,
): Loop {
  const { operation } = context;
  operation.rolledPools = [...new Set([...operation.rolledPools, ...poolsRolledBy(intent)])];
  return {
    ...context,
    intent,
    state: { name: 'ready' },
    isPlanOutdated: false,
    abandoned: [],
    successes: new Map(),
  };
}

/** Applies one event to the loop and the operation's state. Returns the commands for the driver to run at once. */
export function advance(loop: Loop, event: LoopEvent, now: number): LoopCommand[] {
  const { state } = loop;
  switch (event.type) {
    case 'look':
      loop.state = { name: 'planning', work: workOf(loop) };
      loop.isPlanOutdated = false;
      return [];
    case 'planned':
      return state.name === 'planning' ? actOn(loop, state.work, event, now) : [];
    case 'stepEnded':
      if (endTask(loop, event.task, event.outcome, now)) wake(loop);
      else loop.state = { name: 'failed' };
      return [];
    case 'steered':
      wake(loop);
      return [];
    case 'timerFired':
      if (state.name === 'resting') loop.state = stateAfter(loop, state, now);
      if (state.name === 'waiting') loop.state = { name: 'ready' };
      return [];
  }
}

function wake(loop: Loop): void {
  loop.isPlanOutdated = true;
  if (loop.state.name === 'waiting') loop.state = { name: 'ready' };
}

function poolsRolledBy(intent: Intent): string[] {
  return intent.kind === 'reconcile' ? intent.replace : [];
}

function canaryOf({ intent }: Loop, pool: string): string {
  return canaryKey(pool, intent.kind === 'reconcile' ? intent.versions?.[pool] : undefined);
}

/** The part of the operation's state that the planner needs and cannot observe. */
function workOf(loop: Loop): Work {
  const { operation, intent, abandoned } = loop;
  const { accepted, stage, forceAll, fresh, canariesPassed, displaced } = operation;
  return {
    ...stage.loopMemory,
    running: runningTasks(operation).map(({ plan }) => plan),
    destroying: runningTasks(operation)
      .filter(isDestroyingMaster)
      .map(({ plan }) => plan.node),
    retrying: stoppedTasks(operation).map(({ plan }) => plan),
    abandoned: [...abandoned],
    accepted,
    canariesPassed: poolsWorkedOn(intent).filter((pool) => canariesPassed.includes(canaryOf(loop, pool))),
    fresh,
    displaced,
    gatesForced: forceAll || stage.forced !== undefined,
    ignoresWindows: ignoresWindows(operation),
    isPaused: operation.paused !== undefined,
    isWindingDown: loop.isWindingDown,
  };
}

function actOn(
  loop: Loop,
  work: Work,
  { plan, history }: { plan: Plan; history: HistoryStatus },
  now: number,
): LoopCommand[] {
  const { operation } = loop;
  const { obstacle, canaries, closedWindow } = plan;
  const enter = (name: 'ready' | 'finished' | 'continuing'): LoopCommand[] => {
    loop.state = { name };
    return [];
  };

  // A plan for a paused run has the steps of both its rollout and its requests, which must not all start.
  if (work.isPaused && !operation.paused) return enter('ready');
  operation.displaced = plan.displaced ?? operation.displaced;
  if (followsRecord(loop.intent) && !loop.isPlanOutdated) operation.hasRequests = plan.requests !== undefined;
  if (loop.intent.kind === 'reconcile' && loop.intent.onlyRequests)
    return serveRequests(loop, work, { plan, history }, now);

  if (!isBesideAStage(loop.intent))
    operation.closedWindow = ignoresWindows(operation) ? undefined : closedWindow?.obstacle;
  if (canaries) {
    operation.canariesPassed.push(...canaries.map((pool) => canaryOf(loop, pool)));
    pauseOperation(operation, canaryPause(canaries));
    return enter('ready');
  }
  const isOwn = (step: Step): boolean => !isAside(step, loop.intent);
  const steps = plan.steps.filter(isOwn);
  const isSettled = (step: Step): boolean =>
    isOwn(step)
      ? !obstacle || plan.obstructedPools?.includes(step.pool) === false
      : followsRecord(loop.intent);
  dropUnplanned(operation, work.retrying.filter(isSettled), plan.steps, now);
  // A step that ran when the plan was asked for may have left more to do, even if it has ended since.
  const isAwaited = (step: NodeStepPlan): boolean =>
    isOwn(step) && !plan.leftToNextStage?.includes(step.node);
  if (!obstacle && !closedWindow && steps.length === 0 && !work.running.some(isAwaited)) {
    operation.left.push(...(plan.left ?? []).filter((each) => !operation.left.includes(each)));
    // A loop that runs inside a blocked stage must not clear that stage's own block.
    if (operation.stage.obstructedSince !== undefined) showObstacle(loop, plan, now);
    if (operation.stage.loopMemory) operation.stage.loopMemory.visited = undefined;
    return enter('finished');
  }

  showObstacle(loop, plan, now);
  const isIdle = runningTasks(operation).length === 0;
  const { block } = operation.stage;
  if (loop.isWindingDown && block && steps.length === 0 && isIdle) {
    operation.left.push(`the cluster as it stands: ${block.obstacle.reason}`);
    return enter('finished');
  }
  const rejection =
    lastingFailure(operation, plan, now) ?? (plan.isWorkloadFailing ? block?.obstacle : undefined);
  if (rejection && loop.givesUpOnWorkloads && !operation.paused) {
    loop.state = { name: 'rejected', obstacle: rejection };
    return [];
  }
  if (history.shouldContinueAsNew && isIdle) return enter('continuing');
  return startSteps(loop, work, { plan, history }, now);
}

/** One bad reading must not cost a release its place in the channel. */
function lastingFailure({ stage }: OperationState, { failing }: Plan, now: number): Obstacle | undefined {
  const since = stage.loopMemory?.failingSince;
  if (!failing && since === undefined) return undefined;
  stage.loopMemory = { ...stage.loopMemory, failingSince: failing && (since ?? now) };
  return failing && now - (since ?? now) >= failing.patienceMs ? failing.obstacle : undefined;
}

/** Plans for this intent also say which requests are open. */
function followsRecord(intent: Intent): boolean {
  return intent.kind === 'reconcile' && !intent.onlyUrgent;
}

/** This runs beside a stage that has no loop of its own, and so leaves the stage's state alone. */
function serveRequests(
  loop: Loop,
  work: Work,
  { plan, history }: { plan: Plan; history: HistoryStatus },
  now: number,
): LoopCommand[] {
  const { operation, intent } = loop;
  const forRequests = work.retrying.filter(({ serves }) => serves);
  if (!plan.obstacle) dropUnplanned(operation, forRequests, plan.steps, now);
  const isStuck = plan.steps.every((step) => operation.nodes[step.node ?? '']?.block);
  const mayGiveUp = intent.kind === 'reconcile' && intent.onlyRequests === 'finish';
  if (work.running.length === 0 && (!operation.hasRequests || (mayGiveUp && isStuck))) {
    loop.state = { name: 'finished' };
    return [];
  }
  return startSteps(loop, { ...work, gatesForced: false }, { plan, history }, now);
}

/** A node can be unready for a moment, so only an obstacle that lasts becomes a block. */
function showObstacle(
  loop: Loop,
  { obstacle, waitingFor, obstructedPools, blockAfterMs = 0 }: Plan,
  now: number,
): void {
  const { stage } = loop.operation;
  stage.obstructedSince = obstacle && (stage.obstructedSince ?? (stage.block ? 0 : now));
  const hasLasted =
    now - (stage.obstructedSince ?? now) >= Math.max(blockAfterMs, loop.terms.intervals.retryMs);
  stage.waitingFor = obstacle ?? waitingFor;
  stage.block = obstacle && hasLasted ? { obstacle, pools: obstructedPools } : undefined;
}

function startSteps(
  loop: Loop,
  work: Work,
  { plan, history }: { plan: Plan; history: HistoryStatus },
  now: number,
): LoopCommand[] {
  const { operation } = loop;
  const room = roomForSteps(history, work.running.length);
  const startable = plan.steps
    .filter((step) => mayStart(operation, step, { now, isHistoryFull: history.isFull }))
    .filter(({ urgent }, index) => urgent || index < room);
  operation.displaced = [
    ...new Set([...operation.displaced, ...startable.flatMap(({ displaces = [] }) => displaces)]),
  ];
  const started = new Map(
    startable.map((step) => [beginTask(loop, step, now), step] as const).filter(([task]) => task.isRunning),
  );
  if (started.size < startable.length) loop.isPlanOutdated = true;
  // A force lets only one round of steps past the health gates.
  if (work.gatesForced && startable.some(({ gated, action }) => gated && action !== 'provision'))
    operation.stage.forced = undefined;

  const running = runningTasks(operation);
  // Interrupt slow drains, so that they do not delay continue-as-new for all other nodes. The
  // next run resumes them.
  const isHeldByDrains = history.isFull && running.every(({ step }) => step === 'drain');
  const interrupted = running.filter((task) =>
    isHeldByDrains
      ? !task.plan.urgent || task.block
      : plan.overtaken?.includes(task.plan.node) && !started.has(task),
  );

  const planned = { plan, hasMoreSteps: startable.length > 0 && plan.steps.length >= MAX_STEPS };
  if (plan.restMs) loop.state = { name: 'resting', ms: plan.restMs, ...planned };
  else loop.state = stateAfter(loop, planned, now);

  return [
    ...[...started].map(([task, step]): LoopCommand => ({
      type: 'start',
      task,
      options: optionsFor(loop, task, step, now),
    })),
    ...interrupted.map((task): LoopCommand => ({ type: 'interrupt', task })),
  ];
}

function stateAfter(
  loop: Loop,
  { plan, hasMoreSteps }: { plan: Plan; hasMoreSteps: boolean },
  now: number,
): LoopState {
  if (hasMoreSteps || loop.isPlanOutdated) return { name: 'ready' };
  const { operation } = loop;
  const { retryMs, pollMs } = loop.terms.intervals;
  const waits = [
    ...stoppedTasks(operation).map(({ block: { retryAt = 0 } = {} }) =>
      retryAt > now ? retryAt - now : retryMs,
    ),
    ...(plan.obstacle || plan.waitingFor ? [operation.stage.block ? retryMs : pollMs] : []),
    ...(plan.requests?.recheckInMs ? [plan.requests.recheckInMs] : []),
    ...(plan.closedWindow ? [plan.closedWindow.recheckInMs] : []),
  ];
  return { name: 'waiting', ms: waits.length > 0 ? Math.min(...waits) : undefined };
}
