import { backupId } from '../model/backups';
import { rollbackInput, upgradeInput } from '../model/messages';
import type { Replacement, RollbackInput, UpgradeInput } from '../model/messages';
import { MASTER_POOL } from '../model/names';
import { MEND } from '../model/planner/types';
import type { OperationResult } from '../model/progress';
import { intentOf, isHop, namedNodes, poolsOn, upcomingLeg } from '../model/upgrade/route';
import type { Leg, Route } from '../model/upgrade/route';
import { checked } from './failures';
import { fleetReporter } from './fleet-reporter';
import { lookUp } from './look-ups';
import { converge } from './operation/converge';
import { dryRunOf, operate } from './operation/operate';
import type { Runbook } from './operation/operate';
import type { Operation } from './operation/operation';
import { hasBegun, preflight } from './operation/preflight';
import type { OperationState } from './operation/state';
import { awaitWindow, preflightInWindow } from './operation/window';

/** Replaces the masters and then the agents with nodes of a newer Kubernetes or image. */
export async function upgradeCluster(
  input: UpgradeInput,
  carried?: OperationState,
): Promise<OperationResult> {
  return replaceNodes({ type: 'upgrade', ...checked(upgradeInput, input) }, [input, carried]);
}

/** Returns pools to the templates that they had before the last upgrade. */
export async function rollbackCluster(
  input: RollbackInput,
  carried?: OperationState,
): Promise<OperationResult> {
  return replaceNodes({ type: 'rollback', ...checked(rollbackInput, input) }, [input, carried]);
}

function replaceNodes(request: Replacement, args: Runbook['args']): Promise<OperationResult> {
  const { type, name, dryRun, skipChecks } = request;
  return operate({
    type,
    cluster: name,
    args,
    unleased: dryRun ? dryRunOf(() => lookUp(name, ({ previewRoute }) => previewRoute(request))) : undefined,
    onProgress: fleetReporter(),

    async run(op) {
      const { activities, lease } = op;
      const planned = await op.step('Plan the route', () => activities.planRoute(lease, request));
      const route = await (planned.legs.length > 0 ? preflightInWindow : preflight)(op, planned, skipChecks);

      await followRoute(op, route);
      if (route.legs.at(-1)?.role !== 'agent') await converge(op, 'Mend the other nodes', MEND);
      await op.step('Validate the cluster', () => activities.validateCluster(lease, poolsOn(route)));
      await op.step(`Mark the ${type} as finished`, () =>
        activities.finishRoute(lease, route.setAside ?? null),
      );
    },

    async windDown(op) {
      if (hasBegun(op)) await leaveRoute(op);
    },
  });
}

/** Gives each leg's pools their templates, and replaces their stale nodes. */
export async function followRoute(op: Operation, route: Route): Promise<void> {
  const { activities, lease } = op;
  const { kubeadm } = route.upgrade?.aim ?? {};
  const storeSettings = (title: string): Promise<void> | undefined =>
    kubeadm && op.step(`Store kubeadm's settings ${title}`, () => activities.storeSettings(lease, kubeadm));

  const begin = (leg: Leg): Promise<void> =>
    op.step(`Set the template for ${leg.title}`, () => activities.beginLeg(lease, route, leg));

  for (const [index, leg] of route.legs.entries()) {
    const { title } = leg;
    if (index === 0 || isHop(leg)) await awaitWindow(op, `for ${title}`);
    if (isHop(leg)) await backUp(op, title);
    await begin(leg);
    if (index === 0) await storeSettings('for the new nodes');
    await converge(op, `Replace ${title}`, intentOf(route, leg));
    if (!isHop(leg)) continue;

    if (!namedNodes(route)) {
      await awaitWindow(op, `for the add-ons of ${title}`);
      await op.step(`Upgrade the add-ons for ${title}`, () => activities.finishHop(lease));
      // An older kubeadm drops the settings that it does not know.
      await storeSettings(`with ${title}`);
      const agents = upcomingLeg(route, leg);
      if (agents) {
        await begin(agents);
        await converge(op, `Add spares for ${agents.title}`, {
          ...intentOf(route, agents),
          sparesOnly: true,
        });
      }
      // While a node's kube-proxy restarts, it would go on sending calls to pods that a drain has ended.
      await op.step(`Wait for the add-ons of ${title}`, () => activities.awaitAddons(lease));
    }
    if (route.legs[index + 1]?.role !== 'master') continue;
    // kube-proxy must have reached every node before the next hop, and a dead agent would hold it up.
    await converge(op, `Mend the agents after ${title}`, MEND);
    await op.step(`Validate ${title}`, () => activities.validateCluster(lease, [MASTER_POOL]));
  }
}

async function backUp(op: Operation, title: string): Promise<void> {
  if (op.state.checks.some(({ name, status }) => name === 'backup' && status !== 'passed')) return;
  await op.step(`Take a backup before ${title}`, () =>
    op.activities.backUpBeforeHop(op.lease, backupId('upgrade', new Date())),
  );
}

export async function leaveRoute(op: Operation): Promise<void> {
  await op.tryTo(() => op.step('Take back the version', () => op.activities.leaveRoute(op.lease)));
  await converge(op, 'Finish or undo the replacements', { kind: 'windDown' });
}
