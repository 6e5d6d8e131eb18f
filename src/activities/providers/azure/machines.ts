import type { VirtualMachine } from '@azure/arm-compute';
import type { NetworkInterface, PublicIPAddress } from '@azure/arm-network';
import pLimit from 'p-limit';
import {
  type Machine,
  type Marks,
  type NodeRef,
  type VmState,
  hasResources,
} from '../../../model/cluster/node';
import type { ClusterRecord } from '../../../model/cluster/record';
import { ageOf, poolOf, roleOf } from '../../../model/common/names';
import type { Tagged } from '../../../model/providers/azure/graph';
import { imageIn } from '../../../model/providers/azure/images';
import { routeTableOf } from '../../../model/providers/azure/network/parts';
import {
  etcdDevicesOf,
  nicOf,
  nodeNameIn,
  publicAddressOf,
  untaggedMachine,
  untaggedNode,
  vmOf,
} from '../../../model/providers/azure/node-graph';
import { isOwned, tagOf, TAGS, unmarked } from '../../../model/providers/azure/tags';
import { routesPods } from '../../../model/spec/network';
import { subscriptionOf } from '../../../model/spec/provider-section';
import type { Spot } from '../../../model/spec/schema';
import { CONCURRENT_READS } from '../../runtime/concurrency';
import { unlessCancelled } from '../../runtime/wait';
import { azureList } from './errors';
import { listNics, listVms } from './long-lists';
import type { Resources } from './resources';

/** Lists every node that has any resource. Lists lag and lack power states; `readMachine` is authoritative. */
export async function listMachines(resources: Resources): Promise<Machine[]> {
  return (await listNodes(resources)).map(({ machine }) => machine);
}

/**
 * Only the list of a whole subscription's VMs has their power states. A VM that it lacks is read directly, and so are
 * all if the worker may not see that list.
 * @see https://learn.microsoft.com/en-us/rest/api/compute/virtual-machines/list-all
 */
export async function listWithPower(resources: Resources): Promise<Machine[]> {
  const { azure, clients, record } = resources;
  const statuses = azure.vmStatuses
    .next(subscriptionOf(record), () =>
      azureList("the VMs' states", () => clients.compute.virtualMachines.listAll({ statusOnly: 'true' })),
    )
    .catch((): VirtualMachine[] => []);
  const nodes = await listNodes(resources);
  const views = new Map((await statuses).map(({ id, instanceView }) => [id?.toLowerCase(), instanceView]));
  const limit = pLimit(CONCURRENT_READS);
  const withPower = async ({ machine, vm, nic, address }: ListedNode): Promise<Machine[]> => {
    const instanceView = views.get(vm?.id?.toLowerCase());
    if (vm && instanceView) return [machineOf(record, machine, { ...vm, instanceView }, nic, address)];
    if (!hasResources(machine)) return [machine];
    return [await limit(readMachine, resources, machine)].filter(hasResources);
  };
  return (await Promise.all(nodes.map(withPower))).flat();
}

interface ListedNode {
  machine: Machine;
  vm?: VirtualMachine;
  nic?: NetworkInterface;
  address?: PublicIPAddress;
}

async function listNodes(resources: Resources): Promise<ListedNode[]> {
  const { clients, group, options, record } = resources;
  const byNode = <T extends Tagged & { name?: string }>(listed: T[]): Map<string, T> =>
    new Map(
      listed.flatMap((each) => {
        // Also match by name, because a resource can lose its tags.
        return isOwned(record, each) || untaggedNode(record, each) ? [[nodeNameIn(each.name), each]] : [];
      }),
    );
  const [vms, nics, addresses, routed] = await Promise.all([
    unlessCancelled(listVms(resources)).then(byNode),
    unlessCancelled(listNics(resources)).then(byNode),
    azureList('public addresses', () => clients.network.publicIPAddresses.list(group, options)).then(byNode),
    listRouted(resources),
  ]);
  const hasRoute = new Set(routed);
  const isAnyOwned = (name: string): boolean =>
    hasRoute.has(name) || [nics.get(name), addresses.get(name)].some((each) => each && isOwned(record, each));
  const names = new Set([...vms.keys(), ...nics.keys(), ...addresses.keys(), ...routed]);
  return [...names].flatMap((name) => {
    const pool = poolOf(record.spec.name, name);
    if (pool === undefined) return [];
    const [vm, nic, address] = [vms.get(name), nics.get(name), addresses.get(name)];
    const machine = machineOf(record, { name, pool }, vm, nic, address);
    return machine.vm !== 'absent' || isAnyOwned(name) ? { machine, vm, nic, address } : [];
  });
}

/** Lists the nodes that have a pod route. */
async function listRouted(resources: Resources): Promise<string[]> {
  const { record } = resources;
  const ref = routesPods(record.spec) ? routeTableOf(record.spec) : undefined;
  const table = ref && (await resources.get(ref));
  if (!table || !(ref.borrowed || isOwned(record, table))) return [];
  return (table.routes ?? []).flatMap(({ name = '' }) => unmarked(record, ref, name) ?? []);
}

/** Reads a node after any operation on its VM has ended. Resolves to undefined if it has no VM. */
export async function settledMachine(resources: Resources, node: NodeRef): Promise<Machine | undefined> {
  const vm = await resources.settled(vmOf(node.name));
  return vm && withNetwork(resources, node, vm);
}

export function readMachine(resources: Resources, node: NodeRef): Promise<Machine> {
  return withNetwork(resources, node, resources.get(vmOf(node.name)));
}

async function withNetwork(
  resources: Resources,
  node: NodeRef,
  reading: VirtualMachine | Promise<VirtualMachine | undefined>,
): Promise<Machine> {
  const [vm, nic, address] = await Promise.all([
    reading,
    resources.get(nicOf(node.name)),
    roleOf(node.pool) === 'gateway' ? resources.get(publicAddressOf(node.name)) : undefined,
  ]);
  return machineOf(resources.record, node, vm, nic, address);
}

function machineOf(
  record: ClusterRecord,
  { name, pool }: NodeRef,
  vm?: VirtualMachine,
  nic?: NetworkInterface,
  address?: PublicIPAddress,
): Machine {
  const isOwn = (found?: Tagged): boolean => !found || isOwned(record, found);
  if (vm && !(isOwn(vm) && isOwn(nic)))
    return { ...untaggedMachine(record, { name, pool }), zone: vm.zones?.[0] };
  return {
    ...ageOf(name),
    name,
    pool,
    vm: vm ? stateOf(vm) : 'absent',
    ...(['stopping', 'deallocating'].includes(powerOf(vm) ?? '') && { isStopping: true }),
    zone: vm?.zones?.[0],
    size: vm?.hardwareProfile?.vmSize,
    templateId: vm && tagOf(vm, TAGS.templateId),
    version: vm && tagOf(vm, TAGS.version),
    replaces: vm && tagOf(vm, TAGS.replaces),
    ...(vm && buildOf(vm)),
    hostKey: vm && tagOf(vm, TAGS.hostKey),
    address: isOwn(nic) ? nic?.ipConfigurations?.[0]?.privateIPAddress : undefined,
    publicAddress: isOwn(address) ? address?.ipAddress : undefined,
  };
}

function buildOf(vm: VirtualMachine): Partial<Machine> {
  const { storageProfile, priority, evictionPolicy, billingProfile, instanceView } = vm;
  // Every VM is created with the template tag. A VM without it has lost its tags, and may well be in service.
  const joinStage = tagOf(vm, TAGS.joinStage) ?? (tagOf(vm, TAGS.templateId) ? undefined : 'valid');
  const spot = { evictionPolicy, maxPrice: billingProfile?.maxPrice ?? -1 } as Spot;
  return {
    image: imageIn(storageProfile?.imageReference),
    etcdDevices: etcdDevicesOf(vm),
    ...(!vm.diagnosticsProfile && { lacksFeatures: true }),
    // Azure omits the disk size while the VM is deallocated: https://github.com/ansible/ansible/issues/52181
    diskGb: storageProfile?.osDisk?.diskSizeGB,
    spot: priority === 'Spot' ? spot : undefined,
    etcdVersion: tagOf(vm, TAGS.etcdVersion),
    builtOptions: tagOf(vm, TAGS.builtOptions),
    marks: { joinStage, retirement: tagOf(vm, TAGS.retirement) } as Marks,
    fault: instanceView?.statuses?.find(({ level }) => level === 'Error')?.message?.slice(0, 300),
  };
}

export function powerOf(vm?: VirtualMachine): string | undefined {
  return vm?.instanceView?.statuses
    ?.map(({ code = '' }) => /^PowerState\/(\w+)/.exec(code)?.[1])
    .find(Boolean);
}

function stateOf(vm: VirtualMachine): VmState {
  if (vm.provisioningState === 'Deleting') return 'deleting';
  if (vm.provisioningState === 'Creating') return 'creating';
  // `Failed` describes only the last operation. A VM with a pinned host key did boot, and a VM that has lost its
  // tags may have.
  // https://learn.microsoft.com/en-us/azure/virtual-machines/states-billing
  const neverStarted = tagOf(vm, TAGS.hostKey) === undefined && tagOf(vm, TAGS.templateId) !== undefined;
  if (vm.provisioningState === 'Failed' && neverStarted) return 'failed';
  return ['stopped', 'deallocated'].includes(powerOf(vm) ?? '') ? 'stopped' : 'running';
}
