import type { BackendPool } from '../../../model/kubernetes/service-balancers';
import { refTo } from '../../../model/providers/azure/graph';
import { isServicePool, withBackendPools } from '../../../model/providers/azure/network/backend-pools';
import { nicOf, nodeNameIn, vmOf } from '../../../model/providers/azure/node-graph';
import { cloudName } from '../../../model/providers/azure/tags';
import type { Resources } from './resources';

/** The cloud controller's public and internal balancer. It lists a backend by its NIC or, if so configured, by name. */
export function listBackendPools(resources: Resources): Promise<BackendPool[]> {
  const name = cloudName(resources.record);
  const read = async (balancer: string): Promise<BackendPool[]> => {
    // Not cancellable, because other activities share this read.
    const found = await resources.get(refTo('loadBalancers', balancer), {
      ...resources.options,
      abortSignal: NEVER,
    });
    const nodes = (found?.backendAddressPools ?? []).flatMap((pool) => [
      ...(pool.backendIPConfigurations ?? []).map(({ id = '' }) => nodeNameIn(id.split('/').at(-3))),
      ...(pool.loadBalancerBackendAddresses ?? []).flatMap((address) => address.name ?? []),
    ]);
    return found ? [{ balancer, nodes }] : [];
  };
  return resources.azure.backendPools.next(name, async () =>
    (await Promise.all([name, `${name}-internal`].map(read))).flat(),
  );
}

const NEVER = new AbortController().signal;

/**
 * The cloud controller puts a VM that is in an availability set into its balancers, and never takes it out. A cluster
 * has such agents while it gets its identity.
 * @see https://github.com/kubernetes-sigs/cloud-provider-azure/blob/master/pkg/provider/azure_standard.go
 */
export async function takeOutOfBackendPools(resources: Resources, node: string): Promise<void> {
  const { record } = resources;
  if (!(await resources.get(vmOf(node)))?.availabilitySet) return;
  await resources.update(nicOf(node), (nic) =>
    withBackendPools(nic, (pools) => pools.filter((pool) => !isServicePool(record, pool))),
  );
}
