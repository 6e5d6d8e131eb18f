import type { Surplus } from '../activities/operations/workloads';
import { deployInput, undeployInput } from '../model/changes/requests';
import type { DeployInput, UndeployInput } from '../model/changes/requests';
import type { OperationResult } from '../model/operation/progress';
import type { Continuation } from '../model/operation/state';
import { nameOf, titleOf } from '../model/workload/changes';
import type { Group } from '../model/workload/schema';
import { operate } from './operation/operate';
import type { Operation } from './operation/operation';
import { checked } from './runtime/failures';

const FIND = 'Find what is to be removed';

const rollOut = ({ group }: Group): string => `group/${group}/roll-out`;

/** Applies a workload, each group once the one before it is ready. */
export async function deployWorkload(input: DeployInput, carried?: Continuation): Promise<OperationResult> {
  const { name, workload } = checked(deployInput, input);
  const target = { name: workload.name, namespace: workload.namespace };
  return operate({
    type: 'deploy',
    admission: { subject: `workload ${target.namespace}/${target.name}` },
    cluster: name,
    args: [input, carried],

    async run(op) {
      const { activities, lease } = op;
      op.state.removed ??= [];
      await op.check('objects', 'Check the objects', () => activities.checkWorkload(lease, workload));
      await op.check('needs', 'Check the ConfigMaps and Secrets', () =>
        activities.checkNeeds(lease, workload),
      );
      await op.check('hazards', 'Check the ports and zones that change', () =>
        activities.checkHazards(lease, workload),
      );
      await op.step('add-services', 'Add the Services and the budget that are missing', () =>
        activities.addServices(lease, workload),
      );

      const ready: Group[] = [];
      for (const group of workload.coordinates) {
        if (ready.length > 0)
          await op.check(`group/${group.group}/earlier`, `Check the groups before ${group.group}`, () =>
            activities.awaitGroups(lease, workload, ready),
          );
        if (
          await op.step(rollOut(group), `Roll out group ${group.group}`, () =>
            activities.rollOutGroup(lease, workload, group),
          )
        )
          ready.push(group);
        else
          op.leave([
            `group ${group.group} of workload ${workload.name}, which was not ready when it was forced past.`,
          ]);
      }

      // Update the Services last, so that a rollout that is held back leaves them as the previous version needs
      // them.
      await op.step('update-services', 'Update the Services and the budget', () =>
        activities.updateServices(lease, workload),
      );
      const { objects, claims } = await op.check('find', FIND, () =>
        activities.findSurplus(lease, target, workload),
      );
      // Keep surplus objects until every group is ready, because they may be all that still serves traffic.
      if (ready.length < workload.coordinates.length)
        op.leave(objects.map((object) => `${titleOf(object)}, until a deploy finds every group ready.`));
      else await remove(op, { objects, claims });
    },

    async windDown(op) {
      const { activities, lease, state } = op;
      const { id, begun } = state.stage;
      if (!state.hasBegun) return;
      const done = workload.coordinates.filter((group) => op.hasFinished(rollOut(group)));
      const underWay = workload.coordinates.find((group) => begun && id === rollOut(group));
      if (underWay)
        op.leave(
          await op.step('undo-group', `Undo group ${underWay.group}`, () =>
            activities.undoGroup(lease, workload, underWay),
          ),
        );
      // Keep the Services: the run before the hand-over may have rolled out groups behind them.
      if (state.wasHandedOver) op.leave([`workload ${workload.name} as far as it is deployed.`]);
      else if (done.length === 0)
        await op.step('undo-services', 'Remove the Services that were added', () =>
          activities.undoServices(lease, target),
        );
      else
        op.leave([
          `workload ${workload.name} partly deployed: the new version is in group ${done.map(({ group }) => group).join(', ')}.`,
        ]);
    },
  });
}

/** Removes a workload. Its claims stay, and so do its namespace, ConfigMaps and Secrets. */
export async function undeployWorkload(
  input: UndeployInput,
  carried?: Continuation,
): Promise<OperationResult> {
  const { name, workload, namespace } = checked(undeployInput, input);
  const target = { name: workload, namespace };
  return operate({
    type: 'undeploy',
    admission: { subject: `workload ${target.namespace}/${target.name}` },
    cluster: name,
    args: [input, carried],

    async run(op) {
      await remove(op, await op.check('find', FIND, () => op.activities.findSurplus(op.lease, target, null)));
      await op.check('gone', 'Wait for the pods to go', () =>
        op.activities.awaitWorkloadGone(op.lease, target),
      );
    },

    windDown({ state }) {
      if (state.hasBegun)
        state.left.push(
          `whatever of workload ${workload} was not yet removed. Run undeploy again to finish.`,
        );
      return Promise.resolve();
    },
  });
}

async function remove(op: Operation, { objects, claims }: Surplus): Promise<void> {
  if (objects.length > 0)
    await op.step('remove', 'Remove it', () => op.activities.removeObjects(op.lease, objects));
  op.state.removed = objects.map(nameOf);
  op.leave(claims);
}
