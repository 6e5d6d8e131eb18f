import { workflowInfo } from '@temporalio/workflow';
import { createInput } from '../model/messages';
import type { CreateInput } from '../model/messages';
import { BUILD } from '../model/planner/types';
import type { OperationResult } from '../model/progress';
import { openActivities } from './activity-proxies';
import { tearDown } from './delete-cluster';
import { checked } from './failures';
import { fitOut, setSchedules } from './fittings';
import { converge } from './operation/converge';
import { operate } from './operation/operate';
import { backUp, preflight } from './operation/preflight';
import type { Continuation } from './operation/state';
import { windDownNodes } from './operation/strays';

/** Builds a cluster from its spec. Run again with the same spec, it finishes one that is half built. */
export async function createCluster(input: CreateInput, carried?: Continuation): Promise<OperationResult> {
  const { spec, keepOnFailure, skipChecks } = checked(createInput, input);
  const newClusterId = workflowInfo().firstExecutionRunId;
  return operate({
    type: 'create',
    cluster: spec.name,
    args: [input, carried],

    async register() {
      const { findCluster, startRecord } = openActivities();
      if (await findCluster(spec)) return;
      const record = await openActivities(spec.taskQueue).draftRecord(spec, newClusterId, skipChecks);
      await startRecord(record, workflowInfo().originalExecutionRunId);
      // Another create of this name may have been quicker, with another spec.
      await findCluster(spec);
    },

    async run(op) {
      const { activities, lease } = op;
      await preflight(op, { legs: [] }, skipChecks);
      await op.step('network', 'Build the network', () => activities.buildInfrastructure(lease));
      await converge(op, 'nodes', 'Create the nodes', BUILD);
      await op.step('configure', 'Configure the cluster', () => activities.configureCluster(lease));
      await fitOut(op, spec);
      await op.check('validate', 'Validate the cluster', () => activities.validateCluster(lease));
      await setSchedules(op);
      await op.step('finish', 'Mark the cluster as created', () => activities.finishCreate(lease));
      await backUp(op, 'backup', 'Take the first backup', 'create');
    },

    async windDown(op) {
      const { activities, lease, grant, state } = op;
      // A cluster that an earlier run began may be in use by now, so only its own run undoes it.
      const mayUndo = grant.clusterId === newClusterId && !keepOnFailure;
      const why = mayUndo
        ? await op.check('may-undo', 'Check that the create never finished', () =>
            activities.checkUndo(lease, state.wasHandedOver ?? false),
          )
        : undefined;
      if (mayUndo && !why) return tearDown(op);
      const because = why ? `, because ${why}` : '';
      state.left.push(`the cluster as far as it got${because}. Run create again to finish it, or delete it.`);
      await windDownNodes(op, () => Promise.resolve());
    },
  });
}
