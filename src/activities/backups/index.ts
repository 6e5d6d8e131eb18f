import { cancellationSignal } from '@temporalio/activity';
import pLimit from 'p-limit';
import { NO_STORE, toldBy } from '../../model/backups';
import type { Backup } from '../../model/backups';
import { messageOf, SlipwayError } from '../../model/errors';
import { isFitMaster } from '../../model/node';
import type { Machine } from '../../model/node';
import { failed, passed, warning } from '../../model/preflight/checks';
import type { Finding } from '../../model/preflight/checks';
import {
  assertCreated,
  assertHasKubernetes,
  assertNotBeingRestored,
  clusterStopped,
} from '../../model/record';
import { newest } from '../../model/versions';
import type { Cluster } from '../cluster';
import { CONCURRENT_READS, observe } from '../observe';
import { Archive } from './archive';
import type { Contents } from './archive';

/** A stream that has stalled gives no error of its own. */
const TRANSFER_LIMIT_MS = 3_600_000;

export function archiveOf({ record, services: { vault }, name }: Cluster): Archive {
  assertHasKubernetes(record);
  if (vault)
    return new Archive(
      vault,
      record,
      AbortSignal.any([cancellationSignal(), AbortSignal.timeout(TRANSFER_LIMIT_MS)]),
    );
  throw new SlipwayError('InvalidInput', `Cluster ${name}: ${NO_STORE.evidence} ${NO_STORE.remedy}`);
}

/** Resolves to nothing for a scheduled backup of a stopped cluster, whose data does not change. */
export async function takeBackup(cluster: Cluster, id: string): Promise<Backup | undefined> {
  const { record, services, name } = cluster;
  if (record.stopped && toldBy(id).kind === 'scheduled') return undefined;
  const archive = archiveOf(cluster);
  assertCreated(record);
  assertNotBeingRestored(record);
  if (record.stopped) throw clusterStopped(name);

  if (!(await archive.ids()).includes(id)) await capture(cluster, id);
  const backup = await archive.describe(id);
  const { spec, restore, lastBackup } = await services.records.read(name);
  if ((lastBackup?.id ?? '') < id) await services.records.note(record, { lastBackup: backup });
  // Another owner, or a later copy of the record, may keep more. While Azure cannot say, none is dropped either.
  if (!(await cluster.whyNotWriter().catch(messageOf)))
    await archive.prune(spec.backups.keep, restore?.backup);
  return backup;
}

async function capture(cluster: Cluster, id: string): Promise<void> {
  const { record, hosts } = cluster;
  const { nodes, unreachable } = await observe(cluster);
  // The newest is the last to be replaced.
  const master = nodes.filter((node) => isFitMaster(node) && node.stage !== 'unjoined').at(-1);
  if (!master) throw new Error(`No backup could be taken. ${unreachable?.reason ?? 'No master is healthy.'}`);
  const versions = nodes.flatMap(({ member, version }) => (member?.voting && version) || []);
  const kubernetesVersion = newest(versions) ?? assertHasKubernetes(record).version;

  const { revision } = await hosts.call(master, 'etcd-database', {});
  await copyFrom(cluster, master, 'read-snapshot', { id, kubernetesVersion, revision });
}

/** Makes a backup of what a master sends. */
export async function copyFrom(
  cluster: Cluster,
  master: Machine,
  verb: 'read-snapshot' | 'read-database',
  backup: Pick<Contents, 'id' | 'kubernetesVersion' | 'revision'>,
): Promise<void> {
  const archive = archiveOf(cluster);
  const pki = await cluster.hosts.call(master, 'read-pki', {});
  await cluster.hosts.download(master, verb, (snapshot) => archive.writeSnapshot(backup.id, snapshot));
  await archive.finish({ ...backup, pki });
}

export async function listBackups(cluster: Cluster): Promise<Backup[]> {
  const archive = archiveOf(cluster);
  const limit = pLimit(CONCURRENT_READS);
  return Promise.all((await archive.ids()).map((id) => limit(() => archive.describe(id))));
}

export async function backupFinding(cluster: Cluster, changesMasters: boolean): Promise<Finding> {
  const { evidence, remedy } = NO_STORE;
  const skippable = changesMasters ? 'by name' : undefined;
  if (!cluster.services.vault)
    return changesMasters ? { ...failed(evidence, remedy), skippable } : warning(evidence, remedy);
  try {
    await archiveOf(cluster).ids();
    return passed('The store of backups answers.');
  } catch (error) {
    return {
      ...failed(messageOf(error), "Check SLIPWAY_BACKUP_STORE, and the worker's rights to it."),
      skippable,
    };
  }
}
