import groupBy from 'lodash/groupBy';
import sum from 'lodash/sum';
import { withSettledCounts } from '../cluster/desired-state';
import { isAutomatic } from '../cluster/holder';
import { isServing } from '../cluster/node';
import type { NodeState, Observation } from '../cluster/node';
import { isBeingRestored, kubernetesOf } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { LISTED, someOf } from '../common/errors';
import { MASTER_POOL, poolOf } from '../common/names';
import { describeLocalData } from '../kubernetes/local-data';
import type { LocalData } from '../kubernetes/local-data';
import type { Goal, Work } from '../planner/types';
import { poolsOf } from '../spec/cluster-spec';
import { nodesIn } from '../spec/rollout-policy';

/** Auto-repair's assessment of a cluster. */
export interface RepairDiagnosis {
  /** The names of unhealthy nodes, plus `pool NAME` for each pool that is short of nodes. */
  unhealthy: string[];
  /** If set, the reason why nothing is repaired, even if nodes are unhealthy. */
  skipReason?: string;
  /** For unhealthy nodes that are left out of `unhealthy`, the reason why. */
  leftAlone?: string[];
}

/** Why auto-repair is at rest for a reason that is no news to anyone. */
export function whyAtRest({ spec, stopped, partlyOff }: ClusterRecord): string | undefined {
  if (!spec.autoRepair) return 'Auto-repair is off.';
  return stopped || partlyOff ? 'It is stopped, wholly or in part.' : undefined;
}

/** Whether an operation that a person has started, or `autoUpgrade`, holds the lease. */
function isInHand({ holder }: ClusterRecord): boolean {
  return holder !== undefined && !isAutomatic(holder.type);
}

/** A repair brings its pool to the record's count and template, and must not go on with what a person has left. */
export function whyUnfinished(record: ClusterRecord): string | undefined {
  const { lifecycle, upgrade, scaling } = record;
  const isLeft = Boolean(scaling) || (upgrade && !upgrade.cancelled) || isBeforeHop(record);
  return lifecycle !== 'created' || isBeingRestored(record) || (isLeft && !isInHand(record))
    ? 'Another operation is unfinished. Run that again.'
    : undefined;
}

/** The next master would be the first of a new version, from which there may be no way back. */
function isBeforeHop(record: ClusterRecord): boolean {
  return record.spec.kubernetes !== undefined && kubernetesOf(record).version !== record.reachedVersion;
}

/** `data` is the local data on the disks of the unhealthy nodes. */
export function diagnoseNodes(
  record: ClusterRecord,
  observation: Observation,
  data: LocalData[] = [],
): RepairDiagnosis {
  const { nodes, unreachable } = observation;
  if (unreachable) return { unhealthy: [], skipReason: unreachable.reason };
  // What the lease's holder is in the middle of is its own concern.
  const isHolders = ({ joinStage, retirement }: NodeState): boolean =>
    record.holder !== undefined && (joinStage !== 'valid' || retirement !== undefined);
  const mayBeRepaired = (pool: string): boolean => pool !== MASTER_POOL || !isBeforeHop(record);
  const short = poolsOf(withSettledCounts(record)).filter(
    ({ name, count }) => mayBeRepaired(name) && nodes.filter(({ pool }) => pool === name).length < count,
  );
  const leftAlone = whyDataHolds(record, data);
  // Masters are reconciled one at a time, so a repair cannot skip one that holds local data.
  const holdsAMaster = data.some(({ node }) => poolOf(record.spec.name, node) === MASTER_POOL);
  const skipReason =
    whyTooMany(record, nodes) ??
    whyNoMasterMayGo(
      record,
      nodes.filter((node) => !isHolders(node) || isServing(node)),
    ) ??
    (holdsAMaster ? leftAlone.join(' ') : undefined);
  if (skipReason) return { unhealthy: [], skipReason };
  const unhealthy = nodes
    .filter((node) => mayBeRepaired(node.pool) && !isHolders(node))
    .filter((node) => needsRepair(node) && !data.some((each) => each.node === node.name))
    .map(({ name }) => name);
  return {
    unhealthy: [...unhealthy, ...short.map(({ name }) => `pool ${name}`)],
    ...(leftAlone.length > 0 && { leftAlone }),
  };
}

/** A node that was never validated also needs repair: an earlier repair left it half made. */
export function needsRepair(node: NodeState): boolean {
  return !isServing(node) || node.joinStage !== 'valid';
}

export function whyDataHolds({ spec }: ClusterRecord, data: LocalData[]): string[] {
  return [...new Set(data.map(({ node }) => node))].slice(0, LISTED).map((name) => {
    const held = someOf(data.filter(({ node }) => node === name).map(describeLocalData));
    return `Auto-repair leaves node ${name} alone, as its disk holds ${held}. Bring it back, or replace it with: slipway upgrade ${spec.name} --node ${name}`;
  });
}

/** Hides these nodes from the planner, and lowers their pools' counts so that no replacements are created. */
export function excludingNodes(
  names: string[],
  goal: Goal,
  observation: Observation,
): { goal: Goal; observation: Observation } {
  const passed = observation.nodes.filter(({ name }) => names.includes(name));
  const pools = goal.pools.map((pool) => ({
    ...pool,
    count: Math.max(0, pool.count - passed.filter((node) => node.pool === pool.name).length),
  }));
  return {
    goal: { ...goal, pools },
    observation: { ...observation, nodes: observation.nodes.filter((node) => !passed.includes(node)) },
  };
}

/**
 * With too many unhealthy nodes, the cause is probably the network, a zone or the control plane, and new
 * nodes would not help. A spot VM that is off or gone was only evicted, and says nothing of that.
 */
function whyTooMany(record: ClusterRecord, nodes: NodeState[]): string | undefined {
  const { spec, holder } = record;
  const pools = poolsOf(withSettledCounts(record));
  const isAccountedFor = (node: NodeState): boolean =>
    isServing(node) || (holder !== undefined && isInHand(record) && node.retirement !== undefined);
  const lacking = pools.map(({ name, count, spot }) => {
    const own = nodes.filter(({ pool }) => pool === name);
    return spot
      ? own.filter((node) => node.vm === 'running' && node.joinStage === 'valid' && !isAccountedFor(node))
          .length
      : Math.max(0, count - own.filter(isAccountedFor).length);
  });
  const [unhealthy, all] = [sum(lacking), sum(pools.map(({ count }) => count))];
  const most = nodesIn(spec.autoRepair?.maxUnhealthy ?? 0, all);
  return unhealthy > most
    ? `${unhealthy} of its ${all} nodes are unhealthy or missing, and autoRepair.maxUnhealthy allows ${most}.`
    : undefined;
}

/**
 * An unhealthy master whose VM runs may still vote in etcd, or recover. It is switched off only if the other
 * voters are all healthy and keep the quorum without it.
 */
function whyNoMasterMayGo({ profile }: ClusterRecord, nodes: NodeState[]): string | undefined {
  const voters = nodes.filter(({ pool, member }) => pool === MASTER_POOL && member?.voting);
  const unhealthy = voters.filter((node) => !isServing(node));
  const isSpared = unhealthy.length === 1 && voters.length >= 3;
  return profile.quorum && !isSpared && unhealthy.some(({ vm }) => vm === 'running')
    ? `Master ${someOf(unhealthy.map(({ name }) => name))} is unhealthy, and etcd cannot safely spare it.`
    : undefined;
}

/** The overdue unhealthy nodes whose VMs still run. The planner treats a node as dead only once its VM is off. */
export function toSwitchOff(nodes: NodeState[], overdue: string[], { running, retrying }: Work): NodeState[] {
  const busy = new Set(
    [...running, ...retrying.filter(({ action }) => action !== 'stop')].map(({ node }) => node),
  );
  const isMasterBusy = running.some(({ pool }) => pool === MASTER_POOL);
  return nodes.filter(
    (node) =>
      overdue.includes(node.name) &&
      !busy.has(node.name) &&
      !(node.pool === MASTER_POOL && isMasterBusy) &&
      node.vm === 'running' &&
      node.joinStage !== 'unjoined' &&
      !isServing(node),
  );
}

/** Why a repair that has begun must stop. It is judged again for each plan, as more nodes may have failed since. */
export function whyRepairStops(
  record: ClusterRecord,
  pool: string,
  { nodes, unreachable }: Observation,
  data: LocalData[],
  toBeSwitchedOff: NodeState[],
): string | undefined {
  const why =
    whyAtRest(record) ?? whyUnfinished(record) ?? (unreachable ? undefined : whyTooMany(record, nodes));
  if (why ?? pool !== MASTER_POOL) return why;
  if (isBeforeHop(record)) return 'The masters are about to get a new version.';
  const held = data.filter(({ node }) => poolOf(record.spec.name, node) === MASTER_POOL);
  if (held.length > 0) return whyDataHolds(record, held).join(' ');
  return toBeSwitchedOff.length > 0 ? whyNoMasterMayGo(record, nodes) : undefined;
}

/** Groups the entries of `RepairDiagnosis.unhealthy` by their pools. */
export function byPool(cluster: string, unhealthy: string[]): Record<string, string[]> {
  return groupBy(unhealthy, (entry) => poolOf(cluster, entry) ?? entry.replace(/^pool /, ''));
}
