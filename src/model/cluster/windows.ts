import { DateTime } from 'luxon';
import { passed, warning } from '../common/checks';
import type { Finding } from '../common/checks';
import { closed } from '../common/obstacle';
import type { Obstacle } from '../common/obstacle';
import { milliseconds } from '../common/schema-fields';
import { DAYS, spanOf } from '../spec/upkeep-schema';
import type { AutoUpgrade, MaintenanceWindow } from '../spec/upkeep-schema';

/** Describes the wait while no maintenance window is open. */
export interface ClosedWindow {
  obstacle: Obstacle;
  recheckInMs: number;
}

/** How many days to search in each direction. A window opens at least weekly, and lasts a week at most. */
const DAYS_AROUND = 8;

/** Check again at least this often, because a time zone's rules can change while a run waits. */
const LONGEST_WAIT_MS = 3_600_000;

/**
 * The times around `now` at which a window opens. If a clock change skips the start time, the window opens later
 * by the length of the gap. If the start time occurs twice, the window opens at the first.
 */
function openingsAround(now: number, { days = [...DAYS], start, timeZone }: MaintenanceWindow): DateTime[] {
  const today = DateTime.fromMillis(now, { zone: timeZone }).setZone('utc', { keepLocalTime: true });
  return Array.from({ length: 2 * DAYS_AROUND + 1 }, (_, index) => today.plus({ days: index - DAYS_AROUND }))
    .filter(({ weekday }) => days.some((day) => day === DAYS[weekday - 1]))
    .map((date) => DateTime.fromISO(`${date.toISODate()}T${start}`, { zone: timeZone }))
    .flatMap((opening) => DateTime.min(...opening.getPossibleOffsets()) ?? []);
}

/** Returns undefined while a window is open, or if the cluster has no windows. */
export function closedWindowAt(windows: MaintenanceWindow[], now: number): ClosedWindow | undefined {
  const unfinished = windows.flatMap((window) =>
    openingsAround(now, window).filter((opening) => now < opening.toMillis() + milliseconds(window.duration)),
  );
  const next = DateTime.min(...unfinished);
  if (!next || next.toMillis() <= now) return undefined;
  const when = next.setLocale('en').toFormat('cccc yyyy-MM-dd HH:mm z');
  return {
    obstacle: closed(`The next maintenance window opens on ${when}.`, 'Wait, or send force.', {
      forcible: true,
    }),
    recheckInMs: Math.min(LONGEST_WAIT_MS, next.toMillis() - now),
  };
}

export function freezeAt(freezes: AutoUpgrade['freezes'] = [], now: number): ClosedWindow | undefined {
  const [, end] = freezes.map(spanOf).find(([from, to]) => from <= now && now < to) ?? [];
  if (end === undefined) return undefined;
  const reason = `Automatic upgrades are frozen until ${new Date(end).toISOString()}.`;
  return {
    obstacle: closed(reason, 'Wait, or send force.', { forcible: true }),
    recheckInMs: Math.min(LONGEST_WAIT_MS, end - now),
  };
}

export function windowFinding(closedWindow?: ClosedWindow): Finding {
  return closedWindow
    ? warning(
        closedWindow.obstacle.reason,
        'The run waits for it, unless you send force or skip the check window.',
      )
    : passed('A maintenance window is open.');
}
