import type { Machine, Membership } from '../../model/cluster/node';
import { Blocked, messageOf } from '../../model/common/errors';
import type { ClusterContext } from '../context/cluster';
import { Unanswered } from '../runtime/deadline';
import type { NodeHooks } from './flavor';

/** A gateway only forwards SSH, in every flavor. */
export const gateway: NodeHooks = {
  configure: (cluster, machine) => pingGateways(cluster, [machine]),
  leave: pingSuccessors,
};

/**
 * Checks that another gateway answers before this one is removed. A gateway counts as valid once its host key is
 * pinned, so the others may never have been contacted.
 */
async function pingSuccessors(cluster: ClusterContext, { name, vm }: Machine): Promise<void> {
  // Removing a dead gateway loses no way in. Two dead ones would otherwise each wait for the other to answer.
  if (vm !== 'running') return;
  const others = (await cluster.provider.listMachines()).filter((each) => each.name !== name);
  const successors = cluster.hosts.noteGateways(others);
  if (successors.length > 0) await pingGateways(cluster, successors);
}

/** Resolves as soon as any of the gateways answers. */
export async function pingGateways({ hosts }: ClusterContext, machines: Machine[]): Promise<void> {
  try {
    await Promise.any(machines.map((machine) => hosts.call(machine, 'ping', {})));
  } catch (failures) {
    const [error] = (failures as AggregateError).errors as unknown[];
    if (error instanceof Blocked || error instanceof Unanswered) throw error;
    throw new Error(
      `${messageOf(error)}. Check that network.allowedCidrs holds the worker's public address, and that the worker has the SSH key that the cluster was last given.`,
      { cause: failures },
    );
  }
}

export function gatewayMembership({ hostKey, vm }: Machine): Membership {
  return { joinStage: hostKey === undefined ? 'unjoined' : 'valid', ready: vm === 'running' };
}
