import { z } from 'zod';
import { forceInput } from '../changes/requests';
import type { CheckName } from '../common/checks';
import { poolOf } from '../common/names';
import { closed } from '../common/obstacle';
import type { Obstacle } from '../common/obstacle';
import type { NodeStep } from '../planner/traits';
import { isDestroyingMaster } from './node-tasks';
import type { NodeReport } from './progress';
import { enterStep, forceTask, tasksOf } from './state';
import type { OperationState, Task } from './state';

export const PAUSED = closed('The operation is paused.', 'Send the resume signal.');

export function canaryPause(pools: string[]): Obstacle {
  return closed(
    `The canary nodes of pool ${pools.join(', ')} are in service.`,
    'Look at them. Then send the resume signal, or cancel and roll back.',
  );
}

// What each signal does to an operation's state.

export interface Reaction {
  /** Whether waiting code should check its condition again. */
  wakes: boolean;
  /** The tasks to stop at their next safe point, if they are running. */
  interrupts?: Task[];
}

const NO_REACTION: Reaction = { wakes: false };
const MOST_WARNINGS = 100;

/** Anyone can send any signal, and a report that could not be displayed would fail every task of the workflow. */
export const nodeReport = z
  .object({
    node: z.string(),
    step: z.string().transform((step) => step as NodeStep),
    waitingFor: z.object({ reason: z.string(), remedy: z.string(), forcible: z.boolean() }),
    warning: z.string(),
  })
  .partial();

export function pauseOperation(state: OperationState, why: Obstacle): Reaction {
  if (state.servedBy)
    state.notice = `pause did nothing, as ${state.servedBy} changes the nodes for this run. Cancel this run to withdraw its request.`;
  else Object.assign(state, { paused: why, notice: undefined });
  return NO_REACTION;
}

/** Also makes every blocked task retry at once. */
export function resumeOperation(state: OperationState): Reaction {
  Object.assign(state, { paused: undefined, notice: undefined });
  for (const { block } of tasksOf(state)) if (block) block.retryAt = undefined;
  return { wakes: true };
}

/** The record has a new request, or new settings. The signal says no more, as anyone can send it. */
export function noteRequest(state: OperationState): Reaction {
  state.hasRequests = true;
  return { wakes: true };
}

export function forceOperation(
  state: OperationState,
  cluster: string,
  input: unknown,
  hasInventory = false,
): Reaction {
  const parsed = forceInput.safeParse(input ?? {});
  if (!parsed.success) {
    state.notice =
      'force was ignored: it takes {}, {"node": "NAME"}, {"node": "NAME", "loseData": true}, {"check": "NAME"} or {"all": true}.';
    return NO_REACTION;
  }
  const { node, all = false, check, loseData } = parsed.data;
  if (check) return skipCheck(state, check);
  if (node === undefined || !loseData) return override(state, node, all);
  if (hasInventory || poolOf(cluster, node) !== undefined) return acceptDataLoss(state, node);
  state.notice = `force did nothing: ${JSON.stringify(node)} is not the name of a node of cluster ${cluster}.`;
  return NO_REACTION;
}

function override(state: OperationState, node: string | undefined, all: boolean): Reaction {
  const candidates =
    node === undefined ? tasksOf(state) : Object.values(state.nodes).filter(({ plan }) => plan.node === node);
  const holds = candidates.flatMap((task) => {
    const obstacle = task.block?.obstacle ?? task.waitingFor;
    return obstacle ? [{ task, obstacle }] : [];
  });
  const forcible = holds.filter(({ obstacle }) => obstacle.forcible);
  // A force that is meant for a drain must not also override the maintenance window.
  const window = node === undefined && (all || holds.length === 0) ? state.closedWindow : undefined;
  if (window) Object.assign(state, { windowsForced: true, closedWindow: undefined });
  for (const { task } of forcible) forceTask(task);
  state.forceAll ||= all;

  const overridden = forcible[0]?.obstacle ?? window;
  if (all) state.notice = 'force holds for the rest of the run.';
  else if (overridden) state.notice = `force overrode: ${overridden.reason}`;
  else if (holds[0])
    state.notice = `force did nothing, as it cannot override this: ${holds[0].obstacle.reason}`;
  else state.notice = `force did nothing: nothing holds ${node === undefined ? 'the run' : `node ${node}`}.`;
  return { wakes: overridden !== undefined, interrupts: forcible.map(({ task }) => task) };
}

function skipCheck(state: OperationState, check: CheckName): Reaction {
  if (!state.forcedChecks.includes(check)) state.forcedChecks.push(check);
  state.notice = `The check ${check} is skipped if it fails, unless it is one that nothing skips.`;
  return { wakes: true };
}

/** Accepting the loss forces nothing else: the node's pods are still evicted within their disruption budgets. */
function acceptDataLoss(state: OperationState, node: string): Reaction {
  if (!state.lossAccepted.includes(node)) state.lossAccepted.push(node);
  state.notice = `The data on the disk of node ${node} will be lost if this run removes that node.`;
  const { block } = state.nodes[node] ?? {};
  if (block) block.retryAt = undefined;
  return { wakes: true };
}

/** Handles a running task's report of which step it has reached, or what it is waiting for. */
export function takeReport(state: OperationState, report: NodeReport | undefined, now: number): Reaction {
  const { stage, nodes, warnings } = state;
  if (report?.warning !== undefined) {
    if (warnings.length < MOST_WARNINGS && !warnings.includes(report.warning)) warnings.push(report.warning);
    return NO_REACTION;
  }
  if (report?.node === undefined && stage.isRunning && !stage.forced) stage.waitingFor = report?.waitingFor;
  const task =
    report?.node !== undefined && Object.hasOwn(nodes, report.node) ? nodes[report.node] : undefined;
  if (!report || !task?.isRunning) return NO_REACTION;
  task.waitingFor = report.waitingFor;
  if (report.step === undefined) return NO_REACTION;
  const isPastBlock = task.block !== undefined && task.step === task.blockedIn;
  if (isPastBlock) task.block = undefined;
  enterStep(task, report.step, now);
  return { wakes: isPastBlock || isDestroyingMaster(task) };
}
