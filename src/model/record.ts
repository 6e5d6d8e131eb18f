import { SlipwayError } from './errors';
import { MASTER_POOL } from './names';
import { poolNamed } from './pools';
import type { Template } from './pools';
import type { OperationType, Outcome } from './progress';
import type { Rollout } from './rollout';
import type { ClusterSpec } from './spec';
import { newest } from './versions';

const RECENT_OPERATIONS = 20;

export interface PoolRecord {
  zones: string[];
  /** What new nodes of the pool are made from. */
  template: Template;
  /** What a rollback returns to. */
  previousTemplate?: Template;
  /** The `since` of the upgrade that last changed the template. */
  changedIn?: number;
}

/** What an upgrade was asked for. */
export interface Aim {
  version?: string;
  via?: string[];
  image?: string;
  etcd?: string;
  pools?: string[];
  nodes?: string[];
  replaceAll?: boolean;
}

/** An unfinished upgrade, and what it has chosen, so that a second run neither starts over nor chooses again. */
export interface Upgrade {
  aim: Aim;
  /** The epoch of its first run. */
  since: number;
  patches: string[];
  imageVersion?: string;
  /** Nodes of earlier epochs are replaced, stale or not. */
  replaceBefore?: number;
  cancelled?: boolean;
}

export interface Holder {
  workflowId: string;
  runId: string;
  /** Stays the same when the holder continues as new. */
  firstRunId: string;
  /** The run from which this one continued. */
  previousRunId?: string;
  type: OperationType;
  startedAt: string;
}

export interface PastOperation extends Pick<Holder, 'workflowId' | 'type' | 'startedAt'> {
  outcome: Outcome | 'abandoned';
  endedAt: string;
  left: string[];
}

/** What cannot be read from Azure or the cluster. It holds no secret and nothing per node. */
export interface ClusterRecord {
  formatVersion: 1;
  id: string;
  subscriptionId: string;
  spec: ClusterSpec;
  revision: number;
  lifecycle: 'creating' | 'created' | 'deleting' | 'deleted';
  pools: Record<string, PoolRecord>;
  /** The newest API server that has run. Once set, the cluster has data and is never initialised again. */
  reachedVersion?: string;
  publicApiAddress?: string;
  upgrade?: Upgrade | null;
  /** The `since` of the last upgrade that began. */
  lastUpgrade?: number;
  /** The holder's settings, where they are not the spec's. They go with its lease. */
  rollouts?: Record<string, Rollout>;
  epoch: number;
  holder?: Holder;
  operations: PastOperation[];
}

export type Amendment = Partial<
  Pick<
    ClusterRecord,
    | 'spec'
    | 'lifecycle'
    | 'pools'
    | 'reachedVersion'
    | 'publicApiAddress'
    | 'upgrade'
    | 'lastUpgrade'
    | 'rollouts'
  >
>;

/** The right to change a cluster. A run revived by Reset has another run ID, and so does not have it. */
export interface Lease {
  cluster: string;
  epoch: number;
  runId: string;
}

export interface Claim {
  holder: Holder;
  /** The epoch of a holder that the claimant has seen to be closed. */
  succeeds?: number;
}

export interface Release {
  lease: Lease;
  outcome: Outcome;
  left: string[];
}

export function clusterNotFound(cluster: string, namespace: string): SlipwayError {
  return new SlipwayError(
    'ClusterNotFound',
    `There is no cluster ${cluster} in Temporal namespace ${namespace}. Check the name and the namespace.`,
  );
}

export function leaseLost(cluster: string): SlipwayError {
  return new SlipwayError(
    'LeaseLost',
    `This run does not hold cluster ${cluster}: it was reset, or another operation took over. Start the operation afresh.`,
  );
}

export function holds(record: ClusterRecord, { epoch, runId }: Lease): boolean {
  return record.epoch === epoch && record.holder?.runId === runId;
}

export function assertHolds(record: ClusterRecord, lease: Lease): void {
  if (!holds(record, lease)) throw leaseLost(lease.cluster);
}

export function claimed(record: ClusterRecord, { holder, succeeds }: Claim): ClusterRecord {
  const current = record.holder;
  if (current && [holder.runId, holder.previousRunId].includes(current.runId)) return { ...record, holder };
  // Only an operation's first run may begin a lease; any other has been reset or has lost it.
  if (holder.runId !== holder.firstRunId) throw leaseLost(record.spec.name);
  if (current && succeeds !== record.epoch) {
    throw new SlipwayError(
      'ClusterBusy',
      `Cluster ${record.spec.name} is held by the ${current.type} operation ${current.workflowId}. Wait for it to end, or cancel it.`,
    );
  }
  return { ...ended(record, 'abandoned', [], holder.startedAt), epoch: record.epoch + 1, holder };
}

export function released(
  record: ClusterRecord,
  { lease, outcome, left }: Release,
  now: string,
): ClusterRecord {
  return holds(record, lease) ? ended(record, outcome, left, now) : record;
}

function ended(
  { holder, ...record }: ClusterRecord,
  outcome: PastOperation['outcome'],
  left: string[],
  endedAt: string,
): ClusterRecord {
  if (!holder) return record;
  const { workflowId, type, startedAt } = holder;
  const operations = [...record.operations, { workflowId, type, startedAt, endedAt, outcome, left }];
  return { ...record, rollouts: undefined, operations: operations.slice(-RECENT_OPERATIONS) };
}

export function amended(record: ClusterRecord, lease: Lease, amendment: Amendment): ClusterRecord {
  assertHolds(record, lease);
  const specChanged = amendment.spec && JSON.stringify(amendment.spec) !== JSON.stringify(record.spec);
  return { ...record, ...amendment, revision: record.revision + (specChanged ? 1 : 0) };
}

export function poolRecord(record: ClusterRecord, pool: string): PoolRecord {
  const found = record.pools[pool];
  if (!found)
    throw new SlipwayError('Failed', `The record of cluster ${record.spec.name} has no pool ${pool}.`);
  return found;
}

/** The Kubernetes settings that new nodes of a pool get. */
export function kubernetesOf(record: ClusterRecord, pool = MASTER_POOL): ClusterSpec['kubernetes'] {
  return poolRecord(record, pool).template.kubernetes ?? record.spec.kubernetes;
}

export function rolloutOf({ spec, rollouts = {} }: ClusterRecord, pool: string): Rollout {
  return (Object.hasOwn(rollouts, pool) && rollouts[pool]) || poolNamed(spec, pool).rollout;
}

/** Upgrade and scale need a cluster whose create has finished and whose delete has not begun. */
export function assertCreated({ lifecycle, spec }: ClusterRecord): void {
  if (lifecycle === 'created') return;
  throw new SlipwayError(
    'InvalidInput',
    lifecycle === 'creating'
      ? `Cluster ${spec.name} is only partly created. Run create again to finish it, or delete it.`
      : `Cluster ${spec.name} is partly deleted. Run delete again to finish that.`,
  );
}

/** Notes that API servers of these versions have run. */
export function reaching({ reachedVersion }: ClusterRecord, versions: string[]): Amendment {
  return { reachedVersion: newest([...versions, ...(reachedVersion === undefined ? [] : [reachedVersion])]) };
}
