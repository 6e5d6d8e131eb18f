import type { AvailabilitySet, Disk, VirtualMachine } from '@azure/arm-compute';
import type {
  BastionHost,
  LoadBalancer,
  NatGateway,
  NetworkInterface,
  NetworkSecurityGroup,
  PublicIPAddress,
  Route,
  RouteTable,
  SecurityRule,
  Subnet,
  VirtualNetwork,
  VirtualNetworkPeering,
} from '@azure/arm-network';
import type { PrivateZone, RecordSet, VirtualNetworkLink } from '@azure/arm-privatedns';
import type { ResourceGroup } from '@azure/arm-resources';
import type { ClusterRecord } from '../../cluster/record';
import { allEnded } from '../../common/promises';
import { azureOf, subscriptionOf } from '../../spec/provider-section';

export interface Bodies {
  resourceGroups: ResourceGroup;
  networkSecurityGroups: NetworkSecurityGroup;
  securityRules: SecurityRule;
  routeTables: RouteTable;
  routes: Route;
  publicIPAddresses: PublicIPAddress;
  natGateways: NatGateway;
  virtualNetworks: VirtualNetwork;
  subnets: Subnet;
  virtualNetworkPeerings: VirtualNetworkPeering;
  loadBalancers: LoadBalancer;
  bastionHosts: BastionHost;
  privateDnsZones: PrivateZone;
  virtualNetworkLinks: VirtualNetworkLink;
  A: RecordSet;
  networkInterfaces: NetworkInterface;
  virtualMachines: VirtualMachine;
  disks: Disk;
  availabilitySets: AvailabilitySet;
}
export type Kind = keyof Bodies;

export type Found<K extends Kind = Kind> = Bodies[K] & Tagged & { provisioningState?: string; etag?: string };

export interface Ref<K extends Kind = Kind> {
  kind: K;
  name: string;
  /** The parent of a child resource, such as a subnet's network. It determines the child's group and subscription. */
  parent?: Ref;
  /** This and `subscriptionId` are set only if they differ from the cluster's. */
  resourceGroup?: string;
  subscriptionId?: string;
  /** The resource is someone else's. It must exist, and is never created or deleted. */
  borrowed?: boolean;
}

export interface ResourceOf<K extends Kind> extends Ref<K> {
  /** Absent when something else makes the resource, or when the graph is only walked to delete. */
  body?: Bodies[K];
  /** The resources that are created before this one and deleted after it. */
  needs: Resource[];
  /** If the resource exists and is someone else's, it is used, but never changed or deleted. */
  mayBorrow?: boolean;
  /** Kubernetes created the resource for the cluster's workloads. */
  ofWorkloads?: boolean;
  /** Returns the corrected resource, or undefined if it has not drifted. */
  corrected?(found: Found<K>): Bodies[K] | undefined;
  /**
   * A resource with this method is never deleted. Returns the resource without what `corrected` added, or
   * undefined if there is nothing to remove.
   */
  release?(found: Found<K>): Bodies[K] | undefined;
}
export type Resource = { [K in Kind]: ResourceOf<K> }[Kind];

export function refTo<K extends Kind>(kind: K, name: string): Ref<K> {
  return { kind, name };
}

type Home = Pick<ClusterRecord, 'subscriptionId' | 'spec'>;

export function placeOf(record: Home, ref: Ref): { subscriptionId: string; resourceGroup: string } {
  const { subscriptionId = subscriptionOf(record), resourceGroup = azureOf(record.spec).resourceGroup } =
    ref.parent ?? ref;
  return { subscriptionId, resourceGroup };
}

export function idOf(record: Home, ref: Ref): string {
  const { kind, name, parent } = ref;
  if (parent) return `${idOf(record, parent)}/${kind}/${name}`;
  const { subscriptionId, resourceGroup } = placeOf(record, ref);
  const group = `/subscriptions/${subscriptionId}/resourceGroups/${resourceGroup}`;
  if (kind === 'resourceGroups') return group;
  return `${group}/providers/${namespaceOf(kind)}/${kind}/${name}`;
}

export function namespaceOf(kind: Kind): string {
  const isCompute = kind === 'virtualMachines' || kind === 'disks' || kind === 'availabilitySets';
  return isCompute ? 'Microsoft.Compute' : 'Microsoft.Network';
}

/** How one resource's body refers to another. */
export function linkTo(record: Home, ref: Ref): { id: string } {
  return { id: idOf(record, ref) };
}

export function titleOf({ kind, name, parent, resourceGroup }: Ref): string {
  const group = parent ? parent.resourceGroup : resourceGroup;
  return `${parent ? `${parent.kind}/${parent.name}/` : ''}${kind}/${name}${group ? ` in group ${group}` : ''}`;
}

/**
 * Visits each resource after those that must come before it, in parallel where possible. If a visit fails, the
 * running visits finish before the error is thrown.
 */
export async function walk(
  graph: Resource[],
  direction: 'create' | 'delete',
  visit: (resource: Resource) => Promise<void>,
): Promise<void> {
  const visits = new Map<Resource, Promise<void>>();
  const before = (resource: Resource): Resource[] =>
    graph.filter((other) =>
      direction === 'create' ? resource.needs.includes(other) : other.needs.includes(resource),
    );
  const visited = (resource: Resource): Promise<void> => {
    const promise =
      visits.get(resource) ?? Promise.all(before(resource).map(visited)).then(() => visit(resource));
    visits.set(resource, promise);
    return promise;
  };
  await allEnded(graph.map(visited));
}

export interface Tagged {
  tags?: Record<string, string>;
}
