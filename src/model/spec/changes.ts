import stableJson from 'fast-json-stable-stringify';
import keyBy from 'lodash/keyBy';
import type { ClusterSpec } from './cluster-spec';
import { nameOfHost } from './inventory';
import type { ListedHost } from './inventory-schema';
import { encryptionFileOf } from './kubeadm-flags';
import { peerName } from './network';
import type { PeeringSpec } from './network-schema';
import type { ProviderRecord } from './provider-section';

/** One difference between a cluster and a spec. `null` stands for a field that is not there. */
export interface SpecChange {
  /** Such as `pools.web.count`. */
  field: string;
  from: unknown;
  to: unknown;
}

const FIXED = [
  'azure.location',
  'azure.subscriptionId',
  'azure.resourceGroup',
  'network.apiServer',
  'network.vnet',
  'network.cidr',
  'network.subnets',
  'network.podCidr',
  'network.serviceCidr',
  'network.podNetwork',
  'network.egress',
  'network.natGateway',
  'network.routeTable',
  'network.securityGroup',
  'network.privateDnsZone',
  'network.controlPlaneEndpoint',
  'kubernetes.kubeadm.clusterConfiguration.clusterName',
  'kubernetes.kubeadm.clusterConfiguration.networking',
  'kubernetes.kubeadm.clusterConfiguration.etcd.external',
];

/** `side` is the API server's settings, or its `extraArgs`. */
function encryptionFileIn(side: unknown): string | undefined {
  return encryptionFileOf({ apiServer: isObject(side) ? side : { extraArgs: side } });
}

export function isFixed({ field, from, to }: SpecChange): boolean {
  if (field === 'azure.identity') return from !== null;
  // Without its flag for encryption, an API server could read no Secret.
  if (field === 'kubernetes.secureDefaults') return to === false;
  if (field === 'gateways.count') return from === 0 || to === 0;
  // A master with other keys than its peers could read none of the cluster's Secrets.
  if (/^kubernetes\.kubeadm\.clusterConfiguration\.apiServer(\.extraArgs)?$/.test(field))
    return encryptionFileIn(from) !== encryptionFileIn(to);
  if (field === 'network.bastion.cidr') return from !== null && to !== null;
  return /^pools\.[^.]+\.subnet\b/.test(field) || FIXED.some((each) => `${field}.`.startsWith(`${each}.`));
}

/** These fields affect no host, and so can change while the cluster is stopped. */
export const OFFLINE =
  /^(protected|taskQueue|mirrors\.|backups\.|autoRepair|autoUpgrade|maintenanceWindows|notifications|network\.allowedCidrs|(masters|pools\.[^.]+)\.rollout\.)/;

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function differences(from: unknown, to: unknown, path: string[]): SpecChange[] {
  if (stableJson(from) === stableJson(to)) return [];
  const isEntry = /^((pools|addons)|(masters|pools\.[^.]+)\.hosts)\.[^.]+$/.test(path.join('.'));
  const isWhole = isEntry && !(from && to);
  if (isWhole || ![from, to].every((side) => side === undefined || isObject(side)))
    return [{ field: path.join('.'), from: from ?? null, to: to ?? null }];
  const before = new Map(Object.entries(from ?? {}));
  const after = new Map(Object.entries(to ?? {}));
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((key) =>
    differences(before.get(key), after.get(key), [...path, key]),
  );
}

/**
 * Normalises a spec for comparison. Azure ignores the case of subscription IDs and resource group names, and the
 * order of pools, add-ons and ranges does not matter.
 * @see https://learn.microsoft.com/en-us/azure/azure-resource-manager/management/resource-name-rules
 */
function comparable(
  { subscriptionId }: ProviderRecord,
  { azure, masters, pools, addons, ...spec }: ClusterSpec,
): object {
  const withHostsByName = (section: { hosts?: ListedHost[] }): object => ({
    ...section,
    hosts: section.hosts && keyBy(section.hosts, (host) => nameOfHost(spec.name, host)),
  });
  return {
    ...spec,
    network: { ...spec.network, allowedCidrs: spec.network.allowedCidrs.toSorted() },
    azure: azure && {
      ...azure,
      subscriptionId: (azure.subscriptionId ?? subscriptionId)?.toLowerCase(),
      resourceGroup: azure.resourceGroup.toLowerCase(),
    },
    masters: withHostsByName(masters),
    pools: Object.fromEntries(pools.map(({ name, ...pool }) => [name, withHostsByName(pool)])),
    addons: Object.fromEntries(addons.map(({ name, ...addon }) => [name, addon])),
  };
}

/** The peerings that `wanted` drops, or of which it drops the peer's side. */
export function endedPeerings(current: ClusterSpec, wanted: ClusterSpec): string[] {
  const nameOf = (peering: PeeringSpec): string => peerName({ spec: current }, peering);
  return current.network.peerings.flatMap((peering) =>
    wanted.network.peerings.some(
      (each) => nameOf(each) === nameOf(peering) && (each.reverse || !peering.reverse),
    )
      ? []
      : peering.name,
  );
}

export function specChanges(current: ClusterSpec, wanted: ClusterSpec, record: ProviderRecord): SpecChange[] {
  const isSameSize = ({ field, from, to }: SpecChange): boolean =>
    /^(gateways|masters|pools\.[^.]+)\.size$/.test(field) &&
    String(from).toLowerCase() === String(to).toLowerCase();
  return differences(comparable(record, current), comparable(record, wanted), []).filter(
    (change) => !isSameSize(change),
  );
}

export function describeChange({ field, from, to }: SpecChange): string {
  const shown = (value: unknown): string => {
    const text = JSON.stringify(value);
    return text.length > 200 ? `${text.slice(0, 200)}…` : text;
  };
  if (from === null) return `${field}: added, ${shown(to)}`;
  return to === null ? `${field}: removed` : `${field}: from ${shown(from)} to ${shown(to)}`;
}
