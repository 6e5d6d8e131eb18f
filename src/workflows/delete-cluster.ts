import { deleteInput } from '../model/messages';
import type { DeleteInput } from '../model/messages';
import type { OperationResult } from '../model/progress';
import { checked } from './failures';
import { converge } from './operation/converge';
import { operate } from './operation/operate';
import type { Operation } from './operation/operation';
import type { OperationState } from './operation/state';

const MARK = 'Mark the cluster as being deleted';

/** Deletes all that is the cluster's, and nothing else. It needs nothing from the cluster itself. */
export async function deleteCluster(input: DeleteInput, carried?: OperationState): Promise<OperationResult> {
  const { name } = checked(deleteInput, input);
  return operate({
    type: 'delete',
    cluster: name,
    args: [input, carried],
    run: tearDown,
    windDown({ state }) {
      if (state.finished[MARK])
        state.left.push('whatever of the cluster was not yet deleted. Run delete again to finish.');
      return Promise.resolve();
    },
  });
}

export async function tearDown(op: Operation): Promise<void> {
  const { activities, lease } = op;
  await op.step(MARK, () => activities.beginDelete(lease));
  op.leave(await op.step('Unconfigure the hosts', () => activities.unconfigureCluster(lease)));
  await converge(op, 'Delete the nodes', { kind: 'tearDown' });
  op.leave(await op.step('Delete the network', () => activities.deleteInfrastructure(lease)));
}
