import { sleep } from '@temporalio/activity';
import { isDeepStrictEqual } from 'node:util';
import { changesTo, hazardsOf } from '../../model/changes/apply/hazards';
import { wantedSpec } from '../../model/changes/apply/wanted';
import {
  changeForApply,
  changeForScale,
  needsLease,
  rangesAround,
  settledAt,
} from '../../model/changes/guests';
import type { Change } from '../../model/changes/guests';
import type { ApplyRequest, ScaleRequest } from '../../model/changes/requests';
import type { RolloutPlan } from '../../model/changes/upgrade/plan';
import { withRequested } from '../../model/cluster/desired-state';
import { assertConfirmed, assertRunning, refusal } from '../../model/cluster/guards';
import { askerOf } from '../../model/cluster/lease';
import { isOpen, NOTHING_REQUESTED } from '../../model/cluster/requested';
import { assertStillCurrent } from '../../model/cluster/requesting';
import type { Obstacle } from '../../model/common/obstacle';
import type { SpecChange } from '../../model/spec/changes';
import { hasInventory } from '../../model/spec/inventory';
import { assertWebhooksUsable } from '../context/webhooks';
import { authorizeKeys } from '../reconcile/authorized-keys';
import type { HeldCluster } from '../reconcile/cluster';
import { observe, observeEachMachine } from '../reconcile/observe';
import { planScale } from './scale';

/** One call waits this long at most, so that its workflow can continue as new. */
const LONGEST_WAIT_MS = 3_600_000;

/** How an operation's requests stand. It is `orphaned` if the holder that was to carry them out has ended. */
export type Standing =
  | { state: 'done' | 'orphaned' | 'working' }
  | { state: 'superseded'; by: string }
  | { state: 'refused'; reason: string }
  | { state: 'waiting' | 'blocked'; obstacle: Obstacle };

export async function planScaleAsGuest(
  cluster: HeldCluster,
  request: ScaleRequest,
): Promise<{ change: Change; rolloutPlan: RolloutPlan }> {
  const rolloutPlan = await planScale(cluster, request);
  return {
    change: changeForScale(cluster.record, rolloutPlan.start?.scaling ?? { counts: {} }),
    rolloutPlan,
  };
}

export async function planApplyAsGuest(
  cluster: HeldCluster,
  request: ApplyRequest,
): Promise<{ change: Change; changes: SpecChange[] }> {
  const { record, services } = cluster;
  assertRunning(record);
  const wanted = wantedSpec(record, request.spec);
  const changes = changesTo(record, wanted);
  const other = changes.find(needsLease);
  if (other) throw refusal(record, `${other.field} has just changed. Start again from slipway get.`);
  const asked = { deed: 'Applying this spec to', command: 'slipway apply -f FILE' };
  assertConfirmed(record, asked, hazardsOf(record, wanted), request.confirm);
  if (changes.some(({ field }) => field === 'notifications')) assertWebhooksUsable(wanted, services.secrets);
  // Access must be changeable while the cluster cannot be reached.
  const changesCounts = changes.some(({ field }) => field.endsWith('.count'));
  return {
    changes,
    change: changeForApply(record, wanted, changesCounts ? await observe(cluster) : { nodes: [] }),
  };
}

export async function storeSettingsAsGuest(cluster: HeldCluster, change: Change): Promise<void> {
  const { record } = cluster;
  const { settings = {} } = change;
  assertStillCurrent(record, change);
  await cluster.provider.deleteObsolete({
    ...record,
    spec: withRequested(record.spec, { ...NOTHING_REQUESTED, settings }),
  });
  await cluster.ask({ ...change, pools: {} });
}

export function ensureAccess({ provider }: HeldCluster): Promise<void> {
  return provider.ensureAccess();
}

export async function authorizeKeysAsGuest(cluster: HeldCluster): Promise<void> {
  if (!hasInventory(cluster.record.spec)) await authorizeKeys(cluster);
}

/** Resolves to the epoch of the holder that has been asked, or to 0 if there is none. */
export async function askHolder(cluster: HeldCluster, pools: Change['pools']): Promise<number> {
  await cluster.ask({ pools });
  return cluster.record.holder?.epoch ?? 0;
}

/** Waits until the requests stand otherwise than `known` says. */
export async function awaitAnswers(
  cluster: HeldCluster,
  pools: string[],
  epoch: number,
  known: Standing,
): Promise<Standing> {
  const { pollMs, retryMs } = cluster.services.intervals;
  for (const deadline = Date.now() + LONGEST_WAIT_MS; ;) {
    const standing = await standingOf(cluster, pools, epoch);
    if (!isDeepStrictEqual(standing, known) || Date.now() >= deadline) return standing;
    await sleep(standing.state === 'working' ? pollMs : retryMs);
  }
}

async function standingOf(cluster: HeldCluster, pools: string[], epoch: number): Promise<Standing> {
  const { records } = cluster.services;
  const { holder, requested = NOTHING_REQUESTED } = await records.read(cluster.name);
  if (holder?.epoch !== epoch) return { state: 'orphaned' };
  const self = askerOf(cluster.record, cluster.lease)?.workflowId;
  const requests = pools.map((pool) => requested.pools[pool]);
  const other = requests.findIndex((request) => request?.by !== self);
  if (other >= 0) return { state: 'superseded', by: requests[other]?.by ?? holder.workflowId };
  const answers = requests.flatMap((request) => request?.answer ?? []);
  const refused = answers.find((answer) => answer.state === 'refused');
  if (refused) return refused;
  if (!requests.some((request) => request && isOpen(request))) return { state: 'done' };

  const progress = await records.progressOf(holder);
  if (!progress) return { state: 'orphaned' };
  const nodes = progress.nodes.filter(({ pool }) => pools.includes(pool));
  // The autoscaler gives up at a block, so it first lets the other nodes get as far as they can.
  const isPatient =
    requests.some((request) => request?.isAutomatic && request.count) &&
    nodes.some(({ blocked }) => !blocked);
  const block = isPatient ? undefined : nodes.find(({ blocked }) => blocked)?.waitingFor;
  if (block) return { state: 'blocked', obstacle: { ...block, forcible: false } };
  const waiting = answers.find((answer) => answer.state === 'waiting');
  if (!waiting) return { state: 'working' };
  return {
    state: Date.now() >= (waiting.blocksAt ?? Infinity) ? 'blocked' : 'waiting',
    obstacle: waiting.obstacle,
  };
}

/**
 * Takes back the requests that are still open, and keeps the counts that they have reached. Resolves to the pools in
 * which the holder is now to undo what is unfinished, and to its epoch.
 */
export async function withdrawRequests(
  cluster: HeldCluster,
  pools: Change['pools'],
): Promise<{ pools: string[]; epoch: number }> {
  const { record, lease, services } = cluster;
  const by = askerOf(record, lease)?.workflowId ?? '';
  const open = Object.entries(pools).filter(([pool, { count }]) => {
    const request = record.requested?.pools[pool];
    if (request) return request.by === by && isOpen(request);
    return record.spec.pools.some((each) => each.name === pool && each.count === count?.to);
  });
  for (const [pool, { count }] of open)
    if (!count) await services.records.answer({ lease, pool, request: { by }, answer: { state: 'done' } });
  const counted = Object.fromEntries(open.filter(([, { count }]) => count));
  if (Object.keys(counted).length === 0) return { pools: [], epoch: 0 };
  const settled = settledAt(counted, await observeEachMachine(cluster));
  await cluster.ask({ pools: settled, autoscaling: rangesAround(record, settled) });
  return { pools: Object.keys(settled), epoch: cluster.record.holder?.epoch ?? 0 };
}

export const guestSteps = {
  planScaleAsGuest,
  planApplyAsGuest,
  storeSettingsAsGuest,
  ensureAccess,
  authorizeKeysAsGuest,
  askHolder,
  awaitAnswers,
  withdrawRequests,
};
