import { sleep } from '@temporalio/activity';
import { whyNoGuest } from '../../model/changes/guests';
import type { Admission } from '../../model/changes/guests';
import { openRequests } from '../../model/cluster/desired-state';
import { followsRequests, isAutomatic } from '../../model/cluster/holder';
import type { Guest, Holder } from '../../model/cluster/holder';
import { clusterBusy, goesOn, GUEST_EPOCH, mayBeginLease } from '../../model/cluster/lease';
import type { Claim } from '../../model/cluster/lease';
import { hasNodesAfter } from '../../model/cluster/owner';
import type { ClusterRecord } from '../../model/cluster/record';
import { SlipwayError } from '../../model/common/errors';
import type { LeaseTerms } from '../../model/operation/terms';
import { hasInventory } from '../../model/spec/inventory';
import type { HeldCluster, Services } from '../reconcile/cluster';
import { temporalNow } from '../runtime/temporal-clock';

/** Acquires a cluster's lease or, while another operation holds it, a place as its guest. */
export async function acquireLease(
  services: Services,
  cluster: string,
  claimant: Holder,
  admission: Admission = {},
): Promise<LeaseTerms> {
  const { records, intervals } = services;
  const holder = { ...claimant, subject: admission.subject };
  for (;;) {
    const record = await records.read(cluster);
    const claim = await claimFor(services, record, holder, admission);
    if (!claim) continue;
    const searchable = (await records.isSearchable()) ?? record.searchable ?? false;
    try {
      return termsOf(services, await records.claim(cluster, { ...claim, searchable }), claim);
    } catch (error) {
      // Another operation has just been quicker, and may be one that gives way or takes guests.
      if (claim.asGuest || !(error instanceof SlipwayError) || error.code !== 'ClusterBusy') throw error;
      await sleep(intervals.pollMs);
    }
  }
}

/** Resolves to undefined if it has ended the holder, so that the record must be read again. */
async function claimFor(
  services: Services,
  record: ClusterRecord,
  holder: Guest,
  admission: Admission,
): Promise<Claim | undefined> {
  const { records } = services;
  const { holder: current, guests = [], spec } = record;
  const ends = await Promise.all(
    guests.map(async (guest) => (goesOn(guest, holder) ? undefined : records.closedAt(guest))),
  );
  const claim = { holder, closedGuests: guests.filter((_, index) => ends[index]).map(({ runId }) => runId) };
  if (holder.subject !== undefined) return { ...claim, asGuest: true };
  if (!current || goesOn(current, holder) || !mayBeginLease(record, holder)) return claim;

  const closedAt = await records.closedAt(current);
  if (closedAt) {
    await untilQuiet(services, closedAt);
    return { ...claim, succeeds: record.epoch };
  }
  if (!followsRequests(current.type)) throw clusterBusy(spec.name, current);
  const isAdmitted = isAutomatic(holder.type) || guests.some((guest) => goesOn(guest, holder));
  const whyNot = isAdmitted ? undefined : whyNoGuest(record, admission);
  if (whyNot === undefined) return { ...claim, asGuest: true };
  if (!isAutomatic(current.type)) throw clusterBusy(spec.name, current, whyNot);
  await records.cancel(current);
  while (!(await records.closedAt(current))) await sleep(services.intervals.pollMs);
  return undefined;
}

function termsOf(services: Services, record: ClusterRecord, { asGuest }: Claim): LeaseTerms {
  const { id, spec, holder, searchable = false } = record;
  return {
    clusterId: id,
    epoch: asGuest ? GUEST_EPOCH : (holder?.epoch ?? record.epoch),
    ...(asGuest && { guest: { host: holder?.workflowId } }),
    hasRequests: !asGuest && openRequests(record).size > 0,
    quietMs: quietMsOf(services),
    taskQueue: spec.taskQueue,
    intervals: services.intervals,
    searchable,
    knowsNodes: spec.kubernetes !== undefined,
    ...(hasInventory(spec) && { hasInventory: true }),
    hasWindows: spec.maintenanceWindows.length > 0 || Boolean(holder?.isUnattended),
    webhooks: spec.notifications,
  };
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

/** Throws if this record may not change its cluster. Writes the owner mark if the cluster has none yet. */
export async function claimCluster(cluster: HeldCluster, isHandOver: boolean): Promise<void> {
  const { record, provider, lease } = cluster;
  if (lease.epoch === GUEST_EPOCH) return cluster.assertMayChange();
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
