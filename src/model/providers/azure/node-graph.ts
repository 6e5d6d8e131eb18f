import type { VirtualMachine } from '@azure/arm-compute';
import { absentMachine, ADMIN_USER } from '../../cluster/node';
import type { Machine, NodeRef } from '../../cluster/node';
import { etcdDiskGbOf } from '../../cluster/record';
import type { ClusterRecord } from '../../cluster/record';
import { builtOptionsOf } from '../../cluster/template';
import type { MachineTemplate } from '../../cluster/template';
import { ageOf, isSame, poolOf, roleOf } from '../../common/names';
import { forwardsPods } from '../../spec/network';
import { azureOf } from '../../spec/provider-section';
import { idOf, linkTo, refTo } from './graph';
import type { Ref, Resource, Tagged } from './graph';
import { imageReferenceOf } from './images';
import { publicAddress } from './network/parts';
import { podRoute } from './network/pod-routes';
import { subnetLink } from './network/subnets';
import { ownedBy, tagOf, TAGS, traitTags } from './tags';
import type { VmFeatures } from './vm-features';

export const vmOf = (node: string): Ref<'virtualMachines'> => refTo('virtualMachines', node);
export const nicOf = (node: string): Ref<'networkInterfaces'> => refTo('networkInterfaces', `${node}-nic`);
export const publicAddressOf = (node: string): Ref<'publicIPAddresses'> =>
  refTo('publicIPAddresses', `${node}-ip`);
export const diskOf = (node: string): Ref<'disks'> => refTo('disks', `${node}-os`);

export const etcdDiskOf = (node: string): Ref<'disks'> => refTo('disks', `${node}-etcd`);

export const ETCD_LUN = 0;

/**
 * Where a master finds its disk for etcd, if it has one. The first link comes from azure-vm-utils, and the second,
 * which NVMe sizes lack, from the guest agent.
 * @see https://learn.microsoft.com/en-us/azure/virtual-machines/linux/azure-virtual-machine-utilities
 */
export function etcdDevicesOf({ name = '', storageProfile }: VirtualMachine): string[] | undefined {
  const { lun } = storageProfile?.dataDisks?.find((disk) => isSame(disk.name, etcdDiskOf(name).name)) ?? {};
  return lun === undefined ? undefined : devicesAt(lun);
}

export function devicesAt(lun: number): string[] {
  return [`/dev/disk/azure/data/by-lun/${lun}`, `/dev/disk/azure/scsi1/lun${lun}`];
}

/** The node that a VM, a NIC or a public address is named for. */
export function nodeNameIn(resource = ''): string {
  return resource.replace(/-(nic|ip)$/, '');
}

/**
 * The node that a resource may belong to, if it has no cluster ID tag but a name that this cluster
 * could have given it.
 */
export function untaggedNode(record: ClusterRecord, found: Tagged & { name?: string }): NodeRef | undefined {
  const name = nodeNameIn(found.name);
  const pool = poolOf(record.spec.name, name) ?? '';
  const isPossible = Object.hasOwn(record.pools, pool) && ageOf(name).epoch <= record.epoch;
  return isPossible && tagOf(found, TAGS.clusterId) === undefined ? { name, pool } : undefined;
}

/** A VM that has a node's name and lacks the cluster's tags, with the commands that put them back. */
export function untaggedMachine(record: ClusterRecord, node: NodeRef): Machine {
  const tags = Object.entries({
    [TAGS.clusterId]: record.id,
    [TAGS.cluster]: record.spec.name,
    ...nodeTags(node),
  })
    .map(([name, value]) => `${name}=${value}`)
    .join(' ');
  const commands = [vmOf(node.name), nicOf(node.name)].map(
    (ref) => `az tag update --operation Merge --resource-id ${idOf(record, ref)} --tags ${tags}`,
  );
  return {
    ...absentMachine(node),
    vm: 'unrecognised',
    fault: `it or its NIC lacks the tags of cluster ${record.spec.name}`,
    remedy: `Put the tags back, or delete the VM if it is not wanted. For ${node.name}, run: ${commands.join(' && ')}`,
  };
}

export function nodeTags({ name, pool }: NodeRef): Record<string, string> {
  return { [TAGS.node]: name, [TAGS.pool]: pool, [TAGS.role]: roleOf(pool) };
}

export interface Blueprint {
  machine: MachineTemplate;
  features: VmFeatures;
  /** What the VM's tags say of its template and its software. */
  labels: Pick<Machine, 'version' | 'etcdVersion'> & { templateId: string };
  authorizedKeys: string[];
  /** Base64. */
  customData: string;
}

/** One node's Azure resources. Without a blueprint, the graph is only for deleting them. */
export function nodeGraph(record: ClusterRecord, node: NodeRef, blueprint?: Blueprint): Resource[] {
  const role = roleOf(node.pool);
  const tags = nodeTags(node);
  const owner = ownedBy(record, tags);
  const addresses = role === 'gateway' ? [publicAddress(publicAddressOf(node.name), owner)] : [];
  const nic: Resource = {
    ...nicOf(node.name),
    needs: addresses,
    body: {
      // NICs carry the trait tags too, because in a fully borrowed network the cluster may own
      // nothing but its nodes.
      ...ownedBy(record, { ...tags, ...traitTags(record.spec) }),
      enableIPForwarding: role !== 'gateway' && forwardsPods(record.spec),
      enableAcceleratedNetworking: blueprint?.features.acceleratedNetworking,
      ipConfigurations: [
        {
          name: 'primary',
          primary: true,
          subnet: subnetLink(record, node.pool),
          privateIPAllocationMethod: 'Dynamic',
          publicIPAddress: addresses.map((address) => linkTo(record, address))[0],
        },
      ],
    },
  };
  // The disk is normally deleted with its VM. It must go before the NIC, by which a half-deleted node is found.
  const disk: Resource = { ...diskOf(node.name), needs: [nic] };
  // The route is created when the node joins. It is deleted after the VM, so that pods are reachable until the end.
  const route = role === 'gateway' ? [] : podRoute(record, node.name);
  const etcdDisk =
    role === 'master' && record.spec.kubernetes ? [etcdDiskResource(record, node, nic, blueprint)] : [];
  const set = availabilitySetResource(record, node, blueprint);
  const vm: Resource = {
    ...vmOf(node.name),
    needs: [disk, ...etcdDisk, ...set, ...route],
    body: blueprint && virtualMachine(record, node, tags, blueprint),
  };
  return [...addresses, nic, disk, ...etcdDisk, ...set, ...route, vm];
}

/** It is made apart from its VM, so that it outlives a VM that someone else deletes, and a restore can keep it. */
function etcdDiskResource(
  record: ClusterRecord,
  node: NodeRef,
  nic: Resource,
  blueprint?: Blueprint,
): Resource {
  const diskSizeGB = blueprint && etcdDiskGbOf(record, node.pool);
  const body = {
    ...ownedBy(record, nodeTags(node)),
    zones: node.zone === undefined ? undefined : [node.zone],
    sku: { name: 'Premium_LRS' },
    creationData: { createOption: 'Empty' },
    diskSizeGB,
  };
  return { ...etcdDiskOf(node.name), needs: [nic], body: diskSizeGB ? body : undefined };
}

/** Other VMs share the set, so it is no part of the graph that deletes a node. */
function availabilitySetResource(
  record: ClusterRecord,
  { pool }: NodeRef,
  blueprint?: Blueprint,
): Resource[] {
  const set = blueprint?.features.availabilitySet;
  if (!set) return [];
  const body = {
    ...ownedBy(record, { [TAGS.pool]: pool }),
    sku: { name: 'Aligned' },
    platformFaultDomainCount: set.faultDomains,
    platformUpdateDomainCount: 20,
  };
  return [{ ...refTo('availabilitySets', set.name), needs: [], body }];
}

function virtualMachine(
  record: ClusterRecord,
  { name, pool, zone, replaces }: NodeRef,
  tags: Record<string, string>,
  blueprint: Blueprint,
): VirtualMachine {
  const { size, diskGb, image, spot } = blueprint.machine;
  const { templateId, version, etcdVersion } = blueprint.labels;
  const builtOptions = builtOptionsOf(blueprint.machine);
  // Only the controllers on the masters call Azure. What runs on agents reads the metadata service, without a token.
  const identity =
    roleOf(pool) === 'master' && blueprint.machine.identity !== 'lacking'
      ? azureOf(record.spec).identity
      : undefined;
  const { securityProfile, plan, availabilitySet } = blueprint.features;
  const etcdDisk = {
    lun: ETCD_LUN,
    createOption: 'Attach',
    deleteOption: 'Detach',
    // A write that etcd has synced must not be lost with the cache of a host that fails.
    caching: 'None' as const,
    managedDisk: linkTo(record, etcdDiskOf(name)),
  };
  return {
    ...ownedBy(record, {
      ...tags,
      [TAGS.templateId]: templateId,
      ...(builtOptions && { [TAGS.builtOptions]: builtOptions }),
      ...(version && { [TAGS.version]: version }),
      ...(etcdVersion && { [TAGS.etcdVersion]: etcdVersion }),
      ...(replaces && { [TAGS.replaces]: replaces }),
    }),
    zones: zone === undefined ? undefined : [zone],
    ...(identity && { identity: { type: 'UserAssigned', userAssignedIdentities: { [identity]: {} } } }),
    hardwareProfile: { vmSize: size },
    diagnosticsProfile: { bootDiagnostics: { enabled: true } },
    securityProfile,
    plan,
    availabilitySet: availabilitySet && linkTo(record, refTo('availabilitySets', availabilitySet.name)),
    ...(spot && {
      priority: 'Spot',
      evictionPolicy: spot.evictionPolicy,
      billingProfile: { maxPrice: spot.maxPrice },
    }),
    storageProfile: {
      imageReference: imageReferenceOf(image),
      dataDisks: etcdDiskGbOf(record, pool) ? [etcdDisk] : undefined,
      osDisk: {
        name: diskOf(name).name,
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
      networkInterfaces: [{ ...linkTo(record, nicOf(name)), primary: true }],
    },
  };
}

/** Returns the VM with its data disks set to detach on delete, or undefined if they already are. */
export function keepingDataDisks(vm: VirtualMachine): VirtualMachine | undefined {
  const attached = vm.storageProfile?.dataDisks ?? [];
  if (!attached.some(({ deleteOption }) => deleteOption === 'Delete')) return undefined;
  const dataDisks = attached.map((disk) => ({ ...disk, deleteOption: 'Detach' }));
  return { ...vm, storageProfile: { ...vm.storageProfile, dataDisks } };
}

/** Returns the VM with its OS disk set to detach on delete, or undefined if it already is. */
export function keepingOsDisk(vm: VirtualMachine): VirtualMachine | undefined {
  const { osDisk } = vm.storageProfile ?? {};
  if (osDisk?.deleteOption !== 'Delete') return undefined;
  return { ...vm, storageProfile: { ...vm.storageProfile, osDisk: { ...osDisk, deleteOption: 'Detach' } } };
}

/**
 * Whether a VM is `Updating` only because an extension is being installed, which a policy can start at any time and
 * which can take over an hour. With a workload's disk attached, a change to that disk might be hidden behind it.
 */
export function isOnlyInstallingExtension(vm: VirtualMachine): boolean {
  const { provisioningState, resources = [], instanceView, storageProfile } = vm;
  return (
    provisioningState === 'Updating' &&
    resources.some((extension) => ['Creating', 'Updating'].includes(extension.provisioningState ?? '')) &&
    instanceView?.statuses?.some(({ code }) => code === 'PowerState/running') === true &&
    (storageProfile?.dataDisks ?? []).length === (etcdDevicesOf(vm) ? 1 : 0)
  );
}
