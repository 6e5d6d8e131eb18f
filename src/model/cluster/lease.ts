import stableJson from 'fast-json-stable-stringify';
import sortBy from 'lodash/sortBy';
import { SlipwayError } from '../common/errors';
import { overruled, withRequested } from './desired-state';
import { followsRequests, isAutomatic } from './holder';
import type { Guest, Holder, LeaseHolder, OperationType, PastOperation } from './holder';
import { generationOf, leftOver } from './record';
import type { Amendment, ClusterRecord } from './record';
import { isBorrower, withoutEndedLoan, withoutLoan } from './stored-loans';

const RECENT_OPERATIONS = 20;

/** Operations that bring the pools to their counts when they succeed. */
const RECONCILING: OperationType[] = ['scale', 'apply', 'upgrade', 'rollback'];
const SETTLING: OperationType[] = [...RECONCILING, 'create', 'stop', 'start', 'restore', 'repair'];

/** The epoch in a guest's lease. No holder has it. */
export const GUEST_EPOCH = 0;

/**
 * The right to change a cluster's nodes or, for a guest, its workloads and its desired state. A run revived by
 * Temporal's Reset has a new run ID, so it has neither.
 */
export interface Lease {
  cluster: string;
  epoch: number;
  runId: string;
}

export interface Claim {
  holder: Guest;
  /** The claimant goes on beside the lease's holder, if there is one. */
  asGuest?: boolean;
  /** The epoch of a holder whose workflow the claimant has seen closed, and may therefore preempt. */
  succeeds?: number;
  /** The run IDs of guests whose workflows the claimant has seen closed. */
  closedGuests?: string[];
  searchable?: boolean;
}

export interface Release {
  lease: Lease;
  outcome: PastOperation['outcome'];
  left: string[];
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

/** The operation that this lease belongs to, be it the holder or a guest. */
export function askerOf({ holder, guests = [] }: ClusterRecord, lease: Lease): Holder | undefined {
  if (lease.epoch === GUEST_EPOCH) return guests.find(({ runId }) => runId === lease.runId);
  return isHolderOf(holder, lease) ? holder : undefined;
}

/** The holder and the guests, with those that a person has started first. */
export function operationsIn({ holder, guests = [] }: ClusterRecord): Holder[] {
  return sortBy([...(holder ? [holder] : []), ...guests], ({ type }) => isAutomatic(type));
}

export function assertHolds(record: ClusterRecord, lease: Lease): void {
  if (!askerOf(record, lease)) throw leaseLost(lease.cluster);
}

export function clusterBusy(cluster: string, { type, workflowId }: Holder, why = ''): SlipwayError {
  const meanwhile = followsRequests(type)
    ? ` ${why}Meanwhile you can scale a pool of agents, deploy, and apply a spec from slipway get ${cluster} in which you change only counts, access and schedules.`
    : '';
  return new SlipwayError(
    'ClusterBusy',
    `Cluster ${cluster} is held by the ${type} operation ${workflowId}. Wait for it to end, or cancel it.${meanwhile}`,
  );
}

/** Whether the cluster may have existed at that time. A full list of operations no longer shows its first. */
export function existedAt({ operations, holder }: ClusterRecord, time: Date): boolean {
  const starts = [...operations, ...(holder ? [holder] : [])].map(({ startedAt }) => Date.parse(startedAt));
  return operations.length >= RECENT_OPERATIONS || starts.some((start) => start <= time.getTime());
}

/** Compares by workflow ID and start time, because a hand-over gives a fleet's upgrades a new first run ID. */
function isSameOperation(one: Holder, other: Holder): boolean {
  return one.workflowId === other.workflowId && one.startedAt === other.startedAt;
}

/** Whether `claimant` is the run that `earlier` was, or the one that it has continued as. */
export function goesOn(earlier: Holder | undefined, claimant: Holder): boolean {
  if (!earlier) return false;
  return claimant.isHandOver
    ? isSameOperation(earlier, claimant)
    : [claimant.runId, claimant.previousRunId].includes(earlier.runId);
}

/** Only a first run, a hand-over or a guest may begin to hold. Any other run was reset, or has lost its lease. */
export function mayBeginLease({ guests = [] }: ClusterRecord, claimant: Holder): boolean {
  const { runId, firstRunId, isHandOver } = claimant;
  return runId === firstRunId || isHandOver === true || guests.some((guest) => goesOn(guest, claimant));
}

export function claimed(stored: ClusterRecord, claim: Claim): ClusterRecord {
  const { holder, asGuest, succeeds, closedGuests = [] } = claim;
  let record = isBorrower(stored, holder) ? stored : withoutLoan(stored);
  const { holder: current } = record;
  const holds = current !== undefined && goesOn(current, holder);
  if (holds && !asGuest) return { ...record, holder: { ...holder, epoch: current.epoch } };
  if (!holds && !mayBeginLease(record, holder)) throw leaseLost(record.spec.name);

  for (const guest of record.guests ?? [])
    if (closedGuests.includes(guest.runId))
      record = guestEnded(record, guest, 'abandoned', [], holder.startedAt);
  const others = (record.guests ?? []).filter((guest) => !goesOn(guest, holder));
  if (asGuest) {
    const rival = others.find(({ subject }) => subject !== undefined && subject === holder.subject);
    if (rival)
      throw new SlipwayError(
        'ClusterBusy',
        `The ${rival.type} operation ${rival.workflowId} is changing ${rival.subject} of cluster ${record.spec.name}. Wait for it to end, or cancel it.`,
      );
    // A deploy of an earlier release holds the lease, which it needs no longer.
    return { ...record, ...(holds && { holder: undefined }), guests: [...others, holder] };
  }

  if (current && succeeds !== record.epoch) throw clusterBusy(record.spec.name, current);
  const free = ended(record, 'abandoned', [], holder.startedAt);
  const epoch = free.epoch + 1;
  return { ...free, ...leftOver(free), epoch, holder: { ...holder, epoch }, guests: others };
}

export function released(
  stored: ClusterRecord,
  { lease, outcome, left }: Release,
  now: string,
): ClusterRecord {
  const record = withoutEndedLoan(stored, outcome);
  const guest = record.guests?.find(({ runId }) => runId === lease.runId);
  if (guest) return guestEnded(record, guest, outcome, left, now);
  return isHolderOf(record.holder, lease) ? ended(record, outcome, left, now) : stored;
}

/** The autoscaler's operations are left out, or they would soon be all that the list shows. */
function withPast(
  record: ClusterRecord,
  { workflowId, type, startedAt }: Holder,
  end: Pick<PastOperation, 'outcome' | 'left' | 'endedAt'>,
): ClusterRecord {
  if (type === 'autoscale') return record;
  const operations = [...record.operations, { workflowId, type, startedAt, ...end }];
  return { ...record, operations: operations.slice(-RECENT_OPERATIONS) };
}

function guestEnded(
  record: ClusterRecord,
  guest: Holder,
  outcome: PastOperation['outcome'],
  left: string[],
  endedAt: string,
): ClusterRecord {
  const guests = record.guests?.filter(({ runId }) => runId !== guest.runId);
  return withPast({ ...record, guests }, guest, { outcome, left, endedAt });
}

function ended(
  { holder, ...record }: ClusterRecord,
  outcome: PastOperation['outcome'],
  left: string[],
  endedAt: string,
): ClusterRecord {
  if (!holder) return record;
  const { type } = holder;
  const hasReconciled = outcome === 'succeeded' && RECONCILING.includes(type);
  // A pool may have more nodes than its count because of a request that was not finished.
  const lowered = Object.entries(record.requested?.pools ?? {}).flatMap(([pool, { count, answer }]) =>
    count && count.to < count.from && answer?.state !== 'done' ? pool : [],
  );
  const trimming = [...((hasReconciled && left.length === 0 ? [] : record.trimming) ?? []), ...lowered];
  return {
    ...withPast(record, holder, { outcome, left, endedAt }),
    rollouts: undefined,
    upcoming: undefined,
    dropping: undefined,
    requested: undefined,
    trimming: trimming.length > 0 ? [...new Set(trimming)] : undefined,
    ...(hasReconciled && { scaling: undefined, restore: undefined }),
    ...(outcome === 'succeeded' && SETTLING.includes(type) && { probedState: undefined }),
    ...(outcome !== 'succeeded' &&
      record.stopped &&
      ['stop', 'start'].includes(type) && { probedState: 'Degraded' }),
  };
}

export interface Amending {
  lease: Lease;
  amendment: Amendment;
  /** Whether to raise the generation. The worker decides this, so that a replay always counts the same generations. */
  advances?: boolean;
}

export function amended(record: ClusterRecord, { lease, amendment, advances }: Amending): ClusterRecord {
  if (!isHolderOf(record.holder, lease)) throw leaseLost(lease.cluster);
  const requested = record.requested && overruled(record.requested, record.holder, amendment.scaling);
  const spec = amendment.spec ? withRequested(amendment.spec, requested) : record.spec;
  const specChanged = spec !== record.spec && stableJson(spec) !== stableJson(record.spec);
  return {
    ...record,
    ...amendment,
    ...(advances && { generation: generationOf(record) + 1 }),
    ...(requested && { requested }),
    spec,
    revision: record.revision + Number(specChanged),
  };
}
