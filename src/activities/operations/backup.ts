import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { parseBackupId } from '../../model/cluster/backups';
import type { Backup } from '../../model/cluster/backups';
import { assertCreated, assertNotBeingRestored, clusterStopped } from '../../model/cluster/guards';
import { mastersToAsk } from '../../model/cluster/node';
import type { Machine } from '../../model/cluster/node';
import { assertHasKubernetes } from '../../model/cluster/record';
import { Blocked, messageOf, SlipwayError } from '../../model/common/errors';
import { closed } from '../../model/common/obstacle';
import { newest } from '../../model/common/versions';
import { unlessSlipways } from '../../model/kubernetes/control-plane-defaults';
import type { Contents } from '../backups/archive';
import { archiveOf } from '../context/backups';
import { readPki } from '../flavors/k8s/control-plane';
import type { Cluster, HeldCluster } from '../reconcile/cluster';
import { observe } from '../reconcile/observe';
import { CONCURRENT_READS } from '../runtime/concurrency';
import { withoutSecrets } from '../runtime/redact';

/** Takes a backup and prunes old ones. A scheduled backup skips a stopped cluster, whose data does not change. */
export async function takeBackup(cluster: Cluster, id: string): Promise<Backup | undefined> {
  const { record, services, name } = cluster;
  if (record.stopped && parseBackupId(id).kind === 'scheduled') return undefined;
  const archive = archiveOf(cluster);
  if (parseBackupId(id).kind !== 'adopt') assertCreated(record);
  assertNotBeingRestored(record);
  if (record.stopped) throw clusterStopped(name);

  if (!(await archive.ids()).includes(id)) await capture(cluster, id);
  const backup = await archive.describe(id);
  const { spec, restore, lastBackup } = await services.records.read(name);
  if ((lastBackup?.id ?? '') < id) await services.records.note(record, { lastBackup: backup });
  // Prune only if this record is the cluster's writer: another owner, or a newer copy of the record, may keep more
  // backups. If the provider cannot be asked, nothing is pruned.
  if (!(await cluster.whyNotWriter().catch(messageOf)))
    await archive.prune(spec.backups.keep, restore?.backup);
  return backup;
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

export async function listBackups(cluster: Cluster): Promise<Backup[]> {
  const archive = archiveOf(cluster);
  const limit = pLimit(CONCURRENT_READS);
  return Promise.all((await archive.ids()).map((id) => limit(() => archive.describe(id))));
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
