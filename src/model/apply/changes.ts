import stableJson from 'fast-json-stable-stringify';
import lt from 'semver/functions/lt';
import { someOf } from '../lists';
import { peerName } from '../network/peerings';
import { isKeptOff, standingIn } from '../node';
import type { Observation } from '../node';
import { compareDotted, isSameImage } from '../offers';
import { poolsOf } from '../pools';
import type { Pool } from '../pools';
import type { ClusterRecord } from '../record';
import { currentSpec, poolRecord } from '../record';
import type { ClusterSpec, Taint } from '../spec';
import { refusal } from '../upgrade/route';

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
  'azure.identity',
  'network.apiServer',
  'network.vnet',
  'network.cidr',
  'network.subnets',
  'network.podCidr',
  'network.serviceCidr',
  'network.podNetwork',
  'network.egress',
  'network.routeTable',
  'network.securityGroup',
  'network.privateDnsZone',
  'network.controlPlaneEndpoint',
  'kubernetes.kubeadm.clusterConfiguration.clusterName',
  'kubernetes.kubeadm.clusterConfiguration.networking',
  'kubernetes.kubeadm.clusterConfiguration.etcd.external',
];

function isFixed({ field, from, to }: SpecChange): boolean {
  if (field === 'gateways.count') return from === 0 || to === 0;
  if (field === 'network.bastion.cidr') return from !== null && to !== null;
  return /^pools\.[^.]+\.subnet\b/.test(field) || FIXED.some((each) => `${field}.`.startsWith(`${each}.`));
}

/** These touch no host, and so can change while the cluster is stopped. */
const OFFLINE =
  /^(protected|taskQueue|mirrors\.|backups\.|autoRepair|maintenanceWindows|network\.allowedCidrs|(masters|pools\.[^.]+)\.rollout\.)/;

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function differences(from: unknown, to: unknown, path: string[]): SpecChange[] {
  if (stableJson(from) === stableJson(to)) return [];
  const isWhole = ['pools', 'addons'].includes(path[0] ?? '') && path.length === 2 && !(from && to);
  if (isWhole || ![from, to].every((side) => side === undefined || isObject(side)))
    return [{ field: path.join('.'), from: from ?? null, to: to ?? null }];
  const before = new Map(Object.entries(from ?? {}));
  const after = new Map(Object.entries(to ?? {}));
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((key) =>
    differences(before.get(key), after.get(key), [...path, key]),
  );
}

/** Azure does not mind the case of these, and pools and ranges come in any order. */
function comparable(
  { subscriptionId }: ClusterRecord,
  { azure, pools, addons, ...spec }: ClusterSpec,
): object {
  return {
    ...spec,
    network: { ...spec.network, allowedCidrs: spec.network.allowedCidrs.toSorted() },
    azure: {
      ...azure,
      subscriptionId: (azure.subscriptionId ?? subscriptionId).toLowerCase(),
      resourceGroup: azure.resourceGroup.toLowerCase(),
    },
    pools: Object.fromEntries(pools.map(({ name, ...pool }) => [name, pool])),
    addons: Object.fromEntries(addons.map(({ name, ...addon }) => [name, addon])),
  };
}

export function changesTo(record: ClusterRecord, wanted: ClusterSpec): SpecChange[] {
  const isSameSize = ({ field, from, to }: SpecChange): boolean =>
    /^(gateways|masters|pools\.[^.]+)\.size$/.test(field) &&
    String(from).toLowerCase() === String(to).toLowerCase();
  return differences(comparable(record, currentSpec(record)), comparable(record, wanted), []).filter(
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

/** Asked first, as each flavor has rules of its own for the rest of the spec. */
export function assertSameFlavor(record: ClusterRecord, { flavor: to }: { flavor: string }): void {
  const { flavor: from } = record.spec;
  if (from !== to) throw unchangeable(record, [{ field: 'flavor', from, to }]);
}

function unchangeable(record: ClusterRecord, changes: SpecChange[]): Error {
  return refusal(
    record,
    `a field that cannot change differs (${changes.map(describeChange).join('; ')}). Put it back, or create another cluster.`,
  );
}

export function assertChangeable(record: ClusterRecord, changes: SpecChange[]): void {
  const fixed = changes.filter(isFixed);
  if (fixed.length > 0) throw unchangeable(record, fixed);
  const online = record.stopped ? changes.find(({ field }) => !OFFLINE.test(field)) : undefined;
  if (online)
    throw refusal(record, `it is stopped, and a change to ${online.field} needs it running. Start it first.`);
}

/** What an out-of-date file would do harm with. */
export function hazardsOf(
  record: ClusterRecord,
  wanted: ClusterSpec,
  observation: Observation = { nodes: [] },
): string[] {
  const { nodes } = observation;
  const current = currentSpec(record);
  const off = record.partlyOff ? nodes.filter(isKeptOff).map(({ name }) => name) : [];
  const shutOut = current.network.allowedCidrs.filter(
    (range) => !wanted.network.allowedCidrs.includes(range),
  );
  const coming = new Map(poolsOf(wanted).map((pool) => [pool.name, pool]));
  return [
    ...poolsOf(current).flatMap(({ name, count: recorded }) => {
      const count = Math.max(recorded, standingIn(name, observation));
      const lost = count - (coming.get(name)?.count ?? 0);
      return lost > 0 ? `It removes ${lost} of the ${count} nodes of pool ${name}.` : [];
    }),
    ...new Set(
      [...coming.values()]
        .filter(({ name }) => Object.hasOwn(record.pools, name))
        .flatMap((pool) => lowerings(record, wanted, pool)),
    ),
    ...evictedPools(current, wanted).map(
      (name) => `Its NoExecute taint evicts the pods of pool ${name} all at once.`,
    ),
    ...(off.length > 0 ? [`It replaces ${someOf(off)}, whose VM has not started.`] : []),
    ...(shutOut.length > 0 ? [`It shuts out ${someOf(shutOut)}, where a worker may be.`] : []),
    ...openings(current, wanted),
    ...lostBackups(current, wanted),
    ...(hasRegularAgents(current) && !hasRegularAgents(wanted) && wanted.pools.some(({ count }) => count > 0)
      ? ['It leaves only spot agents, which Azure can take back all at once.']
      : []),
    ...current.network.peerings.flatMap((peering) =>
      wanted.network.peerings.some(
        (each) => peerName(record, each) === peerName(record, peering) && (each.reverse || !peering.reverse),
      )
        ? []
        : `It ends the peering with ${peering.name}.`,
    ),
    ...current.addons.flatMap(({ name, chart: now }) => {
      const next = wanted.addons.find((each) => each.name === name)?.chart;
      return now && next && lt(next.version, now.version, { loose: true })
        ? `It lowers add-on ${name} from ${now.version} to ${next.version}.`
        : [];
    }),
    ...(current.protected && !wanted.protected ? ['It lifts the protection against delete.'] : []),
  ];
}

function hasRegularAgents({ pools }: ClusterSpec): boolean {
  return pools.some(({ count, spot }) => count > 0 && !spot);
}

/** No organisation has a range that is wider than /8. */
function openings(current: ClusterSpec, wanted: ClusterSpec): string[] {
  return wanted.network.allowedCidrs
    .filter((range) => Number(range.split('/')[1]) < 8 && !current.network.allowedCidrs.includes(range))
    .map((range) => `It opens the cluster to ${range}, which is much or all of the internet.`);
}

function lostBackups({ kubernetes, backups: now }: ClusterSpec, { backups: next }: ClusterSpec): string[] {
  if (!kubernetes) return [];
  return [
    ...(next.every === 'never' && now.every !== 'never' ? ['It ends the scheduled backups.'] : []),
    ...(next.keep < now.keep
      ? [
          `It keeps ${next.keep} backups of each kind and not ${now.keep}, so the next backup deletes the others.`,
        ]
      : []),
  ];
}

function evictedPools(current: ClusterSpec, wanted: ClusterSpec): string[] {
  const isNew = (taint: Taint, present: Taint[]): boolean =>
    taint.effect === 'NoExecute' && !present.some((each) => stableJson(each) === stableJson(taint));
  return current.pools.flatMap(({ name, count, taints }) =>
    count > 0 && wanted.pools.find((pool) => pool.name === name)?.taints.some((taint) => isNew(taint, taints))
      ? name
      : [],
  );
}

export function disturbsPods(record: ClusterRecord, wanted: ClusterSpec, changes: SpecChange[]): boolean {
  const changesAnAddon = changes.some(
    ({ field, to }) => /^(addons|cloudProvider)\./.test(field) && to !== null,
  );
  return changesAnAddon || evictedPools(record.spec, wanted).length > 0;
}

function lowerings(record: ClusterRecord, { kubernetes: next, azure }: ClusterSpec, pool: Pool): string[] {
  const { kubernetes: now, image } = poolRecord(record, pool.name).template;
  const lowers = (what: string, from: string, to: string): string =>
    `It lowers ${what} from ${from} to ${to}.`;
  const isOlderImage =
    azure.image.version !== 'latest' &&
    isSameImage(image, azure.image) &&
    compareDotted(azure.image.version, image.version) < 0;
  const versions =
    now && next
      ? [
          [`Kubernetes in pool ${pool.name}`, now.version, pool.version ?? next.version] as const,
          ...(['containerd', 'runc', 'cniPlugins'] as const).map(
            (name) => [name, now.components[name], next.components[name]] as const,
          ),
        ]
      : [];
  return [
    ...versions.filter(([, from, to]) => lt(to, from)).map(([what, from, to]) => lowers(what, from, to)),
    ...(isOlderImage ? [lowers('the image', image.version, azure.image.version)] : []),
  ];
}
