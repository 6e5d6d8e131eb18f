import { scaleInput } from '../model/messages';
import type { ScaleInput } from '../model/messages';
import { MEND } from '../model/planner/types';
import type { OperationResult } from '../model/progress';
import { checked } from './failures';
import { converge } from './operation/converge';
import { operate } from './operation/operate';
import type { Operation } from './operation/operation';
import { hasBegun, preflight } from './operation/preflight';
import type { OperationState } from './operation/state';

/** Adds nodes to a pool, a new one too, or removes some. New nodes get their pool's own version. */
export async function scaleCluster(input: ScaleInput, carried?: OperationState): Promise<OperationResult> {
  const request = checked(scaleInput, input);

  return operate({
    type: 'scale',
    cluster: request.name,
    args: [input, carried],
    scale: request,

    async run(op) {
      const { activities, lease, grant } = op;
      const planned = await op.step('Work out the counts', () => activities.planScale(lease, request));
      const route = await preflight(op, planned, request.skipChecks);
      await op.step('Set the counts', () => activities.beginRoute(lease, route));
      await converge(op, 'Add or remove nodes', MEND);
      // The rest of a cluster in mid-upgrade is the upgrade's to judge.
      if (grant.borrowed) return;
      const pools = Object.keys(route.start?.scaling.counts ?? {});
      await op.step('Validate the pools', () => activities.validateCluster(lease, pools));
    },

    async windDown(op) {
      if (hasBegun(op))
        await keepCounts(op, () => converge(op, 'Undo the unfinished nodes', { kind: 'windDown' }));
    },
  });
}

/** Winds down at the counts that were reached. A pool that was added and got no node goes again. */
export async function keepCounts(op: Operation, windDown: () => Promise<void>): Promise<void> {
  const { activities, lease } = op;
  const empty = await op.step('Keep the counts reached', () => activities.settleCounts(lease));
  await windDown();
  if (empty.length > 0) await op.step('Drop the empty pools', () => activities.dropEmptyPools(lease, empty));
}
