import type { Obstacle } from '../gate';
import type { Role } from '../names';
import type { NodeRef } from '../node';
import type { RemovalCause } from '../removal';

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
  /** Every `delete` and `discard` has one. */
  cause?: RemovalCause;
  /** Removes a node that another is to replace, and so hands on what users have put on it. */
  vacates?: boolean;
  /** Crosses a state in which etcd has an even number of voters: no pause, window or health gate holds it. */
  urgent?: boolean;
  /** That number is two, so etcd tolerates no loss, and not even a soak is waited for. */
  skipsSoak?: boolean;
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
      /** The Kubernetes version that each of those pools moves to. */
      versions?: Record<string, string | undefined>;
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
      /** It only opens the way to the cluster, so a pool that has too many nodes is no obstacle. */
      toleratesSurplus?: boolean;
      /** Only the steps that end an even number of voters are taken, and nothing is waited for. */
      onlyUrgent?: boolean;
      /** Nobody has asked for it, so it stands down where another would block. */
      isRepair?: boolean;
    }
  /** Finish the replacements that cannot be undone, and undo the others. */
  | {
      kind: 'windDown';
      /** The pools that the operation was rolling. Their spares are its own, also those of a run that it took up. */
      rolled?: string[];
    }
  /** Do this once to each node of these roles, or of their earlier epochs, one role after another. */
  | { kind: 'visit'; action: Visit; roles: Role[]; madeBefore?: number }
  /** Discard every node, or only the masters from this epoch on. */
  | { kind: 'tearDown'; mastersSince?: number };

export type Converging = Extract<Intent, { kind: 'converge' }>;

/** Brings every pool to its count, and replaces only what is dead. */
export const MEND: Converging = { kind: 'converge', replace: [] };

export const BUILD: Intent = { kind: 'converge', replace: [], ahead: true };

export const MEND_MASTERS: Converging = { kind: 'converge', replace: [], later: 'agent' };

export const SETTLE_VOTERS: Intent = { ...MEND_MASTERS, onlyUrgent: true };

export function isOnlyUrgent(intent: Intent): boolean {
  return intent.kind === 'converge' && intent.onlyUrgent === true;
}

export const MEND_GATEWAYS: Intent = {
  kind: 'converge',
  replace: [],
  later: 'master',
  toleratesSurplus: true,
};

export interface PoolGoal {
  cluster: string;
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
  /** The epoch of this operation, which is in the names of the nodes that it makes. */
  epoch?: number;
  /** This operation has asked for the pool to go down to its count, from at most this many nodes. */
  trimFrom?: number;
  /** An earlier operation had lowered its count, and did not finish. */
  wasBeingTrimmed?: boolean;
  /** The nodes that this operation has named for removal. */
  unwanted?: string[];
  /** The nodes that are in a zone which is too full. */
  crowded?: string[];
  /** A node of an earlier epoch that the cluster does not know is newer than the backup that it was restored from. */
  restoredIn?: number;
}

export interface Goal {
  intent: Intent;
  pools: PoolGoal[];
  /** Explains why nothing is done while these nodes' VMs lack their tags. */
  unrecognised: (nodes: [NodeRef, ...NodeRef[]]) => Obstacle;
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
  /** That obstacle usually ends by itself. */
  isPassing?: boolean;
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
