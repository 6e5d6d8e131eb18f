import { milliseconds } from '../common/schema-fields';
import type { ClusterRecord } from './record';

/** A scheduled backup is tried for about this long. */
const GRACE = '1h';

/** When the next scheduled backup will count as overdue, or undefined if none is due. */
export function backupOverdueAt(record: ClusterRecord, timeScale: number): number | undefined {
  const { spec, lifecycle, lastBackup, backupsDueSince, stopped, probedState } = record;
  const isOff = stopped && probedState !== 'Degraded';
  if (!spec.kubernetes || spec.backups.every === 'never' || lifecycle !== 'created' || isOff)
    return undefined;
  const times = [lastBackup?.takenAt, backupsDueSince].flatMap((time) => (time ? Date.parse(time) : []));
  if (times.length === 0) return undefined;
  return Math.max(...times) + (milliseconds(spec.backups.every) + milliseconds(GRACE)) / timeScale;
}

/** What is wrong with a cluster's backups, if the last one has failed or the next is overdue. */
export function backupFault(
  record: ClusterRecord,
  now: number,
  timeScale: number,
): { reason: string; remedy: string } | undefined {
  const { spec, troubles, lastBackup } = record;
  const last = lastBackup
    ? `The last that succeeded was taken at ${lastBackup.takenAt}.`
    : 'None has succeeded.';
  if (troubles?.backup && spec.backups.every !== 'never')
    return {
      reason: `Backups have been failing since ${troubles.backup.since}: ${troubles.backup.reason} ${last}`,
      remedy: `Fix that, and run slipway backup ${spec.name}.`,
    };
  return now > (backupOverdueAt(record, timeScale) ?? Infinity)
    ? {
        reason: `A backup is overdue. ${last}`,
        remedy: `Check that the Schedule backup/${spec.name} exists and is not paused, and run slipway backup ${spec.name}.`,
      }
    : undefined;
}

export function storeLacksBackups({ spec: { name }, lastBackup }: ClusterRecord): string {
  return `The store holds no backup of cluster ${name}, although ${lastBackup?.id} was taken. Check that its volume is mounted, and that every worker has the same SLIPWAY_BACKUP_STORE. If the store is new, run: slipway backup ${name} --new-store`;
}
