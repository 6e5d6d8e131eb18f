import type { ClusterRecord } from '../../cluster/record';
import type { ClusterSpec } from '../../spec/cluster-spec';
import { azureOf } from '../../spec/provider-section';
import type { Kind, Ref, Tagged } from './graph';

/**
 * Tag names. Azure forbids `/` in them.
 * @see https://learn.microsoft.com/en-us/azure/azure-resource-manager/management/tag-resources#limitations
 */
export const TAGS = {
  clusterId: 'slipway-cluster-id',
  cluster: 'slipway-cluster',
  node: 'slipway-node',
  role: 'slipway-role',
  pool: 'slipway-pool',
  templateId: 'slipway-template',
  builtOptions: 'slipway-options',
  version: 'slipway-version',
  hostKey: 'slipway-host-key',
  replaces: 'slipway-replaces',
  etcdVersion: 'slipway-etcd',
  joinStage: 'slipway-stage',
  retirement: 'slipway-retirement',
  /** The cluster's ID, on the disks of its default StorageClass and on nodes' disks that were kept. */
  workloadsOf: 'slipway-workloads-of',
  /** This and `generation` form the owner mark, on one resource of the cluster: see `model/cluster/owner.ts`. */
  owner: 'slipway-owner',
  generation: 'slipway-generation',
  // The trait tags: immutable settings, which `adopt` checks a spec against.
  flavor: 'slipway-flavor',
  podCidr: 'slipway-pod-cidr',
  serviceCidr: 'slipway-service-cidr',
  podNetwork: 'slipway-pod-network',
  endpoint: 'slipway-endpoint',
  vnet: 'slipway-vnet',
  routeTable: 'slipway-route-table',
  securityGroup: 'slipway-security-group',
  dnsZone: 'slipway-dns-zone',
  egressAddress: 'slipway-egress-address',
} as const;

/**
 * Tag names are case-insensitive in Azure.
 * @see https://learn.microsoft.com/en-us/azure/azure-resource-manager/management/tag-resources
 */
export function tagOf({ tags = {} }: Tagged, name: string): string | undefined {
  return Object.entries(tags).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

/** Ownership is decided by the cluster's unique ID in a tag, never by a name. */
export function isOwned(record: ClusterRecord, resource: Tagged): boolean {
  return tagOf(resource, TAGS.clusterId) === record.id;
}

export function ownedBy(
  { id, spec }: ClusterRecord,
  extra: Record<string, string> = {},
): { location: string; tags: Record<string, string> } {
  return {
    location: azureOf(spec).location,
    tags: { ...azureOf(spec).tags, [TAGS.clusterId]: id, [TAGS.cluster]: spec.name, ...extra },
  };
}

/** Tags for the settings that cannot change, and that cannot be read from the cluster's resources either. */
export function traitTags({ flavor, kubernetes, network }: ClusterSpec): Record<string, string> {
  const { podCidr, serviceCidr, podNetwork, controlPlaneEndpoint: endpoint } = network;
  const { vnet, routeTable, securityGroup, privateDnsZone } = network;
  const named = (tag: string, given?: { name: string; resourceGroup?: string }): Record<string, string> =>
    given ? { [tag]: [given.resourceGroup ?? [], given.name].flat().join('/').slice(-256) } : {};
  return {
    [TAGS.flavor]: flavor,
    ...(kubernetes && {
      [TAGS.podCidr]: podCidr,
      [TAGS.serviceCidr]: serviceCidr,
      [TAGS.podNetwork]: podNetwork,
    }),
    ...(endpoint && { [TAGS.endpoint]: `${endpoint.host}:${endpoint.port}` }),
    ...named(TAGS.vnet, vnet),
    ...named(TAGS.routeTable, routeTable),
    ...named(TAGS.securityGroup, securityGroup),
    ...named(TAGS.dnsZone, privateDnsZone),
    ...named(TAGS.egressAddress, network.natGateway?.address),
  };
}

/** Uses the end of the ID, because its start can be a timestamp. */
function markOf({ id }: ClusterRecord): string {
  return `-${id.slice(-12)}`;
}

/**
 * The cluster's name for the cloud provider, which names its load balancers and tags its addresses with it.
 * @see https://github.com/kubernetes-sigs/cloud-provider-azure/blob/master/pkg/consts/consts.go
 */
export function cloudName(record: ClusterRecord): string {
  return record.spec.name + markOf(record);
}

/** Whether Kubernetes created a resource for this cluster. An address that a user created lacks these tags. */
export function isOwnedByWorkloads(
  record: ClusterRecord,
  kind: Kind,
  found: Tagged & { name?: string },
): boolean {
  const name = cloudName(record);
  if (kind === 'loadBalancers') return [name, `${name}-internal`].includes(found.name?.toLowerCase() ?? '');
  if (kind === 'disks') return tagOf(found, TAGS.workloadsOf) === record.id;
  return tagOf(found, 'k8s-azure-cluster-name') === name && Boolean(tagOf(found, 'k8s-azure-service'));
}

export function hasTags({ kind, parent }: Ref): boolean {
  return !parent || kind === 'virtualNetworkLinks' || kind === 'A';
}

/**
 * Subnets, routes, rules and peerings have no tags, so in a borrowed parent their names end with part
 * of the cluster's ID.
 */
export function entryName(record: ClusterRecord, parent: Ref, name: string): string {
  return parent.borrowed ? name + markOf(record) : name;
}

/** The inverse of `entryName`. Returns undefined for a child of a borrowed resource that is not the cluster's. */
export function unmarked(record: ClusterRecord, parent: Ref, name: string): string | undefined {
  if (!parent.borrowed) return name;
  const mark = markOf(record);
  return name.toLowerCase().endsWith(mark) ? name.slice(0, -mark.length) : undefined;
}

/** The tags to set and to remove, to take a resource from one spec's tags to another's. */
export function retagging(
  found: Tagged,
  before: Record<string, string>,
  after: Record<string, string>,
): Record<'Merge' | 'Delete', [string, string][]> {
  return {
    Merge: Object.entries(after).filter(([name, value]) => tagOf(found, name) !== value),
    Delete: Object.entries(before).filter(
      ([name, value]) => tagOf({ tags: after }, name) === undefined && tagOf(found, name) === value,
    ),
  };
}
