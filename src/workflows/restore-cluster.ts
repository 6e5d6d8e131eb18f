import { sleep } from '@temporalio/workflow';
import { restoreInput } from '../model/changes/requests';
import type { RestoreInput } from '../model/changes/requests';
import { backupId } from '../model/cluster/backups';
import type { Restore } from '../model/cluster/record';
import { MASTER_POOL } from '../model/common/names';
import type { OperationResult } from '../model/operation/progress';
import type { Continuation } from '../model/operation/state';
import { RECONCILE_ALL, RECONCILE_GATEWAYS, RECONCILE_MASTERS } from '../model/planner/intent';
import { dryRunOf, operate } from './operation/operate';
import type { Operation } from './operation/operation';
import { preflight } from './operation/preflight';
import { verifyKubelets } from './operation/protections';
import { windDownNodes } from './operation/shared-stages';
import { encryptOldSecrets } from './rotate-encryption-key';
import { checked } from './runtime/failures';
import { lookUp } from './runtime/look-up';

/**
 * A Node keeps its status from the backup until Kubernetes notices its silent kubelet, which takes up to 50 s.
 * @see https://kubernetes.io/docs/reference/node/node-status/#condition
 */
const REPORTS_DUE_MS = 60_000;

/** Builds a new control plane from a backup. The endpoint and the CAs stay the same, so the agents reconnect. */
export async function restoreCluster(input: RestoreInput, carried?: Continuation): Promise<OperationResult> {
  const request = checked(restoreInput, input);
  const { name, backup: named = null, spec: given, skipChecks } = request;

  return operate({
    type: 'restore',
    cluster: name,
    args: [input, carried],
    unleased: request.dryRun
      ? dryRunOf(async () => ({
          restore: await lookUp(name, ({ previewRestore }) => previewRestore(request)),
        }))
      : undefined,

    async run(op) {
      const { activities, lease, terms, state } = op;
      const chosen = await op.check('verify', 'Verify the backup', () =>
        activities.chooseBackup(lease, named),
      );
      state.backup ??= chosen;
      const start =
        given &&
        (await op.check('hosts', "Read the new masters' hosts", () =>
          activities.planNewMasters(lease, given),
        ));
      await preflight(op, { rollouts: [], rebuilds: [MASTER_POOL], start }, skipChecks);
      if (!terms.hasInventory) await op.reconcile('gateway', 'Reconcile the gateway', RECONCILE_GATEWAYS);
      const { unfinished, agentsStayOff } = await op.check('lost', 'Make sure that etcd is lost', () =>
        activities.planRestore(lease, chosen?.id ?? null),
      );
      const restore = unfinished ?? (await beginAnew(op, named));
      await op.step('begin', 'Mark the cluster as being restored', () =>
        activities.beginRestore(lease, restore, start?.spec),
      );

      const { since } = restore;
      await op.reconcile('stop-masters', 'Stop the old masters', {
        kind: 'visit',
        action: 'stop',
        roles: ['master'],
        madeBefore: since,
      });
      await op.reconcile('first-master', 'Build the first master from the backup', {
        ...RECONCILE_MASTERS,
        bootstrapsSince: since,
      });
      await op.reconcile('masters', 'Replace the other masters', RECONCILE_MASTERS);
      await op.step('dropped-pools', 'Forget the nodes of pools that are gone', () =>
        activities.forgetDroppedPools(lease),
      );
      await op.step('addons', "Bring the add-ons to the masters' version", () =>
        activities.catchUpAddons(lease),
      );
      const policy = await op.check('backup-policy', "Read the backup's network.policy", () =>
        activities.findPolicyToKeep(lease),
      );
      op.leave(
        await op.step('network-policy', 'Bring network.policy up to date', () =>
          activities.catchUpNetworkPolicy(lease, policy ?? null),
        ),
      );
      await op.step('masters-restored', 'Mark the masters as restored', () =>
        activities.markMastersRestored(lease),
      );
      if (agentsStayOff) op.leave([`its agents as they are, some of them off. Run slipway start ${name}.`]);
      else {
        await op.stage('reports', 'Let the agents report', () =>
          sleep(REPORTS_DUE_MS / terms.intervals.timeScale),
        );
        await op.reconcile(
          'agents',
          'Replace the agents that are dead or newer than the backup',
          RECONCILE_ALL,
        );
        await op.check('validate', 'Validate the cluster', () => activities.validateCluster(lease));
        await encryptOldSecrets(op);
      }
      await verifyKubelets(op, { inWindow: false });
      await op.step('finish', 'Mark the cluster as restored', () => activities.finishRestore(lease));
    },

    async windDown(op) {
      const { left, wasHandedOver } = op.state;
      if (!op.hasFinished('verify') && !wasHandedOver) return;
      if (await undoBootstrap(op, 'undo', 'the new'))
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
  await undoBootstrap(op, 'undo-earlier', "an earlier restore's");
  const { restore, backup } = await op.check('save', "Store the old masters' data", () =>
    op.activities.saveOldMasters(op.lease, backupId('restore', new Date()), named),
  );
  op.state.backup = backup;
  return restore;
}

/**
 * Removes a restore's first master if it has never served, because it must not run alongside any other master.
 * Resolves to whether the cluster is back in its state from before the restore.
 */
async function undoBootstrap(op: Operation, id: string, whose: string): Promise<boolean> {
  const { activities, lease } = op;
  const mastersSince = await op.check(`${id}/find`, `Look for ${whose} first master`, () =>
    activities.unfinishedRestoreEpoch(lease),
  );
  if (!mastersSince) return false;
  await op.reconcile(`${id}/remove`, `Remove ${whose} first master`, { kind: 'tearDown', mastersSince });
  return op.step(`${id}/forget`, `Forget ${whose} first master`, () => activities.abandonRestore(lease));
}
