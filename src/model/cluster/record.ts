import omit from 'lodash/omit';
import type { Components } from '../common/components';
import { SlipwayError } from '../common/errors';
import { MASTER_POOL } from '../common/names';
import { newest } from '../common/versions';
import { poolNamed } from '../spec/cluster-spec';
import type { ClusterSpec, KubernetesSpec } from '../spec/cluster-spec';
import type { FlavorProfile } from '../spec/flavor-profile';
import type { ListedHost } from '../spec/inventory-schema';
import type { ProviderRecord } from '../spec/provider-section';
import type { RolloutPolicy } from '../spec/rollout-policy';
import { ETCD_DISK_GB } from '../spec/schema';
import type { Backup } from './backups';
import type { Expiry } from './certificates';
import { withClaimChanges } from './claims';
import type { ClaimChanges, Claims } from './claims';
import type { ClusterState, Condition } from './conditions';
import type { Guest, LeaseHolder, PastOperation } from './holder';
import type { Origin } from './origin';
import type { Requested } from './requested';
import { isLongPast } from './revocations';
import type { Revocation } from './revocations';
import { installed } from './template';
import type { InstalledKubernetes, Template } from './template';
import { upkeepNoted } from './upkeep-record';
import type { UpkeepNote, UpkeepRecord } from './upkeep-record';

export interface PoolRecord {
  zones: string[];
  /** The zones that the spec allowed when `zones` was computed. */
  narrowedTo?: string[];
  /** The template for the pool's new nodes. */
  template: Template;
  /** The template that a rollback returns to. */
  previousTemplate?: Template;
  /** The `since` of the upgrade that last changed the template. */
  changedIn?: number;
  /** That upgrade was asked for an image, so its rollback needs new nodes even in place. */
  wasReimaged?: true;
}

/** What an upgrade was asked to change. */
export interface UpgradeTarget {
  version?: string;
  via?: string[];
  image?: string;
  etcd?: string;
  pools?: string[];
  nodes?: string[];
  replaceAll?: boolean;
  /** Apply only: kubeadm's settings, which must be stored in the cluster before any node is replaced. */
  kubeadm?: KubernetesSpec['kubeadm'];
}

/** An unfinished upgrade and the versions that it chose, so that a second run resumes with the same choices. */
export interface Upgrade {
  aim: UpgradeTarget;
  /** The epoch of its first run. */
  since: number;
  patches: string[];
  imageVersion?: string;
  /** No person has started it. A new version then does not bring a new image with it, as nobody has chosen one. */
  isUnattended?: boolean;
  /** What it raises the unpinned components to. One that Slipway 0.1.0 began raises none. */
  components?: Components;
  /** Nodes of earlier epochs are replaced, stale or not. */
  replaceBefore?: number;
  cancelled?: boolean;
  /** It turns on NetworkPolicy at its end, and so does an apply that finishes it. */
  enforcesPolicies?: true;
  /** Apply only, until the masters are replaced: what a cancellation restores if no master runs the new settings. */
  undo?: { masters: PoolRecord; lastUpgrade?: number };
}

/** An unfinished change of counts. */
export interface Scaling {
  /** The serialised request, by which a second run recognises that it repeats this one. */
  asked?: string;
  /** `from` is the recorded count, or the number of existing nodes if that was higher. */
  counts: Record<string, { from: number; to: number }>;
  /** The operation that asked for this scaling has ended. */
  isLeftOver?: boolean;
  /** The nodes that were named for removal. */
  remove?: string[];
  /** The hosts that an apply drops, some of which stay listed until its pools shrink. */
  removeLater?: string[];
  /** The nodes to replace in other zones, so that their pools are spread evenly. */
  move?: string[];
  /** The pools that an apply is emptying, in order to drop them. */
  dropped?: string[];
  /** The pools that this scaling added. */
  added?: string[];
  /** The hosts that the spec listed before it. */
  inventory?: { pool: string; listed: ListedHost }[];
}

/** An unfinished restore. */
export interface Restore {
  backup: string;
  /** The epoch of its first run. Masters of earlier epochs are the old ones. */
  since: number;
  /** The old masters whose data is all in a backup. The disks of the other old masters are kept. */
  backedUp?: string[];
  /** The old masters are gone and all the new ones are in place, so other operations may run. */
  hasMasters?: boolean;
  /** An earlier, unfinished restore whose first master had served. It applies again if this restore is undone. */
  supersedes?: Restore;
}

/** The state that cannot be read from the provider or the cluster. It holds no secrets, and nothing per VM. */
export interface ClusterRecord extends ProviderRecord, UpkeepRecord {
  formatVersion: number;
  id: string;
  profile: FlavorProfile;
  /** Where the spec and the pools' templates differ, the templates win: see `current-spec.ts`. */
  spec: ClusterSpec;
  revision: number;
  /** Rises with each significant change, so that an outdated copy of the record is detected: see `owner.ts`. */
  generation?: number;
  /** The epoch of the last operation that created, reconciled or removed a node. */
  changedNodesIn?: number;
  /** The master that last began to join. kubeadm may still be running there, so no other begins before it has ended. */
  joining?: string;
  /** The pools whose counts were lowered by unfinished operations. Cleared once every pool is reconciled. */
  trimming?: string[];
  /** This record is outdated: the cluster has nodes that a later copy of the record created. */
  isBehind?: boolean;
  lifecycle: 'creating' | 'created' | 'deleting' | 'deleted';
  /** Someone else built the cluster, so deleting it needs a confirmation of its own. */
  wasTakenOver?: boolean;
  /** The cluster is on its way into Slipway's hands or out of them, and no other operation may change it. */
  unfinished?: 'takeover' | 'release' | null;
  /** A stop has begun, and no start has followed. Nodes that are off must then not be treated as dead. */
  stopped?: boolean;
  /** A start or an adoption found VMs that stay off. Only a confirmed apply replaces them. */
  partlyOff?: boolean;
  /** A delete has already run the flavor's unconfigure hook. A repeated delete may no longer reach the hosts. */
  unconfigured?: boolean;
  pools: Record<string, PoolRecord>;
  /** For a spec with an inventory: the hosts that the cluster has. */
  claims?: Claims;
  /** The newest API server that has run. Once set, the cluster has data and is never initialised again. */
  reachedVersion?: string;
  publicApiAddress?: string;
  /** Set if the provider picked the address, which it does in an existing subnet. */
  privateApiAddress?: string;
  /** The address ranges of an existing network, and of its subnets for the gateways and the masters. */
  borrowedRanges?: Record<'vnet' | 'gateway' | 'master', string[]>;
  /** The conditions as last seen, kept for their transition times. */
  conditions?: Condition[];
  /** What the last probe found, unless an operation has since brought every pool to its count. */
  probedState?: ClusterState;
  /** Whether the Temporal namespace had Slipway's search attributes when the last operation began. */
  searchable?: boolean;
  upgrade?: Upgrade | null;
  /** The `since` of the last upgrade that began. */
  lastUpgrade?: number;
  /** The lease holder's rollout policies, where they differ from the spec's. Cleared when the lease is released. */
  rollouts?: Record<string, RolloutPolicy>;
  /** The templates of the holder's next rollout, for nodes that are provisioned early. Cleared with the lease. */
  upcoming?: Record<string, Template>;
  /** The pools that the holder, an apply, is going to remove. Cleared with the lease. */
  dropping?: string[];
  scaling?: Scaling | null;
  restore?: Restore | null;
  /** The `since` of the last restore whose first master has served. */
  restoredIn?: number;
  /** Set if the cluster was created from another's backup. */
  origin?: Origin;
  lastBackup?: Backup;
  /** The earliest expiry last seen. A start relies on this, because it cannot query hosts that are off. */
  certificates?: Expiry;
  revocations?: Revocation[];
  /** The last lease epoch that was given out. */
  epoch: number;
  holder?: LeaseHolder;
  /** The operations that go on without the lease. */
  guests?: Guest[];
  /** Cleared when the lease is released. */
  requested?: Requested;
  operations: PastOperation[];
}

export type Amendment = Partial<
  Pick<
    ClusterRecord,
    | 'formatVersion'
    | 'spec'
    | 'lifecycle'
    | 'unfinished'
    | 'pools'
    | 'claims'
    | 'reachedVersion'
    | 'publicApiAddress'
    | 'privateApiAddress'
    | 'borrowedRanges'
    | 'upgrade'
    | 'lastUpgrade'
    | 'rollouts'
    | 'upcoming'
    | 'dropping'
    | 'scaling'
    | 'restore'
    | 'restoredIn'
    | 'origin'
    | 'certificates'
    | 'stopped'
    | 'partlyOff'
    | 'unconfigured'
    | 'generation'
    | 'changedNodesIn'
    | 'joining'
    | 'isBehind'
    | 'epoch'
  >
>;

/** A record that has never been leased, such as the one with which a create or an adoption begins. */
export function isDraft({ epoch }: ClusterRecord): boolean {
  return epoch === 0;
}

export function generationOf({ generation = 0 }: ClusterRecord): number {
  return generation;
}

/**
 * Marks the record's scaling as left over, for a new operation. An earlier operation's request does not entitle
 * the new one to remove nodes.
 */
export function leftOver({
  scaling,
  trimming = [],
}: ClusterRecord): Pick<ClusterRecord, 'scaling' | 'trimming'> {
  const lowered = Object.entries(scaling?.counts ?? {}).flatMap(([pool, { from, to }]) =>
    to < from ? pool : [],
  );
  const pools = [...new Set([...trimming, ...lowered])];
  return {
    scaling: scaling && { ...scaling, isLeftOver: true },
    ...(pools.length > 0 && { trimming: pools }),
  };
}

/** The change of counts that the lease's holder has itself asked for. */
export function ownScaling({ scaling }: ClusterRecord): Scaling | undefined {
  return scaling && !scaling.isLeftOver ? scaling : undefined;
}

export function poolRecord(record: ClusterRecord, pool: string): PoolRecord {
  const found = record.pools[pool];
  if (!found)
    throw new SlipwayError('Failed', `The record of cluster ${record.spec.name} has no pool ${pool}.`);
  return found;
}

/**
 * The record with the next rollout's templates. Use it only to provision nodes and never to join them, because the
 * masters are not ready for those templates yet.
 */
export function lookingAhead(record: ClusterRecord): ClusterRecord {
  const upcoming = Object.entries(record.upcoming ?? {}).map(([name, template]): [string, PoolRecord] => [
    name,
    { ...poolRecord(record, name), template },
  ]);
  return { ...record, pools: { ...record.pools, ...Object.fromEntries(upcoming) } };
}

/** The size of the disk for etcd that a pool's new nodes get, or 0 if they get none. */
export function etcdDiskGbOf(record: ClusterRecord, pool: string): number {
  const { kubernetes, etcdDiskGb = ETCD_DISK_GB } = poolRecord(record, pool).template;
  return kubernetes && pool === MASTER_POOL ? etcdDiskGb : 0;
}

/** The Kubernetes settings that new nodes of a pool get. */
export function kubernetesOf(record: ClusterRecord, pool = MASTER_POOL): InstalledKubernetes {
  return poolRecord(record, pool).template.kubernetes ?? installed(assertHasKubernetes(record));
}

export function assertHasKubernetes({ spec: { name, flavor, kubernetes } }: ClusterRecord): KubernetesSpec {
  if (kubernetes) return kubernetes;
  throw new SlipwayError('InvalidInput', `Cluster ${name} is of flavor ${flavor}, which has no Kubernetes.`);
}

/** The version of the last hop that finished, including its add-ons. */
export function settledVersion(record: ClusterRecord): string {
  return assertHasKubernetes(record).version;
}

export function rolloutPolicyOf({ spec, rollouts = {} }: ClusterRecord, pool: string): RolloutPolicy {
  return (Object.hasOwn(rollouts, pool) && rollouts[pool]) || poolNamed(spec, pool).rollout;
}

/** Whether a restore has abandoned the old masters, and its first new master has not served yet. */
export function isBootstrapping({ restore, restoredIn }: ClusterRecord): boolean {
  return Boolean(restore && restore.since !== restoredIn);
}

/** Until the first master is up, there is no cluster to query or to remove a node from. */
export function hasControlPlane(record: ClusterRecord): boolean {
  return record.reachedVersion !== undefined && !isBootstrapping(record);
}

export function isBeingRestored({ restore }: ClusterRecord): boolean {
  return Boolean(restore && !restore.hasMasters);
}

/** Records that API servers of these versions have run. */
export function reaching({ reachedVersion }: ClusterRecord, versions: string[]): Amendment {
  return { reachedVersion: newest([...versions, ...(reachedVersion === undefined ? [] : [reachedVersion])]) };
}

/** The fields of the record that can be written without the lease. */
export type Note = Pick<
  ClusterRecord,
  'conditions' | 'probedState' | 'certificates' | 'lastBackup' | 'revocations'
> &
  UpkeepNote & { claims?: ClaimChanges };

/** A note's revocations and claims are merged into the record's, so that two at once do not lose each other. */
export function noted(
  record: ClusterRecord,
  { revocations, claims, ...note }: Note,
  now: number,
): ClusterRecord {
  const all = revocations && [...(record.revocations ?? []), ...revocations];
  return {
    ...record,
    ...omit(note, 'troubles', 'autoscaler', 'autoUpgrade'),
    ...upkeepNoted(record, note, now),
    ...(claims && { claims: withClaimChanges(record.claims ?? {}, claims) }),
    ...(all && { revocations: all.filter(({ until }) => !isLongPast(until, now)) }),
  };
}
