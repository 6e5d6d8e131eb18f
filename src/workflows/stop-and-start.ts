import { nameInput } from '../model/messages';
import type { NameInput } from '../model/messages';
import type { Role } from '../model/names';
import { MEND_GATEWAYS } from '../model/planner/types';
import type { Intent } from '../model/planner/types';
import type { OperationResult } from '../model/progress';
import { checked } from './failures';
import { converge } from './operation/converge';
import { operate } from './operation/operate';
import type { Operation } from './operation/operation';
import type { OperationState } from './operation/state';
import { renew } from './renew-certificates';

const STOPPED = 'Mark the cluster as stopped';
const STARTED = 'Mark the cluster as started';

/** Deallocates every VM. Disks and addresses stay, and nothing is drained. */
export async function stopCluster(input: NameInput, carried?: OperationState): Promise<OperationResult> {
  return operate({
    type: 'stop',
    cluster: checked(nameInput, input).name,
    args: [input, carried],

    async run(op) {
      const { activities, lease, state } = op;
      state.checks = await op.step('Check that it can start again', () => activities.checkStop(lease));
      await op.step(STOPPED, () => activities.markStopped(lease));
      await converge(
        op,
        'Stop the agents, the masters and the gateway',
        power('stop', 'agent', 'master', 'gateway'),
      );
    },

    windDown: leaveAsItIs,
  });
}

/** Starts every VM, and waits until each node has been heard from. */
export async function startCluster(input: NameInput, carried?: OperationState): Promise<OperationResult> {
  return operate({
    type: 'start',
    cluster: checked(nameInput, input).name,
    args: [input, carried],

    async run(op) {
      const { activities, lease } = op;
      const hasLapsed = await op.step(STOPPED, () => activities.markStopped(lease));
      await converge(op, 'Start the gateway', power('start', 'gateway'));
      await converge(op, 'Replace a gateway that did not start', MEND_GATEWAYS);
      await converge(op, 'Start the masters', power('start', 'master'));
      if (hasLapsed) await renew(op, 'master');
      await op.step('Wait for the masters', () => activities.awaitMasters(lease));
      await converge(op, 'Start the agents', power('start', 'agent'));
      if (hasLapsed) await renew(op, 'agent');
      await op.step(STARTED, () => activities.markStarted(lease));
      if (hasLapsed)
        op.state.checks = await op.step('Read the new expiry', () => activities.finishRenewal(lease));
      await op.step('Wait for the nodes', () => activities.awaitStarted(lease));
    },

    windDown: leaveAsItIs,
  });
}

function power(action: 'stop' | 'start', ...roles: Role[]): Intent {
  return { kind: 'visit', action, roles };
}

function leaveAsItIs({ state: { finished, left } }: Operation): Promise<void> {
  if (finished[STOPPED] && !finished[STARTED])
    left.push('the cluster as it stands, partly stopped. Run stop or start.');
  return Promise.resolve();
}
