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
import { backUp, preflight } from './operation/preflight';
import type { Continuation } from './operation/state';
import { windDownNodes } from './operation/strays';
import { awaitWindow, preflightInWindow } from './operation/window';

/** Replaces the masters and then the agents with nodes of a newer Kubernetes or image. */
export async function upgradeCluster(input: UpgradeInput, carried?: Continuation): Promise<OperationResult> {
  return replaceNodes({ type: 'upgrade', ...checked(upgradeInput, input) }, [input, carried]);
}

/** Returns pools to the templates that they had before the last upgrade. */
export async function rollbackCluster(
  input: RollbackInput,
  carried?: Continuation,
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
      const planned = await op.check('plan', 'Plan the route', () => activities.planRoute(lease, request));
      const route = await (planned.legs.length > 0 ? preflightInWindow : preflight)(op, planned, skipChecks);

      await followRoute(op, route);
      if (route.legs.at(-1)?.role !== 'agent') await converge(op, 'others', 'Mend the other nodes', MEND);
      await op.check('validate', 'Validate the cluster', () =>
        activities.validateCluster(lease, poolsOn(route)),
      );
      await checkGoal(op, route);
      await op.step('finish', `Mark the ${type} as finished`, () =>
        activities.finishRoute(lease, route.setAside ?? null),
      );
    },

    windDown: (op) => windDownNodes(op, () => leaveRoute(op)),
  });
}

/** Gives each leg's pools their templates, and replaces their stale nodes. */
export async function followRoute(op: Operation, route: Route): Promise<void> {
  const { activities, lease } = op;
  const { kubeadm } = route.upgrade?.aim ?? {};
  const storeSettings = (id: string, title: string): Promise<void> | undefined =>
    kubeadm &&
    op.step(id, `Store kubeadm's settings ${title}`, () => activities.storeSettings(lease, kubeadm));
  const begin = (id: string, leg: Leg): Promise<void> =>
    op.step(id, `Set the template for ${leg.title}`, () =>
      activities.beginLeg(lease, route, route.legs.indexOf(leg)),
    );

  for (const [index, leg] of route.legs.entries()) {
    const { title } = leg;
    const id = (stage: string): string => `leg-${index + 1}/${stage}`;
    if (index === 0 || isHop(leg)) await awaitWindow(op, id('window'), `for ${title}`);
    if (isHop(leg)) await backUp(op, id('backup'), `Take a backup before ${title}`, 'upgrade');
    await begin(id('template'), leg);
    if (index === 0) await storeSettings(id('settings'), 'for the new nodes');
    await converge(op, id('nodes'), `Replace ${title}`, intentOf(route, leg));
    if (!isHop(leg)) continue;

    if (!namedNodes(route)) {
      await awaitWindow(op, id('addons-window'), `for the add-ons of ${title}`);
      await op.step(id('addons'), `Upgrade the add-ons for ${title}`, () => activities.finishHop(lease));
      // An older kubeadm drops the settings that it does not know.
      await storeSettings(id('settings-again'), `with ${title}`);
      const agents = upcomingLeg(route, leg);
      if (agents) {
        await begin(id('next-template'), agents);
        await converge(op, id('spares'), `Add spares for ${agents.title}`, {
          ...intentOf(route, agents),
          sparesOnly: true,
        });
      }
      // While a node's kube-proxy restarts, it would go on sending calls to pods that a drain has ended.
      await op.check(id('addons-ready'), `Wait for the add-ons of ${title}`, () =>
        activities.awaitAddons(lease),
      );
    }
    if (route.legs[index + 1]?.role !== 'master') continue;
    // kube-proxy must have reached every node before the next hop, and a dead agent would hold it up.
    await converge(op, id('agents'), `Mend the agents after ${title}`, MEND);
    await op.check(id('validate'), `Validate ${title}`, () =>
      activities.validateCluster(lease, [MASTER_POOL]),
    );
  }
}

export async function checkGoal(op: Operation, route: Route): Promise<void> {
  op.leave(
    await op.check('goal', 'Check that every node is as asked', () =>
      op.activities.checkGoal(op.lease, route),
    ),
  );
}

/** `takeBack` runs before a master that the route has removed is made again. */
export async function leaveRoute(op: Operation, takeBack?: () => Promise<void>): Promise<void> {
  await op.tryTo(() =>
    op.step('undo-version', 'Take back the version', () => op.activities.leaveRoute(op.lease)),
  );
  if (takeBack) await op.tryTo(takeBack);
  await converge(op, 'undo-nodes', 'Finish or undo the replacements', {
    kind: 'windDown',
    rolled: op.state.rolledPools,
  });
}
