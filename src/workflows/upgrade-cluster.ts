import { rollbackInput, upgradeInput } from '../model/changes/requests';
import type { RolloutRequest, RollbackInput, UpgradeInput } from '../model/changes/requests';
import { isHop, poolsOn } from '../model/changes/upgrade/plan';
import type { RolloutPlan } from '../model/changes/upgrade/plan';
import type { OperationResult } from '../model/operation/progress';
import type { Continuation } from '../model/operation/state';
import { reconciling } from '../model/planner/intent';
import { fleetReporter } from './fleet-reporter';
import { dryRunOf, operate } from './operation/operate';
import type { Runbook } from './operation/operate';
import type { Operation } from './operation/operation';
import { preflight, preflightInWindow } from './operation/preflight';
import { setNetworkPolicy, verifyKubelets } from './operation/protections';
import { abandonPlan, RolloutStages } from './operation/rollout-stages';
import {
  assertWorkloadsSurvived,
  checkGoal,
  watchingWorkloads,
  windDownNodes,
} from './operation/shared-stages';
import { encryptOldSecrets } from './rotate-encryption-key';
import { checked } from './runtime/failures';
import { lookUp } from './runtime/look-up';

/** Replaces the masters and then the agents with nodes of a newer Kubernetes or image. */
export async function upgradeCluster(input: UpgradeInput, carried?: Continuation): Promise<OperationResult> {
  return replaceNodes({ type: 'upgrade', ...checked(upgradeInput, input) }, [input, carried]);
}

/** Returns pools to the templates that they had before the last upgrade. */
export async function rollbackCluster(
  input: RollbackInput,
  carried?: Continuation,
): Promise<OperationResult> {
  return replaceNodes({ type: 'rollback', ...checked(rollbackInput, input) }, [input, carried]);
}

function replaceNodes(request: RolloutRequest, args: Runbook['args']): Promise<OperationResult> {
  const { type, name, dryRun, skipChecks } = request;
  const isUnattended = 'unattended' in request && request.unattended;
  return operate({
    type,
    cluster: name,
    args,
    unleased: dryRun
      ? dryRunOf(() => lookUp(name, ({ previewUpgrade }) => previewUpgrade(request)))
      : undefined,
    isUnattended,
    onProgress: isUnattended ? undefined : fleetReporter(),

    async run(op) {
      const { activities, lease } = op;
      const planned = await op.check('plan', `Plan the ${type}`, () =>
        activities.planUpgrade(lease, request, op.state.wasHandedOver ?? false),
      );
      const check = planned.rollouts.length > 0 ? preflightInWindow : preflight;
      const rolloutPlan = await check(op, planned, skipChecks);
      await watchingWorkloads(op, async () => {
        await rollOut(op, rolloutPlan);
        await assertWorkloadsSurvived(op);
        if (rolloutPlan.rollouts.at(-1)?.role !== 'agent')
          await op.reconcile('others', 'Reconcile the other nodes', reconciling(rolloutPlan.needs));
        if (rolloutPlan.rollouts.some(isHop)) await encryptOldSecrets(op);
        if (rolloutPlan.rollouts.length > 0) await verifyKubelets(op, { inWindow: true });
        if (rolloutPlan.enforcesPolicies) await setNetworkPolicy(op, 'built-in');
        await op.check('validate', 'Validate the cluster', () =>
          activities.validateCluster(lease, poolsOn(rolloutPlan)),
        );
      });
      await checkGoal(op, rolloutPlan);
      await op.step('finish', `Mark the ${type} as finished`, () =>
        activities.finishUpgrade(lease, rolloutPlan.setAside ?? null),
      );
    },

    windDown: (op) => windDownNodes(op, () => abandonPlan(op)),
  });
}

/**
 * For each minor on the way, replaces the masters and then upgrades the add-ons. The agents come last, or earlier
 * if they would otherwise exceed the version skew.
 */
export async function rollOut(op: Operation, rolloutPlan: RolloutPlan): Promise<void> {
  for (const rollout of rolloutPlan.rollouts) {
    const stages = new RolloutStages(op, rolloutPlan, rollout);
    await stages.awaitWindow();
    await stages.download();
    if (isHop(rollout)) {
      await stages.backUp();
      await stages.replaceNodes(); // the masters
      await stages.upgradeAddons();
      await stages.validateBeforeNextHop();
    } else {
      await stages.replaceNodes(); // the agents, the gateways, or masters without Kubernetes
    }
  }
  if (rolloutPlan.rollouts.some(({ role }) => role === 'agent'))
    await op.step('held-addons', 'Finish the add-ons that waited for the agents', () =>
      op.activities.finishRollouts(op.lease),
    );
}
