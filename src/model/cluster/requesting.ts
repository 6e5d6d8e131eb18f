import stableJson from 'fast-json-stable-stringify';
import get from 'lodash/get';
import { SlipwayError } from '../common/errors';
import { openRequests, withRequested } from './desired-state';
import { refusal } from './guards';
import { followsRequests } from './holder';
import { askerOf, clusterBusy, isHolderOf, leaseLost, operationsIn } from './lease';
import type { Lease } from './lease';
import { generationOf } from './record';
import type { ClusterRecord } from './record';
import { isOpen, NOTHING_REQUESTED, SETTINGS } from './requested';
import type { Answer, PoolRequest, Requested } from './requested';

/** A change of the desired state. `lease` is the asker's, who is usually a guest. */
export interface Asking extends Partial<Pick<Requested, 'settings' | 'autoscaling'>> {
  lease: Lease;
  pools: Record<string, Omit<PoolRequest, 'by' | 'answer'>>;
  /** What each of `settings` was when the asker planned. */
  formerSettings?: Requested['settings'];
}

export interface Answering {
  lease: Lease;
  pool: string;
  /** Who had asked. The request may have been replaced since. */
  request: Pick<PoolRequest, 'by' | 'count'>;
  answer: Answer | null;
}

/** An apply that has been held up must not bring back a key or an address that another has removed meanwhile. */
export function assertStillCurrent(
  record: ClusterRecord,
  { settings = {}, formerSettings = {} }: Omit<Asking, 'lease'>,
): void {
  for (const section of SETTINGS.filter((each) => each in formerSettings)) {
    const present = stableJson(get(record.spec, section) ?? null);
    if (![formerSettings[section], settings[section]].some((each) => stableJson(each) === present))
      throw refusal(record, `${section} has just changed. Start again from slipway get.`);
  }
}

export function asked(record: ClusterRecord, asking: Asking): ClusterRecord {
  const { lease, pools, settings, autoscaling } = asking;
  const { holder, spec, requested: before = NOTHING_REQUESTED } = record;
  const asker = askerOf(record, lease);
  if (!asker) throw leaseLost(spec.name);
  if (holder && !followsRequests(holder.type)) throw clusterBusy(spec.name, holder);
  assertStillCurrent(record, asking);
  const requested: Requested = {
    settings: { ...before.settings, ...settings },
    autoscaling: { ...before.autoscaling, ...autoscaling },
    counts: { ...before.counts },
    pools: { ...before.pools },
  };
  for (const [pool, given] of Object.entries(pools)) {
    const request = { ...given, by: asker.workflowId };
    const earlier = openRequests(record).get(pool);
    // A change of the count may wait for days, so a repair goes along with it.
    if (request.repair && earlier?.count && isAlive(record, earlier)) {
      requested.pools[pool] = { ...earlier, repair: request.repair };
      continue;
    }
    assertMayAsk(record, pool, request);
    requested.pools[pool] = request;
    if (request.count) requested.counts[pool] = { count: request.count.to, isAutomatic: request.isAutomatic };
  }
  return {
    ...record,
    // With no holder, the asker takes the lease and asks itself.
    requested: holder && requested,
    spec: withRequested(spec, requested),
    revision: record.revision + 1,
    generation: generationOf(record) + 1,
  };
}

function isAlive(record: ClusterRecord, { by }: PoolRequest): boolean {
  return operationsIn(record).some(({ workflowId }) => workflowId === by);
}

/** A pool has one open request, and an automatic one gives way. */
function assertMayAsk(record: ClusterRecord, pool: string, request: PoolRequest): void {
  // Whoever started the apply has agreed to lose the pool as it was then.
  const isDoomed = record.dropping?.includes(pool) && request.count && request.count.to > request.count.from;
  if (
    !Object.hasOwn(record.pools, pool) ||
    record.scaling?.dropped?.includes(pool) ||
    (isDoomed && !request.isAutomatic)
  )
    throw refusal(record, `an apply is removing pool ${pool}.`);
  const earlier = openRequests(record).get(pool);
  if (!earlier || earlier.by === request.by || earlier.isAutomatic) return;
  const asker = operationsIn(record).find(({ workflowId }) => workflowId === earlier.by);
  if (asker)
    throw new SlipwayError(
      'ClusterBusy',
      `Pool ${pool} of cluster ${record.spec.name} is being changed for the ${asker.type} operation ${asker.workflowId}. Wait for it to end, or cancel it.`,
    );
}

/** The holder answers a request. Its asker may only take it back. */
export function answered(record: ClusterRecord, { lease, pool, request, answer }: Answering): ClusterRecord {
  if (askerOf(record, lease)?.workflowId !== request.by && !isHolderOf(record.holder, lease))
    throw leaseLost(lease.cluster);
  const { requested } = record;
  const present = requested?.pools[pool];
  if (!requested || !present || !isOpen(present)) return record;
  if (present.by !== request.by || present.count?.to !== request.count?.to) return record;
  const pools = { ...requested.pools, [pool]: { ...present, answer: answer ?? undefined } };
  return { ...record, requested: { ...requested, pools } };
}
