import { ApplicationFailure, CancelledFailure, WorkflowFailedError } from '@temporalio/client';
import type { WorkflowHandle } from '@temporalio/client';
import { isErrorCode, messageOf, SlipwayError } from '../model/errors';
import { QUERIES } from '../model/handler-names';
import type { Progress } from '../model/progress';

/** A workflow's result. However else it ends, that is thrown as a `SlipwayError`. */
export async function resultOf<T>(handle: WorkflowHandle): Promise<T> {
  try {
    return (await handle.result()) as T;
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    const { cause } = error;
    if (cause instanceof ApplicationFailure) {
      throw new SlipwayError(isErrorCode(cause.type) ? cause.type : 'Failed', cause.message, {
        cause: error,
      });
    }
    if (cause instanceof CancelledFailure) {
      // A cancellation carries no message, but the closed workflow still answers.
      const { notice, left = [] } =
        (await handle.query<Progress>(QUERIES.progress).catch(() => undefined)) ?? {};
      const lines = [`${handle.workflowId} was cancelled.`, notice, ...left.map((item) => `Left: ${item}`)];
      throw new SlipwayError('Cancelled', lines.filter(Boolean).join('\n'), { cause: error });
    }
    throw new SlipwayError(
      'Failed',
      `${handle.workflowId} was stopped: ${messageOf(cause)}. Run the operation again to finish it.`,
      { cause: error },
    );
  }
}
