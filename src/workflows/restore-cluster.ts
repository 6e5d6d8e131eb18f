import { sleep } from '@temporalio/workflow';
import { backupId } from '../model/backups';
import { restoreInput } from '../model/messages';
import type { RestoreInput } from '../model/messages';
import { MASTER_POOL } from '../model/names';
import { MEND, MEND_GATEWAYS, MEND_MASTERS } from '../model/planner/types';
import type { OperationResult } from '../model/progress';
import type { Restore } from '../model/record';
import { checked } from './failures';
import { converge } from './operation/converge';
import { operate } from './operation/operate';
import type { Operation } from './operation/operation';
import { preflight } from './operation/preflight';
import type { Continuation } from './operation/state';
import { windDownNodes } from './operation/strays';

/** A Node shows as it was in the backup until Kubernetes has missed its kubelet, which takes up to 50 s. */
const REPORTS_DUE_MS = 60_000;

/** Builds a new control plane from a backup. The endpoint and the authorities stay, so the agents come back to it. */
export async function restoreCluster(input: RestoreInput, carried?: Continuation): Promise<OperationResult> {
  const { name, backup: named = null, skipChecks } = checked(restoreInput, input);

  return operate({
    type: 'restore',
    cluster: name,
    args: [input, carried],

    async run(op) {
      const { activities, lease, grant, state } = op;
      const chosen = await op.check('verify', 'Verify the backup', () =>
        activities.chooseBackup(lease, named),
      );
      state.backup ??= chosen;
      await preflight(op, { legs: [], rebuilds: [MASTER_POOL] }, skipChecks);
      await converge(op, 'gateway', 'Mend the gateway', MEND_GATEWAYS);
      const { unfinished, agentsStayOff } = await op.check('lost', 'Make sure that etcd is lost', () =>
        activities.planRestore(lease, chosen?.id ?? null),
      );
      const restore = unfinished ?? (await beginAnew(op, named));
      await op.step('begin', 'Mark the cluster as being restored', () =>
        activities.beginRestore(lease, restore),
      );

      const { since } = restore;
      await converge(op, 'stop-masters', 'Stop the old masters', {
        kind: 'visit',
        action: 'stop',
        roles: ['master'],
        madeBefore: since,
      });
      await converge(op, 'first-master', 'Build the first master from the backup', {
        ...MEND_MASTERS,
        foundingSince: since,
      });
      await converge(op, 'masters', 'Replace the other masters', MEND_MASTERS);
      await op.step('addons', "Bring the add-ons to the masters' version", () =>
        activities.catchUpAddons(lease),
      );
      await op.step('masters-restored', 'Mark the masters as restored', () =>
        activities.markMastersRestored(lease),
      );
      if (agentsStayOff) op.leave([`its agents as they are, some of them off. Run slipway start ${name}.`]);
      else {
        await op.stage('reports', 'Let the agents report', () =>
          sleep(REPORTS_DUE_MS / grant.intervals.timeScale),
        );
        await converge(op, 'agents', 'Replace the agents that are dead or newer than the backup', MEND);
        await op.check('validate', 'Validate the cluster', () => activities.validateCluster(lease));
      }
      await op.step('finish', 'Mark the cluster as restored', () => activities.finishRestore(lease));
    },

    async windDown(op) {
      const { left, wasHandedOver } = op.state;
      if (!op.hasFinished('verify') && !wasHandedOver) return;
      if (await undoFounding(op, 'undo', 'the new'))
        left.push(
          `the cluster as it was, but with its masters off. Restore it again, or run slipway start ${name}.`,
        );
      else if (op.hasFinished('begin') || wasHandedOver) {
        left.push('the cluster as far as it is restored. Run restore again to finish it.');
        await windDownNodes(op, () => Promise.resolve());
      }
    },
  });
}

async function beginAnew(op: Operation, named: string | null): Promise<Restore> {
  await undoFounding(op, 'undo-earlier', "an earlier restore's");
  const { restore, backup } = await op.check('save', "Store the old masters' data", () =>
    op.activities.saveOldMasters(op.lease, backupId('restore', new Date()), named),
  );
  op.state.backup = backup;
  return restore;
}

/** Removes a first master that has never served, which must not run beside any other. Resolves to whether all is as before the restore. */
async function undoFounding(op: Operation, id: string, whose: string): Promise<boolean> {
  const { activities, lease } = op;
  const mastersSince = await op.check(`${id}/find`, `Look for ${whose} first master`, () =>
    activities.unservedSince(lease),
  );
  if (!mastersSince) return false;
  await converge(op, `${id}/remove`, `Remove ${whose} first master`, { kind: 'tearDown', mastersSince });
  return op.step(`${id}/forget`, `Forget ${whose} first master`, () => activities.abandonRestore(lease));
}
