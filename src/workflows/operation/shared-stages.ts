import { workflowInfo } from '@temporalio/workflow';
import type { RolloutPlan } from '../../model/changes/upgrade/plan';
import { unseenStrays } from '../../model/operation/strays';
import { workloadFailed } from '../runtime/failures';
import type { Operation } from './operation';

// Stages that several runbooks share.

/** Applies each add-on once the one before it is ready. */
export async function installAddons(op: Operation): Promise<void> {
  const { activities, lease } = op;
  for (const name of await op.check('addons', 'List the add-ons', () => activities.listAddons(lease))) {
    await op.step(`addon/${name}/apply`, `Apply add-on ${name}`, () => activities.applyAddon(lease, name));
    await op.check(`addon/${name}/ready`, `Wait for add-on ${name}`, () =>
      activities.awaitAddon(lease, name),
    );
  }
}

/** Waits for slow resources that no node needs, such as a bastion. They are created in parallel with the nodes. */
export async function finishNetwork(op: Operation): Promise<void> {
  if (op.terms.hasInventory) return;
  await op.step('finish-network', 'Wait for the rest of the network', () =>
    op.activities.finishInfrastructure(op.lease),
  );
}

/** Reconciles the Temporal Schedules for backups and auto-repair with the record. */
export function setSchedules(op: Operation, id = 'schedules', title = 'Set the schedules'): Promise<void> {
  return op.step(id, title, () => op.activities.setSchedules(op.lease, workflowInfo().taskQueue));
}

export async function checkGoal(op: Operation, rolloutPlan: RolloutPlan): Promise<void> {
  op.leave(
    await op.check('goal', 'Check that every node is as asked', () =>
      op.activities.checkGoal(op.lease, rolloutPlan),
    ),
  );
}

/** Runs the stages in `change`, and then lists the workloads that were healthy before them and are not now. */
export async function watchingWorkloads(op: Operation, change: () => Promise<void>): Promise<void> {
  const { activities, lease, terms, state } = op;
  const baseline = terms.knowsNodes
    ? await op.check('baseline', 'Note which workloads are healthy', () => activities.takeBaseline(lease))
    : undefined;
  await change();
  if (baseline)
    state.regressions = await op.check('regressions', 'Check the workloads', () =>
      activities.listRegressions(lease, baseline),
    );
}

/** An unattended run fails if its last node has broken a workload. Any other only lists that in `regressions`. */
export async function assertWorkloadsSurvived(op: Operation): Promise<void> {
  if (!op.givesUpOnWorkloads || !op.terms.knowsNodes) return;
  const obstacle = await op.check('survivors', 'Check the health gates and the moved workloads', () =>
    op.activities.findFailedWorkload(op.lease, op.state.displaced),
  );
  if (obstacle) throw workloadFailed(obstacle);
}

/** Runs a wind-down, and then lists in `left` whatever it did not clean up. */
export async function windDownNodes(op: Operation, windDown: () => Promise<void>): Promise<void> {
  const { activities, lease, state } = op;
  if (!state.hasBegun) return;
  await op.tryTo(windDown);
  try {
    op.leave(
      await op.check('strays', 'List what is left', () =>
        activities.listStrays(lease, state.nodesToReread, state.fresh),
      ),
    );
  } catch (error) {
    // The provider does not answer, so list the nodes that this run was working on.
    const { nodesToReread, fresh, spares } = state;
    op.leave(
      unseenStrays([...nodesToReread.map(({ name }) => name), ...fresh, ...spares.map(({ node }) => node)]),
    );
    throw error;
  }
}
