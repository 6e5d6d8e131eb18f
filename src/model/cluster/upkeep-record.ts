// What a cluster's Schedules and its autoscaler keep in its record. They write it without the lease.

export type TroubleKind = 'backup' | 'repair' | 'notifications';

/** Something that goes wrong with no person watching. */
export interface Trouble {
  /** An ISO time. */
  since: string;
  reason: string;
}

export type Troubles = Partial<Record<TroubleKind, Trouble>>;

/** Why the autoscaler has changed a pool, or has left it alone. */
export interface ScalingDecision {
  /** An ISO time. */
  at: string;
  pool: string | null;
  message: string;
}

export interface BackOff {
  pool: string;
  direction: 'grow' | 'shrink';
  /** An ISO time. */
  until: string;
  reason: string;
}

export interface AutoscalerRecord {
  /** Why it does not act now, on pending pods or on nodes that are little used. */
  holds: string[];
  /** The latest, oldest first. */
  decisions: ScalingDecision[];
  /** The pools that are not to grow, or not to shrink, until a time has passed. */
  backOffs: BackOff[];
}

export interface AutoUpgradeRecord {
  /** When each release was first seen, as an ISO time. An image's key is `image VERSION`. */
  seen: Record<string, string>;
  /** The releases that are not tried again, with the reason. */
  rejected: Record<string, string>;
  /** When the packages were last patched, as an ISO time. */
  patchedAt?: string;
  /** After a failure, nothing is tried before this ISO time. */
  notBefore?: string;
  /** What comes next, or why nothing does. */
  outlook?: string;
}

export interface UpkeepRecord {
  troubles?: Troubles;
  /** When a notification was last sent about each lasting condition, as an ISO time. */
  alerted?: Record<string, string>;
  autoscaler?: AutoscalerRecord;
  autoUpgrade?: AutoUpgradeRecord;
  /** When scheduled backups last began to be due, as after a start. An ISO time. */
  backupsDueSince?: string;
}

/** Several workflows write these at once, so a note has only what it adds. */
export interface UpkeepNote extends Pick<UpkeepRecord, 'alerted' | 'backupsDueSince'> {
  /** A trouble is given by its reason, and `null` ends it. */
  troubles?: Partial<Record<TroubleKind, string | null>>;
  autoscaler?: Partial<AutoscalerRecord>;
  autoUpgrade?: Partial<AutoUpgradeRecord>;
}

const DECISIONS_KEPT = 20;
const REJECTIONS_KEPT = 50;

export function upkeepNoted(
  record: UpkeepRecord,
  { troubles, autoscaler, autoUpgrade }: UpkeepNote,
  now: number,
): UpkeepRecord {
  return {
    troubles: troubles ? withTroubles(record.troubles, troubles, now) : record.troubles,
    autoscaler: autoscaler ? withScaling(record.autoscaler, autoscaler, now) : record.autoscaler,
    autoUpgrade: autoUpgrade ? withReleases(record.autoUpgrade, autoUpgrade) : record.autoUpgrade,
  };
}

function withTroubles(
  earlier: Troubles = {},
  changes: NonNullable<UpkeepNote['troubles']>,
  now: number,
): Troubles {
  const troubles = { ...earlier };
  for (const [kind, reason] of Object.entries(changes) as [TroubleKind, string | null][])
    troubles[kind] =
      reason === null ? undefined : { since: earlier[kind]?.since ?? new Date(now).toISOString(), reason };
  return troubles;
}

function withScaling(
  earlier: AutoscalerRecord = { holds: [], decisions: [], backOffs: [] },
  { holds = earlier.holds, decisions = [], backOffs = [] }: Partial<AutoscalerRecord>,
  now: number,
): AutoscalerRecord {
  return {
    holds,
    decisions: [...earlier.decisions, ...decisions].slice(-DECISIONS_KEPT),
    backOffs: [...earlier.backOffs, ...backOffs].filter(({ until }) => Date.parse(until) > now),
  };
}

function withReleases(
  earlier: AutoUpgradeRecord | undefined,
  note: Partial<AutoUpgradeRecord>,
): AutoUpgradeRecord {
  // The first reason stays, as the rollback that follows a rejection knows less about it.
  const rejected = Object.entries({ ...earlier?.rejected, ...note.rejected, ...earlier?.rejected });
  return { seen: {}, ...earlier, ...note, rejected: Object.fromEntries(rejected.slice(-REJECTIONS_KEPT)) };
}
