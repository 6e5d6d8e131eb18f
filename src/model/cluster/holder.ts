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
  | 'repair';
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
