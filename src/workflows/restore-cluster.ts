import { sleep } from '@temporalio/workflow';
import { restoreInput } from '../model/messages';
import type { RestoreInput } from '../model/messages';
import { MASTER_POOL } from '../model/names';
import { MEND, MEND_GATEWAYS, MEND_MASTERS } from '../model/planner/types';
import type { OperationResult } from '../model/progress';
import { checked } from './failures';
import { converge } from './operation/converge';
import { operate } from './operation/operate';
import type { Operation } from './operation/operation';
import { preflight } from './operation/preflight';
import type { OperationState } from './operation/state';

/** A Node shows as it was in the backup until Kubernetes has missed its kubelet, which takes up to 50 s. */
const REPORTS_DUE_MS = 60_000;

const VERIFY = 'Verify the backup';
const BEGIN = 'Mark the cluster as being restored';

/** Builds a new control plane from a backup. The endpoint and the authorities stay, so the agents come back to it. */
export async function restoreCluster(
  input: RestoreInput,
  carried?: OperationState,
): Promise<OperationResult> {
  const { name, backup: named = null, skipChecks } = checked(restoreInput, input);

  return operate({
    type: 'restore',
    cluster: name,
    args: [input, carried],

    async run(op) {
      const { activities, lease, grant, state } = op;
      const backup = await op.step(VERIFY, () => activities.chooseBackup(lease, named));
      state.backup = backup;
      await preflight(op, { legs: [], rebuilds: [MASTER_POOL] }, skipChecks);
      await converge(op, 'Mend the gateway', MEND_GATEWAYS);
      const { restore, isNew, agentsStayOff } = await op.step('Make sure that etcd is lost', () =>
        activities.planRestore(lease, backup.id),
      );
      if (isNew) await undoFounding(op, "an earlier restore's");
      await op.step(BEGIN, () => activities.beginRestore(lease, restore));

      const { since } = restore;
      await converge(op, 'Stop the old masters', {
        kind: 'visit',
        action: 'stop',
        roles: ['master'],
        madeBefore: since,
      });
      await converge(op, 'Build the first master from the backup', { ...MEND_MASTERS, foundingSince: since });
      await converge(op, 'Replace the other masters', MEND_MASTERS);
      await op.step("Bring the add-ons to the masters' version", () => activities.catchUpAddons(lease));
      await op.step('Mark the masters as restored', () => activities.markMastersRestored(lease));
      if (agentsStayOff) op.leave([`its agents as they are, some of them off. Run slipway start ${name}.`]);
      else {
        await op.stage('Let the agents report', () => sleep(REPORTS_DUE_MS / grant.intervals.timeScale));
        await converge(op, 'Replace the agents that are dead or newer than the backup', MEND);
        await op.step('Validate the cluster', () => activities.validateCluster(lease));
      }
      await op.step('Mark the cluster as restored', () => activities.finishRestore(lease));
    },

    async windDown(op) {
      const { finished, left } = op.state;
      if (!finished[VERIFY]) return;
      if (await undoFounding(op, 'the new'))
        left.push(
          `the cluster as it was, but with its masters off. Restore it again, or run slipway start ${name}.`,
        );
      else if (finished[BEGIN])
        left.push('the cluster as far as it is restored. Run restore again to finish it.');
    },
  });
}

/** Removes a first master that has never served, which must not run beside any other. Resolves to whether all is as before the restore. */
async function undoFounding(op: Operation, whose: string): Promise<boolean> {
  const { activities, lease } = op;
  const mastersSince = await op.step(`Look for ${whose} first master`, () => activities.unservedSince(lease));
  if (!mastersSince) return false;
  await converge(op, `Remove ${whose} first master`, { kind: 'tearDown', mastersSince });
  return op.step(`Forget ${whose} first master`, () => activities.abandonRestore(lease));
}
