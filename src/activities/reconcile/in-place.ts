import { cancellationSignal } from '@temporalio/activity';
import type { Machine, NodeRef } from '../../model/cluster/node';
import { poolRecord } from '../../model/cluster/record';
import { switchedOff } from '../../model/cluster/removal';
import { Blocked, messageOf, ProviderError } from '../../model/common/errors';
import { closed, OR_CONFIRM_DEAD } from '../../model/common/obstacle';
import type { Verdict } from '../../model/common/obstacle';
import type { StepOptions } from '../../model/operation/terms';
import type { PatchOptions } from '../../model/planner/types';
import { poolsOf } from '../../model/spec/cluster-spec';
import type { NodeHooks } from '../flavors/flavor';
import { reportWarning } from '../runtime/reports';
import { templateId } from '../runtime/template-id';
import { untilOpen } from '../runtime/wait';
import type { Verbs } from '../ssh/verbs';
import type { HeldCluster } from './cluster';
import { downloadFor } from './downloads';
import { empty } from './drain';
import { openNode } from './nodes';

// The steps that change a node where it is. None of them touches its data.

async function openRunning(
  cluster: HeldCluster,
  node: NodeRef,
): Promise<{ hooks: NodeHooks; machine: Machine }> {
  const opened = await openNode(cluster, node);
  if (opened.machine.vm !== 'running') throw switchedOff(node);
  return opened;
}

export async function downloadUpdate(cluster: HeldCluster, node: NodeRef): Promise<void> {
  await downloadFor('update', cluster, (await openRunning(cluster, node)).machine);
}

export async function drainInPlace(cluster: HeldCluster, node: NodeRef, options: StepOptions): Promise<void> {
  const { hooks, machine } = await openRunning(cluster, node);
  const { inPlace } = hooks;
  if (!inPlace?.drain) return;
  await inPlace.retire?.(cluster, machine);
  // The pods of a cluster's only node have nowhere to go, and their budgets would hold the drain for ever.
  const pools = poolsOf(cluster.record.spec).filter(({ role }) => role !== 'gateway');
  if (cluster.record.spec.kubernetes && pools.reduce((sum, { count }) => sum + count, 0) === 1) return;
  // Unlike one that is being removed, this master must keep its vote however long its drain takes.
  const attached = await empty(cluster, { ...hooks, ...inPlace, stepDown: undefined }, machine, options);
  if (attached)
    await reportWarning(`${attached.reason} The wait for it ended after the rollout's volumeTimeout.`);
}

export async function updateSoftware(cluster: HeldCluster, node: NodeRef): Promise<void> {
  const { hooks, machine } = await openRunning(cluster, node);
  const { template } = poolRecord(cluster.record, node.pool);
  await hooks.inPlace?.update?.(cluster, machine, `${cluster.lease.epoch}-${templateId(template)}`);
}

/** Waits until a host answers, in a boot other than `endedBoot` if that is given. */
function awaitHost(cluster: HeldCluster, machine: Machine, endedBoot?: string): Promise<void> {
  const check = async (): Promise<Verdict> => {
    const trouble = await cluster.hosts.call(machine, 'boot-id', {}).then(
      ({ bootId }) => bootId === endedBoot && 'has not begun its reboot.',
      (error: unknown) => {
        if (error instanceof Blocked || error instanceof ProviderError || cancellationSignal().aborted)
          throw error;
        return `may not have come back from a reboot: ${messageOf(error)}`;
      },
    );
    if (!trouble) return 'open';
    await openRunning(cluster, machine);
    return closed(
      `Host ${machine.name} ${trouble}`,
      `Look at its console or boot log. If it cannot be brought back, stop its VM so that it is replaced. ${OR_CONFIRM_DEAD}`,
    );
  };
  return untilOpen(check, cluster.readyTimeout(machine.pool));
}

function rebootRequest({ lease }: HeldCluster, { reboot }: PatchOptions): Verbs['reboot']['input'] {
  return { id: String(lease.epoch), reboot };
}

/** Resolves to whether the node has anything to install or needs a reboot. If not, it is not drained. */
export async function downloadPatches(
  cluster: HeldCluster,
  node: NodeRef,
  patch: PatchOptions,
): Promise<boolean> {
  const { hosts } = cluster;
  const { machine } = await openRunning(cluster, node);
  await awaitHost(cluster, machine);
  if (patch.hasBegun) return true;
  await downloadFor('patch', cluster, machine);
  const { hasPackages, needsReboot } = await hosts.call(
    machine,
    'pending-patches',
    rebootRequest(cluster, patch),
  );
  return hasPackages || needsReboot;
}

export async function installPatches(
  cluster: HeldCluster,
  node: NodeRef,
  patch: PatchOptions,
): Promise<void> {
  const { hosts } = cluster;
  const { hooks, machine } = await openRunning(cluster, node);
  await hosts.awaitEarlierJob(machine, 'install-patches', 'The installation of packages');
  if (!(await hosts.call(machine, 'pending-patches', rebootRequest(cluster, patch))).hasPackages) return;
  await hooks.inPlace?.suspend?.(cluster, machine, 'patching');
  await hosts.runJob(machine, 'install-patches', {}, 'The installation of packages');
}

/** A new boot ID proves the reboot. */
export async function rebootIfNeeded(
  cluster: HeldCluster,
  node: NodeRef,
  patch: PatchOptions,
): Promise<void> {
  const { hosts } = cluster;
  const { hooks, machine } = await openRunning(cluster, node);
  const request = rebootRequest(cluster, patch);
  await awaitHost(cluster, machine);
  if ((await hosts.call(machine, 'pending-patches', request)).needsReboot) {
    await hooks.inPlace?.suspend?.(cluster, machine, 'patching');
    await awaitHost(cluster, machine, (await hosts.call(machine, 'reboot', request)).bootId);
  }
  // A flavor that marks its nodes has them validated by a step of their own.
  await (hooks.inPlace?.resume?.(cluster, machine) ??
    untilOpen(
      async () => (await hooks.validate?.(cluster, machine)) ?? 'open',
      cluster.readyTimeout(node.pool),
    ));
}

export const inPlaceSteps = {
  downloadUpdate,
  drainInPlace,
  updateSoftware,
  downloadPatches,
  installPatches,
  rebootIfNeeded,
};
