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
import { preflight } from './operation/preflight';
import type { OperationState } from './operation/state';

/** Builds a cluster from its spec. Run again with the same spec, it finishes one that is half built. */
export async function createCluster(input: CreateInput, carried?: OperationState): Promise<OperationResult> {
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
      await startRecord(record, newClusterId);
      // Another create of this name may have been quicker, with another spec.
      await findCluster(spec);
    },

    async run(op) {
      const { activities, lease } = op;
      await preflight(op, { legs: [] }, skipChecks);
      await op.step('Build the network', () => activities.buildInfrastructure(lease));
      await converge(op, 'Create the nodes', BUILD);
      await op.step('Configure the cluster', () => activities.configureCluster(lease));
      await fitOut(op, spec);
      await op.step('Validate the cluster', () => activities.validateCluster(lease));
      await setSchedules(op);
      await op.step('Mark the cluster as created', () => activities.finishCreate(lease));
    },

    async windDown(op) {
      // A cluster that an earlier run began may be in use by now, so only its own run undoes it.
      if (op.grant.clusterId === newClusterId && !keepOnFailure) return tearDown(op);
      op.state.left.push('the cluster as far as it got. Run create again to finish it, or delete it.');
    },
  });
}
