import type { Machine, NodeRef } from '../../model/cluster/node';
import { unrecognised } from '../../model/cluster/removal';
import { Blocked } from '../../model/common/errors';
import type { NodeHooks } from '../flavors/flavor';
import type { HeldCluster } from './cluster';

export async function openNode(
  cluster: HeldCluster,
  node: NodeRef,
): Promise<{ hooks: NodeHooks; machine: Machine }> {
  const machine = await cluster.provider.readMachine(node);
  if (machine.vm === 'unrecognised') throw new Blocked(unrecognised([machine]));
  return { hooks: cluster.hooksFor(node), machine };
}

function provision(cluster: HeldCluster, node: NodeRef): Promise<Machine> {
  const hooks = cluster.hooksFor(node);
  return cluster.provider.ensureMachine(node, cluster.authorizedKeys, async (machine) =>
    hooks.prepare?.(cluster, machine),
  );
}

export async function provisionAhead(cluster: HeldCluster, node: NodeRef): Promise<void> {
  await provision(cluster.lookingAhead(), node);
}

export async function provisionNode(cluster: HeldCluster, node: NodeRef): Promise<void> {
  const machine = await provision(cluster, node);
  await cluster.hooksFor(node).configure?.(cluster, machine);
}

export async function joinNode(cluster: HeldCluster, node: NodeRef): Promise<void> {
  const { hooks, machine } = await openNode(cluster, node);
  await hooks.join?.(cluster, machine);
}

export async function uncordonNode(cluster: HeldCluster, node: NodeRef): Promise<void> {
  const { hooks, machine } = await openNode(cluster, node);
  await hooks.reinstate?.(cluster, machine);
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
