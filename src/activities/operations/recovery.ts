import type { ListedBackup, Origin } from '../../model/cluster/origin';
import type { ClusterRecord } from '../../model/cluster/record';
import type { HeldCluster, Services } from '../reconcile/cluster';
import { listStoredBackups, verifiedOrigin } from '../backups/catalogue';

export function findOrigin(services: Services, draft: ClusterRecord, source: string): Promise<Origin> {
  return verifiedOrigin(services.backupStore, draft, source);
}

export async function listBackupsOf(services: Services, name: string): Promise<ListedBackup[]> {
  return listStoredBackups(services.backupStore, name, await services.records.find(name));
}

export async function markCopied(cluster: HeldCluster): Promise<void> {
  const { origin } = cluster.record;
  if (origin) await cluster.amend({ origin: { ...origin, isCopied: true } });
}

export const recoverySteps = { markCopied };
