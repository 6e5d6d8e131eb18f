import type { VirtualMachine } from '@azure/arm-compute';
import type { NetworkInterface } from '@azure/arm-network';
import { subscriptionOf } from '../../../model/spec/provider-section';
import { azureList } from './errors';
import type { ResourceClient } from './resource-client';

// These lists have hundreds of pages in a large cluster, and hundreds of steps can want one at the same time. So they
// are shared, and no single caller can cancel them.

export function listVms({ azure, clients, group, record }: ResourceClient): Promise<VirtualMachine[]> {
  return azure.vmLists.next(`${subscriptionOf(record)}/${group}`, () =>
    azureList('VMs', () => clients.compute.virtualMachines.list(group)),
  );
}

export function listNics({ azure, clients, group, record }: ResourceClient): Promise<NetworkInterface[]> {
  return azure.nicLists.next(`${subscriptionOf(record)}/${group}`, () =>
    azureList('NICs', () => clients.network.networkInterfaces.list(group)),
  );
}
