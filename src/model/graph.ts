import type { VirtualMachine } from '@azure/arm-compute';
import type {
  LoadBalancer,
  NatGateway,
  NetworkInterface,
  NetworkSecurityGroup,
  PublicIPAddress,
  Route,
  RouteTable,
  VirtualNetwork,
} from '@azure/arm-network';
import type { ResourceGroup } from '@azure/arm-resources';
import type { ClusterRecord } from './record';

export interface Bodies {
  resourceGroups: ResourceGroup;
  networkSecurityGroups: NetworkSecurityGroup;
  routeTables: RouteTable;
  routes: Route;
  publicIPAddresses: PublicIPAddress;
  natGateways: NatGateway;
  virtualNetworks: VirtualNetwork;
  loadBalancers: LoadBalancer;
  networkInterfaces: NetworkInterface;
  virtualMachines: VirtualMachine;
  disks: never;
}
export type Kind = keyof Bodies;

export interface ResourceOf<K extends Kind> {
  kind: K;
  name: string;
  /** Absent when something else makes the resource, or when the graph is only walked to delete. */
  body?: Bodies[K];
  /** Made before this one and deleted after it. */
  needs: Resource[];
  /** If it exists and is someone else's, it is used and never changed or deleted. */
  mayBorrow?: boolean;
}
export type Resource = { [K in Kind]: ResourceOf<K> }[Kind];

/** Tag names. Azure forbids `/` in them. */
export const TAGS = {
  clusterId: 'slipway-cluster-id',
  cluster: 'slipway-cluster',
  node: 'slipway-node',
  role: 'slipway-role',
  pool: 'slipway-pool',
  template: 'slipway-template',
  version: 'slipway-version',
  hostKey: 'slipway-host-key',
  replaces: 'slipway-replaces',
  etcd: 'slipway-etcd',
  stage: 'slipway-stage',
  retirement: 'slipway-retirement',
  // On the network, for `adopt` to check a spec against.
  flavor: 'slipway-flavor',
  podCidr: 'slipway-pod-cidr',
  serviceCidr: 'slipway-service-cidr',
} as const;

export interface Tagged {
  tags?: Record<string, string>;
}

/** Azure treats tag names without regard to case. */
export function tagOf({ tags = {} }: Tagged, name: string): string | undefined {
  return Object.entries(tags).find(([key]) => key.toLowerCase() === name)?.[1];
}

/** Ownership is the cluster's unique ID in a tag, never a name. */
export function isOwned(record: ClusterRecord, resource: Tagged): boolean {
  return tagOf(resource, TAGS.clusterId) === record.id;
}

export function ownedBy(
  record: ClusterRecord,
  extra: Record<string, string> = {},
): { location: string; tags: Record<string, string> } {
  return {
    location: record.spec.azure.location,
    tags: { [TAGS.clusterId]: record.id, [TAGS.cluster]: record.spec.name, ...extra },
  };
}

function groupId({ subscriptionId, spec }: ClusterRecord): string {
  return `/subscriptions/${subscriptionId}/resourceGroups/${spec.azure.resourceGroup}`;
}

export function networkRef(record: ClusterRecord, kind: Kind, ...path: string[]): { id: string } {
  return { id: [groupId(record), 'providers/Microsoft.Network', kind, ...path].join('/') };
}

export function vmId(record: ClusterRecord, name: string): string {
  return `${groupId(record)}/providers/Microsoft.Compute/virtualMachines/${name}`;
}

/**
 * Visits each resource once those that must come before it are done, side by side where it can.
 * After a failure, the visits under way end before it is thrown.
 */
export async function walk(
  graph: Resource[],
  direction: 'create' | 'delete',
  visit: (resource: Resource) => Promise<void>,
): Promise<void> {
  const visits = new Map<Resource, Promise<void>>();
  const before = (resource: Resource): Resource[] =>
    direction === 'create' ? resource.needs : graph.filter(({ needs }) => needs.includes(resource));
  const visited = (resource: Resource): Promise<void> => {
    const promise =
      visits.get(resource) ?? Promise.all(before(resource).map(visited)).then(() => visit(resource));
    visits.set(resource, promise);
    return promise;
  };
  await Promise.allSettled(graph.map(visited));
  await Promise.all(visits.values());
}
