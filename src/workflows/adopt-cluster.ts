import { workflowInfo } from '@temporalio/workflow';
import { adoptInput } from '../model/messages';
import type { AdoptInput } from '../model/messages';
import type { OperationResult } from '../model/progress';
import { openActivities } from './activity-proxies';
import { checked } from './failures';
import { setSchedules } from './fittings';
import { operate } from './operation/operate';
import type { OperationState } from './operation/state';

/** Rebuilds a cluster's lost record. It changes nothing in Azure or in the cluster. */
export async function adoptCluster(input: AdoptInput, carried?: OperationState): Promise<OperationResult> {
  const { spec } = checked(adoptInput, input);

  return operate({
    type: 'adopt',
    cluster: spec.name,
    args: [input, carried],

    async register(state) {
      state.stage = { title: 'Rebuild the record' };
      const { record, checks, changes } = await openActivities(spec.taskQueue).draftAdoption(spec);
      await openActivities().startRecord(record, workflowInfo().firstExecutionRunId);
      Object.assign(state, { checks, changes });
    },

    run: (op) => setSchedules(op),
  });
}
