import type { ScaleRequest } from '../model/messages';
import { addedPool, withoutPools } from '../model/pool-records';
import { poolNamed } from '../model/pools';
import { assertRunning } from '../model/record';
import { scaledSpec, scalingFor, settled } from '../model/scaling';
import type { Route } from '../model/upgrade/route';
import { readCatalogue } from './azure/catalogue';
import type { HeldCluster } from './cluster';
import { observe, observeReachable } from './observe';

/** It changes nothing. */
export async function planScale(cluster: HeldCluster, request: ScaleRequest): Promise<Route> {
  const { record, resources } = cluster;
  assertRunning(record);
  const scaling = scalingFor(record, request, request.remove && (await observe(cluster)));
  const spec = scaledSpec(record, scaling, request.size);

  const pools = { ...record.pools };
  for (const name of scaling.added?.filter((each) => !Object.hasOwn(pools, each)) ?? [])
    pools[name] = addedPool(
      record,
      spec,
      poolNamed(spec, name),
      await readCatalogue(resources.clients, spec),
    );
  return { legs: [], start: { spec, pools, scaling } };
}

/** Resolves to the pools that were added and have come to nothing. */
export async function settleCounts(cluster: HeldCluster): Promise<string[]> {
  const { scaling } = cluster.record;
  if (!scaling) return [];
  await cluster.amend(settled(cluster.record, await observeReachable(cluster)));
  return scaling.added?.filter((name) => poolNamed(cluster.record.spec, name).count === 0) ?? [];
}

/** One that still has a node stays, or nothing would ever remove that. */
export async function dropEmptyPools(cluster: HeldCluster, names: string[]): Promise<void> {
  const nodes = await observeReachable(cluster);
  const empty = names.filter((name) => !nodes.some(({ pool }) => pool === name));
  await cluster.respecify(withoutPools(cluster.record, empty));
}
