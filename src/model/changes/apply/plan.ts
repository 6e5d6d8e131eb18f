import stableJson from 'fast-json-stable-stringify';
import { beforeIdentity } from '../../cluster/added-identity';
import { claimedHosts, droppedHosts, isLiveClaim, withListsFitted } from '../../cluster/claims';
import { refusal } from '../../cluster/guards';
import { inServiceCount } from '../../cluster/node';
import type { Observation } from '../../cluster/node';
import { addedPool, poolRecordFor } from '../../cluster/pool-records';
import type { Catalogue } from '../../cluster/pool-records';
import { kubernetesOf, settledVersion } from '../../cluster/record';
import type { Amendment, ClusterRecord, PoolRecord, UpgradeTarget } from '../../cluster/record';
import type { Template } from '../../cluster/template';
import { MASTER_POOL } from '../../common/names';
import { ignoresPolicies, withPolicy } from '../../kubernetes/network-policy';
import { crowdedOf, isMisplaced } from '../../planner/staleness';
import type { SpecChange } from '../../spec/changes';
import { poolsOf, withEachPool, withoutPoolVersions } from '../../spec/cluster-spec';
import type { ClusterSpec, KubernetesSpec, Pool } from '../../spec/cluster-spec';
import { hasInventory, inventoryOf } from '../../spec/inventory';
import { overlapProblems } from '../../spec/network-rules';
import { scalingBetween } from '../scale';
import { poolsOn } from '../upgrade/plan';
import type { RolloutPlan } from '../upgrade/plan';

/** Everything an apply will do. Pools grow first, then roll, and shrink last, so that pods always have room. */
export interface ApplyPlan {
  changes: SpecChange[];
  /** The reasons why the apply needs `confirm`. */
  hazards: string[];
  rolloutPlan: RolloutPlan;
  /** The spec that the cluster has when the apply is finished. */
  spec: ClusterSpec;
  /** The cluster is stopped, and only its settings change. */
  offline: boolean;
  /** The apply replaces nodes, evicts pods by a taint or changes add-ons, so it waits for a maintenance window. */
  disrupts: boolean;
  hasAddons: boolean;
  /** An earlier run began to replace nodes, and did not finish. This one may find none left to replace. */
  resumesRollouts: boolean;
}

export interface Outline {
  /** The first change to the record: the new spec, except that no pool shrinks, no node becomes stale, and `network.policy` stays. */
  start: NonNullable<RolloutPlan['start']>;
  /** The record with its new templates, each still at its present Kubernetes version. */
  target: ClusterRecord;
  /** The pools to roll. */
  scope: string[];
  aim: UpgradeTarget;
  /** The versions of the pools that stay behind the masters. */
  pins: Record<string, string>;
}

/** Whether an apply changes the version, or finishes an upgrade that was to turn on NetworkPolicy at its end. */
export function bringsPolicies(record: ClusterRecord, current: ClusterSpec, wanted: ClusterSpec): boolean {
  const { version } = wanted.kubernetes ?? {};
  const { enforcesPolicies = false, patches = [] } = record.upgrade ?? {};
  const finishes = enforcesPolicies && !record.stopped && (patches.at(-1) ?? version) === version;
  return ignoresPolicies(wanted) && (version !== current.kubernetes?.version || finishes);
}

/** Returns the new spec plus the pools that it drops, which keep their current settings. */
function withDropped(spec: ClusterSpec, { pools }: ClusterSpec): ClusterSpec {
  const kept = new Set(spec.pools.map(({ name }) => name));
  return { ...spec, pools: [...spec.pools, ...pools.filter(({ name }) => !kept.has(name))] };
}

export function outlineOf(
  record: ClusterRecord,
  wanted: ClusterSpec,
  observation: Observation,
  catalogue: Catalogue,
  idOf: (template: Template) => string,
): Outline {
  const { nodes } = observation;
  const present = withEachPool(record.spec, ({ name, count }) => ({
    count: Math.max(count, inServiceCount(name, observation)),
  }));
  const counts = new Map(poolsOf(present).map(({ name, count }) => [name, count]));
  const grown = withEachPool(withDropped(withoutPoolVersions(wanted), record.spec), ({ name, count }) => ({
    count: Math.max(count, counts.get(name) ?? 0),
  }));
  // A dropped host stays listed until its pool shrinks, unless a new one takes its place.
  const live = claimedHosts(record).filter(({ claim }) => isLiveClaim(claim));
  const listed = withListsFitted(grown, [...inventoryOf(wanted), ...live]);
  const { kubernetes } = wanted;
  const spec = {
    ...withPolicy(listed, record.spec.network.policy),
    ...(kubernetes && { kubernetes: { ...kubernetes, version: settledVersion(record) } }),
  };
  const [clash] = overlapProblems(spec);
  if (clash)
    throw refusal(
      record,
      `${clash.message}, which stays until its pool is gone. Choose another range, or drop that pool first.`,
    );
  const aim = targetOf(record, wanted);

  const pools = poolsOf(wanted).map((pool) => {
    const earlier = counts.has(pool.name) ? beforeIdentity(record, wanted, pool) : undefined;
    const next = earlier
      ? poolRecordFor(wanted, pool, catalogue, { earlier })
      : addedPool(record, wanted, pool, catalogue);
    const now = earlier ?? next;
    const hasNoVms = pool.role === 'gateway' && pool.count === 0;
    const differs = !hasNoVms && idOf(now.template) !== idOf(next.template);
    const own = nodes.filter((node) => node.pool === pool.name);
    const crowded =
      stableJson(now.zones) === stableJson(next.zones)
        ? own.flatMap(({ name }) => (record.scaling?.move?.includes(name) ? name : []))
        : crowdedOf(own, next.zones, pool.count);
    const moves = own.some((node) => isMisplaced(node, { zones: next.zones, crowded }));
    const start: PoolRecord = differs ? { ...next, template: now.template } : next;
    return { pool, next, start, crowded, rolls: differs || moves || isDue(pool, next.template) };
  });

  function isDue({ name, version = aim.version }: Pool, template: Template): boolean {
    if (template.kubernetes && template.kubernetes.version !== version) return true;
    if (name === MASTER_POOL && kubernetes && (aim.kubeadm ?? settledVersion(record) !== version))
      return true;
    // Nodes with an image that the provider has retired are stale too, but nobody asked to replace them. So stale
    // nodes roll a pool only if an upgrade is unfinished.
    const id = idOf(template);
    return (
      Boolean(record.upgrade) && nodes.some(({ pool, templateId = id }) => pool === name && templateId !== id)
    );
  }

  const each = (part: 'start' | 'next'): ClusterRecord['pools'] => ({
    ...record.pools,
    ...Object.fromEntries(pools.map((entry) => [entry.pool.name, entry[part]])),
  });

  return {
    start: {
      spec,
      pools: each('start'),
      scaling: {
        ...scalingBetween({ ...record, spec: present }, spec),
        move: pools.flatMap(({ crowded }) => crowded),
        ...(hasInventory(wanted) && { removeLater: droppedHosts(record, wanted).map(({ name }) => name) }),
      },
    },
    target: { ...record, spec, pools: each('next') },
    scope: pools.filter(({ rolls }) => rolls).map(({ pool }) => pool.name),
    aim,
    pins: Object.fromEntries(wanted.pools.flatMap(({ name, version }) => (version ? [[name, version]] : []))),
  };
}

function targetOf(record: ClusterRecord, { kubernetes }: ClusterSpec): UpgradeTarget {
  if (!kubernetes) return {};
  const { version, kubeadm } = kubernetes;
  // The secure defaults are kubeadm settings too, which no rollback may take away.
  const settingsOf = (each: KubernetesSpec): string => stableJson([each.kubeadm, each.secureDefaults]);
  // An unfinished apply may have stored kubeadm settings in the cluster that differ from the templates'.
  const isStored =
    !record.upgrade?.aim.kubeadm && settingsOf(kubernetes) === settingsOf(kubernetesOf(record));
  return { version, ...(!isStored && { kubeadm }) };
}

/** Gives every pool its final count. Dropped pools stay in the spec, at 0, until their nodes are gone. */
export function shrunk(record: ClusterRecord, wanted: ClusterSpec): Amendment {
  const counts = new Map(poolsOf(wanted).map(({ name, count }) => [name, count]));
  const counted = withEachPool(record.spec, ({ name }) =>
    counts.has(name) ? { count: counts.get(name) } : { count: 0, autoscaling: undefined },
  );
  const dropped = record.spec.pools.map(({ name }) => name).filter((name) => !counts.has(name));
  const spec = withListsFitted(counted, inventoryOf(wanted));
  return { spec, scaling: { ...scalingBetween(record, spec), dropped } };
}

/** The pools of agents that an apply is about. One that changes nothing is there to fix them all. */
export function poolsNeeded(changes: SpecChange[], rolloutPlan: RolloutPlan): string[] | undefined {
  const changed = changes.flatMap(({ field }) => /^pools\.([^.]+)/.exec(field)?.[1] ?? []);
  return changes.length > 0 ? [...new Set([...changed, ...poolsOn(rolloutPlan)])] : undefined;
}

export function applied({ pools }: ClusterRecord, wanted: ClusterSpec): Amendment {
  const kept = new Set(poolsOf(wanted).map(({ name }) => name));
  return {
    spec: withoutPoolVersions(wanted),
    pools: Object.fromEntries(Object.entries(pools).filter(([name]) => kept.has(name))),
    upgrade: null,
    partlyOff: false,
  };
}
