import { sleep } from '@temporalio/activity';
import type { ScaleRequest } from '../../model/changes/requests';
import { isScaleOut, scalingFor } from '../../model/changes/scale';
import type { Holder } from '../../model/cluster/holder';
import {
  assertHolds,
  clusterBusy,
  isHolderOf,
  isSameOperation,
  mayBeginLease,
  mayLend,
} from '../../model/cluster/lease';
import type { Lease } from '../../model/cluster/lease';
import { hasNodesAfter } from '../../model/cluster/owner';
import type { ClusterRecord } from '../../model/cluster/record';
import type { LeaseTerms } from '../../model/operation/terms';
import { hasInventory } from '../../model/spec/inventory';
import type { HeldCluster, Services } from '../reconcile/cluster';
import { temporalNow } from '../runtime/temporal-clock';

/** How long one `lendLease` call waits for the lease to come back. Well within the activity's timeout. */
const LOAN_WATCH_MS = 600_000;

/** Acquires a cluster's lease. A `scale` that only adds agents may borrow it from a paused or blocked operation. */
export async function acquireLease(
  services: Services,
  cluster: string,
  holder: Holder,
  scale?: ScaleRequest,
): Promise<LeaseTerms> {
  const { records, intervals } = services;
  let record = await records.read(cluster);
  const isContinuation = (): boolean =>
    holder.isHandOver
      ? [record.holder, record.lender].some((each) => isSameOperation(each, holder))
      : record.holder?.firstRunId === holder.firstRunId;
  const isNew = mayBeginLease(holder) && !isContinuation();
  if (isNew && record.holder?.type === 'repair' && holder.type !== 'repair')
    record = await preempt(services, cluster, record.holder);
  if (isNew && scale && !scale.remove) record = await borrow(services, record, holder, scale);

  const others = [record.holder, record.lender].flatMap((each) => each ?? []);
  const isOwn = isContinuation() || isSameOperation(record.holder, holder);
  const ends = isOwn ? [] : await Promise.all(others.map((other) => records.closedAt(other)));
  const running = others.find((_, index) => !isOwn && !ends[index]);
  if (running && isNew) throw clusterBusy(cluster, running);
  const isAbandoned = ends.length > 0 && !running;
  if (isAbandoned) for (const end of ends) await untilQuiet(services, end);

  const searchable = (await records.isSearchable()) ?? record.searchable ?? false;
  const succeeds = isAbandoned ? record.epoch : undefined;
  const claimed = await records.claim(cluster, { holder, succeeds, searchable });
  const isLender = isSameOperation(claimed.lender, holder);
  return {
    clusterId: claimed.id,
    epoch: (isLender ? claimed.lender : claimed.holder)?.epoch ?? claimed.epoch,
    lentTo: isLender ? claimed.holder : undefined,
    quietMs: quietMsOf(services),
    taskQueue: claimed.spec.taskQueue,
    intervals,
    searchable,
    borrowed: claimed.lender !== undefined && !isLender,
    knowsNodes: claimed.spec.kubernetes !== undefined,
    ...(hasInventory(claimed.spec) && { hasInventory: true }),
    hasWindows: claimed.spec.maintenanceWindows.length > 0,
  };
}

/** Cancels a repair, which yields to any operation that a person starts. Resolves to the record after its end. */
async function preempt(
  { records, intervals }: Services,
  cluster: string,
  repair: Holder,
): Promise<ClusterRecord> {
  await records.cancel(repair);
  while (!(await records.closedAt(repair))) await sleep(intervals.pollMs);
  return records.read(cluster);
}

/**
 * How long to wait after a holder's workflow has closed. Its activities learn of that only at their next
 * heartbeat, and the provider lists the resources that they created later still.
 */
function quietMsOf({ intervals, provider }: Services): number {
  return intervals.heartbeatTimeoutMs + provider.listLagMs / intervals.timeScale;
}

async function untilQuiet(services: Services, closedAt?: Date): Promise<void> {
  const closedForMs = closedAt ? Math.max(0, temporalNow() - closedAt.getTime()) : 0;
  await sleep(Math.max(1, quietMsOf(services) - closedForMs));
}

/** Keeps asking to borrow the lease while the holder might lend it. Resolves to the latest record. */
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
      // Keep waiting if the borrower was terminated and the lender still runs: the lender will clear the loan.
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

/** Lends the lease, and waits up to `LOAN_WATCH_MS`. Resolves to whether the lease has come back. */
export async function lendLease(services: Services, lease: Lease, borrower: Holder): Promise<boolean> {
  const { records, intervals } = services;
  const { cluster } = lease;
  if (!(await records.closedAt(borrower))) await records.lend({ lease, borrower });

  for (const deadline = Date.now() + LOAN_WATCH_MS; Date.now() < deadline; await sleep(intervals.pollMs)) {
    const record = await records.read(cluster);
    const { holder, lender } = record;
    if (!holder || !isHolderOf(lender, lease)) {
      assertHolds(record, lease);
      return true;
    }
    const closedAt = await records.closedAt(holder);
    if (!closedAt) continue;
    await untilQuiet(services, closedAt);
    await records.release({ lease: { cluster, ...holder }, outcome: 'abandoned', left: [] });
  }
  return false;
}

/** Throws if this record may not change its cluster. Writes the owner mark if the cluster has none yet. */
export async function claimCluster(cluster: HeldCluster, isHandOver: boolean): Promise<void> {
  const { record, provider, lease } = cluster;
  if (!(await provider.readOwnerMark()) && record.lifecycle === 'created') {
    // An operation that has just begun has created no nodes, so a node of its epoch shows that the record is old.
    const lastKnown = isHandOver ? record.epoch : lease.epoch - 1;
    if (hasNodesAfter(lastKnown, await provider.listMachines()))
      await cluster.amendOffline({ isBehind: true });
    await cluster.assertMayChange();
    await provider.ensurePlaceForMark();
  }
  await cluster.assertMayChange();
  await cluster.publishMark();
}
