import { sleep } from '@temporalio/activity';
import type { Machine, NodeRef } from '../../model/cluster/node';
import { unrecognised } from '../../model/cluster/removal';
import { Blocked } from '../../model/common/errors';
import { roleOf } from '../../model/common/names';
import type { NodeHooks } from '../flavors/flavor';
import type { MachineSetup } from '../providers/provider';
import { reportWarning } from '../runtime/reports';
import { untilOpen, waitAtMost } from '../runtime/wait';
import type { HeldCluster } from './cluster';

export async function openNode(
  cluster: HeldCluster,
  node: NodeRef,
): Promise<{ hooks: NodeHooks; machine: Machine }> {
  const machine = await cluster.provider.readMachine(node);
  if (machine.vm === 'unrecognised') throw new Blocked(unrecognised([machine]));
  return { hooks: cluster.hooksFor(node), machine };
}

function provision(cluster: HeldCluster, node: NodeRef, prepare: MachineSetup['prepare']): Promise<Machine> {
  return cluster.provider.ensureMachine(node, {
    authorizedKeys: cluster.authorizedKeys,
    atBoot: (machine) => cluster.hooksFor(node).atBoot?.(cluster, machine),
    prepare,
  });
}

export async function provisionAhead(held: HeldCluster, node: NodeRef): Promise<void> {
  const cluster = held.lookingAhead();
  const hooks = cluster.hooksFor(node);
  await provision(cluster, node, async (machine) => {
    // A new cluster's machines can be ready before its gateway is. They go on with what they began at boot.
    if (cluster.record.lifecycle === 'creating' && !cluster.hosts.hasWayIn) return;
    await hooks.prepare?.(cluster, machine);
    await hooks.prefetch?.(cluster, machine);
  });
}

export async function provisionNode(cluster: HeldCluster, node: NodeRef): Promise<void> {
  const machine = await provision(cluster, node, async (made) =>
    cluster.hooksFor(node).prepare?.(cluster, made),
  );
  await cluster.hooksFor(node).configure?.(cluster, machine);
}

export async function joinNode(cluster: HeldCluster, node: NodeRef): Promise<void> {
  const { hooks, machine } = await openNode(cluster, node);
  await hooks.join?.(cluster, machine);
}

/** Ends only once the node gets traffic again, because the node that was to replace it may be removed next. */
export async function uncordonNode(cluster: HeldCluster, node: NodeRef): Promise<void> {
  const { hooks, machine } = await openNode(cluster, node);
  await hooks.reinstate?.(cluster, machine);
  if (machine.vm !== 'running' || roleOf(node.pool) !== 'agent') return;

  const { timeoutMs, ...options } = cluster.readyTimeout(node.pool);
  // A block would keep a cancellation from undoing the rest.
  const outside = await waitAtMost(
    Date.now() + timeoutMs,
    () => hooks.enterBalancers?.(cluster, machine),
    (check) => untilOpen(check, { ...options, timeoutMs: Infinity }),
  );
  if (outside)
    await reportWarning(
      `${outside.reason} It was uncordoned, and the wait for that ended after readyTimeout.`,
    );
  await sleep((await hooks.admissionMs?.(cluster, machine)) ?? 0);
}

export function stopMachine({ provider }: HeldCluster, { name }: NodeRef): Promise<void> {
  return provider.power.stop(name);
}

export async function renewMachine(cluster: HeldCluster, node: NodeRef): Promise<void> {
  const { hooks, machine } = await openNode(cluster, node);
  if (machine.vm === 'running') await hooks.renew?.(cluster, machine);
}

export function startMachine({ provider }: HeldCluster, { name }: NodeRef): Promise<void> {
  return provider.power.start(name);
}

export const nodeSteps = {
  provisionAhead,
  provisionNode,
  joinNode,

  uncordonNode,
  stopMachine,
  renewMachine,
  startMachine,
};
