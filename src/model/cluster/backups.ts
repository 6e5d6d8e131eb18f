import { SlipwayError } from '../common/errors';

export const BACKUP_KINDS = ['scheduled', 'manual', 'upgrade', 'create', 'restore', 'adopt'] as const;
export type BackupKind = (typeof BACKUP_KINDS)[number];

export interface Backup {
  /** Made of the backup's time in UTC and its kind. */
  id: string;
  kind: BackupKind;
  /** When the backup began, as an ISO time. */
  takenAt: string;
  /** This and `bytes` are null if the backup's description file is damaged or was not read. */
  kubernetesVersion: string | null;
  /** The size of the etcd snapshot, before compression. */
  bytes: number | null;
}

export const BACKUP_ID =
  /^(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)-(\d{3})-(scheduled|manual|upgrade|create|restore|adopt)$/;

/** A backup with no description file may still be in progress, so it is deleted only after this long. */
const ABANDONED_AFTER_MS = 86_400_000;

export function backupId(kind: BackupKind, at: Date): string {
  return `${at.toISOString().replace(/[-:Z]/g, '').replace(/[T.]/g, '-')}-${kind}`;
}

export function parseBackupId(id: string): Pick<Backup, 'id' | 'kind' | 'takenAt'> {
  return {
    id,
    kind: id.replace(BACKUP_ID, '$8') as BackupKind,
    takenAt: id.replace(BACKUP_ID, '$1-$2-$3T$4:$5:$6.$7Z'),
  };
}

export function descriptionFile(id: string): string {
  return `${id}.json`;
}

export function snapshotFile(id: string): string {
  return `${id}.db.gz.age`;
}

function idOf(file: string): string {
  return file.replace(/\..*/, '');
}

/** The IDs of the finished backups, newest first. A backup's description file is written last, and marks it done. */
export function backupsAmong(files: string[]): string[] {
  return files
    .filter((file) => file === descriptionFile(idOf(file)) && BACKUP_ID.test(idOf(file)))
    .map(idOf)
    .sort()
    .reverse();
}

/** How many backups to keep: of every kind, or of each. */
export type Keep = number | ((kind: BackupKind) => number);

/** Making room for a backup costs the oldest of its own kind, but never the only one. */
export function keptOf(keep: number, toMakeRoomFor?: BackupKind): Keep {
  return (kind) => (kind === toMakeRoomFor ? Math.max(1, keep - 1) : keep);
}

/**
 * The files to delete. `keep` applies to each kind separately, or frequent scheduled backups would soon push out
 * the backup from before an upgrade.
 */
export function filesToDrop(files: string[], keep: Keep, now: number, inUse?: string): string[] {
  const finished = backupsAmong(files);
  const kept = new Set(
    BACKUP_KINDS.flatMap((kind) => {
      const own = finished.filter((id) => parseBackupId(id).kind === kind);
      // A backup whose snapshot is missing must not displace one that can be restored.
      const [oldestKept = ''] = own
        .filter((id) => files.includes(snapshotFile(id)))
        .slice((typeof keep === 'number' ? keep : keep(kind)) - 1);
      return own.filter((id) => id >= oldestKept);
    }),
  );
  const isSpent = (id: string): boolean =>
    finished.includes(id) ? !kept.has(id) : now - Date.parse(parseBackupId(id).takenAt) > ABANDONED_AFTER_MS;
  const spent = files.filter(
    (file) => BACKUP_ID.test(idOf(file)) && idOf(file) !== inUse && isSpent(idOf(file)),
  );
  // Delete descriptions first, so that no backup is listed without its snapshot.
  return spent.sort((a, b) => Number(b.endsWith('.json')) - Number(a.endsWith('.json')));
}

export const NO_STORE = {
  evidence: 'The worker has no store for backups, so a lost etcd could not be restored.',
  remedy: 'Give every worker SLIPWAY_BACKUP_STORE and SLIPWAY_BACKUP_KEY_FILE.',
};

export function unusableBackup(cluster: string, id: string, why: string): SlipwayError {
  return new SlipwayError(
    'InvalidInput',
    `Backup ${id} of cluster ${cluster} cannot be used: ${why} slipway backups ${cluster} lists the others.`,
  );
}
