import { sleep } from '@temporalio/activity';
import { Blocked } from '../model/errors';
import type { Obstacle, Verdict } from '../model/gate';

export interface Patience {
  pollMs: number;
  timeoutMs: number;
  /** Told each new obstacle. */
  onWaiting?: (obstacle: Obstacle) => Promise<void>;
}

/** Asks until the answer is open. An obstacle that outlasts the timeout blocks. */
export async function untilOpen(
  check: () => Promise<Verdict>,
  { pollMs, timeoutMs, onWaiting }: Patience,
): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  let told: string | undefined;
  for (let verdict = await check(); verdict !== 'open'; verdict = await check()) {
    if (Date.now() >= deadline) throw new Blocked(verdict);
    if (verdict.reason !== told) await onWaiting?.(verdict);
    told = verdict.reason;
    await sleep(pollMs);
  }
}

export function assertOpen(verdict: Verdict): void {
  if (verdict !== 'open') throw new Blocked(verdict);
}
