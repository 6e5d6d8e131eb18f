import type { VirtualMachine } from '@azure/arm-compute';
import { networkRef, ownedBy, TAGS } from './graph';
import type { Resource } from './graph';
import { publicAddress, subnetRef } from './infrastructure';
import { roleOf } from './names';
import type { NodeRef } from './node';
import type { Template } from './pools';
import type { ClusterRecord } from './record';

export const ADMIN_USER = 'slipway';

export const nicName = (node: string): string => `${node}-nic`;
export const publicAddressName = (node: string): string => `${node}-ip`;
const diskName = (node: string): string => `${node}-os`;

export interface Blueprint {
  template: Template;
  templateId: string;
  authorizedKeys: string[];
  /** Base64. */
  customData: string;
}

/** One node's Azure resources. Without a blueprint, the graph serves to delete them. */
export function nodeGraph(record: ClusterRecord, node: NodeRef, blueprint?: Blueprint): Resource[] {
  const role = roleOf(node.pool);
  const tags = { [TAGS.node]: node.name, [TAGS.pool]: node.pool, [TAGS.role]: role };
  const owner = ownedBy(record, tags);
  const addresses = role === 'gateway' ? [publicAddress(publicAddressName(node.name), owner)] : [];
  const nic: Resource = {
    kind: 'networkInterfaces',
    name: nicName(node.name),
    needs: addresses,
    body: {
      ...owner,
      // Pods send and receive under their own addresses.
      enableIPForwarding: role !== 'gateway' && record.spec.kubernetes !== undefined,
      ipConfigurations: [
        {
          name: 'primary',
          primary: true,
          subnet: subnetRef(record, role),
          privateIPAllocationMethod: 'Dynamic',
          publicIPAddress: addresses.map(({ kind, name }) => networkRef(record, kind, name))[0],
        },
      ],
    },
  };
  // The disk normally goes with its VM. It goes before the NIC, by which a half-deleted node is found.
  const disk: Resource = { kind: 'disks', name: diskName(node.name), needs: [nic] };
  // Made when the node joins. It outlives the VM, whose pods it serves to the end.
  const route = podRoute(node.name);
  const vm: Resource = {
    kind: 'virtualMachines',
    name: node.name,
    needs: [disk, route],
    body: blueprint && virtualMachine(record, node, tags, blueprint),
  };
  return [...addresses, nic, disk, route, vm];
}

function virtualMachine(
  record: ClusterRecord,
  { name, zone, replaces }: NodeRef,
  tags: Record<string, string>,
  blueprint: Blueprint,
): VirtualMachine {
  const { size, diskGb, image, spot, kubernetes, etcdVersion } = blueprint.template;
  return {
    ...ownedBy(record, {
      ...tags,
      [TAGS.template]: blueprint.templateId,
      ...(kubernetes && { [TAGS.version]: kubernetes.version }),
      ...(etcdVersion && { [TAGS.etcd]: etcdVersion }),
      ...(replaces && { [TAGS.replaces]: replaces }),
    }),
    zones: zone === undefined ? undefined : [zone],
    hardwareProfile: { vmSize: size },
    ...(spot && {
      priority: 'Spot',
      evictionPolicy: spot.evictionPolicy,
      billingProfile: { maxPrice: spot.maxPrice },
    }),
    storageProfile: {
      imageReference: image,
      osDisk: {
        name: diskName(name),
        createOption: 'FromImage',
        deleteOption: 'Delete',
        caching: 'ReadWrite',
        diskSizeGB: diskGb,
        managedDisk: { storageAccountType: 'Premium_LRS' },
      },
    },
    osProfile: {
      computerName: name,
      adminUsername: ADMIN_USER,
      customData: blueprint.customData,
      linuxConfiguration: {
        disablePasswordAuthentication: true,
        ssh: {
          publicKeys: blueprint.authorizedKeys.map((keyData) => ({
            path: `/home/${ADMIN_USER}/.ssh/authorized_keys`,
            keyData,
          })),
        },
      },
    },
    networkProfile: {
      networkInterfaces: [{ ...networkRef(record, 'networkInterfaces', nicName(name)), primary: true }],
    },
  };
}

/** The VM with its workloads' disks set to outlive it, or nothing if they already do. */
export function keepingDataDisks(vm: VirtualMachine): VirtualMachine | undefined {
  const attached = vm.storageProfile?.dataDisks ?? [];
  if (!attached.some(({ deleteOption }) => deleteOption === 'Delete')) return undefined;
  const dataDisks = attached.map((disk) => ({ ...disk, deleteOption: 'Detach' }));
  return { ...vm, storageProfile: { ...vm.storageProfile, dataDisks } };
}

/** The route that brings a node's pods their traffic. Without `to`, it serves to delete the route. */
export function podRoute(node: string, to?: { podCidr: string; address: string }): Resource {
  return {
    kind: 'routes',
    name: node,
    needs: [],
    body: to && { addressPrefix: to.podCidr, nextHopType: 'VirtualAppliance', nextHopIpAddress: to.address },
  };
}
