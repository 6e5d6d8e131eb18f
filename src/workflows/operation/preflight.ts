import type { Clearance } from '../../activities/preflight';
import { backupId } from '../../model/backups';
import type { BackupKind } from '../../model/backups';
import { MEND_GATEWAYS } from '../../model/planner/types';
import { firstFailed, isSkipped } from '../../model/preflight/checks';
import type { SkippedChecks } from '../../model/preflight/checks';
import type { Route } from '../../model/upgrade/route';
import { blockedBy } from '../failures';
import { convergeOn } from './converge';
import type { Operation } from './operation';

/** Blocks until no check fails, and resolves to the route as it fits. A force skips the one check that holds it. */
export function preflight(
  op: Operation,
  route: Route,
  skipChecks: SkippedChecks,
  { isRepeat = false } = {},
): Promise<Route> {
  const { activities, lease, state } = op;
  if (isSkipped(skipChecks, { name: 'window' })) state.windowsForced = true;
  const check = (): Promise<Clearance> =>
    activities.runPreflight(lease, route, [...skipChecks, ...state.forcedChecks], state.lossAccepted);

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
    if (clearance.obstacle) throw blockedBy(clearance.obstacle);
    return clearance.route;
  }

  const title = `Run the preflight checks${isRepeat ? ' again' : ''}`;
  return op.stage(isRepeat ? 'preflight-again' : 'preflight', title, async () => {
    for (;;) {
      const cleared = await op.persist(attempt);
      if (cleared) return cleared;
      const forced = firstFailed(state.checks);
      if (forced) state.forcedChecks.push(forced.name);
      state.stage.forced = undefined;
    }
  });
}

/** Takes a backup, unless the check of the store has not passed. */
export async function backUp(op: Operation, id: string, title: string, kind: BackupKind): Promise<void> {
  if (!op.state.checks.some(({ name, status }) => name === 'backup' && status === 'passed')) return;
  await op.check(id, title, () => op.activities.backUp(op.lease, backupId(kind, new Date())));
}
