import type { Verbs } from '../../activities/ssh/verbs';
import { ask } from './etcd';
import type { Site } from './site';
import type { Cluster, Host } from './state';

const MIB = 2 ** 20;
const QUOTA_BYTES = 2048 * MIB;
const DATA_BYTES = 4 * MIB;

export const NO_SPACE = 'etcdserver: mvcc: database space exceeded';

/** Fills every member's database with old revisions. The alarm stays until it is cleared, whatever is freed. */
export function fillDatabase(cluster: Cluster): void {
  cluster.space = { hasAlarm: true, hasHistory: true, fullMembers: cluster.members.map(({ id }) => id) };
}

export function spaceOf(site: Site, host: Host): Verbs['etcd-space']['output'] {
  const { space } = ask(site, host);
  return {
    databaseBytes: space?.fullMembers.includes(host.setup?.member ?? '') ? QUOTA_BYTES : DATA_BYTES,
    usedBytes: space?.hasHistory ? QUOTA_BYTES : DATA_BYTES,
    quotaBytes: QUOTA_BYTES,
  };
}

export function compact(site: Site, host: Host): void {
  const { space } = ask(site, host);
  if (space) space.hasHistory = false;
}

/** A defragmentation frees only what a compaction has discarded. */
export function defragment(site: Site, host: Host): void {
  const { space } = ask(site, host);
  if (space && !space.hasHistory)
    space.fullMembers = space.fullMembers.filter((id) => id !== host.setup?.member);
}

export function disarm(site: Site, host: Host): Record<string, never> {
  const { space } = ask(site, host);
  if (space) space.hasAlarm = space.fullMembers.includes(host.setup?.member ?? '');
  return {};
}
