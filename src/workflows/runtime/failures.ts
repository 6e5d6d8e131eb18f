import { ApplicationFailure, isCancellation, TemporalFailure, TimeoutFailure } from '@temporalio/workflow';
import type { z } from 'zod';
import { BLOCKED, isErrorCode, messageOf, SlipwayError } from '../../model/common/errors';
import { closed } from '../../model/common/obstacle';
import type { Obstacle } from '../../model/common/obstacle';
import { parse } from '../../model/common/parse';
import { UNDECODABLE } from '../../model/operation/handler-names';

/**
 * Converts a `SlipwayError` to a Temporal failure. A plain error would make the workflow retry its task for ever.
 */
export function failing<T>(decide: () => T): T {
  try {
    return decide();
  } catch (error) {
    throw error instanceof SlipwayError ? asFailure(error) : error;
  }
}

export function checked<T>(schema: z.ZodType<T>, input: unknown): T {
  if (input === UNDECODABLE) throw ApplicationFailure.nonRetryable('The input is not JSON.', 'InvalidInput');
  return failing(() => parse(schema, input, 'The input'));
}

function innermost(error: unknown): unknown {
  return error instanceof TemporalFailure && error.cause instanceof TemporalFailure
    ? innermost(error.cause)
    : error;
}

/** Returns the failure to end a workflow with: the root cause, without Temporal's wrappers. */
export function asFailure(error: unknown, left: string[] = []): ApplicationFailure {
  const cause = innermost(error);
  const code =
    cause instanceof SlipwayError ? cause.code : cause instanceof ApplicationFailure ? cause.type : undefined;
  const message = [messageOf(cause), ...left.map((item) => `Left: ${item}`)].join('\n');
  return ApplicationFailure.nonRetryable(message, isErrorCode(code) ? code : 'Failed');
}

export function blockedBy(obstacle: Obstacle): ApplicationFailure {
  return ApplicationFailure.nonRetryable(`${obstacle.reason} ${obstacle.remedy}`, BLOCKED, obstacle);
}

export const WORKLOAD_FAILED = 'A workload has failed.';

/** Ends an operation that was told to give up where another would block. */
export function workloadFailed({ reason }: Obstacle): ApplicationFailure {
  return ApplicationFailure.nonRetryable(`${WORKLOAD_FAILED} ${reason}`, 'Failed');
}

/** Whether waiting cannot fix an error. */
export function isFinal(error: unknown): boolean {
  const cause = innermost(error);
  return cause instanceof ApplicationFailure && isErrorCode(cause.type);
}

/** Returns the obstacle that a failed step is waiting on. Rethrows an error that waiting cannot fix. */
export function obstacleOf(error: unknown): Obstacle {
  if (isCancellation(error) || !(error instanceof TemporalFailure)) throw error;
  const cause = innermost(error);
  if (isFinal(error)) throw error;
  if (cause instanceof ApplicationFailure && cause.type === BLOCKED) return cause.details?.[0] as Obstacle;
  if (cause instanceof TimeoutFailure && cause.timeoutType === 'SCHEDULE_TO_START')
    return closed(
      "No worker answers on the task queue that the cluster's spec names.",
      'Start one with that SLIPWAY_TASK_QUEUE.',
    );
  if (cause instanceof TimeoutFailure)
    return closed(
      `No worker has finished this step in time (${cause.message}).`,
      'Slipway keeps trying. Check that a worker is running.',
    );
  return closed(messageOf(cause), 'Slipway keeps trying. Fix the cause, or cancel the operation.');
}
