import { sleep, workflowInfo } from '@temporalio/workflow';
import { blockedGate, canaryPause, firstClosed, pauseGate } from '../../model/gate';
import { canaryKey } from '../../model/hand-over/checkpoint';
import { roomForSteps } from '../../model/history';
import { MAX_STEPS } from '../../model/planner';
import { isOnlyUrgent } from '../../model/planner/types';
import type { Intent, Plan, Step, Work } from '../../model/planner/types';
import { obstacleOf } from '../failures';
import { isBackingOff, NodeRunner } from './node-runner';
import type { Operation } from './operation';

/** The loop behind every operation: observe, plan, start the steps, and again, until nothing is left to do. */
export function converge(operation: Operation, id: string, title: string, intent: Intent): Promise<void> {
  const run = (): Promise<void> => convergeOn(operation, intent);
  // Any other finds nothing to do a second time.
  if (intent.kind !== 'visit' || intent.action !== 'renew') operation.convergeAgain = run;
  operation.settleVoters = undefined;
  return operation.stage(id, title, run);
}

/** The same, as part of the stage under way. */
export async function convergeOn(operation: Operation, intent: Intent): Promise<void> {
  const { controls, state } = operation;
  const runner = new NodeRunner(operation);
  const canaryOf = (pool: string): string =>
    canaryKey(pool, intent.kind === 'converge' ? intent.versions?.[pool] : undefined);
  const rolled = intent.kind === 'converge' ? intent.replace : [];
  state.rolledPools = [...new Set([...state.rolledPools, ...rolled])];
  let obstructedSince: number | undefined;
  try {
    for (;;) {
      const seen = controls.events;
      const work = runner.work(rolled.filter((pool) => state.canariesPassed.includes(canaryOf(pool))));
      const next = await nextPlan(operation, intent, work);
      const { steps, obstacle, canaries, closure } = next;
      state.closedWindow = controls.ignoresWindows ? undefined : closure?.obstacle;
      if (canaries) {
        state.canariesPassed.push(...canaries.map(canaryOf));
        controls.pause(canaryPause(canaries));
        continue;
      }
      if (!obstacle) runner.dropUnplanned(work.retrying, steps);
      if (!obstacle && !closure && steps.length === 0 && work.running.length === 0) {
        if (obstructedSince !== undefined) show(operation, next);
        state.stage.visited = undefined;
        return;
      }

      obstructedSince = obstacle && (obstructedSince ?? (state.stage.blockedBy ? 0 : Date.now()));
      show(operation, next, obstructedSince);
      if (operation.windingDown && state.stage.blockedBy && steps.length === 0 && runner.isIdle) {
        state.left.push(`the cluster as it stands: ${state.stage.blockedBy.reason}`);
        return;
      }

      if (operation.shouldContinueAsNew && runner.isIdle) await operation.continueAsNew();
      const startable = steps
        .filter((step) => mayStart(operation, runner, step))
        .filter(({ urgent }, index) => urgent || index < roomForSteps(workflowInfo(), work.running.length));
      for (const step of startable) runner.start(step);
      // A force gets one round of steps past the health gates.
      if (work.gatesForced && startable.some(({ gated }) => gated)) state.stage.forced = undefined;
      // A slow drain must not keep all other nodes waiting for the next run, which takes it up again.
      const isHeldByDrains = operation.historyIsFull && runner.running.every(({ step }) => step === 'drain');
      if (state.borrower || isHeldByDrains) runner.interrupt();
      if (runner.isIdle && (await operation.lend())) continue;
      if (next.restMs) await sleep(next.restMs, { summary: 'Let more steps end before the next plan' });
      if (startable.length === 0 || steps.length < MAX_STEPS)
        await controls.nextEvent(seen, nextLookIn(operation, runner, next));
    }
  } finally {
    state.closedWindow = undefined;
    await runner.stop();
  }
}

async function nextPlan({ activities, lease, state }: Operation, intent: Intent, work: Work): Promise<Plan> {
  try {
    const next = await activities.planSteps(lease, intent, work, state.suspects);
    if (next.chores) await activities.doChores(lease, next.chores);
    return next;
  } catch (error) {
    const obstacle = obstacleOf(error);
    return isOnlyUrgent(intent) ? { steps: [] } : { steps: [], obstacle };
  }
}

/** A node can be unready for a moment. Only an obstacle that lasts calls for a person. */
function show({ state, grant }: Operation, { obstacle, patienceMs = 0 }: Plan, since = Date.now()): void {
  const lasting = Date.now() - since >= Math.max(patienceMs, grant.intervals.retryMs);
  Object.assign(state.stage, { waitingFor: obstacle, blockedBy: lasting ? obstacle : undefined });
}

function mayStart({ state, historyIsFull }: Operation, runner: NodeRunner, step: Step): boolean {
  const earlier = runner.taskFor(step);
  if (Date.now() < (earlier?.retryAt ?? 0)) return false;
  if (!step.urgent && runner.waiting.some((task) => task.plan.pool === step.pool && isBackingOff(task)))
    return false;
  if (state.borrower && (!step.urgent || earlier?.blockedBy)) return false;
  // A step that was interrupted only to be forced is still under way.
  if (earlier?.forced && !earlier.blockedBy) return true;
  // Continuing as new needs a moment with no child open.
  if (historyIsFull && !step.urgent) return false;
  const blocked = runner.tasks.filter(({ blockedBy }) => blockedBy);
  const gates = [
    pauseGate(state.paused !== undefined),
    blockedGate(
      state.stage.blockedBy ?? blocked[0]?.blockedBy,
      blocked.map(({ plan }) => plan.node),
    ),
  ];
  return firstClosed(gates.map((gate) => gate(step))) === 'open';
}

/** When to look again if nothing happens meanwhile. */
function nextLookIn(
  { state, grant: { intervals } }: Operation,
  runner: NodeRunner,
  { closure }: Plan,
): number | undefined {
  const retries = runner.waiting.map(({ retryAt = 0 }) =>
    retryAt > Date.now() ? retryAt - Date.now() : intervals.retryMs,
  );
  const looks = state.stage.waitingFor ? [state.stage.blockedBy ? intervals.retryMs : intervals.pollMs] : [];
  const waits = [...retries, ...looks, ...(closure ? [closure.recheckInMs] : [])];
  return waits.length > 0 ? Math.min(...waits) : undefined;
}
