import { workflowInfo } from '@temporalio/workflow';
import { adoptInput } from '../model/changes/requests';
import type { AdoptInput } from '../model/changes/requests';
import { backupId } from '../model/cluster/backups';
import type { SkippedChecks } from '../model/common/checks';
import type { OperationResult } from '../model/operation/progress';
import type { Continuation } from '../model/operation/state';
import { operate } from './operation/operate';
import type { Operation } from './operation/operation';
import { setSchedules } from './operation/shared-stages';
import { letGo } from './release-cluster';
import { openActivities } from './runtime/activity-proxies';
import { checked } from './runtime/failures';

/** Takes over a running kubeadm cluster, or rebuilds a cluster's lost or outdated record. It restarts nothing. */
export async function adoptCluster(input: AdoptInput, carried?: Continuation): Promise<OperationResult> {
  const { spec, takeOver, skipChecks } = checked(adoptInput, input);

  return operate({
    type: 'adopt',
    cluster: spec.name,
    args: [input, carried],
    takesOwnership: true,

    async register(state) {
      state.stage = { id: 'draft', title: 'Look at the cluster' };
      const adoption = await openActivities(spec.taskQueue).draftAdoption(spec, takeOver, skipChecks);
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
      if (
        await op.check('kind', 'See whether the cluster is new to Slipway', () =>
          activities.isTakingOver(lease),
        )
      )
        await takeOverNodes(op, skipChecks);
      await setSchedules(op);
    },

    async windDown(op) {
      if (!op.hasFinished('finish') && (await op.activities.isTakingOver(op.lease))) await letGo(op);
    },
  });
}

async function takeOverNodes(op: Operation, skipChecks: SkippedChecks): Promise<void> {
  const { activities, lease } = op;
  await op.step('hosts', 'Claim the hosts', () => activities.inheritHosts(lease));
  if (!skipChecks.includes('backup'))
    await op.check('backup', 'Take a backup', () => activities.backUp(lease, backupId('adopt', new Date())));
  await op.step('finish', 'Label the Nodes', () => activities.finishTakeover(lease));
}
