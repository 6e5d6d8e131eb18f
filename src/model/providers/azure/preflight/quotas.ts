import type { ResourceSku, Usage } from '@azure/arm-compute';
import type { RouteTable, VirtualNetwork } from '@azure/arm-network';
import type { Machine } from '../../../cluster/node';
import { poolRecord } from '../../../cluster/record';
import type { ClusterRecord } from '../../../cluster/record';
import type { Supply } from '../../../preflight/capacity';
import { poolsOf } from '../../../spec/cluster-spec';
import type { ClusterSpec, Pool } from '../../../spec/cluster-spec';
import { MAX_ROUTES, podRangeCapacity, routesPods, subnetCapacity, subnetsOf } from '../../../spec/network';
import { azureOf } from '../../../spec/provider-section';
import { prefixesOf, subnetIn, subnetRef } from '../network/subnets';
import { coresOf, skuOf } from '../sizes';

const QUOTA_NAMES = new Map([
  ['virtualmachines', 'VM'],
  ['cores', 'regional cores'],
  ['lowprioritycores', 'spot cores'],
]);

function costs(spec: ClusterSpec, costOf: (pool: Pool) => number | boolean): Record<string, number> {
  return Object.fromEntries(poolsOf(spec).map((pool) => [pool.name, Number(costOf(pool))]));
}

/**
 * The quotas that a cluster's VMs count against: each family's cores, the region's cores, spot cores, and the
 * number of VMs. `end` is the record with the final sizes.
 * @see https://learn.microsoft.com/en-us/azure/virtual-machines/quotas
 */
export function quotaSupplies(
  end: ClusterRecord,
  replaced: Machine[],
  usages: Usage[],
  skus: ResourceSku[],
): Supply[] {
  const { spec } = end;
  const supplies = usages.map(({ name: { value = '' }, limit, currentValue }): Supply => {
    const quota = value.toLowerCase();
    const costOf = ({ size = '', spot }: Pick<Machine, 'size' | 'spot'>): number => {
      if (quota === 'virtualmachines') return 1;
      const sku = skuOf(skus, size);
      const counted = spot ? ['lowprioritycores'] : ['cores', sku?.family?.toLowerCase()];
      return counted.includes(quota) ? coresOf(sku) : 0;
    };
    const cost = costs(spec, ({ name }) => costOf(poolRecord(end, name).template));
    return {
      check: 'quota',
      name: `the ${QUOTA_NAMES.get(quota) ?? `${value} cores`} quota in ${azureOf(spec).location}`,
      limit,
      used: currentValue,
      cost,
      growth: replaced.reduce((sum, vm) => sum + Math.max(0, (cost[vm.pool] ?? 0) - costOf(vm)), 0),
    };
  });
  return supplies.filter(({ cost }) => Object.values(cost).some(Boolean));
}

/** Before a create, the network and the route table do not exist, so nothing counts as used. */
export function addressSupplies(
  record: ClusterRecord,
  { vnet, table, nodes }: { vnet?: VirtualNetwork; table?: RouteTable; nodes: number },
): Supply[] {
  const { spec } = record;
  const subnets = subnetsOf(spec).flatMap((plan) => {
    const ref = subnetRef(record, plan);
    const found = subnetIn(vnet, ref);
    const ranges = plan.cidr ? [plan.cidr] : prefixesOf(found);
    if (plan.pools.length === 0 || ranges.length === 0) return [];
    return {
      name: `the addresses of subnet ${ref.name}`,
      limit: ranges.reduce((sum, range) => sum + subnetCapacity(range), 0),
      used: found?.ipConfigurations?.length ?? 0,
      cost: costs(spec, ({ name }) => plan.pools.includes(name)),
    };
  });
  const cost = costs(spec, ({ role }) => role !== 'gateway' && spec.kubernetes !== undefined);
  const routes = {
    name: "the route table's routes",
    limit: MAX_ROUTES,
    used: table?.routes?.length ?? 0,
    cost,
  };
  return [
    ...subnets,
    ...(routesPods(spec) ? [routes] : []),
    { name: 'the pod ranges', limit: podRangeCapacity(spec), used: nodes, cost },
  ].map((supply) => ({ ...supply, check: 'addresses' }));
}
