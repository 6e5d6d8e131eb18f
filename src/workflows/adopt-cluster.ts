import { workflowInfo } from '@temporalio/workflow';
import { adoptInput } from '../model/messages';
import type { AdoptInput } from '../model/messages';
import type { OperationResult } from '../model/progress';
import { openActivities } from './activity-proxies';
import { checked } from './failures';
import { setSchedules } from './fittings';
import { operate } from './operation/operate';
import type { Continuation } from './operation/state';

/** Rebuilds a cluster's lost or outdated record. All that it changes in Azure is the mark of the cluster's owner. */
export async function adoptCluster(input: AdoptInput, carried?: Continuation): Promise<OperationResult> {
  const { spec, takeOver } = checked(adoptInput, input);

  return operate({
    type: 'adopt',
    cluster: spec.name,
    args: [input, carried],
    takesOwnership: true,

    async register(state) {
      state.stage = { id: 'draft', title: 'Rebuild the record' };
      const adoption = await openActivities(spec.taskQueue).draftAdoption(spec, takeOver);
      if (!adoption) return;
      await openActivities().startRecord(adoption.record, workflowInfo().originalExecutionRunId);
      state.checks = adoption.checks;
    },

    async run(op) {
      const { activities, lease, state } = op;
      const { checks, changes } = await op.step('own', "Become the cluster's owner", () =>
        activities.takeOwnership(lease, spec, takeOver),
      );
      Object.assign(state, { changes, ...(checks.length > 0 && { checks }) });
      await setSchedules(op);
    },
  });
}
