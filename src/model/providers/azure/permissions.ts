import type { ClusterRecord } from '../../cluster/record';
import { GATEWAY_POOL, MASTER_POOL } from '../../common/names';
import { azureOf, subscriptionOf } from '../../spec/provider-section';
import { idOf, namespaceOf, refTo } from './graph';
import type { Kind, Ref, Resource } from './graph';
import { galleryImageOf } from './images';
import { infrastructureGraph } from './infrastructure';
import { vnetOf } from './network/parts';
import { linkedNetworks } from './network/private-dns';
import { nodeGraph } from './node-graph';

export const PROVIDERS = ['Microsoft.Compute', 'Microsoft.Network'];

const GROUPS = 'Microsoft.Resources/subscriptions/resourceGroups';

/** Needed to read sizes, quotas and images, and to poll long-running operations. */
const IN_SUBSCRIPTION = [
  'Microsoft.Compute/skus/read',
  'Microsoft.Compute/locations/usages/read',
  'Microsoft.Compute/locations/publishers/artifacttypes/offers/skus/versions/read',
  'Microsoft.Compute/locations/operations/read',
  'Microsoft.Compute/locations/diskOperations/read',
  'Microsoft.Network/locations/operations/read',
  'Microsoft.Network/locations/operationResults/read',
  'Microsoft.Resources/subscriptions/operationresults/read',
  'Microsoft.Resources/subscriptions/providers/read',
];

/** Needed to write tags, and to see everything in a resource group before it is deleted. */
const IN_GROUP = [
  `${GROUPS}/resources/read`,
  'Microsoft.Resources/tags/write',
  'Microsoft.Authorization/permissions/read',
];

/** The actions needed besides read, write and delete. `join` lets another resource refer to this one. */
const EXTRAS: Partial<Record<Kind, string[]>> = {
  virtualMachines: [
    'instanceView/read',
    'runCommand/action',
    'start/action',
    'deallocate/action',
    'retrieveBootDiagnosticsData/action',
  ],
  networkInterfaces: ['join/action'],
  publicIPAddresses: ['join/action'],
  natGateways: ['join/action'],
  networkSecurityGroups: ['join/action'],
  routeTables: ['join/action'],
  subnets: ['join/action'],
  loadBalancers: ['backendAddressPools/join/action'],
};

/** What a role allows, as Azure lists it. */
export interface Permission {
  actions?: string[];
  notActions?: string[];
}

export interface Need {
  scope: string;
  action: string;
}

function typeOf({ kind, parent }: Ref): string {
  if (parent) return `${typeOf(parent)}/${kind}`;
  if (kind === 'resourceGroups') return GROUPS;
  return `${namespaceOf(kind)}/${kind}`;
}

function imageNeeds({ spec }: ClusterRecord, subscription: string): Need[] {
  const { image } = azureOf(spec);
  if (!('gallery' in image)) return [];
  const { kind } = galleryImageOf(image.gallery);
  const [scope, galleries] =
    kind === 'own' ? [image.gallery, 'galleries'] : [subscription, `locations/${kind}Galleries`];
  return ['images', 'images/versions'].map((type) => ({
    scope,
    action: `Microsoft.Compute/${galleries}/${type}/read`,
  }));
}

function needsOf(record: ClusterRecord, resource: Resource, home: string): Need[] {
  const { kind, parent, borrowed } = resource;
  const scopeOf = (ref: Ref): string => (ref.borrowed ? idOf(record, ref) : home);
  const on = (ref: Ref, ...verbs: string[]): Need[] =>
    verbs.map((verb) => ({ scope: scopeOf(ref.parent ?? ref), action: `${typeOf(ref)}/${verb}` }));
  const verbs = borrowed ? ['read', ...(resource.corrected ? ['write'] : [])] : ['read', 'write', 'delete'];

  const follows = ['privateDnsOperationStatuses', 'privateDnsOperationResults'].map((what) => ({
    scope: home,
    action: `Microsoft.Network/${what}/read`,
  }));
  return [
    ...(kind === 'privateDnsZones' && !borrowed ? [...follows, ...on(resource, 'ALL/read')] : []),
    ...on(resource, ...verbs, ...(EXTRAS[kind] ?? [])),
    ...(kind === 'virtualNetworkPeerings' && parent ? on(parent, 'read', 'peer/action') : []),
    ...(kind === 'bastionHosts' ? on(vnetOf(record.spec), 'join/action') : []),
    ...(kind === 'virtualNetworkLinks'
      ? linkedNetworks(record.spec).flatMap((vnet) => on(vnet, 'join/action'))
      : []),
  ];
}

/**
 * Every permission that Slipway needs for a cluster. If its resource group does not exist yet, they are needed on
 * the whole subscription.
 */
export function neededPermissions(
  record: ClusterRecord,
  { groupExists, hasZones }: { groupExists: boolean; hasZones: boolean },
): Need[] {
  const group: Ref = { kind: 'resourceGroups', name: azureOf(record.spec).resourceGroup };
  const subscription = `/subscriptions/${subscriptionOf(record)}`;
  const home = groupExists ? idOf(record, group) : subscription;
  const pools = [...(record.spec.gateways.count > 0 ? [GATEWAY_POOL] : []), MASTER_POOL];
  const graph = [
    ...infrastructureGraph(record),
    ...pools.flatMap((pool) => nodeGraph(record, { name: pool, pool })),
    ...(hasZones ? [] : [{ ...refTo('availabilitySets', MASTER_POOL), needs: [] }]),
  ];
  const { identity } = azureOf(record.spec);
  const needs = [
    ...IN_SUBSCRIPTION.map((action) => ({ scope: subscription, action })),
    ...IN_GROUP.map((action) => ({ scope: home, action })),
    ...graph
      .flatMap((resource) => needsOf(record, resource, home))
      .filter(({ action }) => !groupExists || ![`${GROUPS}/write`, `${GROUPS}/delete`].includes(action)),
    ...imageNeeds(record, subscription),
    ...(identity
      ? [{ scope: identity, action: 'Microsoft.ManagedIdentity/userAssignedIdentities/assign/action' }]
      : []),
  ];
  return [...new Map(needs.map((need) => [`${need.scope} ${need.action}`, need])).values()];
}

/**
 * Whether the roles allow an action. Deny assignments and policies are not in Azure's list, and
 * can still block it.
 * @see https://learn.microsoft.com/en-us/azure/role-based-access-control/deny-assignments
 */
export function allows(permissions: Permission[], action: string): boolean {
  const matches = (pattern: string): boolean =>
    new RegExp(`^${pattern.replace(/[^\w/*]/g, '\\$&').replace(/\*+/g, '.*')}$`, 'i').test(action);
  return permissions.some(
    ({ actions = [], notActions = [] }) => actions.some(matches) && !notActions.some(matches),
  );
}

/** Azure's lists omit what the caller may not read, so only a role that reads every type sees a whole group. */
export function readsEverything(permissions: Permission[]): boolean {
  return permissions.some(
    ({ actions = [], notActions = [] }) =>
      actions.some((action) => /^\*(\/read)?$/i.test(action)) &&
      !notActions.some((action) => /(\*|\/read)$/i.test(action)),
  );
}
