import type { StepTime } from '../pace';
import type { Cloud } from './cloud';
import { ArmError } from './errors';
import { LAG_SECONDS, longestLag } from './history';
import type { ArmRequest, Reply } from './http';
import { keyOf, lastSegment, rootIdOf } from './ids';
import { assign, Store } from './store';
import type { Replaced } from './store';

/**
 * Returns one page of a list. The second page is always empty but has a `nextLink`, as ARM's contract allows. The
 * skip token holds the last ID served, so a list that changes between pages skips nothing.
 * @see https://github.com/Azure/azure-resource-manager-rpc/blob/master/v1.0/resource-api-reference.md#get-resource
 */
export function page<T extends { id: string }>(
  cloud: Cloud,
  { url }: ArmRequest,
  items: T[] | ((after: string, most: number) => T[]),
  show: (item: T) => unknown,
): Reply {
  const linkTo = (token: string): string => {
    const next = new URL(url);
    next.searchParams.set('$skiptoken', token);
    return next.href;
  };
  const [, kind, cursor = ''] = /^(gap|after)-(.*)$/.exec(url.searchParams.get('$skiptoken') ?? '') ?? [];
  if (kind === 'gap') return { status: 200, body: { value: [], nextLink: linkTo(`after-${cursor}`) } };

  const after = Buffer.from(cursor, 'base64url').toString();
  const remaining = (Array.isArray(items) ? items : items(after, cloud.pageSize + 1))
    .map((item) => ({ item, key: keyOf(item.id) }))
    .filter(({ key }) => key > after)
    .sort((a, b) => (a.key < b.key ? -1 : 1));
  const served = remaining.slice(0, cloud.pageSize).map(({ item }) => item);
  const last = Buffer.from(keyOf(served.at(-1)?.id ?? '')).toString('base64url');
  const nextLink = remaining.length > served.length ? linkTo(`${kind ? 'after' : 'gap'}-${last}`) : undefined;
  return { status: 200, body: { value: served.map(show), nextLink } };
}

/** Refuses `$filter`, because ignoring it would return resources that the caller wrongly believes to match. */
export function refuseFilter({ url }: ArmRequest): void {
  if (url.searchParams.has('$filter')) throw ArmError.notSimulated('$filter on this list');
}

/**
 * How far the list of a group's resources lags. The times are a guess. That list comes from ARM's own copy of the
 * resources, which the providers update.
 */
const CONTENTS_LAG: StepTime = [2, 5, 15];

/** The cloud as lists show it: without the changes of the last `leastLagMs`, or those that `lists-lag` hides. */
export function asListed(cloud: Cloud, leastLagMs = 0): Cloud {
  const { store, history, faults, pace } = cloud;
  const now = Date.now();
  const mostLagMs = Math.max(leastLagMs, pace.ms(longestLag(faults)));
  const unseen = (mostLagMs ? history.since(now - mostLagMs) : []).filter(({ key, at }) => {
    const fault = faults.on('lists-lag', lastSegment(rootIdOf(key)));
    return at > now - Math.max(leastLagMs, fault ? pace.ms(fault.seconds ?? LAG_SECONDS) : 0);
  });
  if (!unseen.length) return cloud;

  const past = { ...store.state, groups: { ...store.state.groups }, resources: { ...store.state.resources } };
  for (const { table, key, before } of unseen) assign<Replaced['before']>(past[table], key, before);
  return { ...cloud, store: new Store(past) };
}

/** The cloud as the list of a group's resources shows it. That list always lags a little. */
export function asListedInGroup(cloud: Cloud, group: string): Cloud {
  return asListed(cloud, cloud.pace.step(`list resources ${group}`, CONTENTS_LAG));
}
