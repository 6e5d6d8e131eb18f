import { workflowInfo } from '@temporalio/workflow';
import { createInput } from '../model/changes/requests';
import type { CreateInput } from '../model/changes/requests';
import type { Recovery } from '../model/cluster/origin';
import type { OperationResult } from '../model/operation/progress';
import type { Continuation } from '../model/operation/state';
import { BUILD } from '../model/planner/intent';
import { tearDown } from './delete-cluster';
import { operate } from './operation/operate';
import type { Operation } from './operation/operation';
import { backUp, preflight } from './operation/preflight';
import { finishNetwork, installAddons, setSchedules, windDownNodes } from './operation/shared-stages';
import { openActivities } from './runtime/activity-proxies';
import { checked } from './runtime/failures';

/** Builds a cluster from its spec, and can fill it from a backup. Run again with the same input, it finishes one that is half built. */
export async function createCluster(input: CreateInput, carried?: Continuation): Promise<OperationResult> {
  const { spec, fromBackup, keepOnFailure, skipChecks } = checked(createInput, input);
  const newClusterId = workflowInfo().firstExecutionRunId;
  let recovery: Recovery | undefined;
  const result = await operate({
    type: 'create',
    cluster: spec.name,
    args: [input, carried],

    async register() {
      const { findCluster, startRecord } = openActivities();
      if (await findCluster(spec, fromBackup)) return;
      const { draftRecord, findOrigin } = openActivities(spec.taskQueue);
      const record = await draftRecord(spec, newClusterId, skipChecks);
      if (fromBackup) record.origin = await findOrigin(record, fromBackup);
      await startRecord(record, workflowInfo().originalExecutionRunId);
      // Check again: a concurrent create with this name and a different spec may have started its record first.
      await findCluster(spec, fromBackup);
    },

    async run(op) {
      const { activities, lease } = op;
      await preflight(op, { rollouts: [] }, skipChecks);
      if (!op.terms.hasInventory)
        await op.step('network', 'Build the network', () => activities.buildInfrastructure(lease));
      await op.reconcile('nodes', 'Create the nodes', BUILD);
      await op.step('configure', 'Configure the cluster', () => activities.configureCluster(lease));
      await installAddons(op);
      await finishNetwork(op);
      await op.check('validate', 'Validate the cluster', () => activities.validateCluster(lease));
      if (fromBackup) recovery = await copyBackup(op);
      await setSchedules(op);
      await op.step('finish', 'Mark the cluster as created', () => activities.finishCreate(lease));
      await backUp(op, 'backup', 'Take the first backup', 'create');
    },

    async windDown(op) {
      const { activities, lease, terms, state } = op;
      // Only the run that began a cluster may tear it down. A cluster from an earlier run may already be in use.
      const mayUndo = terms.clusterId === newClusterId && !keepOnFailure;
      const why = mayUndo
        ? await op.check('may-undo', 'Check that the create never finished', () =>
            activities.checkUndo(lease, state.wasHandedOver ?? false),
          )
        : undefined;
      if (mayUndo && !why) return tearDown(op);
      if (fromBackup && (op.hasFinished('validate') || state.wasHandedOver))
        await op.tryTo(() => closeBackup(op, 'close-unfinished'));
      const because = why ? `, because ${why}` : '';
      state.left.push(`the cluster as far as it got${because}. Run create again to finish it, or delete it.`);
      await windDownNodes(op, () => Promise.resolve());
    },
  });
  return { ...result, ...(recovery && { recovery }) };
}

/** Creates the backup's objects in the cluster. Resolves to undefined if an earlier run has done that. */
async function copyBackup(op: Operation): Promise<Recovery | undefined> {
  const { activities, lease } = op;
  const copy = await op.step('copy', "Copy the backup's objects", () => activities.copyBackup(lease));
  op.leave(copy?.left ?? []);
  await closeBackup(op, 'close');
  await op.step('copied', 'Mark the backup as copied', () => activities.markCopied(lease));
  return copy?.recovery;
}

async function closeBackup(op: Operation, id: string): Promise<void> {
  op.leave(
    await op.step(id, "Remove the backup's data from the masters", () => op.activities.closeBackup(op.lease)),
  );
}
