import { workflowInfo } from '@temporalio/workflow';
import { addonNames } from '../model/addons';
import type { WrittenSpec } from '../model/spec';
import type { Operation } from './operation/operation';

/** What a cluster gets once its nodes are there: each add-on when the one before it is ready, and then the bastion. */
export async function fitOut(
  op: Operation,
  spec: Pick<WrittenSpec, 'kubernetes' | 'azure' | 'network' | 'addons'>,
): Promise<void> {
  const { activities, lease } = op;
  for (const name of addonNames(spec)) {
    await op.step(`addon/${name}/apply`, `Apply add-on ${name}`, () => activities.applyAddon(lease, name));
    await op.check(`addon/${name}/ready`, `Wait for add-on ${name}`, () =>
      activities.awaitAddon(lease, name),
    );
  }
  if (spec.network.bastion)
    await op.step('bastion', 'Wait for the bastion', () => activities.finishBastion(lease));
}

/** Makes the Schedules of backups and of auto-repair what the record asks for. */
export function setSchedules(op: Operation, id = 'schedules', title = 'Set the schedules'): Promise<void> {
  return op.step(id, title, () => op.activities.setSchedules(op.lease, workflowInfo().taskQueue));
}
