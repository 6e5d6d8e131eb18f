import { patchInput } from '../model/changes/requests';
import type { PatchInput } from '../model/changes/requests';
import { intentOf, isHop, poolsOn, stageTitleOf } from '../model/changes/upgrade/plan';
import type { OperationResult } from '../model/operation/progress';
import type { Continuation } from '../model/operation/state';
import { dryRunOf, operate } from './operation/operate';
import { backUp, preflightInWindow } from './operation/preflight';
import { RolloutStages } from './operation/rollout-stages';
import { assertWorkloadsSurvived, watchingWorkloads, windDownNodes } from './operation/shared-stages';
import { checked } from './runtime/failures';
import { lookUp } from './runtime/look-up';

/** Installs the newest system packages on the gateways, the masters and then the agents, and reboots those that need it. */
export async function patchCluster(input: PatchInput, carried?: Continuation): Promise<OperationResult> {
  const request = { type: 'patch' as const, ...checked(patchInput, input) };
  const { name, dryRun, skipChecks } = request;

  return operate({
    type: 'patch',
    cluster: name,
    args: [input, carried],
    unleased: dryRun
      ? dryRunOf(() => lookUp(name, ({ previewUpgrade }) => previewUpgrade(request)))
      : undefined,

    isUnattended: request.unattended,
    async run(op) {
      const { activities, lease } = op;
      const planned = await op.check('plan', 'Plan the patch', () =>
        activities.planUpgrade(lease, request, false),
      );
      const rolloutPlan = await preflightInWindow(op, planned, skipChecks);
      await op.step('policies', 'Set the rollout policies', () => activities.setPolicies(lease, rolloutPlan));
      await watchingWorkloads(op, async () => {
        for (const rollout of rolloutPlan.rollouts) {
          await new RolloutStages(op, rolloutPlan, rollout).download();
          if (isHop(rollout)) await backUp(op, 'backup', 'Take a backup before the masters', 'upgrade');
          await op.reconcile(
            `${rollout.role}s`,
            stageTitleOf(rolloutPlan, rollout),
            intentOf(rolloutPlan, rollout),
          );
        }
        await assertWorkloadsSurvived(op);
        await op.check('validate', 'Validate the cluster', () =>
          activities.validateCluster(lease, poolsOn(rolloutPlan)),
        );
      });
    },

    windDown: (op) =>
      windDownNodes(op, () => op.reconcile('undo-nodes', 'Finish the nodes under way', { kind: 'windDown' })),
  });
}
