import type { SkippedChecks } from '../../model/preflight/checks';
import type { Route } from '../../model/upgrade/route';
import type { Operation } from './operation';
import { preflight } from './preflight';

/** For a disruption that is no step on a node: the planner holds back those. Resolves to whether it had to wait. */
export async function awaitWindow(op: Operation, id: string, purpose: string): Promise<boolean> {
  const { activities, lease, controls, state } = op;
  if (!op.grant.hasWindows) return false;
  return op.stage(id, `Look for a maintenance window ${purpose}`, async () => {
    for (;;) {
      const seen = controls.events;
      const closure = controls.ignoresWindows
        ? undefined
        : await op.persist(() => activities.checkWindow(lease));
      if (closure) await op.settleVoters?.();
      state.closedWindow = closure?.obstacle;
      if (!closure) return state.stage.hasWaited ?? false;
      state.stage.hasWaited = true;
      if (!state.borrower) await controls.nextEvent(seen, closure.recheckInMs);
      if (op.shouldContinueAsNew) await op.continueAsNew();
    }
  });
}

/** The checks run at once, for whoever has started the run. After a wait that may have been days, they run again. */
export async function preflightInWindow(
  op: Operation,
  planned: Route,
  skipChecks: SkippedChecks,
): Promise<Route> {
  const route = await preflight(op, planned, skipChecks);
  return (await awaitWindow(op, 'window', 'to begin in'))
    ? preflight(op, planned, skipChecks, { isRepeat: true })
    : route;
}
