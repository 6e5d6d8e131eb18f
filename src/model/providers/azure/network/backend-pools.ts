import type { BackendAddressPool, NetworkInterface } from '@azure/arm-network';
import type { ClusterRecord } from '../../../cluster/record';
import { isOwnedByWorkloads } from '../tags';

/** Whether a backend pool is in a balancer that the cloud controller has made for the cluster's Services. */
export function isServicePool(record: ClusterRecord, { id = '' }: BackendAddressPool): boolean {
  return isOwnedByWorkloads(record, 'loadBalancers', { name: id.split('/').at(-3) });
}

/** A NIC in the backend pools that `change` returns, or undefined if it is in just those. */
export function withBackendPools(
  nic: NetworkInterface,
  change: (pools: BackendAddressPool[]) => BackendAddressPool[],
): NetworkInterface | undefined {
  const [primary, ...others] = nic.ipConfigurations ?? [];
  const present = primary?.loadBalancerBackendAddressPools ?? [];
  const wanted = change(present);
  const ids = (pools: BackendAddressPool[]): string =>
    String(pools.map(({ id }) => id?.toLowerCase()).sort());
  if (ids(wanted) === ids(present)) return undefined;
  return { ...nic, ipConfigurations: [{ ...primary, loadBalancerBackendAddressPools: wanted }, ...others] };
}
