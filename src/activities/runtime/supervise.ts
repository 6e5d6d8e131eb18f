import { setMaxListeners } from 'node:events';
import { ApplicationFailure, CancelledFailure, Context } from '@temporalio/activity';
import compact from 'lodash/compact';
import { Blocked, BLOCKED, messageOf, ProviderError, SlipwayError } from '../../model/common/errors';
import { closed } from '../../model/common/obstacle';
import type { AttemptObstacle } from '../../model/common/obstacle';
import { Unanswered } from './deadline';
import { withoutSecrets } from './redact';
import { reportWait } from './reports';
import { noteActivityStart } from './temporal-clock';

const HEARTBEATS_PER_TIMEOUT = 5;
/** A host that hangs twice needs a person, and every further attempt would cost a whole deadline. */
const ATTEMPTS_IF_UNANSWERED = 2;
/** Most failures pass by the next attempt or the one after, and are not worth a report. */
const QUIET_ATTEMPTS = 2;

/** What an activity works on. */
export interface Subject {
  cluster?: string;
  node?: string;
}

const subjects = new WeakMap<Context, Subject>();

const awakeChecks = new WeakMap<Context, () => boolean>();

/**
 * Throws if this process was frozen for a heartbeat timeout, because another worker may have taken over its
 * activities without its knowing. Also throws if the read that began at `askedAt` is that old, even if its answer
 * has only just arrived.
 */
export function assertAwake(askedAt: number): void {
  const context = Context.current();
  context.cancellationSignal.throwIfAborted();
  const { heartbeatTimeoutMs = Infinity } = context.info;
  if (awakeChecks.get(context)?.() === false || Date.now() - askedAt >= heartbeatTimeoutMs)
    throw new Error(
      'This worker was unresponsive for longer than the heartbeat timeout, so another may have taken over. It makes no change.',
    );
}

export function subjectOf(context: Context): Subject | undefined {
  return subjects.get(context);
}

/** Runs an activity's body with a heartbeat, and converts its errors to failures that Temporal can act on. */
export async function supervise<T>({ cluster, node }: Subject, body: () => Promise<T>): Promise<T> {
  const context = Context.current();
  subjects.set(context, { cluster, node });
  const subject = cluster ? `Cluster ${cluster}${node ? `, node ${node}` : ''}` : 'The worker';
  const began = Date.now();
  noteActivityStart();
  const { heartbeatTimeoutMs, attempt } = context.info;
  // Each of an activity's calls listens for its cancellation, and many run side by side.
  setMaxListeners(0, context.cancellationSignal);
  let lastBeat = began;
  const isAwake = (): boolean => !heartbeatTimeoutMs || Date.now() - lastBeat < heartbeatTimeoutMs;
  awakeChecks.set(context, isAwake);
  const beat = (): void => {
    if (isAwake()) lastBeat = Date.now();
    context.heartbeat();
  };
  const heartbeat = heartbeatTimeoutMs
    ? setInterval(beat, heartbeatTimeoutMs / HEARTBEATS_PER_TIMEOUT)
    : undefined;
  try {
    const result = await body();
    if (attempt > QUIET_ATTEMPTS + 1) await reportWait();
    context.log[node ? 'info' : 'debug']('Activity finished', { durationMs: Date.now() - began });
    return result;
  } catch (error) {
    if (context.cancellationSignal.aborted) throw new CancelledFailure(`${subject}: cancelled`);
    const failure =
      error instanceof Unanswered && attempt >= ATTEMPTS_IF_UNANSWERED
        ? blocked(subject, closed(error.message, error.remedy))
        : failureOf(subject, error);
    if (!(error instanceof Blocked || error instanceof SlipwayError))
      context.log.warn('The cause of a failed activity', { causes: stacksOf(error) });
    if (!failure.nonRetryable && attempt > QUIET_ATTEMPTS)
      await reportWait(closed(describe(error), 'Slipway is trying again.'));
    throw failure;
  } finally {
    clearInterval(heartbeat);
  }
}

/** The stacks of an error and of its causes. Their other fields are left out, as those can hold a request's secrets. */
function stacksOf(error: unknown): string[] {
  if (!(error instanceof Error)) return [withoutSecrets(String(error))];
  const causes = error instanceof AggregateError ? (error.errors as unknown[]) : compact([error.cause]);
  return [withoutSecrets(error.stack ?? error.message), ...causes.flatMap(stacksOf)];
}

/** JavaScript's own errors are likely to be bugs, and their messages alone say little. */
function describe(error: unknown): string {
  const isBug = [TypeError, RangeError, ReferenceError, SyntaxError].some((type) => error instanceof type);
  return withoutSecrets(
    isBug
      ? `${String(error)}. This may be a bug in Slipway: the worker's log has its stack.`
      : messageOf(error),
  );
}

/** Converts an error to a Temporal failure. The cause is omitted: a client's error can quote a request's secrets. */
export function failureOf(subject: string, error: unknown): ApplicationFailure {
  if (error instanceof SlipwayError) return ApplicationFailure.nonRetryable(error.message, error.code);
  if (error instanceof Blocked) return blocked(subject, error.obstacle);
  const message = describe(error);
  if (!(error instanceof ProviderError)) return ApplicationFailure.retryable(`${subject}: ${message}`);

  const { diagnosis } = error;
  switch (diagnosis.action) {
    case 'operator':
      return blocked(subject, closed(message, diagnosis.remedy));
    case 'invalid':
      return ApplicationFailure.nonRetryable(`${subject}: ${message} Correct the spec.`, 'InvalidRequest');
    case 'retry':
      return ApplicationFailure.create({
        message: `${subject}: ${message}`,
        nextRetryDelay: error.retryAfterMs,
      });
  }
}

function blocked(subject: string, obstacle: AttemptObstacle): ApplicationFailure {
  const reason = withoutSecrets(obstacle.reason);
  return ApplicationFailure.nonRetryable(`${subject}: ${reason} ${obstacle.remedy}`, BLOCKED, {
    ...obstacle,
    reason,
  });
}
