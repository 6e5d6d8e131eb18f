import type { Clearance } from '../../activities';
import { MEND_GATEWAYS } from '../../model/planner/types';
import { checkObstacle, firstFailed, isSkipped } from '../../model/preflight/checks';
import type { SkippedChecks } from '../../model/preflight/checks';
import type { Route } from '../../model/upgrade/route';
import { blockedBy } from '../failures';
import { convergeOn } from './converge';
import type { Operation } from './operation';

const TITLE = 'Run the preflight checks';

/** Blocks until no check fails, and resolves to the route as it fits. A force skips the one check that holds it. */
export function preflight(
  op: Operation,
  route: Route,
  skipChecks: SkippedChecks,
  title = TITLE,
): Promise<Route> {
  const { activities, lease, state } = op;
  if (isSkipped(skipChecks, 'window')) state.window.forced = 'wait';
  const check = (): Promise<Clearance> =>
    activities.runPreflight(
      lease,
      route,
      skipChecks === 'all' ? skipChecks : [...skipChecks, ...state.forcedChecks],
    );

  async function attempt(): Promise<Route | undefined> {
    let clearance = await check();
    if (clearance.unreachable && route.legs.length > 0) {
      // The cluster's health cannot be checked through a dead gateway.
      await convergeOn(op, MEND_GATEWAYS);
      clearance = await check();
    }
    // A force is for the check that the operator saw.
    if (state.stage.forced) return undefined;
    state.checks = clearance.checks;
    const failed = firstFailed(state.checks);
    if (failed) throw blockedBy(checkObstacle(lease.cluster, failed));
    return clearance.route;
  }

  return op.stage(title, async () => {
    for (;;) {
      const cleared = await op.persist(attempt);
      if (cleared) return cleared;
      const forced = firstFailed(state.checks);
      if (forced) state.forcedChecks.push(forced.name);
      state.stage.forced = undefined;
    }
  });
}

/** An operation that ends before this has nothing to undo, and must change nothing. */
export function hasBegun(op: Operation): boolean {
  return op.resultOf(TITLE) !== undefined || op.state.nodesNamed > 0;
}
