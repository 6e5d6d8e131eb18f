import type { ResourceSku, Usage } from '@azure/arm-compute';
import type { RouteTable, VirtualNetwork } from '@azure/arm-network';
import { addressPlan, MAX_ROUTES, podRangeCapacity, subnetCapacity } from '../addresses';
import type { Role } from '../names';
import { coresOf, skuOf } from '../offers';
import { poolsOf } from '../pools';
import type { Pool } from '../pools';
import type { ClusterSpec } from '../spec';
import type { Supply } from './room';

function costs(spec: ClusterSpec, costOf: (pool: Pool) => number | boolean): Record<string, number> {
  return Object.fromEntries(poolsOf(spec).map((pool) => [pool.name, Number(costOf(pool))]));
}

/** The quotas that count a cluster's VMs: each family's cores, the region's cores, and the VMs themselves. */
export function quotaSupplies(spec: ClusterSpec, usages: Usage[], skus: ResourceSku[]): Supply[] {
  const supplies = usages.map(({ name: { value = '' }, limit, currentValue }): Supply => {
    const quota = value.toLowerCase();
    const countsVms = quota === 'virtualmachines';
    const kind = countsVms ? 'VM' : `${quota === 'cores' ? 'regional' : value} cores`;
    return {
      check: 'quota',
      name: `the ${kind} quota in ${spec.azure.location}`,
      limit,
      used: currentValue,
      cost: costs(spec, ({ size }) => {
        const sku = skuOf(skus, size);
        return countsVms || (['cores', sku?.family?.toLowerCase()].includes(quota) && coresOf(sku));
      }),
    };
  });
  return supplies.filter(({ cost }) => Object.values(cost).some(Boolean));
}

/** Before a create, there is no network and no table, and all is free. */
export function addressSupplies(
  spec: ClusterSpec,
  { network, table, nodes }: { network?: VirtualNetwork; table?: RouteTable; nodes: number },
): Supply[] {
  const ranges = addressPlan(spec.network.cidr);
  const subnet = (role: Role): Omit<Supply, 'check'> => ({
    name: `the addresses of subnet ${role}s`,
    limit: subnetCapacity(ranges[`${role}s`]),
    used: network?.subnets?.find(({ name }) => name === `${role}s`)?.ipConfigurations?.length ?? 0,
    cost: costs(spec, (pool) => pool.role === role),
  });
  const cost = costs(spec, ({ role }) => role !== 'gateway');
  return [
    subnet('gateway'),
    subnet('master'),
    subnet('agent'),
    { name: "the route table's routes", limit: MAX_ROUTES, used: table?.routes?.length ?? 0, cost },
    { name: 'the pod ranges', limit: podRangeCapacity(spec.network.podCidr), used: nodes, cost },
  ].map((supply) => ({ ...supply, check: 'addresses' }));
}
