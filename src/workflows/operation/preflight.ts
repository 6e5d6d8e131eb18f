import type { PreflightResult } from '../../activities/reconcile/preflight';
import type { RolloutPlan } from '../../model/changes/upgrade/plan';
import { backupId } from '../../model/cluster/backups';
import type { BackupKind } from '../../model/cluster/backups';
import { firstFailed, isSkipped } from '../../model/common/checks';
import type { SkippedChecks } from '../../model/common/checks';
import { ignoresWindows } from '../../model/operation/state';
import { RECONCILE_GATEWAYS } from '../../model/planner/intent';
import { blockedBy } from '../runtime/failures';
import type { Operation } from './operation';

/**
 * Blocks until no check fails, and resolves to the adjusted rollout plan. A `force` skips only the blocking check.
 */
export function preflight(
  op: Operation,
  rolloutPlan: RolloutPlan,
  skipChecks: SkippedChecks,
  { isRepeat = false } = {},
): Promise<RolloutPlan> {
  const { activities, lease, state } = op;
  if (isSkipped(skipChecks, { name: 'window' })) state.windowsForced = true;
  const check = (): Promise<PreflightResult> =>
    activities.runPreflight(lease, rolloutPlan, [...skipChecks, ...state.forcedChecks], state.lossAccepted);

  async function attempt(): Promise<RolloutPlan | undefined> {
    let result = await check();
    if (result.unreachable && rolloutPlan.rollouts.length > 0) {
      // The cluster's health cannot be checked through a dead gateway.
      await op.loops.drive(RECONCILE_GATEWAYS);
      result = await check();
    }
    // A `force` applies to the check that the operator saw, so keep the earlier results.
    if (state.stage.forced) return undefined;
    state.checks = result.checks;
    if (result.obstacle) throw blockedBy(result.obstacle);
    return result.rolloutPlan;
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

/** Takes a backup, but only if the `backup` preflight check has passed. */
export async function backUp(op: Operation, id: string, title: string, kind: BackupKind): Promise<void> {
  if (!op.state.checks.some(({ name, status }) => name === 'backup' && status === 'passed')) return;
  await op.check(id, title, () => op.activities.backUp(op.lease, backupId(kind, new Date())));
}

/**
 * Waits for a maintenance window before a disruption other than a node step; the planner holds back node steps
 * itself. Resolves to whether it had to wait.
 */
export async function awaitWindow(op: Operation, id: string, purpose: string): Promise<boolean> {
  const { activities, lease, controls, state } = op;
  if (!op.terms.hasWindows && !controls.hasNewSettings) return false;
  return op.stage(id, `Look for a maintenance window ${purpose}`, async () => {
    for (;;) {
      const seen = controls.events;
      const closedWindow = ignoresWindows(state)
        ? undefined
        : await op.persist(() => activities.checkWindow(lease));
      const recheckAt = Date.now() + (closedWindow?.recheckInMs ?? 0);
      if (closedWindow) await op.settleVoters();
      state.closedWindow = closedWindow?.obstacle;
      if (!closedWindow) return state.stage.hasWaited ?? false;
      state.stage.hasWaited = true;
      if (Date.now() < recheckAt)
        await controls.waitFor(
          () => controls.events !== seen || op.isTimeToContinue(),
          recheckAt - Date.now(),
        );
      if (op.isTimeToContinue()) await op.continueAsNew();
    }
  });
}

/** Runs the checks at once, for quick feedback, and again after any wait for a window, which can last days. */
export async function preflightInWindow(
  op: Operation,
  planned: RolloutPlan,
  skipChecks: SkippedChecks,
): Promise<RolloutPlan> {
  const rolloutPlan = await preflight(op, planned, skipChecks);
  return (await awaitWindow(op, 'window', 'to begin in'))
    ? preflight(op, planned, skipChecks, { isRepeat: true })
    : rolloutPlan;
}
