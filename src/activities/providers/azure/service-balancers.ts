import type { BackendPool } from '../../../model/kubernetes/service-balancers';
import { refTo } from '../../../model/providers/azure/graph';
import { nodeNameIn } from '../../../model/providers/azure/node-graph';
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
