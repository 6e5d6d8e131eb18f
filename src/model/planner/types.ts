import type { Obstacle } from '../gate';
import type { Role } from '../names';

/** `discard` deletes a node's Azure resources without a word to the cluster, which is going too. */
export type Action = 'create' | 'validate' | 'restore' | 'delete' | 'discard';

export interface Step {
  action: Action;
  pool: string;
  /** Absent for a new node, which the workflow names. */
  node?: string;
  zone?: string;
  /** Crosses a state in which etcd tolerates no loss: no pause or soak holds it. */
  urgent?: boolean;
  /** Removes a node that is already of no use, which may be what ends a block. */
  debris?: boolean;
}

export type NodeStepPlan = Step & { node: string };

/** What an operation wants, beyond the counts and templates in the record. */
export type Intent =
  /** Reach the counts, and replace the stale nodes of these roles. The `later` role is left as it is. */
  | { kind: 'converge'; replace: Role[]; later?: Role }
  /** Finish the replacements that cannot be undone, and undo the others. */
  | { kind: 'windDown' }
  | { kind: 'tearDown' };

export interface PoolGoal {
  name: string;
  role: Role;
  count: number;
  zones: string[];
  templateId: string;
  version?: string;
  maxSurge: number;
  maxUnavailable: number;
  quorum: boolean;
}

export interface Goal {
  intent: Intent;
  pools: PoolGoal[];
}

/** What the operation knows that cannot be observed. */
export interface Work {
  running: NodeStepPlan[];
  /** Blocked, and to be tried again. */
  retrying: NodeStepPlan[];
  /** Blocked while winding down, and not to be tried again. */
  abandoned: NodeStepPlan[];
  /** Agents whose failed validation was forced: they count as available. */
  accepted: string[];
}

export interface Plan {
  steps: Step[];
  /** Why nothing can be done although the goal is not reached. */
  obstacle?: Obstacle;
}
