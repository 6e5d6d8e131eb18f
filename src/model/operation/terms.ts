import type { Webhook } from '../spec/upkeep-schema';

/** A worker's intervals, which its workflows follow too. */
export interface Intervals {
  /** How often to poll something that is expected to change. */
  pollMs: number;
  /** How often to retry something that is blocked. */
  retryMs: number;
  /** How long an activity may go without a heartbeat before its worker counts as dead. */
  heartbeatTimeoutMs: number;
  /** The soaks and timeouts in specs are divided by this. The intervals above are already divided. */
  timeScale: number;
}

/** What an operation is given along with the lease. */
export interface LeaseTerms {
  clusterId: string;
  epoch: number;
  /** Where the cluster's activities run, if not on the operation's own task queue. */
  taskQueue?: string;
  intervals: Intervals;
  /** The namespace has Slipway's search attributes. */
  searchable: boolean;
  /** The operation goes on without the lease. `host` is the workflow ID of the holder, if there is one. */
  guest?: { host?: string };
  /** The record has requests for the holder. */
  hasRequests: boolean;
  /** The spec's webhooks, for when the record is gone. */
  webhooks?: Webhook[];
  /** The cluster has its own list of nodes, which shows a new node even if the provider's list does not yet. */
  knowsNodes: boolean;
  hasWindows: boolean;
  /** The spec names the nodes, so no name can be judged by its form. */
  hasInventory?: boolean;

  /** How long after a worker dies its calls may still take effect, or be missing from the provider's lists. */
  quietMs: number;
}

/** How a step's behaviour changes for an operator's `force`, or to leave a risky state quickly. */
export interface StepOptions {
  forced: boolean;
  skipSoak: boolean;
  /** How long ago the step began, if it was interrupted. */
  waitedMs: number;
  /** The operator has accepted the loss of this node's local data. */
  acceptsLoss?: boolean;
  isWindDown?: boolean;
  /** Another operation has asked for the step, so the overrides of this one do not hold for it. */
  isForGuest?: boolean;
  /** For a drain: the workloads that were healthy when the operation began to move them. */
  displaced?: string[];
}
