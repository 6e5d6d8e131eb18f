import { upgradeInput } from '../model/messages';
import type { UpgradeInput } from '../model/messages';
import type { OperationResult } from '../model/progress';
import { checked } from './failures';
import type { OperationState } from './operation/controls';
import { converge } from './operation/converge';
import { operate } from './operation/operate';

const CHECK = 'Check the version';

/** Replaces the masters and then the agents with nodes of a newer Kubernetes. */
export async function upgradeCluster(
  input: UpgradeInput,
  carried?: OperationState,
): Promise<OperationResult> {
  const { name, version } = checked(upgradeInput, input);
  return operate({
    type: 'upgrade',
    cluster: name,
    args: [input, carried],

    async run(op) {
      const { activities, lease } = op;
      const target = await op.step(CHECK, () => activities.checkTarget(lease, version));
      await op.step('Check the images', () => activities.checkImages(lease));
      await op.step("Set the masters' version", () => activities.retargetMasters(lease, target));
      await converge(op, 'Replace the masters', { kind: 'converge', replace: ['master'], later: 'agent' });
      await op.step('Upgrade kube-proxy and CoreDNS', () => activities.finishHop(lease));
      await op.step("Set the agents' version", () => activities.retargetAgents(lease));
      await converge(op, 'Replace the agents', { kind: 'converge', replace: ['agent'] });
      await op.step('Validate the cluster', () => activities.validateCluster(lease));
    },

    async windDown(op) {
      if (!op.resultOf(CHECK)) return;
      await op.tryTo(() => op.step('Take back the version', () => op.activities.takeBackTarget(op.lease)));
      await converge(op, 'Finish or undo the replacements', { kind: 'windDown' });
    },
  });
}
