import { addAbortListener } from 'node:events';
import { cancellationSignal, sleep } from '@temporalio/activity';
import { Blocked } from '../../model/common/errors';
import type { Obstacle, Verdict } from '../../model/common/obstacle';
import type { Intervals } from '../../model/operation/terms';
import { reportWait } from './reports';

const LEAST_LIMIT_MS = 5000;

/**
 * Each report is a signal, and Temporal refuses all signals to a run that has had 10,000. So after its first few
 * reports, a wait must have grown by this factor before it reports again.
 * @see https://docs.temporal.io/self-hosted-guide/defaults
 */
const PROMPT_REPORTS = 4;
const GROWTH_BETWEEN_REPORTS = 1.5;

/** Wakes a waiter when the thing that it waits for may have changed. */
export interface Watcher {
  /** Resolves if there may have been a change since the previous call, or after `mostMs` at the latest. */
  wait(mostMs: number): Promise<void>;
  close(): void;
}

/** A verdict whose `recheckAt` can say when to check again even if no change is seen. */
export type TimedVerdict = 'open' | (Obstacle & { recheckAt?: number });

export interface WaitOptions {
  pollMs: number;
  timeoutMs: number;
  /** How long the wait may last before it shows in the operation's progress. */
  quietMs?: number;
  /** Used in place of polling. */
  watcher?: Watcher;
}

/**
 * Options for one of Slipway's fixed timeouts. The time scale shortens it only down to `LEAST_LIMIT_MS`, because
 * the worker's own overhead does not scale.
 */
export function waitUpTo({ pollMs, retryMs, timeScale }: Intervals, limitMs: number): WaitOptions {
  return { pollMs, quietMs: retryMs, timeoutMs: Math.max(limitMs / timeScale, LEAST_LIMIT_MS) };
}

/** Repeats `check` until it returns 'open', and reports what it waits for. Throws `Blocked` after the timeout. */
export async function untilOpen(
  check: () => Promise<TimedVerdict>,
  { pollMs, timeoutMs, quietMs = 0, watcher }: WaitOptions,
): Promise<void> {
  const began = Date.now();
  const deadline = began + timeoutMs;
  const reported = { reason: '', count: 0, nextAfterMs: quietMs };
  for (;;) {
    // Decide this before the check, so that a slow check that overruns the deadline is followed by one more.
    const isLast = Date.now() >= deadline;
    const verdict = await check();
    if (verdict === 'open') return quietMs > 0 && reported.count > 0 ? reportWait() : undefined;
    const { recheckAt = deadline, ...obstacle } = verdict;
    if (isLast) throw new Blocked(obstacle);
    const waitedMs = Date.now() - began;
    if (obstacle.reason !== reported.reason && waitedMs >= reported.nextAfterMs) {
      reported.reason = obstacle.reason;
      if (++reported.count >= PROMPT_REPORTS)
        reported.nextAfterMs = Math.max(waitedMs, pollMs) * GROWTH_BETWEEN_REPORTS;
      await reportWait(obstacle);
    }
    const dueInMs = Math.max(1, Math.min(recheckAt, deadline) - Date.now());
    await (watcher ? watcher.wait(dueInMs) : sleep(Math.min(pollMs, dueInMs)));
  }
}

/**
 * Lets `wait` repeat `check` until `deadline` at the latest, and then goes on in place of blocking. Resolves to the
 * obstacle that is still there, if any.
 */
export async function waitAtMost(
  deadline: number,
  check: () => Promise<TimedVerdict> | undefined,
  wait: (check: () => Promise<TimedVerdict>) => Promise<void>,
): Promise<Obstacle | undefined> {
  let outlasting: Obstacle | undefined;
  await wait(async () => {
    const verdict = (await check()) ?? 'open';
    if (verdict === 'open') return verdict;
    if (Date.now() < deadline)
      return { ...verdict, recheckAt: Math.min(deadline, verdict.recheckAt ?? deadline) };
    outlasting = verdict;
    return 'open';
  });
  return outlasting;
}

/** Stops waiting once this activity is cancelled. The work goes on, as other activities may share it. */
export function unlessCancelled<T>(work: Promise<T>): Promise<T> {
  const signal = cancellationSignal();
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason as Error));
    work.then(resolve, reject).finally(() => listener[Symbol.dispose]());
  });
}

export function assertOpen(verdict: Verdict): void {
  if (verdict !== 'open') throw new Blocked(verdict);
}
