import type { Change } from '../model/changes/guests';
import { applyInput } from '../model/changes/requests';
import type { ApplyInput, ApplyRequest } from '../model/changes/requests';
import { isHop } from '../model/changes/upgrade/plan';
import { MASTER_POOL } from '../model/common/names';
import type { OperationResult } from '../model/operation/progress';
import type { Continuation } from '../model/operation/state';
import { RECONCILE_GATEWAYS, reconciling } from '../model/planner/intent';
import { dryRunOf, operate } from './operation/operate';
import type { Operation } from './operation/operation';
import { preflight, preflightInWindow } from './operation/preflight';
import { setNetworkPolicy, verifyKubelets } from './operation/protections';
import { asksForChanges, haveChanged, withdrawAfterAll } from './operation/requests';
import { abandonPlan } from './operation/rollout-stages';
import {
  checkGoal,
  finishNetwork,
  installAddons,
  setSchedules,
  watchingWorkloads,
  windDownNodes,
} from './operation/shared-stages';
import { encryptOldSecrets } from './rotate-encryption-key';
import { assertPolled } from './runtime/activity-proxies';
import { checked } from './runtime/failures';
import { lookUp } from './runtime/look-up';
import { backUpMasters, keepCounts } from './scale-cluster';
import { rollOut } from './upgrade-cluster';

/** Brings a cluster to an edited spec, and replaces its missing and dead nodes. */
export async function applyCluster(input: ApplyInput, carried?: Continuation): Promise<OperationResult> {
  const request = checked(applyInput, input);
  const { name } = request.spec;

  return operate({
    type: 'apply',
    cluster: name,
    args: [input, carried],
    unleased: request.dryRun
      ? dryRunOf(() => lookUp(name, ({ previewApply }) => previewApply(request)))
      : undefined,

    admission: { spec: request.spec },
    async run(op) {
      if (asksForChanges(op)) return applyAsGuest(op, request);
      const { activities, lease } = op;
      const applyPlan = await op.check('plan', 'Compare the spec', () =>
        activities.planApply(
          lease,
          { ...request, confirm: op.confirmation(request.confirm) },
          op.state.wasHandedOver ?? false,
        ),
      );
      const { spec, changes, offline } = applyPlan;
      Object.assign(op.state, { changes, isConfirmed: true });
      const { taskQueue } = spec;
      if (taskQueue && taskQueue !== op.terms.taskQueue)
        await op.check('queue', 'Try the task queue', () => assertPolled(name, taskQueue, op.terms));
      const check = applyPlan.disrupts ? preflightInWindow : preflight;
      const rolloutPlan = offline
        ? applyPlan.rolloutPlan
        : await check(op, applyPlan.rolloutPlan, request.skipChecks);
      await op.step('access', 'Set who may reach the cluster', () => activities.applyAccess(lease, spec));
      const store = async (): Promise<void> => {
        await op.step('store', 'Store the spec', () => activities.beginPlan(lease, rolloutPlan));
        Object.assign(op.terms, {
          hasWindows: spec.maintenanceWindows.length > 0,
          webhooks: spec.notifications,
        });
        await setSchedules(op);
      };
      if (offline) return store();

      const isInCloud = !op.terms.hasInventory;
      if (isInCloud) await op.reconcile('gateway', 'Reconcile the gateway', RECONCILE_GATEWAYS);
      await watchingWorkloads(op, async () => {
        await op.step('labels', 'Set the labels and taints', () => activities.relabelNodes(lease, spec));

        if (isInCloud) await op.step('tags', 'Set the tags', () => activities.retagResources(lease, spec));
        await store();
        if (isInCloud) {
          await op.step('network', 'Reconcile the network', () => activities.buildInfrastructure(lease));
          await op.step('keys', 'Set the SSH keys', () => activities.authorizeKeys(lease));
        }
        op.leave(
          await op.step('early-addons', 'Apply the early add-ons', () => activities.applyEarlyAddons(lease)),
        );
        // A pod network that is still rolling out would drop the traffic of pods that a drain moves.
        if (rolloutPlan.rollouts.length > 0 && applyPlan.hasAddons)
          await op.check('addons-ready', 'Wait for the add-ons', () => activities.awaitAddons(lease));

        await rollOut(op, rolloutPlan);
        if (changes.some(({ field }) => field === 'masters.count')) await backUpMasters(op);
        await op.reconcile('grow', 'Add the missing nodes', reconciling(rolloutPlan.needs));
        // A refusal of policies must end before the add-ons bring some, and an enforcer stay until its successor runs.
        const { policy } = spec.network;
        const oldPolicy = changes.find(({ field }) => field === 'network.policy')?.from;
        if (policy && oldPolicy !== undefined && oldPolicy !== 'built-in') await setNetworkPolicy(op, policy);
        await installAddons(op);
        if (policy && oldPolicy === 'built-in') await setNetworkPolicy(op, policy);
        await finishNetwork(op);
        await op.step('counts', 'Set the last counts', () => activities.shrinkPools(lease, spec));
        await op.reconcile('shrink', 'Remove the surplus nodes', reconciling(rolloutPlan.needs));
        // These need the last node of an earlier release to be gone, also one of a pool that was dropped.
        const { rollouts } = rolloutPlan;
        if (applyPlan.resumesRollouts || rollouts.some(isHop)) await encryptOldSecrets(op);
        if (applyPlan.resumesRollouts || rollouts.length > 0) await verifyKubelets(op, { inWindow: true });
        await op.check('validate', 'Validate the cluster', () =>
          activities.validateCluster(lease, rolloutPlan.needs && [MASTER_POOL, ...rolloutPlan.needs]),
        );
      });
      await checkGoal(op, rolloutPlan);
      await op.step('finish', 'Mark the spec as applied', () => activities.finishApply(lease, spec));
    },

    windDown: (op) =>
      asksForChanges(op)
        ? withdrawAfterAll(op, op.resultOf<{ change: Change }>('guest/plan')?.change.pools)
        : windDownNodes(op, () =>
            keepCounts(op, async () => {
              const takeBack = (id: string): Promise<void> =>
                op.step(id, 'Take back the settings', () => op.activities.takeBackSettings(op.lease));
              await abandonPlan(op, () => takeBack('undo-settings'));
              // Try again: the only master that ran the new settings may have been a spare, which has just been
              // removed.
              await takeBack('undo-settings-again');
            }),
          ),
  });
}

/** Another operation holds the lease, and the spec differs only in counts and in settings that change no node. */
async function applyAsGuest(op: Operation, request: ApplyRequest): Promise<void> {
  const { activities, lease, state } = op;
  const { change, changes } = await op.check('guest/plan', 'Compare the spec', () =>
    activities.planApplyAsGuest(lease, { ...request, confirm: op.confirmation(request.confirm) }),
  );
  Object.assign(state, { changes, isConfirmed: true });
  await op.step('store', 'Store the settings', () => activities.storeSettingsAsGuest(lease, change));
  await op.step('access', 'Set who may reach the cluster', () => activities.ensureAccess(lease));
  await setSchedules(op);
  await op.step('keys', 'Set the SSH keys', () => activities.authorizeKeysAsGuest(lease));
  await haveChanged(op, change.pools);
}
