import { openRequests } from '../cluster/desired-state';
import { followsRequests } from '../cluster/holder';
import type { NodeState } from '../cluster/node';
import { rolloutPolicyOf } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import type { PoolRequest } from '../cluster/requested';
import type { BackOff } from '../cluster/upkeep-record';
import { LISTED, someOf } from '../common/errors';
import { membershipOf } from '../kubernetes/nodes';
import type { PoolSpec } from '../spec/cluster-spec';
import { withinRange } from '../spec/upkeep-schema';
import type { Autoscaling } from '../spec/upkeep-schema';
import { growthFor } from './growth';
import type { Attempts, Candidate } from './growth';
import type { Scene } from './scene';
import { unneededNodes } from './shrinking';

export const AUTOSCALING_TIMES = {
  /** A node goes once it has been unneeded for this long, and no pool has grown for as long. */
  unneeded: '10m',
  /** A pool that could not grow, or not shrink, is left alone for this long. */
  backOff: '10m',
  /** The scheduler has this long to use a new node. */
  settle: '1m',
};

const MOST_EMPTY_AT_ONCE = 10;

/** What the autoscaler keeps from one look to the next. */
export interface Memory {
  attempts: Attempts;
  unneededSince: Record<string, number>;
  grewAt: number;
  /** When each pool was last put in order. */
  tidiedAt: Record<string, number>;
}

export const NO_MEMORY: Memory = { attempts: {}, unneededSince: {}, grewAt: 0, tidiedAt: {} };

export interface Decision extends Pick<PoolRequest, 'remove' | 'growIn'> {
  pool: string;
  count: { from: number; to: number };
  why: string;
}

export interface Verdict {
  decision?: Decision;
  holds: string[];
  memory: Memory;
}

export interface Circumstances {
  now: number;
  milliseconds(duration: string): number;
  /** The nodes whose disks hold local data. */
  withData: string[];
  newNodes: Map<string, Candidate['newNodes']>;
  /** The nodes as the provider has them. They are read only if a pool `looksUntidy`. */
  nodes?: NodeState[];
}

export type ScaledPool = PoolSpec & { autoscaling: Autoscaling };

export function scaledPools({ spec }: ClusterRecord): ScaledPool[] {
  return spec.pools.filter((pool): pool is ScaledPool => pool.autoscaling !== undefined);
}

export function whyAutoscalerRests(record: ClusterRecord): string | undefined {
  const { holder, lifecycle, stopped, partlyOff, restore } = record;
  if (holder && !followsRequests(holder.type)) return `It waits for the ${holder.type} ${holder.workflowId}.`;
  if (stopped || partlyOff) return 'The cluster is stopped, wholly or in part.';
  return lifecycle !== 'created' || restore
    ? 'A create or a restore is unfinished. Run that again.'
    : undefined;
}

/** A rollout needs room for the pods that it moves, in any pool, and has its own idea of which nodes are to go. */
function isRolling({ upgrade, holder, rollouts }: ClusterRecord): boolean {
  return Boolean(upgrade && !upgrade.cancelled) || (holder !== undefined && rollouts !== undefined);
}

/** Whether nodes are being added to a pool or removed from it, for anyone. */
function isChanging(record: ClusterRecord, pool: string): boolean {
  const { holder, scaling } = record;
  const { from, to } = (holder && !scaling?.isLeftOver && scaling?.counts[pool]) || {};
  return openRequests(record).has(pool) || from !== to;
}

/** Whether Kubernetes shows a pool with other than its count of nodes in service, although nobody is at work on it. */
export function looksUntidy(record: ClusterRecord, { places }: Scene, { name, count }: ScaledPool): boolean {
  if (isChanging(record, name) || (record.holder && isRolling(record))) return false;
  const own = places.filter(({ pool }) => pool === name).map(({ node }) => membershipOf(node));
  return (
    own.length !== count ||
    own.some(({ ready, joinStage, retirement }) => !ready || joinStage !== 'valid' || retirement)
  );
}

export function decide(record: ClusterRecord, scene: Scene, earlier: Memory, given: Circumstances): Verdict {
  const { now } = given;
  const candidates = scaledPools(record).map((pool) => candidateOf(record, scene, pool, given));
  const settleMs = given.milliseconds(AUTOSCALING_TIMES.settle);
  const { add, holds, attempts } = growthFor(scene, candidates, earlier.attempts, { now, settleMs });

  const tidying = tidyingOf(record, scene, earlier, given);
  if (tidying) {
    const memory = { ...earlier, tidiedAt: { ...earlier.tidiedAt, [tidying.pool]: now } };
    return { decision: tidying, holds, memory };
  }
  const memory = { ...earlier, attempts };
  if (!add) return shrinkingOf(record, scene, { holds, memory }, given);
  const { pool, nodes, zones, pods } = add;
  const { count = 0 } = scaledPools(record).find(({ name }) => name === pool) ?? {};
  const { from = count } = openRequests(record).get(pool)?.count ?? {};
  const why = `Pool ${pool} grows from ${count} to ${count + nodes} nodes, for pod ${someOf(pods)}.`;
  const decision = { pool, count: { from: Math.min(from, count), to: count + nodes }, growIn: zones, why };
  return { decision, holds, memory: { ...memory, grewAt: now, unneededSince: {} } };
}

function backOffOf(
  record: ClusterRecord,
  pool: string,
  direction: BackOff['direction'],
  now: number,
): string | undefined {
  const backOff = record.autoscaler?.backOffs.findLast(
    (each) => each.pool === pool && each.direction === direction && Date.parse(each.until) > now,
  );
  return (
    backOff &&
    `pool ${pool} could not ${direction}, and is tried again at ${backOff.until} (${backOff.reason})`
  );
}

function candidateOf(
  record: ClusterRecord,
  { places }: Scene,
  { name, count, autoscaling }: ScaledPool,
  { now, newNodes }: Circumstances,
): Candidate {
  const request = openRequests(record).get(name);
  const backOff = backOffOf(record, name, 'grow', now);
  const isOthers = isChanging(record, name) && !request?.isAutomatic;
  const present = places.filter(
    ({ pool, node }) => pool === name && membershipOf(node).joinStage === 'valid',
  ).length;
  return {
    pool: name,
    coming: isChanging(record, name) && !backOff ? Math.max(0, count - present) : 0,
    room: autoscaling.max - count,
    whyNot: backOff ?? (isOthers ? `another operation is changing the count of pool ${name}` : undefined),
    newNodes: newNodes.get(name) ?? [],
  };
}

/**
 * Brings a pool's count to the nodes that really serve, after an eviction or a change that was cut short. Its dead
 * nodes then go, and are replaced only if the minimum or some pod needs that.
 */
function tidyingOf(
  record: ClusterRecord,
  scene: Scene,
  { tidiedAt }: Memory,
  given: Circumstances,
): Decision | undefined {
  const { now, nodes, withData } = given;
  if (!nodes || isRolling(record)) return undefined;
  for (const pool of scaledPools(record)) {
    const { name, count, autoscaling } = pool;
    const isTooSoon = now - (tidiedAt[name] ?? 0) < given.milliseconds(AUTOSCALING_TIMES.backOff);
    if (isTooSoon || backOffOf(record, name, 'grow', now) || !looksUntidy(record, scene, pool)) continue;
    const own = nodes.filter((node) => node.pool === name);
    const kept = own.filter(
      (node) =>
        withData.includes(node.name) ||
        (node.vm === 'running' && node.joinStage === 'valid' && node.retirement !== 'leaving'),
    );
    const to = withinRange(kept.length, autoscaling);
    if (to === count && own.length === to && own.every(({ retirement }) => !retirement) && kept.length === to)
      continue;
    // A surplus above the maximum is a person's to explain.
    if (to < kept.length) continue;
    const why = `Pool ${name} has ${kept.length} nodes that run, where its count is ${count}. It goes to ${to}, and what is dead or unfinished is cleared.`;
    return { pool: name, count: { from: kept.length, to }, why };
  }
  return undefined;
}

function shrinkingOf(
  record: ClusterRecord,
  scene: Scene,
  { holds, memory }: Verdict,
  given: Circumstances,
): Verdict {
  const { now, withData } = given;
  const pools = scaledPools(record).filter(({ count, autoscaling }) => count > autoscaling.min);
  if (pools.length > 0 && isRolling(record))
    return {
      holds: [...holds, 'No pool shrinks while a rollout is unfinished.'],
      memory: { ...memory, unneededSince: {} },
    };
  // The pods of a node that is being removed have not taken their room elsewhere yet.
  if (
    record.spec.pools.some(({ name }) => isChanging(record, name) && !openRequests(record).get(name)?.repair)
  )
    return { holds, memory };

  const backOffs = pools.flatMap(({ name }) => backOffOf(record, name, 'shrink', now) ?? []);
  const { unneeded, holds: kept } = unneededNodes(
    scene,
    pools
      .filter((pool) => !backOffOf(record, pool.name, 'shrink', now) && !isChanging(record, pool.name))
      .filter((pool) => scene.places.filter((place) => place.pool === pool.name).length === pool.count)
      .map(({ name, count, autoscaling }) => ({
        pool: name,
        spare: count - autoscaling.min,
        policy: rolloutPolicyOf(record, name),
      })),
    withData,
  );
  const unneededSince = Object.fromEntries(
    unneeded.map(({ node }) => [node, memory.unneededSince[node] ?? now]),
  );
  const goesAt = (node: string): number =>
    Math.max(unneededSince[node] ?? now, memory.grewAt) + given.milliseconds(AUTOSCALING_TIMES.unneeded);
  const due = unneeded.filter(({ node }) => goesAt(node) <= now);
  const waiting = unneeded.filter((each) => !due.includes(each)).map(({ node }) => node);
  const verdict = {
    holds: [
      ...holds,
      ...backOffs.map((why) => `No node is removed, as ${why}.`),
      ...kept.slice(0, LISTED),
      ...(waiting.length > 0
        ? [`Node ${someOf(waiting)} is not needed, and goes if that lasts ${AUTOSCALING_TIMES.unneeded}.`]
        : []),
    ],
    memory: { ...memory, unneededSince },
  };
  const [first] = due;
  if (!first) return verdict;
  const empty = due
    .filter(({ pool, isEmpty }) => pool === first.pool && isEmpty)
    .slice(0, MOST_EMPTY_AT_ONCE);
  const remove = (first.isEmpty ? empty : [first]).map(({ node }) => node);
  const { count: from = 0 } = pools.find(({ name }) => name === first.pool) ?? {};
  const to = from - remove.length;
  const why = `Pool ${first.pool} shrinks from ${from} to ${to} nodes, as ${someOf(remove)} has been ${first.isEmpty ? 'empty' : 'less than half used, with room for its pods elsewhere,'} for ${AUTOSCALING_TIMES.unneeded}.`;
  return { ...verdict, decision: { pool: first.pool, count: { from, to }, remove, why } };
}
