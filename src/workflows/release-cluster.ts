import { releaseInput } from '../model/changes/requests';
import type { ReleaseInput } from '../model/changes/requests';
import type { OperationResult } from '../model/operation/progress';
import type { Continuation } from '../model/operation/state';
import { operate } from './operation/operate';
import type { Operation } from './operation/operation';
import { setSchedules } from './operation/shared-stages';
import { checked } from './runtime/failures';

/** Lets go of a cluster on hosts. It restarts nothing, and the cluster runs on as an ordinary kubeadm cluster. */
export async function releaseCluster(input: ReleaseInput, carried?: Continuation): Promise<OperationResult> {
  const { name } = checked(releaseInput, input);
  return operate({
    type: 'release',
    cluster: name,
    args: [input, carried],
    run: letGo,
    windDown(op) {
      if (op.hasFinished('begin-release'))
        op.leave(['the cluster partly released. Run release again to finish.']);
      return Promise.resolve();
    },
  });
}

export async function letGo(op: Operation): Promise<void> {
  const { activities, lease } = op;
  await op.step('begin-release', 'Mark the cluster as being released', () => activities.beginRelease(lease));
  await setSchedules(op, 'delete-schedules', 'Delete the schedules');
  op.leave(
    await op.step('release-nodes', "Take Slipway's annotations off the Nodes", () =>
      activities.releaseNodes(lease),
    ),
  );
  op.leave(await op.step('release-hosts', 'Let go of the hosts', () => activities.releaseHosts(lease)));
  await op.step('finish-release', 'End the record', () => activities.finishRelease(lease));
}
