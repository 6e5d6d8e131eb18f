import {
  CancellationScope,
  executeChild,
  isCancellation,
  log,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import type { LeasedActivities } from '../../activities';
import type { Lease } from '../../model/cluster/lease';
import { REMOVAL_CAUSES } from '../../model/cluster/removal';
import { closed } from '../../model/common/obstacle';
import type { StepOutcome } from '../../model/operation/node-tasks';
import { advance, newLoop } from '../../model/operation/reconcile-loop';
import type { HistoryStatus, LoopEvent } from '../../model/operation/reconcile-loop';
import type { NodeTask } from '../../model/operation/state';
import type { LeaseTerms, StepOptions } from '../../model/operation/terms';
import { isBesideAStage, isOnlyUrgent } from '../../model/planner/intent';
import type { Intent } from '../../model/planner/intent';
import type { Action, NodeStepPlan, Plan, Work } from '../../model/planner/types';
import {
  createNode,
  deleteNode,
  discardNode,
  patchNode,
  prepareNode,
  reinstateNode,
  renewNode,
  startNode,
  stopNode,
  updateNode,
  validateNode,
} from '../nodes';
import type { NodeInput } from '../nodes';
import { asFailure, isFinal, obstacleOf, workloadFailed } from '../runtime/failures';
import type { Controls } from './controls';

// Drives the reconcile loop's state machine on Temporal: performs each state's action, and sends back the result.

/** The parts of an operation that the loop uses. */
export interface LoopHost {
  lease: Lease;
  terms: LeaseTerms;
  controls: Controls;
  activities: LeasedActivities;
  windingDown: boolean;
  history(): HistoryStatus;
  givesUpOnWorkloads: boolean;
  continueAsNew(): Promise<never>;
}

const NODE_WORKFLOWS: Record<Action, (input: NodeInput) => Promise<string[] | void>> = {
  provision: prepareNode,
  create: createNode,
  validate: validateNode,
  reinstate: reinstateNode,
  delete: deleteNode,
  discard: discardNode,
  update: updateNode,
  patch: patchNode,
  revalidate: validateNode,
  stop: stopNode,
  start: startNode,
  renew: renewNode,
};

const CANCELLED_BY_HAND = closed(
  "A node's own workflow was cancelled.",
  'It will be started again. To stop it, cancel the operation.',
);

/** Once `isRelieved`, the loop ends, and leaves its running steps to the next. */
export async function driveLoop(
  host: LoopHost,
  intent: Intent,
  isRelieved = (): boolean => false,
): Promise<void> {
  const { controls, lease, terms } = host;
  const { state: operation } = controls;
  const { windingDown: isWindingDown, givesUpOnWorkloads } = host;
  const loop = newLoop(intent, {
    operation,
    lease,
    terms,
    isWindingDown,
    givesUpOnWorkloads: givesUpOnWorkloads && !isWindingDown,
  });
  let isOver = false;
  let failure: unknown;

  function send(event: LoopEvent): void {
    for (const command of advance(loop, event, Date.now()))
      if (command.type === 'start') void runStep(command.task, command.options);
      else controls.interrupt(command.task);
  }

  async function runStep(task: NodeTask, options: StepOptions): Promise<void> {
    const scope = new CancellationScope();
    controls.scopes.set(task, scope);
    const outcome = await scope
      .run(() => executeStep(host, task.plan, options))
      .then(
        (left): StepOutcome => ({ kind: 'succeeded', left: left ?? [] }),
        (error: unknown) =>
          scope.consideredCancelled ? { kind: 'interrupted' as const } : outcomeOf(task, error),
      )
      .catch((error: unknown): StepOutcome => {
        failure ??= error;
        return { kind: 'failed' };
      });
    controls.scopes.delete(task);
    send({ type: 'stepEnded', task, outcome });
    if (isOver) controls.onWake?.();
  }

  controls.onWake = () => send({ type: 'steered' });
  try {
    while (!isRelieved()) {
      const { state } = loop;
      switch (state.name) {
        case 'ready':
          send({ type: 'look' });
          break;
        case 'planning':
          send({ type: 'planned', plan: await nextPlan(host, intent, state.work), history: host.history() });
          break;
        case 'resting':
          await sleep(state.ms, { summary: 'Let more steps end before the next plan' });
          send({ type: 'timerFired' });
          break;
        case 'waiting':
          await controls.waitFor(() => loop.state !== state || isRelieved(), state.ms);
          send({ type: 'timerFired' });
          break;
        case 'rejected':
          throw workloadFailed(state.obstacle);
        case 'continuing':
          return await host.continueAsNew();
        case 'finished':
          return;
        case 'failed':
          throw failure;
      }
    }
  } catch (error) {
    await controls.stopSteps();
    throw error;
  } finally {
    isOver = true;
    controls.onWake = undefined;
    if (!isBesideAStage(intent)) operation.closedWindow = undefined;
  }
}

async function nextPlan(
  { activities, lease, controls }: LoopHost,
  intent: Intent,
  work: Work,
): Promise<Plan> {
  try {
    const next = await activities.planSteps(lease, intent, work, controls.state.nodesToReread);
    if (next.nodeUpdates) await activities.updateNodes(lease, next.nodeUpdates);
    return next;
  } catch (error) {
    const obstacle = obstacleOf(error);
    return isOnlyUrgent(intent) ? { steps: [] } : { steps: [], obstacle };
  }
}

function executeStep(
  { lease, terms }: LoopHost,
  plan: NodeStepPlan,
  options: StepOptions,
): Promise<string[] | void> {
  const { action, node: name, pool, zone, replaces, cause, vacates = false, patch } = plan;
  return executeChild(NODE_WORKFLOWS[action], {
    workflowId: `${workflowInfo().workflowId}/${name}/${action}`,
    staticSummary: `${action} ${name}${action === 'create' && replaces ? `, in place of ${replaces}` : ''}${cause ? `, as ${REMOVAL_CAUSES[cause]}` : ''}`,
    args: [{ lease, terms, node: { name, pool, zone, replaces }, options, cause, vacates, patch }],
  });
}

/** Converts a step's error to its outcome. Rethrows an error that no retry can fix, unless a request is to blame. */
function outcomeOf({ plan: { action, node, serves } }: NodeTask, error: unknown): StepOutcome {
  if (serves && isFinal(error))
    return {
      kind: 'blocked',
      obstacle: closed(asFailure(error).message, 'Fix that, or cancel what has asked for it.'),
    };
  if (action !== 'provision')
    return { kind: 'blocked', obstacle: isCancellation(error) ? CANCELLED_BY_HAND : obstacleOf(error) };
  log.warn('A node could not be provisioned ahead of its turn', { node, reason: asFailure(error).message });
  return { kind: 'failed' };
}
