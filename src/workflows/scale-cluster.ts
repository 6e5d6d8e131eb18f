import type { Change } from '../model/changes/guests';
import { scaleInput } from '../model/changes/requests';
import type { ScaleInput, ScaleRequest } from '../model/changes/requests';
import type { OperationResult } from '../model/operation/progress';
import type { Continuation } from '../model/operation/state';
import { reconciling } from '../model/planner/intent';
import { operate } from './operation/operate';
import type { Operation } from './operation/operation';
import { backUp, preflight } from './operation/preflight';
import { asksForChanges, haveChanged, withdrawAfterAll } from './operation/requests';
import { checkGoal, watchingWorkloads, windDownNodes } from './operation/shared-stages';
import { checked } from './runtime/failures';

/** Adds nodes to an existing or new pool, or removes some. New nodes get their pool's own version. */
export async function scaleCluster(input: ScaleInput, carried?: Continuation): Promise<OperationResult> {
  const request = checked(scaleInput, input);

  return operate({
    type: 'scale',
    cluster: request.name,
    args: [input, carried],
    admission: { scale: request },

    async run(op) {
      if (asksForChanges(op)) return scaleAsGuest(op, request);
      const { activities, lease } = op;
      const planned = await op.check('plan', 'Work out the counts', () =>
        activities.planScale(lease, { ...request, confirm: op.confirmation(request.confirm) }),
      );
      op.state.isConfirmed = true;
      const rolloutPlan = await preflight(op, planned, request.skipChecks);
      await backUpMasters(op);
      await op.step('counts', 'Set the counts', () => activities.beginPlan(lease, rolloutPlan));
      await watchingWorkloads(op, () =>
        op.reconcile('nodes', 'Add or remove nodes', reconciling(rolloutPlan.needs)),
      );
      const pools = Object.keys(rolloutPlan.start?.scaling.counts ?? {});
      await op.check('validate', 'Validate the pools', () => activities.validateCluster(lease, pools));
      await checkGoal(op, rolloutPlan);
    },

    windDown: (op) =>
      asksForChanges(op)
        ? withdrawAfterAll(op, op.resultOf<{ change: Change }>('guest/plan')?.change.pools)
        : windDownNodes(op, () =>
            keepCounts(op, () =>
              op.reconcile('undo-nodes', 'Undo the unfinished nodes', { kind: 'windDown' }),
            ),
          ),
  });
}

/** Another operation holds the lease. This one sets the count, and that one adds or removes the nodes. */
async function scaleAsGuest(op: Operation, request: ScaleRequest): Promise<void> {
  const { change, rolloutPlan } = await op.check('guest/plan', 'Work out the counts', () =>
    op.activities.planScaleAsGuest(op.lease, { ...request, confirm: op.confirmation(request.confirm) }),
  );
  op.state.isConfirmed = true;
  await preflight(op, rolloutPlan, request.skipChecks);
  await haveChanged(op, change.pools);
}

/** Takes a backup only if the masters change, because only then does preflight check the backup store. */
export function backUpMasters(op: Operation): Promise<void> {
  return backUp(op, 'backup', "Take a backup before the masters' number changes", 'upgrade');
}

/** Winds down, keeping the counts that were reached. A new pool that got no nodes is dropped. */
export async function keepCounts(op: Operation, windDown: () => Promise<void>): Promise<void> {
  const { activities, lease } = op;
  const scaling = await op.check('request', 'Read the request', () => activities.readScaling(lease));
  if (!scaling) return windDown();
  // Withdraw first. This needs neither the provider nor the cluster, so no outage can keep the request alive.
  await op.step('withdraw', 'Withdraw the request', () => activities.withdrawScaling(lease, scaling));
  const empty = await op.step('settle', 'Keep the counts reached', () =>
    activities.settleCounts(lease, scaling),
  );
  await windDown();
  if (empty.length > 0)
    await op.step('drop-pools', 'Drop the empty pools', () => activities.dropEmptyPools(lease, empty));
}
