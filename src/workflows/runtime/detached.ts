import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { startChild } from '@temporalio/workflow';
import { MEMO, WORKFLOW_FORMAT } from '../../model/operation/checkpoint';

/** Starts a workflow that outlives this one. Resolves to false if one with that ID is still running. */
export async function startDetached<Input>(
  workflow: (input: Input) => Promise<unknown>,
  options: { workflowId: string; staticSummary: string },
  input: Input,
): Promise<boolean> {
  try {
    await startChild(workflow, {
      ...options,
      memo: { [MEMO.format]: WORKFLOW_FORMAT },
      args: [input],
      parentClosePolicy: 'ABANDON',
      cancellationType: 'ABANDON',
    });
    return true;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw error;
  }
}
