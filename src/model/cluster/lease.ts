import stableJson from 'fast-json-stable-stringify';
import { SlipwayError } from '../common/errors';
import type { Holder, LeaseHolder, OperationType, PastOperation } from './holder';
import { generationOf, leftOver } from './record';
import type { Amendment, ClusterRecord } from './record';

const RECENT_OPERATIONS = 20;

/** Operations that bring every pool to its count when they succeed. */
const RECONCILING: OperationType[] = ['scale', 'apply', 'upgrade', 'rollback'];
const SETTLING: OperationType[] = [...RECONCILING, 'create', 'stop', 'start', 'restore', 'repair'];

/**
 * The right to change a cluster. A run revived by Temporal's Reset has a new run ID, so it does
 * not hold the lease.
 */
export interface Lease {
  cluster: string;
  epoch: number;
  runId: string;
}

export interface Claim {
  holder: Holder;
  /** The epoch of a holder whose workflow the claimant has seen closed, and may therefore preempt. */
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

export function isHolderOf(each: LeaseHolder | undefined, { epoch, runId }: Lease): boolean {
  return each?.epoch === epoch && each.runId === runId;
}

export function assertHolds(record: ClusterRecord, lease: Lease): void {
  if (!isHolderOf(record.holder, lease)) throw leaseLost(lease.cluster);
}

export function clusterBusy(cluster: string, { type, workflowId }: Holder): SlipwayError {
  return new SlipwayError(
    'ClusterBusy',
    `Cluster ${cluster} is held by the ${type} operation ${workflowId}. Wait for it to end, or cancel it.${
      mayLend(type) ? ' While it is paused or blocked, a pool of agents can be scaled out.' : ''
    }`,
  );
}

/** Whether the cluster may have existed at that time. A full list of operations no longer shows its first. */
export function existedAt({ operations, lender, holder }: ClusterRecord, time: Date): boolean {
  const first = operations[0] ?? lender ?? holder;
  return operations.length >= RECENT_OPERATIONS || Date.parse(first?.startedAt ?? '') <= time.getTime();
}

export function mayLend(type: OperationType): boolean {
  return ['upgrade', 'rollback', 'patch', 'deploy'].includes(type);
}

/** Compares by workflow ID and start time, because a hand-over gives a fleet's upgrades a new first run ID. */
export function isSameOperation(one: Holder | PastOperation | undefined, other: Holder): boolean {
  return one?.workflowId === other.workflowId && one.startedAt === other.startedAt;
}

/** Only a first run or a hand-over may take a new lease. Any other run was reset, or has lost its lease. */
export function mayBeginLease({ runId, firstRunId, isHandOver }: Holder): boolean {
  return runId === firstRunId || isHandOver === true;
}

export function claimed(record: ClusterRecord, { holder, succeeds }: Claim): ClusterRecord {
  const { holder: current, lender } = record;
  const goesOn = (each?: LeaseHolder): each is LeaseHolder =>
    each !== undefined &&
    (holder.isHandOver
      ? isSameOperation(each, holder)
      : [holder.runId, holder.previousRunId].includes(each.runId));
  if (goesOn(current)) return { ...record, holder: { ...holder, epoch: current.epoch } };
  if (holder.isHandOver && goesOn(lender)) return { ...record, lender: { ...holder, epoch: lender.epoch } };
  if (!mayBeginLease(holder)) throw leaseLost(record.spec.name);
  if (current && succeeds !== record.epoch) throw clusterBusy(record.spec.name, current);

  let free = record;
  while (free.holder) free = ended(free, 'abandoned', [], holder.startedAt);
  return heldBy(free, holder);
}

/** The lender keeps its epoch, and holds the lease again once the borrower has ended. */
export function lent(record: ClusterRecord, { lease, borrower }: Loan): ClusterRecord {
  if (isHolderOf(record.lender, lease)) return record;
  assertHolds(record, lease);
  const isOver = record.operations.some((past) => isSameOperation(past, borrower));
  return isOver ? record : heldBy({ ...record, lender: record.holder }, borrower);
}

function heldBy(record: ClusterRecord, holder: Holder): ClusterRecord {
  const epoch = record.epoch + 1;
  return { ...record, ...leftOver(record), epoch, holder: { ...holder, epoch } };
}

export function released(
  record: ClusterRecord,
  { lease, outcome, left }: Release,
  now: string,
): ClusterRecord {
  return isHolderOf(record.holder, lease) ? ended(record, outcome, left, now) : record;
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
  return {
    ...record,
    ...(lender ? { holder: lender } : { rollouts: undefined, upcoming: undefined }),
    ...(outcome === 'succeeded' &&
      RECONCILING.includes(type) && { scaling: undefined, trimming: undefined, restore: undefined }),
    ...(outcome === 'succeeded' && SETTLING.includes(type) && { probedState: undefined }),
    ...(outcome !== 'succeeded' &&
      record.stopped &&
      ['stop', 'start'].includes(type) && { probedState: 'Degraded' }),
    operations: operations.slice(-RECENT_OPERATIONS),
  };
}

export interface Amending {
  lease: Lease;
  amendment: Amendment;
  /** Whether to raise the generation. The worker decides this, so that a replay always counts the same generations. */
  advances?: boolean;
}

export function amended(record: ClusterRecord, { lease, amendment, advances }: Amending): ClusterRecord {
  assertHolds(record, lease);
  const specChanged = amendment.spec && stableJson(amendment.spec) !== stableJson(record.spec);
  const generation = advances ? { generation: generationOf(record) + 1 } : {};
  return { ...record, ...amendment, ...generation, revision: record.revision + (specChanged ? 1 : 0) };
}
