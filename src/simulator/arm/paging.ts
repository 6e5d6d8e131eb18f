import type { Cloud } from './cloud';
import { ArmError } from './errors';
import type { ArmRequest, Reply } from './http';
import { keyOf } from './ids';

/**
 * One page of a list. The second page is always empty and links on, as ARM's contract allows.
 * The token is the last ID served, so a list that changes between pages skips nothing.
 */
export function page<T extends { id: string }>(
  cloud: Cloud,
  { url }: ArmRequest,
  items: T[],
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
  const remaining = items
    .map((item) => ({ item, key: keyOf(item.id) }))
    .filter(({ key }) => key > after)
    .sort((a, b) => (a.key < b.key ? -1 : 1));
  const served = remaining.slice(0, cloud.pageSize).map(({ item }) => item);
  const last = Buffer.from(keyOf(served.at(-1)?.id ?? '')).toString('base64url');
  const nextLink = remaining.length > served.length ? linkTo(`${kind ? 'after' : 'gap'}-${last}`) : undefined;
  return { status: 200, body: { value: served.map(show), nextLink } };
}

/** Ignoring a filter would hand the caller resources that it believes to match. */
export function refuseFilter({ url }: ArmRequest): void {
  if (url.searchParams.has('$filter')) throw ArmError.notSimulated('$filter on this list');
}
