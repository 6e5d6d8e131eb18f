import omit from 'lodash/omit';
import type { Lease } from '../cluster/lease';
import { GATEWAY_POOL, nodeName, roleOf, MASTER_POOL } from '../common/names';
import { closed } from '../common/obstacle';
import type { AttemptObstacle, Obstacle } from '../common/obstacle';
import { dependsOn, isOptional } from '../planner/intent';
import type { Intent } from '../planner/intent';
import { traitsOfStep } from '../planner/traits';
import type { NodeStepPlan, Step } from '../planner/types';
import { blockTask, enterStep } from './state';
import type { NodeTask, OperationState } from './state';
import type { LeaseTerms, StepOptions } from './terms';

// Tracks an operation's node steps: which may start, and what to do when one ends.

/** How a step's workflow has ended. `failed` is an error that no retry can fix. */
export type StepOutcome =
  | { kind: 'succeeded'; left: string[] }
  | { kind: 'blocked'; obstacle: AttemptObstacle }
  | { kind: 'interrupted' }
  | { kind: 'failed' };

/** The state that the steps of one reconcile loop share. */
export interface TaskContext {
  operation: OperationState;
  lease: Pick<Lease, 'cluster' | 'epoch'>;
  terms: Pick<LeaseTerms, 'intervals' | 'knowsNodes'>;
  /**
   * The operation is cleaning up after a cancellation or a failure. Nothing waits for a person then: a blocked
   * step is abandoned, and listed in `left`.
   */
  isWindingDown: boolean;
  abandoned: NodeStepPlan[];
  /** How often each step has succeeded. More than once means that the planner did not see its effect. */
  successes: Map<string, number>;
  intent: Intent;
}

const MAX_QUICK_REPEATS = 3;

export function runningTasks({ nodes }: OperationState): NodeTask[] {
  return Object.values(nodes).filter(({ isRunning }) => isRunning);
}

/** Whether a task has taken its master out of etcd, and has only the machine left to delete. */
export function isDestroyingMaster({ isRunning, plan, step }: NodeTask): boolean {
  return isRunning === true && plan.pool === MASTER_POOL && plan.action === 'delete' && step === 'destroy';
}

/** The tasks that were blocked or interrupted, and that the planner may ask for again. */
export function stoppedTasks({ nodes }: OperationState): NodeTask[] {
  return Object.values(nodes).filter(({ isRunning }) => !isRunning);
}

/** Whether a step is only a guest's concern, so that the operation neither waits for it nor is blocked by it. */
export function isAside({ serves, pool }: Step, intent: Intent): boolean {
  return serves !== undefined && !dependsOn(intent, pool);
}

/** The earlier attempt that this step retries, if any. */
function earlierTry({ nodes }: OperationState, { node = '', action }: Step): NodeTask | undefined {
  const task = nodes[node];
  return task?.plan.action === action ? task : undefined;
}

function isBackingOff(task: NodeTask | undefined, now: number): boolean {
  return task?.block?.holdsPool === true && now < (task.block.retryAt ?? 0);
}

/** Whether a step may start. Urgent steps end an even number of etcd voters, so almost nothing delays them. */
export function mayStart(
  operation: OperationState,
  step: Step,
  { now, isHistoryFull }: { now: number; isHistoryFull: boolean },
): boolean {
  const { paused, stage, nodes } = operation;
  const earlier = earlierTry(operation, step);
  if (now < (earlier?.block?.retryAt ?? 0)) return false;
  if (step.urgent) return true;
  if (
    (step.serves && operation.holdsRequests) ||
    stoppedTasks(operation).some((task) => task.plan.pool === step.pool && isBackingOff(task, now))
  )
    return false;
  // A step that was interrupted only to apply a force counts as still running.
  if (earlier?.forced && !earlier.block) return true;
  // Continue-as-new needs a moment when no child workflow is running.
  if (isHistoryFull) return false;

  const { runsWhilePaused, disruptsWorkloads } = traitsOfStep(step);
  if (paused && !runsWhilePaused && step.serves !== 'guest') return false;
  // A blocked pool starts no further disruption. It only retries the blocked nodes, and removes unusable ones.
  const isInTheWay = ({ pool }: Step): boolean => pool === step.pool || roleOf(pool) !== 'agent';
  const isBlocked =
    (stage.block !== undefined && (stage.block.pools?.includes(step.pool) ?? !step.serves)) ||
    Object.values(nodes).some(({ block, plan }) => block && isInTheWay(plan));
  return (
    !isBlocked || !disruptsWorkloads || step.unusable === true || nodes[step.node ?? '']?.block !== undefined
  );
}

/** Forgets the stopped steps that the planner no longer asks for, because the need for them has passed. */
export function dropUnplanned(
  { nodes }: OperationState,
  retrying: NodeStepPlan[],
  steps: Step[],
  now: number,
): void {
  for (const { node, action } of retrying) {
    const planned = steps.filter((step) => step.node === node);
    // Keep a failed master's back-off: its replacement would fail too, unless the problem was a dead VM.
    const isKept = isBackingOff(nodes[node], now) && planned.some(({ cause }) => cause !== 'dead');
    if (!isKept && !planned.some((step) => step.action === action)) delete nodes[node];
  }
}

/**
 * Marks a step as running, and names its node if that is new. A step that keeps succeeding without effect
 * is blocked instead.
 */
export function beginTask(context: TaskContext, planned: Step, now: number): NodeTask {
  const step = omit(planned, 'displaces');
  const { operation, lease } = context;
  const node = step.node ?? nodeName(lease.cluster, step.pool, lease.epoch, ++operation.nodesNamed);
  const earlier = earlierTry(operation, step);
  const { firstStep } = traitsOfStep(step);
  const task: NodeTask = { began: {}, ...earlier, plan: { ...step, node }, step: firstStep };
  task.isAside = step.serves === 'guest' && isAside(step, context.intent);
  if (task.block) task.block.retryAt = undefined;
  enterStep(task, firstStep, now);
  operation.nodes[node] = task;
  operation.hasBegun = true;

  if (earlier || (context.successes.get(keyOf(task.plan)) ?? 0) < MAX_QUICK_REPEATS) task.isRunning = true;
  else obstruct(context, task, withoutEffect(task.plan), now);
  return task;
}

export function optionsFor(
  { operation, isWindingDown }: TaskContext,
  task: NodeTask,
  { displaces = [] }: Step,
  now: number,
): StepOptions {
  const { plan, forced, blockedIn, began } = task;
  const isForGuest = plan.serves === 'guest';
  const isHurried = forced !== undefined || (operation.forceAll && !isForGuest);
  return {
    // Forcing a soak only ends the soak. A validation is skipped only once it has failed.
    forced: traitsOfStep(plan).firstStep === 'validate' ? forced === 'block' : isHurried,
    skipSoak: isHurried || plan.skipsSoak === true,
    acceptsLoss: operation.lossAccepted.includes(plan.node),
    isWindDown: isWindingDown,
    ...(isForGuest && { isForGuest }),
    ...(traitsOfStep(plan).disruptsWorkloads && !isWindingDown && { displaced: displaces }),
    waitedMs: began.drain && !blockedIn && !forced ? now - Date.parse(began.drain) : 0,
  };
}

/** Returns false if the operation cannot go on. */
export function endTask(context: TaskContext, task: NodeTask, outcome: StepOutcome, now: number): boolean {
  task.isRunning = false;
  // Its VM may exist before any list shows it, and the task itself is dropped if a plan has no step for it.
  if (outcome.kind !== 'succeeded' && traitsOfStep(task.plan).machine === 'creates')
    context.operation.fresh = [...new Set([...context.operation.fresh, task.plan.node])];
  if (outcome.kind === 'succeeded') noteSuccess(context, task, outcome.left);
  else if (task.plan.action === 'provision') abandonEarlyProvision(context.operation, task, outcome);
  else if (outcome.kind === 'blocked') obstruct(context, task, outcome.obstacle, now);
  else return outcome.kind !== 'failed';
  return true;
}

function noteSuccess(
  { operation, terms, successes }: TaskContext,
  { plan, forced }: NodeTask,
  left: string[],
): void {
  const { action, node, pool, replaces } = plan;
  const { firstStep, machine, joins, isObservable } = traitsOfStep(plan);
  const before = successes.get(keyOf(plan)) ?? 0;
  successes.set(keyOf(plan), before + 1);
  delete operation.nodes[node];
  if (before === 0) operation.left.push(...left);
  if (!isObservable && !plan.serves) ((operation.stage.loopMemory ??= {}).visited ??= []).push(node);
  if (firstStep === 'validate' && forced === 'block') operation.accepted.push(node);
  if (action === 'revalidate') operation.nodesUpdated += 1;
  if (machine === 'keeps') return;

  operation.fresh = operation.fresh.filter((name) => name !== node);
  if (machine === 'creates') {
    const isKnownToCluster = joins && terms.knowsNodes && pool !== GATEWAY_POOL;
    if (!isKnownToCluster) operation.fresh.push(node);
    if (joins && replaces) operation.spares.push({ node, replaces });
    if (joins && before === 0) operation.nodesCreated += 1;
  } else {
    // A node that had to be deleted twice lingers in the provider's lists.
    if (before === 1) operation.nodesToReread.push({ name: node, pool });
    operation.spares = operation.spares.filter((spare) => ![spare.node, spare.replaces].includes(node));
    if (before === 0) operation.nodesDeleted += 1;
  }
}

/**
 * Gives up on provisioning a node early, so that it does not delay the masters. If the problem lasts, it shows
 * again at the node's own turn.
 */
function abandonEarlyProvision(
  operation: OperationState,
  { plan: { node } }: NodeTask,
  { kind }: StepOutcome,
): void {
  delete operation.nodes[node];
  if (kind !== 'interrupted') (operation.stage.loopMemory ??= {}).aheadFailed = true;
}

function obstruct(context: TaskContext, task: NodeTask, obstacle: AttemptObstacle, now: number): void {
  const { operation, terms, isWindingDown, abandoned } = context;
  if (!isWindingDown && (task.plan.serves || !isOptional(context.intent, task.plan.pool))) {
    task.blockedIn = task.step;
    return blockTask(operation, task, obstacle, { now, retryMs: terms.intervals.retryMs });
  }
  const { action, node, pool } = task.plan;
  delete operation.nodes[node];
  operation.nodesToReread.push({ name: node, pool });
  abandoned.push(task.plan);
  const isNew = action === 'create' || action === 'validate';
  operation.left.push(
    `${isNew ? `pool ${pool}, whose new node ${node} never became valid` : `node ${node}`}: ${obstacle.reason}`,
  );
}

function keyOf({ action, node }: NodeStepPlan): string {
  return `${action} ${node}`;
}

function withoutEffect({ action, node }: NodeStepPlan): Obstacle {
  return closed(
    `The step "${action}" has succeeded for ${node}, and still seems to be needed.`,
    "The provider's lists may be lagging. If this lasts, look for something that undoes the step.",
  );
}
