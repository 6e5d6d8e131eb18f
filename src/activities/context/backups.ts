import { cancellationSignal } from '@temporalio/activity';
import { storeLacksBackups } from '../../model/cluster/backup-health';
import { NO_STORE } from '../../model/cluster/backups';
import { assertHasKubernetes } from '../../model/cluster/record';
import { failed, passed, warning } from '../../model/common/checks';
import type { Finding } from '../../model/common/checks';
import { messageOf, SlipwayError } from '../../model/common/errors';
import { Archive } from '../backups/archive';
import { TRANSFER_LIMIT_MS } from '../backups/catalogue';
import type { ClusterContext } from './cluster';

export function archiveOf({ record, services: { backupStore }, name }: ClusterContext): Archive {
  assertHasKubernetes(record);
  if (backupStore)
    return new Archive(
      backupStore,
      record,
      AbortSignal.any([cancellationSignal(), AbortSignal.timeout(TRANSFER_LIMIT_MS)]),
    );
  throw new SlipwayError('InvalidInput', `Cluster ${name}: ${NO_STORE.evidence} ${NO_STORE.remedy}`);
}

export async function backupFinding(cluster: ClusterContext, changesMasters: boolean): Promise<Finding> {
  const { evidence, remedy } = NO_STORE;
  const skippable = changesMasters ? 'by name' : undefined;
  if (!cluster.services.backupStore)
    return changesMasters ? { ...failed(evidence, remedy), skippable } : warning(evidence, remedy);
  try {
    const isLost =
      (await archiveOf(cluster).ids()).length === 0 && cluster.record.lastBackup && changesMasters;
    if (isLost) return { ...failed(storeLacksBackups(cluster.record), 'Slipway checks again.'), skippable };
    return passed('The store of backups answers.');
  } catch (error) {
    return {
      ...failed(messageOf(error), "Check SLIPWAY_BACKUP_STORE, and the worker's rights to it."),
      skippable,
    };
  }
}
