import type { Obstacle } from '../gate';
import type { Role } from '../names';

/**
 * `provision` is the part of `create` that need not wait for the node's turn. `discard` deletes a node's Azure
 * resources without a word to the cluster, which is going too.
 */
export type Action = 'provision' | 'create' | 'validate' | 'reinstate' | 'delete' | 'discard' | Visit;

/** What leaves no trace that a plan could see. */
export type Visit = 'stop' | 'start' | 'renew';

export interface Step {
  action: Action;
  pool: string;
  /** Absent for a new node, which the workflow names. */
  node?: string;
  zone?: string;
  replaces?: string;
  /** Removes a node that another is to replace, and so hands on what users have put on it. */
  vacates?: boolean;
  /** Crosses a state in which etcd tolerates no loss: no pause or soak holds it. */
  urgent?: boolean;
  /** Removes a node that is already of no use, which may be what ends a block. */
  debris?: boolean;
  /** Waits for its pool's health gates. */
  gated?: boolean;
}

export type NodeStepPlan = Step & { node: string };

/** What an operation wants, beyond the counts and templates in the record. */
export type Intent =
  | {
      kind: 'converge';
      /** Every pool reaches its count. In these, stale nodes are replaced too. */
      replace: string[];
      /** Just these nodes are replaced, stale or not. */
      only?: string[];
      /** The nodes of earlier epochs are replaced, stale or not. */
      madeBefore?: number;
      /** No node of this role, or of one after it, joins or goes. */
      later?: Role;
      /** While the masters are worked on, the next master and the agents' first new nodes are provisioned. */
      ahead?: boolean;
      /** New agents are made and validated, and no live one goes yet. */
      sparesOnly?: boolean;
      /** How many pools of agents are rolled at a time, if not all. */
      poolConcurrency?: number;
      /** A pool's next new nodes wait until all of its last batch is done. */
      inBatches?: boolean;
      /** Only the first master is built, of the restore that began in this epoch. */
      foundingSince?: number;
      /** Nobody has asked for it, so it stands down where another would block. */
      isRepair?: boolean;
    }
  /** Finish the replacements that cannot be undone, and undo the others. */
  | { kind: 'windDown' }
  /** Do this once to each node of these roles, or of their earlier epochs, one role after another. */
  | { kind: 'visit'; action: Visit; roles: Role[]; madeBefore?: number }
  /** Discard every node, or only the masters from this epoch on. */
  | { kind: 'tearDown'; mastersSince?: number };

export type Converging = Extract<Intent, { kind: 'converge' }>;

/** Brings every pool to its count, and replaces only what is dead. */
export const MEND: Converging = { kind: 'converge', replace: [] };

export const BUILD: Intent = { kind: 'converge', replace: [], ahead: true };

export const MEND_MASTERS: Converging = { kind: 'converge', replace: [], later: 'agent' };

export const MEND_GATEWAYS: Intent = { kind: 'converge', replace: [], later: 'master' };

export interface PoolGoal {
  name: string;
  role: Role;
  count: number;
  zones: string[];
  templateId: string;
  version?: string;
  maxSurge: number;
  maxUnavailable: number;
  canary: number;
  quorum: boolean;
  /** The nodes that an operator has named for removal. */
  unwanted?: string[];
  /** The nodes that are in a zone which is too full. */
  crowded?: string[];
  /** A node of an earlier epoch that the cluster does not know is newer than the backup that it was restored from. */
  restoredIn?: number;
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
  /** The pools whose canary has had its pause. */
  canariesPassed: string[];
  /** The nodes that have had their visit. */
  visited?: string[];
  /** The new nodes that only Azure knows of. Its lists may not show them yet. */
  fresh?: string[];
  /** A node could not be provisioned ahead of its turn, so the others wait for theirs. */
  aheadFailed?: boolean;
  /** The operator has forced the health gates. */
  gatesForced?: boolean;
  ignoresWindows?: boolean;
}

/** Upkeep that takes no node out of service, each by the nodes' names. */
export interface Chores {
  /** Steer new pods away from these. */
  shun: string[];
  /** Stop doing so. */
  welcome: string[];
  /** Drop what was kept for their replacements. */
  forget: string[];
}

/** No maintenance window is open. */
export interface Closure {
  obstacle: Obstacle;
  recheckInMs: number;
}

export interface Plan {
  steps: Step[];
  /** Why nothing can be done although the goal is not reached. */
  obstacle?: Obstacle;
  /** How long that obstacle may last before a person is needed, if longer than one retry. */
  patienceMs?: number;
  /** The pools whose first nodes are replaced, and whose others wait for the operator. */
  canaries?: string[];
  chores?: Chores;
  /** It holds back steps. */
  closure?: Closure;
  /** The least time before the next plan. */
  restMs?: number;
}
