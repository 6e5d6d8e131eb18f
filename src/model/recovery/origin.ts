import { NO_STORE, unusableBackup } from '../cluster/backups';
import { parseBackupSource } from '../cluster/origin';
import type { Origin } from '../cluster/origin';
import { kubernetesOf } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { SlipwayError } from '../common/errors';
import { minorOf } from '../common/versions';

/** A backup in the store. Clusters that have had the same name differ in their IDs. */
export interface StoredBackup {
  clusterId: string;
  id: string;
}

export function newestFirst(backups: StoredBackup[]): StoredBackup[] {
  return backups.toSorted((a, b) => Number(a.id < b.id) - Number(a.id > b.id));
}

export function noStore(cluster: string): SlipwayError {
  return new SlipwayError(
    'InvalidInput',
    `The worker has no store in which to look for the backups of cluster ${cluster}. ${NO_STORE.remedy}`,
  );
}

/** The named backup, or else the newest of all the clusters that have had the name. */
export function chooseSource(source: string, stored: StoredBackup[]): StoredBackup {
  const { cluster, id } = parseBackupSource(source);
  const chosen = newestFirst(stored).find((backup) => backup.id === (id ?? backup.id));
  if (chosen) return chosen;
  if (id !== undefined && stored.length > 0) throw unusableBackup(cluster, id, 'the store does not have it.');
  throw new SlipwayError(
    'InvalidInput',
    `The worker's store has no backup of a cluster named ${cluster}. Check the name, and SLIPWAY_BACKUP_STORE.`,
  );
}

/**
 * An API server can read data that was stored by its own minor version or the one before.
 * @see https://kubernetes.io/docs/reference/using-api/deprecation-policy/
 */
export function assertCanRead(draft: ClusterRecord, cluster: string, id: string, backedUpAt: string): void {
  const { version } = kubernetesOf(draft);
  const minor = minorOf(backedUpAt);
  if ([minor, minor + 1].includes(minorOf(version))) return;
  throw new SlipwayError(
    'InvalidInput',
    `Backup ${id} of cluster ${cluster} is of Kubernetes ${backedUpAt}, which cluster ${draft.spec.name} could not read at ${version}. Give its spec a kubernetes.version of 1.${minor} or 1.${minor + 1}, and upgrade it afterwards.`,
  );
}

export function sourceOf({ cluster, backup }: Origin): string {
  return `${cluster}/${backup.id}`;
}

/** A create may go on with an existing cluster only if it asks for what that cluster was begun from. */
export function assertSameOrigin({ spec: { name }, origin }: ClusterRecord, source?: string): void {
  const refuse = (why: string): SlipwayError => new SlipwayError('ClusterExists', `Cluster ${name} ${why}`);
  if (!origin) {
    if (source === undefined) return;
    throw refuse(
      'already exists, and a backup is copied only into a new cluster. Choose another name, or delete it first.',
    );
  }
  const pinned = sourceOf(origin);
  if (source === undefined ? origin.isCopied : [origin.cluster, pinned].includes(source)) return;
  throw refuse(
    origin.isCopied
      ? `already exists, and was created from backup ${pinned}. Choose another name, or delete it first.`
      : `was begun from backup ${pinned}. Finish it with --from-backup ${pinned}, or delete it first.`,
  );
}
