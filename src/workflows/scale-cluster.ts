import { scaleInput } from '../model/messages';
import type { ScaleInput } from '../model/messages';
import { MEND } from '../model/planner/types';
import type { OperationResult } from '../model/progress';
import { checked } from './failures';
import { converge } from './operation/converge';
import { operate } from './operation/operate';
import type { Operation } from './operation/operation';
import { backUp, preflight } from './operation/preflight';
import type { Continuation } from './operation/state';
import { windDownNodes } from './operation/strays';
import { checkGoal } from './upgrade-cluster';

/** Adds nodes to a pool, a new one too, or removes some. New nodes get their pool's own version. */
export async function scaleCluster(input: ScaleInput, carried?: Continuation): Promise<OperationResult> {
  const request = checked(scaleInput, input);

  return operate({
    type: 'scale',
    cluster: request.name,
    args: [input, carried],
    scale: request,

    async run(op) {
      const { activities, lease, grant } = op;
      const planned = await op.check('plan', 'Work out the counts', () =>
        activities.planScale(lease, { ...request, confirm: op.confirmation(request.confirm) }),
      );
      op.state.isConfirmed = true;
      const route = await preflight(op, planned, request.skipChecks);
      await backUpMasters(op);
      await op.step('counts', 'Set the counts', () => activities.beginRoute(lease, route));
      await converge(op, 'nodes', 'Add or remove nodes', MEND);
      // The rest of a cluster in mid-upgrade is the upgrade's to judge.
      if (grant.borrowed) return;
      const pools = Object.keys(route.start?.scaling.counts ?? {});
      await op.check('validate', 'Validate the pools', () => activities.validateCluster(lease, pools));
      await checkGoal(op, route);
    },

    windDown: (op) =>
      windDownNodes(op, () =>
        keepCounts(op, () => converge(op, 'undo-nodes', 'Undo the unfinished nodes', { kind: 'windDown' })),
      ),
  });
}

/** Preflight checks the store of backups only if the masters are to change. */
export function backUpMasters(op: Operation): Promise<void> {
  return backUp(op, 'backup', "Take a backup before the masters' number changes", 'upgrade');
}

/** Winds down at the counts that were reached. A pool that was added and got no node goes again. */
export async function keepCounts(op: Operation, windDown: () => Promise<void>): Promise<void> {
  const { activities, lease } = op;
  const scaling = await op.check('request', 'Read the request', () => activities.readScaling(lease));
  if (!scaling) return windDown();
  // This comes first, and asks nothing of Azure or the cluster, so that no outage lets the request live on.
  await op.step('withdraw', 'Withdraw the request', () => activities.withdrawScaling(lease, scaling));
  const empty = await op.step('settle', 'Keep the counts reached', () =>
    activities.settleCounts(lease, scaling),
  );
  await windDown();
  if (empty.length > 0)
    await op.step('drop-pools', 'Drop the empty pools', () => activities.dropEmptyPools(lease, empty));
}
