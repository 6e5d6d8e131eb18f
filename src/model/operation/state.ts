import type { OperationType, Outcome } from '../cluster/holder';
import type { NodeRef } from '../cluster/node';
import type { CheckResult } from '../common/checks';
import type { AttemptObstacle, Obstacle } from '../common/obstacle';
import type { Regression } from '../kubernetes/displacement';
import type { Told } from './events';
import type { NodeStep } from '../planner/traits';
import type { NodeStepPlan, Work } from '../planner/types';
import type { SpecChange } from '../spec/changes';
import { checkpointOf, newCheckpoint, WORKFLOW_FORMAT } from './checkpoint';
import type { Carried, Checkpoint, HandOver, Tally } from './checkpoint';
import type { OperationResult, Phase, Progress } from './progress';

/** Why a task cannot continue until a person acts, or the cause passes. */
export interface Block {
  obstacle: Obstacle;
  /** When to retry. If absent, the task is retried at the next opportunity. */
  retryAt?: number;
  /** Until `retryAt`, no other step starts in the task's pool either. */
  holdsPool?: boolean;
  /** For a stage: the pools that the obstacle is about, if it does not concern all. */
  pools?: string[];
}

/** Something that can hold up the run: a stage of the operation, or a step on a node. */
export interface Task {
  isRunning?: boolean;
  waitingFor?: Obstacle;
  /** Stays set during a retry, until the retry gets further than the blocked attempt did. */
  block?: Block;
  /** What the operator's force has overridden. */
  forced?: 'wait' | 'block';
}

export interface NodeTask extends Task {
  plan: NodeStepPlan;
  step: NodeStep;
  /** When each step was first begun. */
  began: Partial<Record<NodeStep, string>>;
  /** The step in which the task was last blocked. */
  blockedIn?: NodeStep;
  /** It is done for a guest, which shows its waits and blocks as its own. */
  isAside?: boolean;
}

export interface StageTask extends Task {
  id: string;
  title: string;
  begun?: boolean;
  /** The stage has waited for a maintenance window. */
  hasWaited?: boolean;
  /** When the planner began to report an obstacle. A continue-as-new must not restart the wait for a block. */
  obstructedSince?: number;
  /** What the stage's reconcile loop must remember across continue-as-new. */
  loopMemory?: Pick<Work, 'visited' | 'aheadFailed' | 'failingSince'>;
}

/** An operation's state. It is plain data, so that it survives continue-as-new. */
export interface OperationState extends Carried, Checkpoint, Tally {
  /** An earlier release began the operation, so it is not known which stages have finished. */
  wasHandedOver?: boolean;
  stage: StageTask;
  /** The outcome of the last signal. */
  notice?: string;
  /** Set while the run waits for a maintenance window. */
  closedWindow?: Obstacle;
  /** The record may have open requests, which the operation is to carry out beside its own work. */
  hasRequests?: boolean;
  /** No step for a request begins for now. */
  holdsRequests?: boolean;
  /** For a guest: the operation that changes the nodes for it. */
  servedBy?: string;
  /** What the cluster's webhooks have been told. */
  told?: Told;
  /** The results of finished stages, by ID. */
  finished: Record<string, { result?: unknown }>;
  nodes: Record<string, NodeTask>;
  checks: CheckResult[];
  changes?: SpecChange[];
  removed?: OperationResult['removed'];
  backup?: OperationResult['backup'];
  /** Nodes to read again one by one, because the provider's lists can lag behind a create or a delete. */
  nodesToReread: NodeRef[];
  /** The workloads that were healthy when a drain began to move them, and have not been seen to recover since. */
  displaced: string[];
  warnings: string[];
  regressions?: Regression[];
  /** Why the operation cannot get or renew its lease, which is no fault of any stage. */
  outage?: Obstacle;
  /** The new nodes that only the provider knows of, and the cluster does not. */
  fresh: string[];
  /** The operation's new nodes whose predecessors it has not removed yet. */
  spares: { node: string; replaces: string }[];
}

/** A workflow's second argument, which users never give. */
export type Continuation = OperationState | HandOver;

/** A run's initial state: new, carried over from an earlier run, or built from a hand-over. */
export function stateFrom(now: number, carried?: Continuation): OperationState {
  if (carried && !('isHandOver' in carried)) return carried;
  const { nodesNamed = 0, nodesCreated = 0, nodesDeleted = 0, nodesUpdated = 0, left = [] } = carried ?? {};
  return {
    format: WORKFLOW_FORMAT,
    ...newCheckpoint(new Date(now).toISOString()),
    ...checkpointOf(carried ?? {}),
    ...{ nodesNamed, nodesCreated, nodesDeleted, nodesUpdated, left },
    wasHandedOver: carried?.isRegistered,
    stage: { id: 'lease', title: 'Take the lease' },
    finished: {},
    nodes: {},
    checks: [],
    nodesToReread: [],
    displaced: [],
    warnings: [],
    fresh: [],
    spares: [],
  };
}

export function tasksOf({ stage, nodes }: OperationState): Task[] {
  return [stage, ...Object.values(nodes)];
}

/** The tasks whose waits and blocks are the operation's own. */
export function ownTasksOf({ stage, nodes }: OperationState): Task[] {
  return [stage, ...Object.values(nodes).filter(({ isAside }) => !isAside)];
}

export function enterStep(task: NodeTask, step: NodeStep, now: number): void {
  task.step = step;
  task.began[step] ??= new Date(now).toISOString();
}

export function ignoresWindows({ forceAll, windowsForced }: OperationState): boolean {
  return forceAll || windowsForced;
}

/** An attempt that puts etcd at risk waits this many times longer before its retry. */
const BACK_OFF = 20;

export function blockTask(
  state: OperationState,
  task: Task | NodeTask,
  { backsOff, ...obstacle }: AttemptObstacle,
  { now, retryMs }: { now: number; retryMs: number },
): void {
  task.block = { obstacle, retryAt: now + retryMs * (backsOff ? BACK_OFF : 1), holdsPool: backsOff };
  task.waitingFor = undefined;
  const isForGuest = 'plan' in task && task.plan.serves === 'guest';
  if (state.forceAll && !isForGuest && obstacle.forcible && task.forced !== 'block') forceTask(task);
}

export function forceTask(task: Task): void {
  const forced = task.block || task.forced === 'block' ? 'block' : 'wait';
  Object.assign(task, { forced, block: undefined, waitingFor: undefined });
}

export function phaseOf(state: OperationState): Exclude<Phase, Outcome> {
  if (state.paused) return 'paused';
  if (state.outage || ownTasksOf(state).some(({ block }) => block)) return 'blocked';
  return state.closedWindow ? 'paused' : 'running';
}

export function operationProgress(
  cluster: string,
  type: OperationType,
  state: OperationState,
  outcome?: Outcome,
): Progress {
  const { stage, nodes, paused, closedWindow, nodesCreated, nodesDeleted, checks, changes, left } = state;
  const tasks = ownTasksOf(state);
  const holds = [
    state.outage,
    ...tasks.map(({ block }) => block?.obstacle),
    paused,
    closedWindow,
    ...tasks.map(({ waitingFor }) => waitingFor),
  ];
  return {
    cluster,
    type,
    phase: outcome ?? phaseOf(state),
    stage: stage.title,
    waitingFor: (!outcome && holds.find(Boolean)) || null,
    nodes: Object.values(nodes).map(({ plan, step, began, block, waitingFor }) => ({
      name: plan.node,
      pool: plan.pool,
      action: plan.action,
      step,
      since: began[step] ?? state.startedAt,
      blocked: block !== undefined,
      waitingFor: block?.obstacle ?? waitingFor ?? null,
    })),
    nodesCreated,
    nodesDeleted,
    nodesUpdated: state.nodesUpdated,
    checks,
    ...(changes && { changes }),
    left,
    warnings: state.warnings,
    notice: state.notice ?? null,
  };
}
