import type { SpecChange } from '../../model/apply/changes';
import type { Obstacle } from '../../model/gate';
import { checkpointOf, newCheckpoint, WORKFLOW_FORMAT } from '../../model/hand-over/checkpoint';
import type { Carried, Checkpoint, HandOver, Tally } from '../../model/hand-over/checkpoint';
import type { Holder } from '../../model/lease';
import type { NodeRef } from '../../model/node';
import type { NodeStepPlan } from '../../model/planner/types';
import type { CheckResult } from '../../model/preflight/checks';
import type { NodeStep, OperationResult } from '../../model/progress';

/** Something that can hold the run: a stage of the runbook, or a step on a node. */
export interface Task {
  /** Set while a person is needed. */
  blockedBy?: Obstacle;
  waitingFor?: Obstacle;
  /** What the operator's force has overridden. */
  forced?: 'wait' | 'block';
  retryAt?: number;
}

export interface NodeTask extends Task {
  plan: NodeStepPlan;
  step: NodeStep;
  /** When each step was first begun. */
  began: Partial<Record<NodeStep, string>>;
  blockedIn?: NodeStep;
  /** Until `retryAt`, no other step begins in its pool either. */
  holdsPool?: boolean;
}

/** An operation's state. It is plain data, so that it survives continue-as-new. */
export interface OperationState extends Carried, Checkpoint, Tally {
  /** An earlier release began it, and what that had finished is not known stage by stage. */
  wasHandedOver?: boolean;
  stage: Task & {
    id: string;
    title: string;
    begun?: boolean;

    visited?: string[];
    aheadFailed?: boolean;
    hasWaited?: boolean;
  };
  /** Set while a maintenance window holds the run. */
  closedWindow?: Obstacle;
  /** A scale-out that waits for the lease, or has it. */
  borrower?: Holder;
  /** The results of finished stages, by ID. */
  finished: Record<string, { result?: unknown }>;
  nodes: Record<string, NodeTask>;
  checks: CheckResult[];
  changes?: SpecChange[];
  removed?: OperationResult['removed'];
  backup?: OperationResult['backup'];

  /** Nodes that are read one by one, as Azure's lists may not show them yet, or may show them still. */
  suspects: NodeRef[];
  /** The new nodes that only Azure knows of. */
  fresh: string[];
  /** Its new nodes whose predecessors it has not removed since. */
  spares: { node: string; replaces: string }[];
}

/** A workflow's second argument, which users never give. */
export type Continuation = OperationState | HandOver;

/** What a run begins with: nothing, an earlier run's state, or a hand-over. */
export function stateFrom(carried?: Continuation): OperationState {
  if (carried && !('isHandOver' in carried)) return carried;
  const { nodesNamed = 0, nodesCreated = 0, nodesDeleted = 0, left = [] } = carried ?? {};
  return {
    format: WORKFLOW_FORMAT,
    ...newCheckpoint(new Date().toISOString()),
    ...checkpointOf(carried ?? {}),
    ...{ nodesNamed, nodesCreated, nodesDeleted, left },
    wasHandedOver: carried?.isRegistered,
    stage: { id: 'lease', title: 'Take the lease' },
    finished: {},
    nodes: {},
    checks: [],
    suspects: [],
    fresh: [],
    spares: [],
  };
}

export function enter(task: NodeTask, step: NodeStep): void {
  task.step = step;
  task.began[step] ??= new Date().toISOString();
}
