import stableJson from 'fast-json-stable-stringify';
import { SlipwayError } from './errors';
import type { OperationType, Outcome } from './progress';
import type { Amendment, ClusterRecord } from './record';

const RECENT_OPERATIONS = 20;

/** When these succeed, every pool has its count. */
const CONVERGING: OperationType[] = ['scale', 'apply', 'upgrade', 'rollback'];
const SETTLING: OperationType[] = [...CONVERGING, 'create', 'stop', 'start', 'restore', 'repair'];

export interface Holder {
  workflowId: string;
  runId: string;
  /** Stays the same when the holder continues as new. */
  firstRunId: string;
  /** The run from which this one continued. */
  previousRunId?: string;
  type: OperationType;
  startedAt: string;
}

export interface PastOperation extends Pick<Holder, 'workflowId' | 'type' | 'startedAt'> {
  outcome: Outcome | 'abandoned';
  endedAt: string;
  left: string[];
}

/** A holder with the epoch that it was given. */
export type Tenure = Holder & { epoch: number };

/** The right to change a cluster. A run revived by Reset has another run ID, and so does not have it. */
export interface Lease {
  cluster: string;
  epoch: number;
  runId: string;
}

export interface Claim {
  holder: Holder;
  /** The epoch of a holder that the claimant has seen to be closed. */
  succeeds?: number;
  searchable?: boolean;
}

export interface Release {
  lease: Lease;
  outcome: PastOperation['outcome'];
  left: string[];
}

export interface Loan {
  lease: Lease;
  borrower: Holder;
}

export function leaseLost(cluster: string): SlipwayError {
  return new SlipwayError(
    'LeaseLost',
    `This run does not hold cluster ${cluster}: it was reset, or another operation took over. Start the operation afresh.`,
  );
}

export function isTenureOf(tenure: Tenure | undefined, { epoch, runId }: Lease): boolean {
  return tenure?.epoch === epoch && tenure.runId === runId;
}

export function assertHolds(record: ClusterRecord, lease: Lease): void {
  if (!isTenureOf(record.holder, lease)) throw leaseLost(lease.cluster);
}

export function clusterBusy(cluster: string, { type, workflowId }: Holder): SlipwayError {
  return new SlipwayError(
    'ClusterBusy',
    `Cluster ${cluster} is held by the ${type} operation ${workflowId}. Wait for it to end, or cancel it.${
      mayLend(type) ? ' While it is paused or blocked, a pool of agents can be scaled out.' : ''
    }`,
  );
}

export function mayLend(type: OperationType): boolean {
  return type === 'upgrade' || type === 'rollback' || type === 'deploy';
}

export function claimed(record: ClusterRecord, { holder, succeeds }: Claim): ClusterRecord {
  const current = record.holder;
  if (current && [holder.runId, holder.previousRunId].includes(current.runId))
    return { ...record, holder: { ...holder, epoch: current.epoch } };
  // Only an operation's first run may begin a lease; any other has been reset or has lost it.
  if (holder.runId !== holder.firstRunId) throw leaseLost(record.spec.name);
  if (current && succeeds !== record.epoch) throw clusterBusy(record.spec.name, current);

  let free = record;
  while (free.holder) free = ended(free, 'abandoned', [], holder.startedAt);
  return heldBy(free, holder);
}

/** The lender keeps its epoch, and holds the lease again once the borrower has ended. */
export function lent(record: ClusterRecord, { lease, borrower }: Loan): ClusterRecord {
  if (isTenureOf(record.lender, lease)) return record;
  assertHolds(record, lease);
  const isOver = record.operations.some(
    ({ workflowId, startedAt }) => workflowId === borrower.workflowId && startedAt === borrower.startedAt,
  );
  return isOver ? record : heldBy({ ...record, lender: record.holder }, borrower);
}

function heldBy(record: ClusterRecord, holder: Holder): ClusterRecord {
  const epoch = record.epoch + 1;
  return { ...record, epoch, holder: { ...holder, epoch } };
}

export function released(
  record: ClusterRecord,
  { lease, outcome, left }: Release,
  now: string,
): ClusterRecord {
  return isTenureOf(record.holder, lease) ? ended(record, outcome, left, now) : record;
}

function ended(
  { holder, lender, ...record }: ClusterRecord,
  outcome: PastOperation['outcome'],
  left: string[],
  endedAt: string,
): ClusterRecord {
  if (!holder) return record;
  const { workflowId, type, startedAt } = holder;
  const operations = [...record.operations, { workflowId, type, startedAt, endedAt, outcome, left }];
  // A borrower and an apply to a stopped cluster remove no node.
  const { remove = [] } = record.scaling ?? {};
  const unfinished = (lender ?? record.stopped) && remove.length > 0 ? { counts: {}, remove } : undefined;
  return {
    ...record,
    ...(lender ? { holder: lender } : { rollouts: undefined, upcoming: undefined }),
    ...(outcome === 'succeeded' && CONVERGING.includes(type) && { scaling: unfinished, restore: undefined }),
    ...(outcome === 'succeeded' && SETTLING.includes(type) && { probedState: undefined }),
    ...(outcome !== 'succeeded' &&
      record.stopped &&
      ['stop', 'start'].includes(type) && { probedState: 'Degraded' }),
    operations: operations.slice(-RECENT_OPERATIONS),
  };
}

export function amended(record: ClusterRecord, lease: Lease, amendment: Amendment): ClusterRecord {
  assertHolds(record, lease);
  const specChanged = amendment.spec && stableJson(amendment.spec) !== stableJson(record.spec);
  return { ...record, ...amendment, revision: record.revision + (specChanged ? 1 : 0) };
}
