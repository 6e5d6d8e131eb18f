import type { ResourceSku, Usage } from '@azure/arm-compute';
import type { RouteTable, VirtualNetwork } from '@azure/arm-network';
import { addressPlan, MAX_ROUTES, podRangeCapacity, subnetCapacity } from '../addresses';
import type { Role } from '../names';
import type { Machine } from '../node';
import { coresOf, skuOf } from '../offers';
import { poolsOf } from '../pools';
import type { Pool } from '../pools';
import { poolRecord } from '../record';
import type { ClusterRecord } from '../record';
import type { ClusterSpec } from '../spec';
import type { Supply } from './room';

const QUOTA_NAMES = new Map([
  ['virtualmachines', 'VM'],
  ['cores', 'regional cores'],
  ['lowprioritycores', 'spot cores'],
]);

function costs(spec: ClusterSpec, costOf: (pool: Pool) => number | boolean): Record<string, number> {
  return Object.fromEntries(poolsOf(spec).map((pool) => [pool.name, Number(costOf(pool))]));
}

/**
 * The quotas that count a cluster's VMs: each family's cores, the region's cores, spot cores, and the VMs themselves.
 * `end` is the record with the sizes to come.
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
      name: `the ${QUOTA_NAMES.get(quota) ?? `${value} cores`} quota in ${spec.azure.location}`,
      limit,
      used: currentValue,
      cost,
      growth: replaced.reduce((sum, vm) => sum + Math.max(0, (cost[vm.pool] ?? 0) - costOf(vm)), 0),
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
  const cost = costs(spec, ({ role }) => role !== 'gateway' && spec.kubernetes !== undefined);
  return [
    subnet('gateway'),
    subnet('master'),
    subnet('agent'),
    { name: "the route table's routes", limit: MAX_ROUTES, used: table?.routes?.length ?? 0, cost },
    { name: 'the pod ranges', limit: podRangeCapacity(spec.network.podCidr), used: nodes, cost },
  ].map((supply) => ({ ...supply, check: 'addresses' }));
}
