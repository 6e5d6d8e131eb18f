import { activityInfo, cancellationSignal } from '@temporalio/activity';
import { isDeepStrictEqual } from 'node:util';
import { storeLacksBackups } from '../../model/cluster/backup-health';
import { keptOf, parseBackupId } from '../../model/cluster/backups';
import type { Backup, BackupKind } from '../../model/cluster/backups';
import { assertCreated, assertNotBeingRestored, clusterStopped } from '../../model/cluster/guards';
import { mastersToAsk } from '../../model/cluster/node';
import type { Machine } from '../../model/cluster/node';
import { assertHasKubernetes } from '../../model/cluster/record';
import { Blocked, messageOf, SlipwayError } from '../../model/common/errors';
import { MASTER_POOL } from '../../model/common/names';
import { closed } from '../../model/common/obstacle';
import { newest } from '../../model/common/versions';
import { unlessSlipways } from '../../model/kubernetes/control-plane-defaults';
import type { Contents } from '../backups/archive';
import { archiveOf } from '../context/backups';
import { readPki } from '../flavors/k8s/control-plane';
import type { Cluster, HeldCluster } from '../reconcile/cluster';
import { observe, observeMachines } from '../reconcile/observe';
import { withoutSecrets } from '../runtime/redact';

/** The first attempts may fail because a master is just being replaced. */
const ATTEMPTS_BEFORE_FAILING = 4;

/**
 * Takes a backup and prunes old ones, and notes in the record how that went. A scheduled backup skips a cluster whose
 * masters are off, as its data does not change.
 */
export async function takeBackup(
  cluster: Cluster,
  id: string,
  newStore = false,
): Promise<Backup | undefined> {
  const { record, services, name } = cluster;
  const { kind } = parseBackupId(id);
  if (record.stopped && !(await hasRunningMasters(cluster))) {
    if (kind === 'scheduled') return undefined;
    throw clusterStopped(name);
  }
  assertHasKubernetes(record);
  if (kind !== 'adopt') assertCreated(record);
  assertNotBeingRestored(record);
  try {
    return await store(cluster, id, newStore);
  } catch (error) {
    const isLasting = error instanceof SlipwayError || activityInfo().attempt >= ATTEMPTS_BEFORE_FAILING;
    if (isLasting && !cancellationSignal().aborted)
      await services.records.noteTrouble(record, 'backup', withoutSecrets(messageOf(error)).slice(0, 1000));
    throw error;
  }
}

/** A stop that was cancelled, or a start that has not finished, can leave the cluster at work. */
async function hasRunningMasters(cluster: Cluster): Promise<boolean> {
  if ((await cluster.withLiveHolder()).record.holder) return false;
  const masters = (await cluster.provider.listMachines()).filter(({ pool }) => pool === MASTER_POOL);
  const { nodes } = await observeMachines(cluster, masters);
  return 2 * nodes.filter(({ pool, vm }) => pool === MASTER_POOL && vm === 'running').length > masters.length;
}

async function store(cluster: Cluster, id: string, newStore: boolean): Promise<Backup> {
  const { record, services, name } = cluster;
  const archive = archiveOf(cluster);
  const stored = await archive.ids();
  // A volume that is not mounted looks like an empty store, and would fill the worker's own disk unseen.
  if (stored.length === 0 && record.lastBackup && !newStore)
    throw new SlipwayError('Failed', storeLacksBackups(record));
  if (!stored.includes(id))
    await capture(cluster, id).catch(async (error: unknown) => {
      // The next attempt takes the place of the oldest backup, which it would have pushed out anyway.
      if (/ENOSPC|EDQUOT/.test(messageOf(error))) await prune(cluster, parseBackupId(id).kind);
      throw error;
    });
  const backup = await archive.describe(id);
  const { lastBackup, troubles } = await services.records.read(name);
  const isNewest = (lastBackup?.id ?? '') < id;
  if (isNewest || troubles?.backup)
    await services.records.note(record, {
      ...(isNewest && { lastBackup: backup }),
      troubles: { backup: null },
    });
  await prune(cluster);
  return backup;
}

/**
 * Prunes only if this record is the cluster's writer: another owner, or a newer copy of the record, may keep more
 * backups. If the provider cannot be asked, nothing is pruned.
 */
async function prune(cluster: Cluster, toMakeRoomFor?: BackupKind): Promise<void> {
  const { spec, restore } = await cluster.services.records.read(cluster.name);
  if (!(await cluster.whyNotWriter().catch(messageOf)))
    await archiveOf(cluster).prune(keptOf(spec.backups.keep, toMakeRoomFor), restore?.backup);
}

async function capture(cluster: Cluster, id: string): Promise<void> {
  const { record, hosts } = cluster;
  const { nodes, unreachable } = await observe(cluster);
  // Use the newest master, because it is the last to be replaced. A list may not show its host key yet.
  const master = mastersToAsk(nodes).findLast((node) => node.joinStage !== 'unjoined' && node.hostKey);
  if (!master) throw new Error(`No backup could be taken. ${unreachable?.reason ?? 'No master is healthy.'}`);
  const versions = nodes.flatMap(({ member, version }) => (member?.voting && version) || []);
  const kubernetesVersion = newest(versions) ?? assertHasKubernetes(record).version;

  const { revision } = await hosts.call(master, 'etcd-database', {});
  await copyFrom(cluster, master, 'read-snapshot', { id, kubernetesVersion, revision });
}

/** Stores a master's etcd snapshot or database file, with the cluster's PKI, as a backup. */
export async function copyFrom(
  cluster: Cluster,
  master: Machine,
  verb: 'read-snapshot' | 'read-database',
  backup: Pick<Contents, 'id' | 'kubernetesVersion' | 'revision'>,
): Promise<void> {
  const archive = archiveOf(cluster);
  const pki = await readPki(cluster, master);
  // Someone who has tried to rescue etcd may have moved the manifest away, which is no reason to give up the data.
  const flag = await cluster.hosts.call(master, 'encryption-flag', {}).catch(() => undefined);
  await cluster.hosts.download(master, verb, (snapshot) => archive.writeSnapshot(backup.id, snapshot));
  // A backup takes no lease. If a rotation has gone on meanwhile, the snapshot may need a key that `pki` lacks.
  if (!isDeepStrictEqual(await readPki(cluster, master), pki))
    throw new Error(`The encryption keys on ${master.name} changed while its snapshot was read.`);
  await archive.finish({ ...backup, pki, encryptionFile: flag && (unlessSlipways(flag.file) ?? null) });
}

/** Takes an operation's backup. Repeating a create on a finished cluster does not repeat the first backup. */
export async function backUp(cluster: HeldCluster, id: string): Promise<void> {
  if (parseBackupId(id).kind === 'create' && cluster.record.lastBackup) return;
  await takeBackup(cluster, id).catch((error: unknown) => {
    if (error instanceof SlipwayError && error.code === 'NotOwner') throw error;
    const reason = `The backup has failed: ${withoutSecrets(messageOf(error))}`;
    throw new Blocked(closed(reason, 'Fix that, or send force to go on without one.', { forcible: true }));
  });
}
