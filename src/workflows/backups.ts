import { workflowInfo } from '@temporalio/workflow';
import { backupInput, backupsInput } from '../model/changes/requests';
import type { BackupInput, BackupsInput, NameInput } from '../model/changes/requests';
import { backupId } from '../model/cluster/backups';
import type { Backup, BackupKind } from '../model/cluster/backups';
import type { OperationResult } from '../model/operation/progress';
import { sendAlerts } from './notifications';
import { operate } from './operation/operate';
import { checked } from './runtime/failures';
import { lookUp } from './runtime/look-up';

/** Stores etcd's data and the cluster's keys. It needs no lease, and so can run during another operation. */
export async function backupCluster(input: BackupInput): Promise<OperationResult> {
  const { name, newStore } = checked(backupInput, input);
  return operate({
    type: 'backup',
    cluster: name,
    args: [input],
    unleased: {
      title: 'Take, store and verify a backup',
      run: async () => ({ backup: await backUp(name, 'manual', newStore) }),
    },
  });
}

/** Started by a cluster's Schedule. Resolves to undefined if the cluster is stopped. */
export async function scheduledBackup({ name }: NameInput): Promise<Backup | undefined> {
  try {
    return await backUp(name, 'scheduled');
  } catch (error) {
    await sendAlerts(name);
    throw error;
  }
}

/** Lists a cluster's backups, newest first. */
export async function clusterBackups(input: BackupsInput): Promise<Backup[]> {
  const { name, all } = checked(backupsInput, input);
  return lookUp(name, ({ listBackups }) => listBackups(name, all));
}

function backUp(cluster: string, kind: BackupKind, newStore = false): Promise<Backup | undefined> {
  const id = backupId(kind, workflowInfo().startTime);
  return lookUp(cluster, ({ takeBackup }) => takeBackup(cluster, id, newStore), {
    unattended: kind === 'scheduled',
  });
}
