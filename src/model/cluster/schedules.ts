import { milliseconds } from '../common/schema-fields';
import type { ClusterRecord } from './record';

const LONGEST_BETWEEN_WATCHES_MS = 300_000;

/** One of a cluster's Temporal Schedules. */
export interface ClusterSchedule {
  scheduleId: string;
  workflowType: string;
  /** Absent if the cluster should not have this schedule. */
  everyMs?: number;
}

export function repairScheduleId(cluster: string): string {
  return `repair/${cluster}`;
}

export function autoscalerId(cluster: string): string {
  return `autoscaler/${cluster}`;
}

export const TENDED_EVERY_MS = 3_600_000;

export function schedulesFor({ spec, lifecycle, unfinished }: ClusterRecord): ClusterSchedule[] {
  const { name, kubernetes, backups, autoRepair, autoUpgrade, notifications = [], pools } = spec;
  const isTended =
    autoUpgrade !== undefined || notifications.length > 0 || pools.some((pool) => pool.autoscaling);
  const exists = (lifecycle === 'creating' || lifecycle === 'created') && unfinished !== 'release';
  return [
    {
      scheduleId: `backup/${name}`,
      workflowType: 'scheduledBackup',
      everyMs: exists && kubernetes && backups.every !== 'never' ? milliseconds(backups.every) : undefined,
    },
    {
      scheduleId: repairScheduleId(name),
      workflowType: 'watchNodes',
      everyMs:
        exists && autoRepair
          ? Math.min(LONGEST_BETWEEN_WATCHES_MS, milliseconds(autoRepair.after))
          : undefined,
    },
    {
      scheduleId: `upkeep/${name}`,
      workflowType: 'tendCluster',
      everyMs: exists && isTended ? TENDED_EVERY_MS : undefined,
    },
  ];
}
