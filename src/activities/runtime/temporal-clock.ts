import { Context } from '@temporalio/activity';

const startTimes = new WeakMap<Context, number>();

export function noteActivityStart(): void {
  startTimes.set(Context.current(), Date.now());
}

/**
 * The time by Temporal's clock, for comparing with times that Temporal gave: this worker's own clock may be wrong. It
 * is early by the time that the activity spent in its queue.
 */
export function temporalNow(): number {
  const context = Context.current();
  const elapsedMs = Date.now() - (startTimes.get(context) ?? Date.now());
  return context.info.currentAttemptScheduledTimestampMs + elapsedMs;
}
