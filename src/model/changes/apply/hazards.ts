import stableJson from 'fast-json-stable-stringify';
import get from 'lodash/get';
import isEqual from 'lodash/isEqual';
import lt from 'semver/functions/lt';
import { refusal } from '../../cluster/guards';
import { isKeptOff, inServiceCount } from '../../cluster/node';
import type { Observation } from '../../cluster/node';
import { currentSpec } from '../../cluster/current-spec';
import { kubernetesOf, poolRecord } from '../../cluster/record';
import type { ClusterRecord } from '../../cluster/record';
import { someOf } from '../../common/errors';
import { describeChange, endedPeerings, isFixed, OFFLINE, specChanges } from '../../spec/changes';
import type { SpecChange } from '../../spec/changes';
import { poolsOf } from '../../spec/cluster-spec';
import type { ClusterSpec, Pool } from '../../spec/cluster-spec';
import { ownKeysFile } from '../../spec/passed-on-files';
import { compareDotted, imageOf, isSameImage } from '../../spec/provider-section';
import { isInPlace } from '../../spec/rollout-policy';
import type { Taint } from '../../spec/schema';
import { hostHazards } from './hosts';

export function changesTo(record: ClusterRecord, wanted: ClusterSpec): SpecChange[] {
  return specChanges(currentSpec(record), wanted, record);
}

/** Call this before validating the rest of the spec, because each flavor has its own rules for that. */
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

/** kubeadm's upgrade would start etcd on an empty folder, and keeps the names in etcd's certificates. */
export function assertPossibleInPlace(record: ClusterRecord, wanted: ClusterSpec): void {
  if (!wanted.kubernetes || !isInPlace(wanted.masters.rollout)) return;
  const sides = [kubernetesOf(record), wanted.kubernetes].map(({ kubeadm }) => kubeadm.clusterConfiguration);
  const field = ['etcd.local.dataDir', 'etcd.local.serverCertSANs', 'etcd.local.peerCertSANs'].find(
    (path) => !isEqual(get(sides[0], path), get(sides[1], path)),
  );
  if (field)
    throw refusal(
      record,
      `${field} cannot change in place. Put it back, or apply it with masters.rollout.strategy: replace.`,
    );
}

/** Lists the destructive changes. They need `confirm`, so that an outdated file cannot cause them by accident. */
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
      const count = Math.max(recorded, inServiceCount(name, observation));
      const lost = count - (coming.get(name)?.count ?? 0);
      return lost > 0 ? `It removes ${lost} of the ${count} nodes of pool ${name}.` : [];
    }),
    ...hostHazards(record, wanted),
    ...new Set(
      [...coming.values()]
        .filter(({ name }) => Object.hasOwn(record.pools, name))
        .flatMap((pool) => lowerings(record, wanted, pool)),
    ),
    ...evictedPools(current, wanted).map(
      (name) => `Its NoExecute taint evicts the pods of pool ${name} all at once.`,
    ),
    ...(off.length > 0 ? [`It replaces ${someOf(off)}, whose VM has not started.`] : []),
    ...(shutOut.length > 0
      ? [`It removes ${someOf(shutOut)} from network.allowedCidrs, which may lock out a worker.`]
      : []),
    ...openings(current, wanted),
    ...lostBackups(current, wanted),
    ...(stableJson(ownKeysFile(current)) === stableJson(ownKeysFile(wanted))
      ? []
      : [
          'It changes your file of encryption keys. Secrets are lost unless old and new masters can read what either writes.',
        ]),
    ...(hasRegularAgents(current) && !hasRegularAgents(wanted) && wanted.pools.some(({ count }) => count > 0)
      ? ['It leaves only spot agents, which the provider can take back all at once.']
      : []),
    ...endedPeerings(current, wanted).map((name) => `It ends the peering with ${name}.`),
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

/** Reports new ranges wider than /8. No organisation owns one, so they admit much of the internet. */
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
    ({ field, to }) => /^(addons\.|cloudProvider\.|network\.policy$)/.test(field) && to !== null,
  );
  return changesAnAddon || evictedPools(record.spec, wanted).length > 0;
}

function lowerings(record: ClusterRecord, wanted: ClusterSpec, pool: Pool): string[] {
  const [next, nextImage] = [wanted.kubernetes, imageOf(wanted)];
  const { kubernetes: now, image } = poolRecord(record, pool.name).template;
  const lowers = (what: string, from: string, to: string): string =>
    `It lowers ${what} from ${from} to ${to}.`;
  const isOlderImage =
    nextImage.version !== 'latest' &&
    isSameImage(image, nextImage) &&
    compareDotted(nextImage.version, image.version) < 0;
  const versions =
    now && next
      ? [
          [`Kubernetes in pool ${pool.name}`, now.version, pool.version ?? next.version] as const,
          ...(['containerd', 'runc', 'cniPlugins'] as const).map(
            (name) => [name, now.components[name], next.components[name] ?? now.components[name]] as const,
          ),
        ]
      : [];
  return [
    ...versions.filter(([, from, to]) => lt(to, from)).map(([what, from, to]) => lowers(what, from, to)),
    ...(isOlderImage ? [lowers('the image', image.version, nextImage.version)] : []),
  ];
}
