import { unusableBackup } from '../cluster/backups';
import type { Expiry } from '../cluster/certificates';
import { clusterStopped, refusal } from '../cluster/guards';
import type { Machine } from '../cluster/node';
import {
  isBeingRestored,
  isBootstrapping,
  kubernetesOf,
  poolRecord,
  settledVersion,
} from '../cluster/record';
import type { Amendment, ClusterRecord, Restore } from '../cluster/record';
import { Blocked, SlipwayError, someOf } from '../common/errors';
import { MASTER_POOL } from '../common/names';
import { closed, OR_CONFIRM_DEAD } from '../common/obstacle';
import { minorOf } from '../common/versions';
import type { ClusterSpec } from '../spec/cluster-spec';
import { completeSpec } from '../spec/defaults';
import { hasInventory } from '../spec/inventory';
import type { WrittenSpec } from '../spec/schema';

/**
 * Masters are restored at the newest version that they have run, whatever the backup's version, because agents may
 * run that version already.
 * @see https://kubernetes.io/releases/version-skew-policy/
 */
export function versionToRestoreAt(record: ClusterRecord): string {
  return record.reachedVersion ?? settledVersion(record);
}

/**
 * An API server can read data that was stored by its own minor version or the one before.
 * @see https://kubernetes.io/docs/reference/using-api/deprecation-policy/
 */
export function assertRestorable(record: ClusterRecord, id: string, kubernetesVersion: string): void {
  const version = versionToRestoreAt(record);
  if ([0, 1].includes(minorOf(version) - minorOf(kubernetesVersion))) return;
  throw unusableBackup(
    record.spec.name,
    id,
    `it is of Kubernetes ${kubernetesVersion}, and masters at ${version} can read only their own minor and the one before.`,
  );
}

/** Refuses to restore a cluster that is only switched off, and so has lost nothing, unless a start was tried. */
export function assertNotMerelyOff(record: ClusterRecord, machines: Machine[]): void {
  const power = record.operations.findLast(({ type }) => type === 'stop' || type === 'start');
  if (isBeingRestored(record) || hasInventory(record.spec) || (record.stopped && power?.type === 'start'))
    return;
  const vms = machines.filter(({ vm }) => vm !== 'absent');
  const off = vms.filter(({ vm }) => vm === 'stopped');
  const mastersOff = off.filter(({ pool }) => pool === MASTER_POOL).length;
  const isOff = record.stopped ? mastersOff * 2 > record.spec.masters.count : off.length === vms.length;
  if (isOff && off.length > 0) throw clusterStopped(record.spec.name);
}

/** The record's spec with the masters' hosts that a restore was given, for when the old ones are lost for good. */
export function withMastersOf(record: ClusterRecord, written: WrittenSpec): ClusterSpec {
  const { spec, profile } = record;
  const { hosts, count } = completeSpec(written, profile).masters;
  if (!hosts || !hasInventory(spec))
    throw refusal(record, 'a restore takes a spec only for its masters.hosts, on hosts of your own.');
  const next = { ...spec, masters: { ...spec.masters, hosts, count } };
  // A new master's host may be one that the recorded spec lists as an agent.
  completeSpec(next, profile, spec);
  return next;
}

/** The result of probing etcd on a master whose VM is running. */
export interface EtcdProbe {
  master: string;
  etcd: 'serves' | 'fails' | 'unasked';
  expired?: Expiry;
}

/**
 * Refuses a restore unless etcd is known to be lost. Being unreachable is not proof, and restoring a working
 * cluster would discard every change since the backup.
 */
export function assertLost({ spec }: ClusterRecord, probes: EtcdProbe[]): void {
  const refuse = (why: string): SlipwayError =>
    new SlipwayError('InvalidInput', `Cluster ${spec.name} needs no restore: ${why}`);
  if (probes.some(({ etcd }) => etcd === 'serves'))
    throw refuse(
      `its etcd has a quorum. To go back to a backup all the same, stop ${hasInventory(spec) ? 'the kubelet and etcd on the masters' : "the masters' VMs"} first.`,
    );
  const isMajority = ({ length }: unknown[]): boolean => length * 2 > spec.masters.count;
  if (isMajority(probes) && probes.some(({ expired }) => expired))
    throw refuse(`a master's certificates have expired. Run slipway renew-certificates ${spec.name}.`);
  const silent = probes.filter(({ etcd }) => etcd === 'unasked').map(({ master }) => master);
  if (isMajority(silent) || (silent.length > 0 && silent.length === probes.length))
    throw new Blocked(
      closed(
        `Master ${someOf(silent)} runs but does not answer, so etcd may still have its quorum.`,
        `Check that the worker can reach the cluster. If those masters are lost, stop their VMs. ${OR_CONFIRM_DEAD}`,
      ),
    );
}

/** The running masters whose etcd holds the cluster's state. Excludes a restore's new master until it serves. */
export function mastersToProbe(record: ClusterRecord, machines: Machine[]): Machine[] {
  const before = isBootstrapping(record) ? (record.restore?.since ?? 0) : Infinity;
  return machines.filter(({ epoch, pool, vm }) => pool === MASTER_POOL && vm === 'running' && epoch < before);
}

/** The etcd database on the disk of a master from before the restore. */
export interface Database {
  master: string;
  /** Absent if etcd is not running on that master. */
  revision?: number;
  modifiedAt: string;
}

/** Returns the newest database, or undefined if none is newer than the newest backup. */
export function newestDatabase(
  databases: Database[],
  backup?: { revision?: number; takenAt: string },
): Database | undefined {
  // A member that was cut off long ago has older data than a backup, and must not be restored in its place.
  const isNewer = ({ revision, modifiedAt }: Database): boolean =>
    !backup ||
    (revision !== undefined && backup.revision !== undefined
      ? revision > backup.revision
      : Date.parse(modifiedAt) > Date.parse(backup.takenAt));
  const hasRevisions = databases.every(({ revision }) => revision !== undefined);
  const age = ({ revision = 0, modifiedAt }: Database): number =>
    hasRevisions ? revision : Date.parse(modifiedAt);
  return databases.filter(isNewer).sort((a, b) => age(b) - age(a))[0];
}

/** The masters whose data is certain to be all in a backup taken at revision `stored`. */
export function coveredBy(databases: Database[], stored?: number): string[] {
  return databases.flatMap(({ master, revision }) =>
    revision !== undefined && stored !== undefined && revision <= stored ? master : [],
  );
}

/**
 * Describes a new restore. If an unfinished restore already has a serving master, it is kept in `supersedes`,
 * because the masters that it was to remove may still exist.
 */
export function newRestore(record: ClusterRecord, backup: string, backedUp: string[] = []): Restore {
  const { restore: earlier, epoch: since } = record;
  const served = isBootstrapping(record)
    ? earlier?.supersedes
    : isBeingRestored(record)
      ? earlier
      : undefined;
  return { backup, since, backedUp, ...(served && { supersedes: { ...served, supersedes: undefined } }) };
}

/** Records the restore. Also reverts a hop that no API server reached, as it may be why the masters were lost. */
export function restoreBegun(record: ClusterRecord, restore: Restore): Amendment {
  const version = versionToRestoreAt(record);
  const kubernetes = kubernetesOf(record);
  if (minorOf(kubernetes.version) === minorOf(version)) return { restore };
  const pool = poolRecord(record, MASTER_POOL);
  const template = { ...pool.template, kubernetes: { ...kubernetes, version }, etcdVersion: undefined };
  return { restore, pools: { ...record.pools, [MASTER_POOL]: { ...pool, template } } };
}
