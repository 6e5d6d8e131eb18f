import { mastersToAsk } from '../../model/cluster/node';
import type { ListedBackup, Origin, Recovery } from '../../model/cluster/origin';
import type { ClusterRecord } from '../../model/cluster/record';
import { MASTER_POOL } from '../../model/common/names';
import { listStoredBackups, verifiedOrigin } from '../backups/catalogue';
import type { HeldCluster, Services } from '../reconcile/cluster';
import { observe } from '../reconcile/observe';
import { BackupReader } from '../recovery/backup-reader';
import { copyObjects } from '../recovery/copy';

export function findOrigin(services: Services, draft: ClusterRecord, source: string): Promise<Origin> {
  return verifiedOrigin(services.backupStore, draft, source);
}

export async function listBackupsOf(services: Services, name: string, all: boolean): Promise<ListedBackup[]> {
  return listStoredBackups(services.backupStore, name, await services.records.find(name), all);
}

/** Resolves to undefined if there is nothing to copy: a cluster that is finished is never filled again. */
export async function copyBackup(
  cluster: HeldCluster,
): Promise<{ recovery: Recovery; left: string[] } | undefined> {
  const { origin, lifecycle } = cluster.record;
  if (!origin || origin.isCopied || lifecycle !== 'creating') return undefined;
  const { nodes, unreachable } = await observe(cluster);
  const master = mastersToAsk(nodes).find(({ hostKey }) => hostKey);
  if (!master) throw new Error(`No master can read the backup. ${unreachable?.reason ?? 'None is healthy.'}`);
  const report = await copyObjects(cluster, origin, await BackupReader.open(cluster, master, origin));
  const { copied, refused } = report;
  return {
    recovery: { cluster: origin.cluster, backup: origin.backup, copied, refused },
    left: report.left(),
  };
}

/** Asks every master, because each attempt at the copy may have used another. Resolves to entries of `left`. */
export async function closeBackup({ provider, hosts }: HeldCluster): Promise<string[]> {
  const masters = (await provider.listMachines()).filter(({ pool }) => pool === MASTER_POOL);
  const left = masters.map(async (master) => {
    if (master.vm === 'absent') return [];
    if (master.vm !== 'running')
      return `any data of the backup in /var/lib/slipway/backup-reader on ${master.name}, which is not running. Remove that folder.`;
    await hosts.call(master, 'close-backup', {});
    return [];
  });
  return (await Promise.all(left)).flat();
}

export async function markCopied(cluster: HeldCluster): Promise<void> {
  const { origin } = cluster.record;
  if (origin && !origin.isCopied) await cluster.amend({ origin: { ...origin, isCopied: true } });
}

export const recoverySteps = { copyBackup, closeBackup, markCopied };
