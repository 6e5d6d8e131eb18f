import { asyncLocalStorage, Context } from '@temporalio/activity';
import type { Obstacle } from '../../model/common/obstacle';
import type { NodeReport } from '../../model/operation/progress';
import { withoutSecrets } from './redact';

// How an activity tells its operation what it is waiting for: safety rule 11 in docs/architecture.md.

export type Report = Pick<NodeReport, 'waitingFor' | 'warning'>;
type Reporter = (report: Report) => Promise<void>;

const reporters = new WeakMap<Context, Reporter>();

export function setReporter(reporter: Reporter): void {
  reporters.set(Context.current(), reporter);
}

/**
 * Shows a wait in the operation's progress, or its end if there is no obstacle. It does nothing without a lease, and
 * never fails: the next report makes up for a lost one.
 */
export async function reportWait(waitingFor?: Obstacle): Promise<void> {
  const redacted = waitingFor && { ...waitingFor, reason: withoutSecrets(waitingFor.reason) };
  await send({ waitingFor: redacted }).catch(() => undefined);
}

/** Adds a warning to the operation's result. */
export function reportWarning(warning: string): Promise<void> {
  return send({ warning });
}

async function send(report: Report): Promise<void> {
  const context = asyncLocalStorage.getStore();
  await (context && reporters.get(context))?.(report);
}

/** Runs `work`, and shows `obstacle` once it has taken `quietMs`. */
export async function showingWait<T>(
  obstacle: Obstacle,
  quietMs: number,
  work: () => Promise<T>,
): Promise<T> {
  let shown: Promise<void> | undefined;
  const timer = setTimeout(() => void (shown = reportWait(obstacle)), quietMs);
  try {
    return await work();
  } finally {
    clearTimeout(timer);
    await shown?.then(() => reportWait());
  }
}
