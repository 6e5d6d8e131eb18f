import { sleep } from '@temporalio/activity';
import { Blocked } from '../model/errors';
import type { Obstacle, Verdict } from '../model/gate';
import type { Intervals } from '../model/progress';

const LEAST_LIMIT_MS = 5000;

export interface Patience {
  pollMs: number;
  timeoutMs: number;
  /** Told each new obstacle. */
  onWaiting?: (obstacle: Obstacle) => Promise<void>;
}

/** For one of Slipway's own limits. It shrinks with the time scale only so far, as the worker's overhead does not. */
export function patience({ pollMs, timeScale }: Intervals, limitMs: number): Patience {
  return { pollMs, timeoutMs: Math.max(limitMs / timeScale, LEAST_LIMIT_MS) };
}

/** Asks until the answer is open. An obstacle that outlasts the timeout blocks. */
export async function untilOpen(
  check: () => Promise<Verdict>,
  { pollMs, timeoutMs, onWaiting }: Patience,
): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  let told: string | undefined;
  for (;;) {
    // A slow check that began in time is followed by one more.
    const isLast = Date.now() >= deadline;
    const verdict = await check();
    if (verdict === 'open') return;
    if (isLast) throw new Blocked(verdict);
    if (verdict.reason !== told) await onWaiting?.(verdict);
    told = verdict.reason;
    await sleep(pollMs);
  }
}

export function assertOpen(verdict: Verdict): void {
  if (verdict !== 'open') throw new Blocked(verdict);
}
