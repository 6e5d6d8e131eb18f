import { SlipwayError } from '../common/errors';
import { withRequested } from './desired-state';
import { refusal } from './guards';
import { followsRequests } from './holder';
import { askerOf, clusterBusy, isHolderOf, leaseLost } from './lease';
import type { Lease } from './lease';
import { generationOf } from './record';
import type { ClusterRecord } from './record';
import { isOpen, NOTHING_REQUESTED } from './requested';
import type { Answer, PoolRequest, Requested } from './requested';

/** A change of the desired state. `lease` is the asker's, who is usually a guest. */
export interface Asking extends Partial<Pick<Requested, 'settings' | 'autoscaling'>> {
  lease: Lease;
  pools: Record<string, Omit<PoolRequest, 'by' | 'answer'>>;
}

export interface Answering {
  lease: Lease;
  pool: string;
  /** Who had asked. The request may have been replaced since. */
  request: Pick<PoolRequest, 'by' | 'count'>;
  answer: Answer | null;
}

export function asked(record: ClusterRecord, { lease, pools, settings, autoscaling }: Asking): ClusterRecord {
  const { holder, spec, requested: before = NOTHING_REQUESTED } = record;
  const asker = askerOf(record, lease);
  if (!asker) throw leaseLost(spec.name);
  if (holder && !followsRequests(holder.type)) throw clusterBusy(spec.name, holder);
  const requested: Requested = {
    settings: { ...before.settings, ...settings },
    autoscaling: { ...before.autoscaling, ...autoscaling },
    counts: { ...before.counts },
    pools: { ...before.pools },
  };
  for (const [pool, given] of Object.entries(pools)) {
    const request = { ...given, by: asker.workflowId };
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

/** A pool has one open request. An automatic one gives way, except that growth does not wait for a repair. */
function assertMayAsk(record: ClusterRecord, pool: string, request: PoolRequest): void {
  if (!Object.hasOwn(record.pools, pool) || record.scaling?.dropped?.includes(pool))
    throw refusal(record, `an apply is removing pool ${pool}.`);
  const [, earlier] = Object.entries(record.requested?.pools ?? {}).find(([name]) => name === pool) ?? [];
  if (!earlier || !isOpen(earlier) || earlier.by === request.by) return;
  const asker = [record.holder, ...(record.guests ?? [])].find((each) => each?.workflowId === earlier.by);
  const givesWay = earlier.isAutomatic && !(request.repair && !earlier.repair);
  if (asker && !givesWay)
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
