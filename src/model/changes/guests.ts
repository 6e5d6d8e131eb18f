import get from 'lodash/get';
import isEqual from 'lodash/isEqual';
import { currentSpec } from '../cluster/current-spec';
import { inServiceCount, isServing } from '../cluster/node';
import type { Observation } from '../cluster/node';
import type { ClusterRecord, Scaling } from '../cluster/record';
import { SETTINGS } from '../cluster/requested';
import type { Asking } from '../cluster/requesting';
import { someOf } from '../common/errors';
import { poolOf } from '../common/names';
import type { SpecChange } from '../spec/changes';
import { poolNamed } from '../spec/cluster-spec';
import type { ClusterSpec } from '../spec/cluster-spec';
import type { WrittenSpec } from '../spec/defaults';
import { hasInventory } from '../spec/inventory';
import { withinRange } from '../spec/upkeep-schema';
import { changesTo } from './apply/hazards';
import { wantedSpec } from './apply/wanted';
import type { ScaleRequest } from './requests';

// A guest is an operation that goes on while another holds the lease. It changes no node by itself, but changes the
// desired state in the record, which the holder follows.

/** What an operation needs in order to be a guest. One that has none of this waits its turn, unless it is automatic. */
export interface Admission {
  /** What it changes, if that is no node. It then never takes the lease. */
  subject?: string;
  scale?: ScaleRequest;
  spec?: WrittenSpec;
}

export type Change = Omit<Asking, 'lease'>;

const POOL_FIELD = /^pools\.[^.]+\.(count|autoscaling)(\.|$)/;

export function needsLease({ field }: SpecChange): boolean {
  return !POOL_FIELD.test(field) && !SETTINGS.some((section) => `${field}.`.startsWith(`${section}.`));
}

/** Why an operation cannot be a guest, as a sentence that may be empty. Undefined if it can. */
export function whyNoGuest(record: ClusterRecord, { scale, spec }: Admission): string | undefined {
  if (scale) return isOfAgents(record, scale) ? undefined : '';
  if (!spec || spec.flavor !== record.spec.flavor) return '';
  const changes = changesTo(record, wantedSpec(record, spec));
  const fields = changes.filter(needsLease).map(({ field }) => field);
  if (fields.length > 0) return `This spec changes ${someOf(fields)}, which must wait. `;
  // A guest may have been interrupted between storing a setting and bringing it to the hosts.
  const mayBeUnfinished = Object.keys(record.requested?.settings ?? {}).length > 0;
  return changes.length > 0 || mayBeUnfinished ? undefined : '';
}

function isOfAgents({ spec }: ClusterRecord, { pool, remove }: ScaleRequest): boolean {
  const agents = spec.pools.map(({ name }) => name);
  const pools = remove?.map((node) => poolOf(spec.name, node)) ?? (pool === undefined ? agents : [pool]);
  return !hasInventory(spec) && pools.every((each = '') => agents.includes(each));
}

export function changeForScale({ spec }: ClusterRecord, { counts, remove = [] }: Scaling): Change {
  const pools = Object.entries(counts).map(([pool, count]) => [
    pool,
    { count, remove: remove.filter((node) => poolOf(spec.name, node) === pool) },
  ]);
  return { pools: Object.fromEntries(pools) as Change['pools'] };
}

export function changeForApply(record: ClusterRecord, wanted: ClusterSpec, observation: Observation): Change {
  const current = currentSpec(record);
  const change: Required<Change> = { settings: {}, formerSettings: {}, autoscaling: {}, pools: {} };
  for (const section of SETTINGS) {
    const [former, value]: unknown[] = [get(current, section), get(wanted, section)];
    if (isEqual(value, former)) continue;
    change.settings[section] = value ?? null;
    change.formerSettings[section] = former ?? null;
  }
  for (const { name, count: to, autoscaling } of wanted.pools) {
    const { count, autoscaling: range } = poolNamed(current, name);
    if (!isEqual(range, autoscaling)) change.autoscaling[name] = autoscaling ?? null;
    if (to !== count)
      change.pools[name] = { count: { from: Math.max(count, inServiceCount(name, observation)), to } };
  }
  return change;
}

/** Ends each change of a count where it has got to: finished nodes stay, and removed ones are not made again. */
export function settledAt(pools: Change['pools'], observation: Observation): Change['pools'] {
  const settled = Object.entries(pools).flatMap(([pool, { count, isAutomatic }]) => {
    if (!count) return [];
    const { from, to } = count;
    // Pods may already run on a node that is only waiting for its validation.
    const joined = observation.nodes.filter(
      (node) =>
        isAutomatic && node.pool === pool && node.joinStage === 'joined' && !node.replaces && isServing(node),
    );
    const present = observation.unreachable ? from : inServiceCount(pool, observation) + joined.length;
    const reached = Math.max(Math.min(from, to), Math.min(present, Math.max(from, to)));
    return [[pool, { count: { from: reached, to: reached }, isAutomatic }] as const];
  });
  return Object.fromEntries(settled);
}

/** Widens the ranges of pools that scale themselves, where a range would not let a settled count stand. */
export function rangesAround({ spec }: ClusterRecord, settled: Change['pools']): Change['autoscaling'] {
  const widened = spec.pools.flatMap(({ name, autoscaling }) => {
    const { count, isAutomatic } = settled[name] ?? {};
    if (!autoscaling || !count || isAutomatic || withinRange(count.to, autoscaling) === count.to) return [];
    const { min, max } = autoscaling;
    return [[name, { min: Math.min(min, count.to), max: Math.max(max, count.to) }] as const];
  });
  return Object.fromEntries(widened);
}
