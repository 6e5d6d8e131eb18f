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
import { hasBegun, preflight } from './operation/preflight';
import type { OperationState } from './operation/state';
import { preflightInWindow } from './operation/window';
import { keepCounts } from './scale-cluster';
import { followRoute, leaveRoute } from './upgrade-cluster';

/** Brings a cluster to an edited spec, and replaces its missing and dead nodes. */
export async function applyCluster(input: ApplyInput, carried?: OperationState): Promise<OperationResult> {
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
      const application = await op.step('Compare the spec', () => activities.planApply(lease, request));
      const { spec, changes, offline } = application;
      op.state.changes = changes;
      const { taskQueue } = spec;
      if (taskQueue && taskQueue !== op.grant.taskQueue)
        await op.step('Try the task queue', () => assertPolled(name, taskQueue, op.grant));
      const check = application.disrupts ? preflightInWindow : preflight;
      const route = offline ? application.route : await check(op, application.route, request.skipChecks);
      await op.step('Set who may reach the cluster', () => activities.applyAccess(lease, spec));
      const store = async (): Promise<void> => {
        await op.step('Store the spec', () => activities.beginRoute(lease, route));
        op.grant.hasWindows = spec.maintenanceWindows.length > 0;
        await setSchedules(op);
      };
      if (offline) return store();

      await converge(op, 'Mend the gateway', MEND_GATEWAYS);
      await op.step('Set the labels and taints', () => activities.relabelNodes(lease, spec));
      if (changes.some(({ field }) => field.startsWith('azure.tags')))
        await op.step('Set the tags', () => activities.retagResources(lease, spec));
      await store();
      await op.step('Mend the network', () => activities.buildInfrastructure(lease));
      await op.step('Set the SSH keys', () => activities.authorizeKeys(lease));
      op.leave(await op.step('Apply the early add-ons', () => activities.applyEarlyAddons(lease)));
      // A pod network that is still rolling out would drop the calls of pods that a drain moves.
      if (route.legs.length > 0 && addonNames(spec).length > 0)
        await op.step('Wait for the add-ons', () => activities.awaitAddons(lease));

      await followRoute(op, route);
      await converge(op, 'Add the missing nodes', MEND);
      await fitOut(op, spec);
      await op.step('Set the last counts', () => activities.shrinkPools(lease, spec));
      await converge(op, 'Remove the surplus nodes', MEND);
      await op.step('Validate the cluster', () => activities.validateCluster(lease));
      await op.step('Mark the spec as applied', () => activities.finishApply(lease, spec));
    },

    async windDown(op) {
      if (hasBegun(op)) await keepCounts(op, () => leaveRoute(op));
    },
  });
}
