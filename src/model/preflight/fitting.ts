import { isSameImage } from '../offers';
import type { Template } from '../pools';
import { rolloutOf } from '../record';
import type { ClusterRecord } from '../record';
import type { Image } from '../spec';
import type { Route } from '../upgrade/route';
import { withOfferedImage } from './offers';
import type { Allotment } from './room';

/** The route, with each leg kept within what it has been allotted. */
export function withinRoom(record: ClusterRecord, route: Route, allotments: Allotment[]): Route {
  const rollouts = { ...route.rollouts };
  const narrowed = allotments.flatMap(({ narrowed }) => narrowed).sort((a, b) => b.surge - a.surge);
  for (const { pool, surge } of narrowed)
    rollouts[pool] = { ...rolloutOf({ ...record, rollouts }, pool), maxSurge: surge };
  const legs = route.legs.map((leg, index) => {
    const { inTurn, ahead } = allotments[index] ?? {};
    return { ...leg, ...(inTurn && { inTurn }), ...(ahead && { ahead }) };
  });
  return { ...route, legs, rollouts };
}

function mapValues<T>(entries: Record<string, T>, change: (value: T, key: string) => T): Record<string, T> {
  return Object.fromEntries(Object.entries(entries).map(([key, value]) => [key, change(value, key)]));
}

/** The route and the record's pools, with no retired image in a pool that is `growing` new VMs. */
export function withOfferedImages(
  { pools }: ClusterRecord,
  route: Route,
  growing: string[],
  { image, offered }: { image: Image; offered: string[] },
): { pools: ClusterRecord['pools']; route: Route } {
  const refreshed = (template: Template, pool: string): Template =>
    growing.includes(pool) && isSameImage(template.image, image)
      ? withOfferedImage(template, offered)
      : template;
  const allRefreshed = (each: ClusterRecord['pools']): ClusterRecord['pools'] =>
    mapValues(each, (pool, name) => ({ ...pool, template: refreshed(pool.template, name) }));
  return {
    pools: allRefreshed(pools),
    route: {
      ...route,
      ...(route.start && { start: { ...route.start, pools: allRefreshed(route.start.pools) } }),
      legs: route.legs.map((leg) => ({ ...leg, templates: mapValues(leg.templates, refreshed) })),
    },
  };
}
