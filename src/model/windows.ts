import { DateTime } from 'luxon';
import { milliseconds } from './duration';
import { closed } from './gate';
import { roleOf } from './names';
import { isInService } from './node';
import type { NodeState } from './node';
import type { Closure, Plan, Step } from './planner/types';
import { passed, warning } from './preflight/checks';
import type { Finding } from './preflight/checks';
import { DAYS } from './upkeep-schema';
import type { MaintenanceWindow } from './upkeep-schema';

/** A window opens at least weekly, and lasts a week at most. */
const DAYS_AROUND = 8;

/** A time zone's rules can change while a run waits. */
const LONGEST_WAIT_MS = 3_600_000;

/** When the clocks skip its time, it opens as much later. When they repeat it, it opens the first time. */
function openingsAround(now: number, { days = [...DAYS], start, timeZone }: MaintenanceWindow): DateTime[] {
  const today = DateTime.fromMillis(now, { zone: timeZone }).setZone('utc', { keepLocalTime: true });
  return Array.from({ length: 2 * DAYS_AROUND + 1 }, (_, index) => today.plus({ days: index - DAYS_AROUND }))
    .filter(({ weekday }) => days.some((day) => day === DAYS[weekday - 1]))
    .map((date) => DateTime.fromISO(`${date.toISODate()}T${start}`, { zone: timeZone }))
    .flatMap((opening) => DateTime.min(...opening.getPossibleOffsets()) ?? []);
}

/** Nothing while a window is open, or if there is none. */
export function closureOf(windows: MaintenanceWindow[], now: number): Closure | undefined {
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

/** Holds back the steps that begin to replace or remove a node in service. What has begun, or is dead, is dealt with. */
export function withinWindows(plan: Plan, nodes: NodeState[], closure?: Closure): Plan {
  if (!closure) return plan;
  const inService = new Set(nodes.filter(isInService).map(({ name }) => name));
  const members = new Set(nodes.filter(({ member }) => member).map(({ name }) => name));
  const disrupts = ({ action, node, pool, replaces = '', urgent }: Step): boolean => {
    if (urgent) return false;
    if (action === 'delete') return inService.has(node ?? '');
    const joinsEtcd = action === 'create' && roleOf(pool) === 'master' && !members.has(node ?? '');
    return inService.has(replaces) && (node === undefined || joinsEtcd);
  };
  const steps = plan.steps.filter((step) => !disrupts(step));
  return steps.length < plan.steps.length ? { ...plan, steps, closure } : plan;
}

export function windowFinding(closure?: Closure): Finding {
  return closure
    ? warning(
        closure.obstacle.reason,
        'The run waits for it, unless you send force or skip the check window.',
      )
    : passed('A maintenance window is open.');
}
