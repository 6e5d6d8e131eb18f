import { backupFault } from '../cluster/backup-health';
import { describeExpiry, expiresSoon } from '../cluster/certificates';
import type { ClusterRecord } from '../cluster/record';
import { when } from '../common/checks';
import { milliseconds } from '../common/schema-fields';
import type { ClusterEvent } from '../operation/events';
import { endedSupport } from './support';

/** A condition that lasts until a person acts. */
export type Alert = Pick<ClusterEvent, 'type' | 'summary' | 'reason' | 'remedy'>;

const SUPPORT_NOTICE_MS = milliseconds('60d');

/** How often an alert is repeated while its condition lasts. */
const REPEATED_AFTER: Partial<Record<Alert['type'], string>> = {
  'certificate-expiring': '7d',
  'support-ending': '30d',
};

export function alertsOf(record: ClusterRecord, now: number, timeScale: number): Alert[] {
  const { spec, troubles = {}, certificates, stopped } = record;
  const backups = backupFault(record, now, timeScale);
  // The cluster may be out of reach for a moment.
  const repairAfterMs = milliseconds(spec.autoRepair?.after ?? '0s') / timeScale;
  const standsDown =
    spec.autoRepair && troubles.repair && now - Date.parse(troubles.repair.since) >= repairAfterMs;
  const [ending] = endedSupport(record, now, SUPPORT_NOTICE_MS);
  return [
    ...when<Alert>(backups, {
      type: 'backup-failing',
      summary: `The backups of cluster ${spec.name} are failing.`,
      ...backups,
    }),
    ...when<Alert>(standsDown, {
      type: 'repair-standing-down',
      summary: `Auto-repair of cluster ${spec.name} stands down.`,
      reason: troubles.repair?.reason,
      remedy: `Look at slipway status ${spec.name}.`,
    }),
    ...when<Alert>(expiresSoon(certificates, now), {
      type: 'certificate-expiring',
      summary: `A certificate of cluster ${spec.name} expires within 30 days.`,
      reason: certificates && describeExpiry(spec.name, certificates, now, stopped),
    }),
    ...when<Alert>(ending, {
      type: 'support-ending',
      summary: `Cluster ${spec.name} runs a minor of Kubernetes at the end of its support.`,
      reason: ending?.evidence,
      remedy: ending?.remedy ?? undefined,
    }),
  ];
}

export interface DueAlerts {
  due: Alert[];
  /** What the record is to hold once those are sent. Absent if that is what it holds now. */
  alerted?: Record<string, string>;
}

export function dueAlerts({ alerted: before = {} }: ClusterRecord, alerts: Alert[], now: number): DueAlerts {
  const due = alerts.filter(
    ({ type }) => !(now - Date.parse(before[type] ?? '') < milliseconds(REPEATED_AFTER[type] ?? '1d')),
  );
  const entries = alerts.map((alert) => [
    alert.type,
    due.includes(alert) ? new Date(now).toISOString() : before[alert.type],
  ]);
  const isSame = due.length === 0 && entries.length === Object.keys(before).length;
  return { due, alerted: isSame ? undefined : (Object.fromEntries(entries) as Record<string, string>) };
}
