import { scaledPools } from '../autoscaling/decide';
import type { ClusterRecord } from '../cluster/record';
import type { ScalingDecision } from '../cluster/upkeep-record';

export interface AutoscalingStatus {
  pools: { name: string; min: number; max: number; count: number }[];
  /** Why the autoscaler does not act now, on pending pods or on nodes that are little used. */
  holds: string[];
  /** The latest, oldest first. */
  decisions: ScalingDecision[];
}

export interface AutoUpgradeStatus {
  /** What comes next, or why nothing does. */
  outlook: string;
  /** The releases that are not tried again. */
  rejected: { release: string; reason: string }[];
}

export function autoscalingStatus(record: ClusterRecord): AutoscalingStatus | null {
  const pools = scaledPools(record).map(({ name, autoscaling, count }) => ({ name, ...autoscaling, count }));
  const { holds = [], decisions = [] } = record.autoscaler ?? {};
  return pools.length > 0 ? { pools, holds, decisions } : null;
}

export function autoUpgradeStatus({ spec, autoUpgrade }: ClusterRecord): AutoUpgradeStatus | null {
  const { outlook = 'It looks for releases within the hour.', rejected = {} } = autoUpgrade ?? {};
  const releases = Object.entries(rejected).map(([release, reason]) => ({ release, reason }));
  return spec.autoUpgrade ? { outlook, rejected: releases } : null;
}

/** What does not work, although the cluster itself does. `holds` have been said already. */
export function upkeepWarnings({ spec, troubles = {} }: ClusterRecord, holds: string[]): string[] {
  const { repair, notifications } = troubles;
  const isRepairNews = spec.autoRepair && repair && !holds.some((hold) => repair.reason.includes(hold));
  const isInUse = spec.notifications?.some(({ url }) => notifications?.reason.startsWith(`Webhook ${url} `));
  return [
    ...(isRepairNews ? [`Auto-repair has stood down since ${repair.since}. ${repair.reason}`] : []),
    ...(notifications && isInUse ? [notifications.reason] : []),
  ];
}
