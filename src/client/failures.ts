import { ApplicationFailure, CancelledFailure, WorkflowFailedError } from '@temporalio/client';
import type { WorkflowHandle } from '@temporalio/client';
import { isErrorCode, messageOf, SlipwayError } from '../model/errors';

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
    if (cause instanceof CancelledFailure)
      throw new SlipwayError('Cancelled', `${handle.workflowId} was cancelled.`, { cause: error });
    throw new SlipwayError(
      'Failed',
      `${handle.workflowId} was stopped: ${messageOf(cause)}. Run the operation again to finish it.`,
      { cause: error },
    );
  }
}
