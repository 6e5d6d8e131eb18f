import gt from 'semver/functions/gt';
import { isAutomatic } from '../cluster/holder';
import { kubernetesOf, poolRecord } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import type { AutoUpgradeRecord } from '../cluster/upkeep-record';
import { GATEWAY_POOL, MASTER_POOL } from '../common/names';
import { milliseconds } from '../common/schema-fields';
import { minorOf, NEWEST_MINOR, seriesOf } from '../common/versions';
import type { Template } from '../cluster/template';
import { poolsOf } from '../spec/cluster-spec';
import { compareDotted } from '../spec/provider-section';

const PACKAGES = 'packages';
const PATCHED_EVERY = '6d';
const RELEASES_KEPT = 40;

/** An upgrade or a patch that a channel asks for. `release` is its key among the seen and the rejected ones. */
export type AutoTarget = { release: string } & (
  { type: 'upgrade'; version?: string; image?: string; pools?: string[] } | { type: 'patch' }
);

export function imageRelease(version: string): string {
  return `image ${version}`;
}

function kubernetesPools({ pools }: ClusterRecord): string[] {
  return Object.keys(pools).filter((pool) => pool !== GATEWAY_POOL);
}

/** The minors, such as `1.34`, whose patches a cluster's channel follows. The masters' own comes first. */
export function seriesFollowed(record: ClusterRecord): string[] {
  const { kubernetes: channel = 'none' } = record.spec.autoUpgrade ?? {};
  if (channel === 'none') return [];
  const { version } = kubernetesOf(record);
  const present = kubernetesPools(record).map((pool) => seriesOf(kubernetesOf(record, pool).version));
  const next = channel === 'stable' && minorOf(version) < NEWEST_MINOR ? [`1.${minorOf(version) + 1}`] : [];
  return [...new Set([seriesOf(version), ...present, ...next])];
}

/** A mirror does not say when a release came out, so its age counts from when it was first seen there. */
export function withSeen(
  seen: AutoUpgradeRecord['seen'] = {},
  offered: string[],
  now: number,
): AutoUpgradeRecord['seen'] {
  const fresh = offered.filter((release) => !Object.hasOwn(seen, release));
  const older = Object.entries(seen).filter(
    ([release], index, all) => offered.includes(release) || index >= all.length - RELEASES_KEPT,
  );
  return Object.fromEntries([
    ...older,
    ...fresh.map((release) => [release, new Date(now).toISOString()] as const),
  ]);
}

/** The releases that a rollback leaves, which no channel may bring back. */
export function releasesLeft(from: Template, to: Template): string[] {
  const { version } = from.kubernetes ?? {};
  return [
    ...(version && version !== to.kubernetes?.version ? [version] : []),
    ...(from.image.version === to.image.version ? [] : [imageRelease(from.image.version)]),
  ];
}

/** What the channels ask for next, and a sentence for status. `images` are the versions that are on offer. */
export function nextAutoUpgrade(
  record: ClusterRecord,
  images: string[],
  { now, timeScale }: { now: number; timeScale: number },
): { target?: AutoTarget; outlook: string } {
  const { spec, autoUpgrade: { seen = {}, rejected = {}, patchedAt } = {} } = record;
  const { minimumAge = '0s', os = 'none' } = spec.autoUpgrade ?? {};
  const ripensAt = (release: string): number =>
    Date.parse(seen[release] ?? '') + milliseconds(minimumAge) / timeScale;

  const targets = [
    ...kubernetesTargets(record, Object.keys(seen)),
    ...(os === 'image' ? imageTargets(record, images) : []),
  ].filter(({ release }) => Object.hasOwn(seen, release) && !Object.hasOwn(rejected, release));
  const ripe = targets.find(({ release }) => ripensAt(release) <= now);
  if (ripe) return { target: ripe, outlook: `The upgrade to ${ripe.release} is due.` };
  if (os === PACKAGES && !(now - Date.parse(patchedAt ?? '') < milliseconds(PATCHED_EVERY) / timeScale))
    return {
      target: { type: 'patch', release: PACKAGES },
      outlook: "The system's packages are due to be patched.",
    };
  const [soonest] = targets.toSorted((a, b) => ripensAt(a.release) - ripensAt(b.release));
  return {
    outlook: soonest
      ? `The upgrade to ${soonest.release} waits for its minimum age, until ${new Date(ripensAt(soonest.release)).toISOString()}.`
      : 'There is no newer release to upgrade to.',
  };
}

/** Patches come before a new minor, and of each minor the newest first. A pool that is kept behind stays on its minor. */
function kubernetesTargets(record: ClusterRecord, releases: string[]): AutoTarget[] {
  const all = kubernetesPools(record);
  const versionOf = (pool: string): string => kubernetesOf(record, pool).version;
  const minor = minorOf(versionOf(MASTER_POOL));
  const onMinor = (wanted: number): string[] => all.filter((pool) => minorOf(versionOf(pool)) === wanted);
  // Masters cannot go back a minor. The pools that did get the minor's next patch, and the masters wait for them.
  const { rejected = {} } = record.autoUpgrade ?? {};
  const isStable = record.spec.autoUpgrade?.kubernetes === 'stable';
  const rolledBack = isStable && Object.hasOwn(rejected, versionOf(MASTER_POOL)) ? onMinor(minor - 1) : [];
  return seriesFollowed(record).flatMap((series) => {
    if (minorOf(series) > minor && rolledBack.length > 0) return [];
    const pools = minorOf(series) < minor ? onMinor(minorOf(series)) : [...onMinor(minor), ...rolledBack];
    const moves = (version: string): boolean =>
      pools.some((pool) => gt(version, versionOf(pool))) &&
      !pools.some((pool) => gt(versionOf(pool), version));
    return releases
      .filter((release) => release.startsWith(`${series}.`) && moves(release))
      .sort((a, b) => compareDotted(b, a))
      .map((version): AutoTarget => ({
        type: 'upgrade',
        release: version,
        version,
        ...(pools.length < all.length && { pools }),
      }));
  });
}

function imageTargets(record: ClusterRecord, images: string[]): AutoTarget[] {
  const present = poolsOf(record.spec)
    .filter(({ role, count }) => role !== 'gateway' || count > 0)
    .map(({ name }) => poolRecord(record, name).template.image.version);
  const moves = (image: string): boolean =>
    present.some((each) => compareDotted(image, each) > 0) &&
    !present.some((each) => compareDotted(image, each) < 0);
  return images
    .filter(moves)
    .sort((a, b) => compareDotted(b, a))
    .map((image) => ({ type: 'upgrade', release: imageRelease(image), image }));
}

export function whyNoAutoUpgrade(record: ClusterRecord, now: number): string | undefined {
  const { holder, stopped, partlyOff, upgrade, scaling, restore, lifecycle, autoUpgrade } = record;
  if (holder && !isAutomatic(holder.type)) return `The ${holder.type} ${holder.workflowId} is under way.`;
  if (stopped || partlyOff) return 'The cluster is stopped, wholly or in part.';
  if (lifecycle !== 'created' || restore || scaling || (upgrade && !upgrade.cancelled))
    return 'Another operation is unfinished. Run that again.';
  // Any release would finish what a person has stopped.
  if (upgrade && !upgrade.isUnattended)
    return 'An upgrade was cancelled before its end. Finish it with upgrade, or undo it with rollback.';
  return Date.parse(autoUpgrade?.notBefore ?? '') > now
    ? `The last attempt did not succeed, so the next begins after ${autoUpgrade?.notBefore}.`
    : undefined;
}
