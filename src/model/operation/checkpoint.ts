import type { Outcome } from '../cluster/holder';
import type { CheckName } from '../common/checks';
import type { Obstacle } from '../common/obstacle';

/**
 * Raise this with any change that keeps the last release's histories from replaying. Workers then hand over the open
 * workflows of earlier formats, as docs/architecture.md describes.
 */
export const WORKFLOW_FORMAT = 2;

/** The keys of a workflow's memo. */
export const MEMO = { format: 'format', checkpoint: 'checkpoint' } as const;

/**
 * The state of an operation that a rerun could not work out. Later releases read this from the workflow's memo, so
 * fields may be added, but none may change its meaning.
 */
export interface Checkpoint {
  startedAt: string;
  /** Why the operation is paused, if it is. */
  paused?: Obstacle;
  forceAll: boolean;
  /** The operator has forced the operation to ignore maintenance windows. */
  windowsForced: boolean;
  forcedChecks: CheckName[];
  /** The agents whose failed validation was forced. */
  accepted: string[];
  /** The nodes whose local data may be lost. */
  lossAccepted: string[];
  /** The canaries that the operation has already paused for, by `canaryKey`. */
  canariesPassed: string[];
  /** The pools whose nodes the operation has begun to replace. */
  rolledPools: string[];
  /** The cluster has a record. */
  isRegistered: boolean;
  /** The request has passed the check for destructive changes. */
  isConfirmed: boolean;
  /** The operation may have changed the cluster, so a cancellation has something to wind down. */
  hasBegun: boolean;
  /** The outcome to report. Set once the operation is winding down, or has nothing left to do. */
  endsAs?: Outcome;
  /** All that remains is to release the lease. */
  isOver: boolean;
}

/** These change with every node, so they are counted from the history and not kept in the memo. */
export interface Tally {
  nodesNamed: number;
  nodesCreated: number;
  nodesDeleted: number;
  nodesUpdated: number;
  left: string[];
}

/** The second argument of a workflow run that continues an earlier run. */
export interface Carried {
  format: number;
}

/** An operation's state after a hand-over. `startedAt` is absent if it had not asked for its lease yet. */
export type HandOver = Carried & Partial<Checkpoint> & Tally & { isHandOver: true };

/** A child workflow that ends with its parent's run, and that the parent's next run starts again. */
export interface OpenChild {
  workflowId: string;
  input: unknown;
  handOver: HandOver;
}

export function newCheckpoint(startedAt: string): Checkpoint {
  return {
    startedAt,
    forceAll: false,
    windowsForced: false,
    forcedChecks: [],
    accepted: [],
    lossAccepted: [],
    canariesPassed: [],
    rolledPools: [],
    isRegistered: false,
    isConfirmed: false,
    hasBegun: false,
    isOver: false,
  };
}

export function checkpointOf(state: object): Partial<Checkpoint> {
  const keys = [...Object.keys(newCheckpoint('')), 'paused', 'endsAs'];
  return Object.fromEntries(Object.entries(state).filter(([key]) => keys.includes(key)));
}

/** The key includes the version, because a pool has a canary in each hop. */
export function canaryKey(pool: string, version?: string): string {
  return version === undefined ? pool : `${pool}@${version}`;
}
