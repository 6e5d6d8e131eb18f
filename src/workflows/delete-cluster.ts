import { deleteInput } from '../model/changes/requests';
import type { DeleteInput } from '../model/changes/requests';
import type { OperationResult } from '../model/operation/progress';
import type { Continuation } from '../model/operation/state';
import { dryRunOf, operate } from './operation/operate';
import type { Operation } from './operation/operation';
import { setSchedules } from './operation/shared-stages';
import { checked } from './runtime/failures';
import { lookUp } from './runtime/look-up';

/** Deletes everything that the cluster owns, and nothing else. Works even if the cluster is unreachable. */
export async function deleteCluster(input: DeleteInput, carried?: Continuation): Promise<OperationResult> {
  const { name, dryRun, deleteDisks, deleteTakenOver } = checked(deleteInput, input);
  return operate({
    type: 'delete',
    cluster: name,
    args: [input, carried],
    unleased: dryRun
      ? dryRunOf(async () => ({
          deletion: await lookUp(name, ({ previewDelete }) => previewDelete(name, deleteDisks)),
        }))
      : undefined,
    run: (op) => tearDown(op, { deleteDisks, deleteTakenOver }),
    windDown({ state }) {
      if (state.hasBegun)
        state.left.push('whatever of the cluster was not yet deleted. Run delete again to finish.');
      return Promise.resolve();
    },
  });
}

export async function tearDown(
  op: Operation,
  { deleteDisks = false, deleteTakenOver = false } = {},
): Promise<void> {
  const { activities, lease } = op;
  await op.step('mark-deleting', 'Mark the cluster as being deleted', () =>
    activities.beginDelete(lease, deleteTakenOver),
  );
  await setSchedules(op, 'delete-schedules', 'Delete the schedules');
  op.leave(
    await op.step('unconfigure', 'Unconfigure the cluster', () => activities.unconfigureCluster(lease)),
  );
  await op.reconcile('delete-nodes', 'Delete the nodes', { kind: 'tearDown' });
  op.leave(
    await op.step(
      'delete-network',
      op.terms.hasInventory ? 'Mark the cluster as deleted' : 'Delete the network',
      () => activities.deleteInfrastructure(lease, deleteDisks),
    ),
  );
}
