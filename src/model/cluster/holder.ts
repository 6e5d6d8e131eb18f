export type OperationType =
  | 'create'
  | 'upgrade'
  | 'rollback'
  | 'patch'
  | 'scale'
  | 'apply'
  | 'stop'
  | 'start'
  | 'adopt'
  | 'release'
  | 'delete'
  | 'deploy'
  | 'undeploy'
  | 'backup'
  | 'restore'
  | 'renew'
  | 'rotate'
  | 'defrag'
  | 'repair'
  | 'autoscale';

/** The operations that nobody has asked for. They give the lease up to any other. */
export function isAutomatic(type: OperationType): boolean {
  return type === 'repair' || type === 'autoscale';
}

/** Whether an operation, while it holds the lease, also changes nodes for its guests. */
export function followsRequests(type: OperationType): boolean {
  return isAutomatic(type) || ['upgrade', 'rollback', 'patch', 'apply', 'scale'].includes(type);
}
export type Outcome = 'succeeded' | 'failed' | 'cancelled';

export interface Holder {
  workflowId: string;
  runId: string;
  /** Stays the same when the holder continues as new. */
  firstRunId: string;
  /** The run from which this one continued. */
  previousRunId?: string;
  /** This run continues an operation that began under an earlier `WORKFLOW_FORMAT`. */
  isHandOver?: boolean;
  /** `autoUpgrade` has started it, so it keeps to the freezes. */
  isUnattended?: boolean;
  type: OperationType;
  startedAt: string;
}

export interface PastOperation extends Pick<Holder, 'workflowId' | 'type' | 'startedAt'> {
  outcome: Outcome | 'abandoned';
  endedAt: string;
  left: string[];
}

/** A holder with its lease epoch, a number that rises each time a new operation gets the lease. */
export type LeaseHolder = Holder & { epoch: number };

/** An operation that goes on without the lease. Only one at a time has the same `subject`, such as a workload. */
export type Guest = Holder & { subject?: string };
