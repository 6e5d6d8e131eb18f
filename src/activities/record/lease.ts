import { sleep } from '@temporalio/activity';
import {
  assertHolds,
  clusterBusy,
  isSameOperation,
  isTenureOf,
  mayBeginLease,
  mayLend,
} from '../../model/lease';
import type { Holder, Lease } from '../../model/lease';
import type { ScaleRequest } from '../../model/messages';
import type { Intervals } from '../../model/progress';
import type { ClusterRecord } from '../../model/record';
import { isScaleOut, scalingFor } from '../../model/scaling';
import { LIST_LAG_MS } from '../azure/resources';
import type { Services } from '../services';

/** Well within the time limit of an activity. */
const LOAN_WATCH_MS = 600_000;

/** What an operation is given along with the lease. */
export interface Grant {
  clusterId: string;
  epoch: number;
  /** Where the cluster's activities run, if not on the operation's own task queue. */
  taskQueue?: string;
  intervals: Intervals;
  /** The namespace has Slipway's search attributes. */
  searchable: boolean;
  /** The lease is on loan from an upgrade. */
  borrowed: boolean;
  /** The cluster itself knows of a new node, which Azure may not list yet. */
  knowsNodes: boolean;
  hasWindows: boolean;
  /** The scale-out that has the lease of an operation which was handed over while it lent that. */
  lentTo?: Holder;
  /** How long after a worker's end its calls may still take effect, or not show in Azure's lists. */
  quietMs: number;
}

/** A `scale` that only adds agents may borrow the lease of an upgrade that stands still. */
export async function acquireLease(
  services: Services,
  cluster: string,
  holder: Holder,
  scale?: ScaleRequest,
): Promise<Grant> {
  const { records, intervals } = services;
  let record = await records.read(cluster);
  const goesOn = (): boolean =>
    holder.isHandOver
      ? [record.holder, record.lender].some((tenure) => isSameOperation(tenure, holder))
      : record.holder?.firstRunId === holder.firstRunId;
  const isNew = mayBeginLease(holder) && !goesOn();
  if (isNew && record.holder?.type === 'repair' && holder.type !== 'repair')
    record = await oust(services, cluster, record.holder);
  if (isNew && scale && !scale.remove) record = await borrow(services, record, holder, scale);

  const others = [record.holder, record.lender].flatMap((each) => each ?? []);
  const isOwn = goesOn() || isSameOperation(record.holder, holder);
  const ends = isOwn ? [] : await Promise.all(others.map((other) => records.closedAt(other)));
  const running = others.find((_, index) => !isOwn && !ends[index]);
  if (running && isNew) throw clusterBusy(cluster, running);
  const isAbandoned = ends.length > 0 && !running;
  if (isAbandoned) for (const end of ends) await untilQuiet(intervals, end);

  const searchable = (await records.isSearchable()) ?? record.searchable ?? false;
  const succeeds = isAbandoned ? record.epoch : undefined;
  const claimed = await records.claim(cluster, { holder, succeeds, searchable });
  const isLender = isSameOperation(claimed.lender, holder);
  return {
    clusterId: claimed.id,
    epoch: (isLender ? claimed.lender : claimed.holder)?.epoch ?? claimed.epoch,
    lentTo: isLender ? claimed.holder : undefined,
    quietMs: quietMsOf(intervals),
    taskQueue: claimed.spec.taskQueue,
    intervals,
    searchable,
    borrowed: claimed.lender !== undefined && !isLender,
    knowsNodes: claimed.spec.kubernetes !== undefined,
    hasWindows: claimed.spec.maintenanceWindows.length > 0,
  };
}

/** A repair gives way to whatever a person asks for. Resolves to the record as it stands then. */
async function oust(
  { records, intervals }: Services,
  cluster: string,
  repair: Holder,
): Promise<ClusterRecord> {
  await records.cancel(repair);
  while (!(await records.closedAt(repair))) await sleep(intervals.pollMs);
  return records.read(cluster);
}

/** A closed holder's activities learn of its end through their next heartbeat, and what they made is listed later. */
function quietMsOf({ heartbeatTimeoutMs, timeScale }: Intervals): number {
  return heartbeatTimeoutMs + LIST_LAG_MS / timeScale;
}

async function untilQuiet(intervals: Intervals, closedAt = new Date()): Promise<void> {
  await sleep(Math.max(1, closedAt.getTime() + quietMsOf(intervals) - Date.now()));
}

/** Asks for as long as the holder might lend. Resolves to the record as it stands then. */
async function borrow(
  { records, intervals }: Services,
  first: ClusterRecord,
  borrower: Holder,
  scale: ScaleRequest,
): Promise<ClusterRecord> {
  let askedAt = 0;
  for (let record = first; ; record = await records.read(scale.name)) {
    const { holder, lender } = record;
    if (holder && lender && holder.runId !== borrower.runId) {
      // A borrower that was terminated is about to be cleared by its lender.
      if (!(await records.closedAt(holder)) || (await records.closedAt(lender))) return record;
    } else {
      const phase = holder && mayLend(holder.type) ? (await records.progressOf(holder))?.phase : undefined;
      if (!holder || (phase !== 'paused' && phase !== 'blocked') || !isScaleOut(scalingFor(record, scale)))
        return records.read(scale.name);
      if (Date.now() - askedAt >= intervals.retryMs) {
        await records.askToLend(holder, borrower);
        askedAt = Date.now();
      }
    }
    await sleep(intervals.pollMs);
  }
}

/** Lends the lease, and watches the loan for a while. Resolves to whether the lease has come back. */
export async function lendLease(
  { records, intervals }: Services,
  lease: Lease,
  borrower: Holder,
): Promise<boolean> {
  const { cluster } = lease;
  if (!(await records.closedAt(borrower))) await records.lend({ lease, borrower });

  for (const deadline = Date.now() + LOAN_WATCH_MS; Date.now() < deadline; await sleep(intervals.pollMs)) {
    const record = await records.read(cluster);
    const { holder, lender } = record;
    if (!holder || !isTenureOf(lender, lease)) {
      assertHolds(record, lease);
      return true;
    }
    const closedAt = await records.closedAt(holder);
    if (!closedAt) continue;
    await untilQuiet(intervals, closedAt);
    await records.release({ lease: { cluster, ...holder }, outcome: 'abandoned', left: [] });
  }
  return false;
}
