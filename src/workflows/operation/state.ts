import type { SpecChange } from '../../model/apply/changes';
import type { Obstacle } from '../../model/gate';
import type { Holder } from '../../model/lease';
import type { NodeRef } from '../../model/node';
import type { NodeStepPlan } from '../../model/planner/types';
import type { CheckName, CheckResult } from '../../model/preflight/checks';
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
}

/** An operation's state. It is plain data, so that it survives continue-as-new. */
export interface OperationState {
  startedAt: string;
  /** Why it is paused, if it is. */
  paused?: Obstacle;
  forceAll: boolean;
  stage: Task & {
    title: string;
    begun?: boolean;
    canariesPassed?: string[];
    visited?: string[];
    aheadFailed?: boolean;
    hasWaited?: boolean;
  };
  /** It waits while a maintenance window holds the run. Once forced, none does. */
  window: Task;
  /** A scale-out that waits for the lease, or has it. */
  borrower?: Holder;
  /** The results of finished stages, by title. */
  finished: Record<string, { result?: unknown }>;
  nodes: Record<string, NodeTask>;
  checks: CheckResult[];
  changes?: SpecChange[];
  removed?: OperationResult['removed'];
  backup?: OperationResult['backup'];
  forcedChecks: CheckName[];
  accepted: string[];
  /** Nodes that are read one by one, as Azure's lists may not show them yet, or may show them still. */
  suspects: NodeRef[];
  /** The new nodes that only Azure knows of. */
  fresh: string[];
  nodesNamed: number;
  nodesCreated: number;
  nodesDeleted: number;
  left: string[];
}

export function initialState(): OperationState {
  return {
    startedAt: new Date().toISOString(),
    forceAll: false,
    stage: { title: 'Take the lease' },
    window: {},
    finished: {},
    nodes: {},
    checks: [],
    forcedChecks: [],
    accepted: [],
    suspects: [],
    fresh: [],
    nodesNamed: 0,
    nodesCreated: 0,
    nodesDeleted: 0,
    left: [],
  };
}

export function enter(task: NodeTask, step: NodeStep): void {
  task.step = step;
  task.began[step] ??= new Date().toISOString();
}
