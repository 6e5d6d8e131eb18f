import { addonNames } from '../model/addons';
import { applyInput } from '../model/messages';
import type { ApplyInput } from '../model/messages';
import { MEND, MEND_GATEWAYS } from '../model/planner/types';
import type { OperationResult } from '../model/progress';
import { assertPolled } from './activity-proxies';
import { checked } from './failures';
import { fitOut, setSchedules } from './fittings';
import { lookUp } from './look-ups';
import { converge } from './operation/converge';
import { dryRunOf, operate } from './operation/operate';
import { preflight } from './operation/preflight';
import type { Continuation } from './operation/state';
import { windDownNodes } from './operation/strays';
import { preflightInWindow } from './operation/window';
import { backUpMasters, keepCounts } from './scale-cluster';
import { checkGoal, followRoute, leaveRoute } from './upgrade-cluster';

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

    async run(op) {
      const { activities, lease } = op;
      const application = await op.check('plan', 'Compare the spec', () =>
        activities.planApply(lease, { ...request, confirm: op.confirmation(request.confirm) }),
      );
      const { spec, changes, offline } = application;
      Object.assign(op.state, { changes, isConfirmed: true });
      const { taskQueue } = spec;
      if (taskQueue && taskQueue !== op.grant.taskQueue)
        await op.check('queue', 'Try the task queue', () => assertPolled(name, taskQueue, op.grant));
      const check = application.disrupts ? preflightInWindow : preflight;
      const route = offline ? application.route : await check(op, application.route, request.skipChecks);
      await op.step('access', 'Set who may reach the cluster', () => activities.applyAccess(lease, spec));
      const store = async (): Promise<void> => {
        await op.step('store', 'Store the spec', () => activities.beginRoute(lease, route));
        op.grant.hasWindows = spec.maintenanceWindows.length > 0;
        await setSchedules(op);
      };
      if (offline) return store();

      await converge(op, 'gateway', 'Mend the gateway', MEND_GATEWAYS);
      await op.step('labels', 'Set the labels and taints', () => activities.relabelNodes(lease, spec));
      if (changes.some(({ field }) => field.startsWith('azure.tags')))
        await op.step('tags', 'Set the tags', () => activities.retagResources(lease, spec));
      await store();
      await op.step('network', 'Mend the network', () => activities.buildInfrastructure(lease));
      await op.step('keys', 'Set the SSH keys', () => activities.authorizeKeys(lease));
      op.leave(
        await op.step('early-addons', 'Apply the early add-ons', () => activities.applyEarlyAddons(lease)),
      );
      // A pod network that is still rolling out would drop the calls of pods that a drain moves.
      if (route.legs.length > 0 && addonNames(spec).length > 0)
        await op.check('addons-ready', 'Wait for the add-ons', () => activities.awaitAddons(lease));

      await followRoute(op, route);
      if (changes.some(({ field }) => field === 'masters.count')) await backUpMasters(op);
      await converge(op, 'grow', 'Add the missing nodes', MEND);
      await fitOut(op, spec);
      await op.step('counts', 'Set the last counts', () => activities.shrinkPools(lease, spec));
      await converge(op, 'shrink', 'Remove the surplus nodes', MEND);
      await op.check('validate', 'Validate the cluster', () => activities.validateCluster(lease));
      await checkGoal(op, route);
      await op.step('finish', 'Mark the spec as applied', () => activities.finishApply(lease, spec));
    },

    windDown: (op) =>
      windDownNodes(op, () =>
        keepCounts(op, async () => {
          const takeBack = (id: string): Promise<void> =>
            op.step(id, 'Take back the settings', () => op.activities.takeBackSettings(op.lease));
          await leaveRoute(op, () => takeBack('undo-settings'));
          // The only master that ran them may have been a spare, which is gone now.
          await takeBack('undo-settings-again');
        }),
      ),
  });
}
