import { workflowInfo } from '@temporalio/workflow';
import { assertCurrentFormat } from './runtime/format';

// Started by the operations, never by users.
export {
  createNode,
  deleteNode,
  discardNode,
  patchNode,
  prepareNode,
  renewNode,
  reinstateNode,
  startNode,
  stopNode,
  updateNode,
  validateNode,
} from './nodes';

/**
 * Runs every workflow other than the node workflows, and loads it lazily. Each run evaluates its modules again,
 * and building the input schemas would cost a node workflow far more time and memory than its own work.
 */
export default async function clusterWorkflow(...args: never[]): Promise<unknown> {
  const { workflowType } = workflowInfo();
  // The record workflow holds only data, so every release can replay it.
  if (workflowType !== 'clusterRecord') assertCurrentFormat(args[1]);
  const workflows = await import(/* webpackMode: "eager" */ './clusters.js');
  const [, workflow] = Object.entries(workflows).find(([name]) => name === workflowType) ?? [];
  if (typeof workflow !== 'function') throw new TypeError(`Slipway has no workflow ${workflowType}.`);
  return (workflow as (...args: never[]) => Promise<unknown>)(...args);
}
