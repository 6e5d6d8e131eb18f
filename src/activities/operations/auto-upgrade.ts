import compact from 'lodash/compact';
import range from 'lodash/range';
import { isDeepStrictEqual } from 'node:util';
import {
  imageRelease,
  nextAutoUpgrade,
  seriesFollowed,
  whyNoAutoUpgrade,
  withSeen,
} from '../../model/changes/auto-upgrade';
import type { AutoTarget } from '../../model/changes/auto-upgrade';
import { expiresSoon } from '../../model/cluster/certificates';
import { messageOf } from '../../model/common/errors';
import type { Obstacle } from '../../model/common/obstacle';
import { isExact, minorOf, NEWEST_MINOR, OLDEST_MINOR } from '../../model/common/versions';
import type { FleetTarget } from '../../model/fleet/schema';
import { compareDotted, exactImage } from '../../model/spec/provider-section';
import { newestPatch, probe, stableUrl } from '../context/mirrors';
import type { Cluster, HeldCluster } from '../reconcile/cluster';
import { ensureAutoscaler } from '../reconcile/cluster-steps';
import { failingWorkload, workloadTimeout } from '../reconcile/gates';
import { withoutSecrets } from '../runtime/redact';
import { waitAtMost, untilOpen } from '../runtime/wait';
import { probeStatus } from './status';

/** Only the newest images are remembered, as a provider lists hundreds. */
const IMAGES_FOLLOWED = 5;

export interface DueUpgrade {
  target: AutoTarget;
  /** Above 0 if it must wait for a window, or for the end of a freeze. */
  waitMs: number;
}

/** Starts an autoscaler that was terminated, and reads the certificates again before an alert is based on them. */
export async function tend(cluster: Cluster, workflowQueue: string): Promise<void> {
  const { certificates, spec, stopped } = cluster.record;
  await ensureAutoscaler(cluster, workflowQueue);
  if (spec.notifications?.length && !stopped && expiresSoon(certificates, Date.now()))
    await probeStatus(cluster);
}

/** Notes the releases that are on offer and what comes of them, and resolves to the upgrade that is due, if any. */
export async function findAutoUpgrade(stored: Cluster): Promise<DueUpgrade | undefined> {
  const cluster = await stored.withLiveHolder();
  const { record, services, provider } = cluster;
  if (!record.spec.autoUpgrade) return undefined;
  const now = Date.now();
  const series = seriesFollowed(record);
  const answers = await Promise.allSettled(series.map((each) => newestPatch(cluster, each)));
  const offered = record.spec.autoUpgrade.os === 'image' ? await provider.imageVersions() : [];
  const images = offered.toSorted(compareDotted).slice(-IMAGES_FOLLOWED);
  const patches = answers.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
  const seen = withSeen(record.autoUpgrade?.seen, [...patches, ...images.map(imageRelease)], now);

  const known = { ...record, autoUpgrade: { rejected: {}, ...record.autoUpgrade, seen } };
  const { target, outlook: next } = nextAutoUpgrade(known, images, {
    now,
    timeScale: services.intervals.timeScale,
  });
  const closed = target && cluster.closedWindow({ withFreezes: true });
  const whyNot = target && (whyNoAutoUpgrade(record, now) ?? (closed ? undefined : await whyNotNow(cluster)));
  // The next minor may not be out yet, but the masters' own must be there.
  const unread =
    answers[0]?.status === 'rejected' && `The mirror does not say which patch of ${series[0]} is the newest.`;
  const outlook = compact([next, unread, whyNot ?? closed?.obstacle.reason]).join(' ');
  if (!isDeepStrictEqual([seen, outlook], [record.autoUpgrade?.seen, record.autoUpgrade?.outlook]))
    await services.records.note(record, { autoUpgrade: { seen, outlook } });
  return target && !whyNot ? { target, waitMs: closed?.recheckInMs ?? 0 } : undefined;
}

/** A gate that fails already would be blamed on the release. */
async function whyNotNow(cluster: Cluster): Promise<string | undefined> {
  try {
    return (await cluster.whyNotWriter()) ?? (await failingWorkload(cluster, []))?.reason;
  } catch (error) {
    return `The cluster cannot be read: ${withoutSecrets(messageOf(error))}`;
  }
}

/** No step follows the last node, so no plan would notice what that one has broken. */
export async function findFailedWorkload(
  cluster: HeldCluster,
  displaced: string[],
): Promise<Obstacle | undefined> {
  const { timeoutMs, ...options } = workloadTimeout(cluster);
  return waitAtMost(
    Date.now() + timeoutMs,
    async () => (await failingWorkload(cluster, displaced)) ?? 'open',
    (check) => untilOpen(check, { ...options, timeoutMs: Infinity }),
  );
}

/** Makes a fleet's version and image exact, and fixes the patches on the way, as this cluster's mirror and provider have them. */
export async function resolveLatest(
  cluster: Cluster,
  { version, image, via = [] }: FleetTarget,
): Promise<FleetTarget> {
  const exactImageVersion =
    image === 'latest'
      ? exactImage(cluster.record.spec, await cluster.provider.imageVersions(), image).version
      : image;
  if (version === undefined || isExact(version)) return { version, via, image: exactImageVersion };
  const highest = version === 'latest' ? NEWEST_MINOR : minorOf(version);
  const minors = range(OLDEST_MINOR, highest + 1).map((minor) => `1.${minor}`);
  // Only a minor that the mirror clearly lacks is passed over, or an outage would pass for an older release.
  const probes = await probe(minors.map((minor) => stableUrl(cluster, minor)));
  const offered = minors.filter((minor, index) => minor === version || probes[index]?.status !== 404);
  const patches = await Promise.all(offered.map((minor) => newestPatch(cluster, minor)));
  const newest = patches.at(-1) ?? (await newestPatch(cluster, `1.${highest}`));
  return { version: newest, via: [...via, ...patches.slice(0, -1)], image: exactImageVersion };
}
