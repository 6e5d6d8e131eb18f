import cloneDeep from 'lodash/cloneDeep';
import omit from 'lodash/omit';
import set from 'lodash/set';
import unset from 'lodash/unset';
import { withEachPool } from '../spec/cluster-spec';
import type { ClusterSpec } from '../spec/cluster-spec';
import { withinRange } from '../spec/upkeep-schema';
import type { Holder } from './holder';
import { ownScaling } from './record';
import type { ClusterRecord, Scaling } from './record';
import { isOpen } from './requested';
import type { PoolRequest, Requested } from './requested';

// The record's spec is what is wanted. Counts and settings change there without the lease, and its holder follows.

export function withRequested(spec: ClusterSpec, requested?: Requested): ClusterSpec {
  if (!requested) return spec;
  const changed = cloneDeep(spec);
  for (const [section, value] of Object.entries(requested.settings))
    if (value === null) unset(changed, section);
    else set(changed, section, value);
  const ranges = new Map(Object.entries(requested.autoscaling));
  const counts = new Map(Object.entries(requested.counts));
  return withEachPool(changed, ({ name, role, ...pool }) => {
    if (role !== 'agent') return {};
    const autoscaling = ranges.has(name) ? (ranges.get(name) ?? undefined) : pool.autoscaling;
    const asked = counts.get(name);
    // The autoscaler's count lapses when an apply turns autoscaling off.
    const count = asked && (autoscaling || !asked.isAutomatic) ? asked.count : pool.count;
    return { autoscaling, count: withinRange(count, autoscaling) };
  });
}

/** Forgets the pools that the holder drops, and what the autoscaler has asked of those that a person now scales. */
export function overruled(requested: Requested, holder?: Holder, scaling?: Scaling | null): Requested {
  const { settings, autoscaling, counts, pools } = requested;
  const dropped = scaling?.dropped ?? [];
  const scaled = holder?.type === 'scale' ? Object.keys(scaling?.counts ?? {}) : [];
  const forgotten = [...dropped, ...scaled.filter((pool) => counts[pool]?.isAutomatic)];
  return {
    settings,
    autoscaling: omit(autoscaling, dropped),
    counts: omit(counts, forgotten),
    pools: omit(pools, forgotten),
  };
}

/** A wind-down waits for no window and no gate, so it must leave the removals that guests have asked for to them. */
export function withoutOpenScaleIns(record: ClusterRecord): ClusterRecord {
  const scaleIns = new Map(
    [...openRequests(record)].flatMap(([pool, { by, count, remove }]) =>
      count && (count.to < count.from || remove?.length)
        ? [[pool, { by, count: { from: count.from, to: count.from } }] as const]
        : [],
    ),
  );
  return {
    ...record,
    spec: withEachPool(record.spec, ({ name, count }) => ({ count: scaleIns.get(name)?.count.to ?? count })),
    requested: record.requested && {
      ...record.requested,
      pools: { ...record.requested.pools, ...Object.fromEntries(scaleIns) },
    },
  };
}

/** The requests that the lease's holder has yet to carry out, by pool. */
export function openRequests({ requested }: ClusterRecord): Map<string, PoolRequest> {
  return new Map(Object.entries(requested?.pools ?? {}).filter(([, request]) => isOpen(request)));
}

/** The changes of counts that justify a removal now: the holder's own, and those that it has been asked for. */
export function scalingInForce(record: ClusterRecord): Scaling {
  const own = ownScaling(record);
  const requests = [...openRequests(record)];
  const counts = requests.flatMap(([pool, { count }]) => (count ? [[pool, count] as const] : []));
  return {
    ...own,
    counts: { ...own?.counts, ...Object.fromEntries(counts) },
    remove: [...(own?.remove ?? []), ...requests.flatMap(([, { remove = [] }]) => remove)],
  };
}

/** The spec with the counts that must be met now. A pool is not short of the nodes that it is only about to get. */
export function withSettledCounts(record: ClusterRecord): ClusterSpec {
  const requests = openRequests(record);
  return withEachPool(record.spec, ({ name, count }) => ({
    count: Math.min(count, requests.get(name)?.count?.from ?? count),
  }));
}
