import { z } from 'zod';
import { clusterName } from '../common/names';
import { BACKUP_ID } from './backups';
import type { Backup } from './backups';

/** The backup that a cluster was created from. It is chosen once, so that every attempt copies the same one. */
export interface Origin {
  /** The name and the ID of the cluster that was backed up. */
  cluster: string;
  clusterId: string;
  backup: Backup;
  /** Its objects have been copied, and never are again: users may since have deleted some. */
  isCopied?: boolean;
}

export interface ListedBackup extends Backup {
  /** Set if no record has the cluster that was backed up. Only a create can then use the backup. */
  formerClusterId?: string;
}

/** What a create took from a backup. */
export interface Recovery extends Pick<Origin, 'cluster' | 'backup'> {
  /** How many of the backup's objects the new cluster has, and how many it refused. */
  copied: number;
  refused: number;
}

/** Splits `CLUSTER[/ID]`. */
export function parseBackupSource(source: string): { cluster: string; id?: string } {
  const [cluster = '', ...rest] = source.split('/');
  return { cluster, ...(rest.length > 0 && { id: rest.join('/') }) };
}

export const backupSource = z.string().refine((source) => {
  const { cluster, id } = parseBackupSource(source);
  return clusterName.safeParse(cluster).success && (id === undefined || BACKUP_ID.test(id));
}, "must be a cluster's name, or NAME/ID with an ID from slipway backups NAME");
