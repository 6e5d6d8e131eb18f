import { Blocked, messageOf } from '../../model/errors';
import type { Machine, Membership } from '../../model/node';
import { listMachines } from '../azure/machines';
import type { Cluster } from '../cluster';
import type { NodeHooks } from './flavor';

/** A gateway only forwards SSH, in every flavor. */
export const gateway: NodeHooks = { configure: pingGateway, leave: pingSuccessor };

/** A gateway counts as valid once its key is pinned, so the next may never have been heard from. */
async function pingSuccessor(cluster: Cluster, { name }: Machine): Promise<void> {
  const successor = cluster.hosts.noteGateway(
    (await listMachines(cluster.resources)).filter((each) => each.name !== name),
  );
  if (successor) await pingGateway(cluster, successor);
}

export async function pingGateway(cluster: Cluster, machine: Machine): Promise<void> {
  try {
    await cluster.hosts.call(machine, 'ping', {});
  } catch (error) {
    if (error instanceof Blocked) throw error;
    throw new Error(
      `${messageOf(error)}. Check that network.allowedCidrs holds the worker's public address, and that the worker has the SSH key that the cluster was last given.`,
      { cause: error },
    );
  }
}

export function gatewayMembership({ hostKey, vm }: Machine): Membership {
  return { stage: hostKey === undefined ? 'unjoined' : 'valid', ready: vm === 'running' };
}
