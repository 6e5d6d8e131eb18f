import { MASTER_POOL, oldestFirst } from '../model/names';
import type { Machine } from '../model/node';
import { isFitMaster } from '../model/node';
import type { HeldCluster } from './cluster';
import { observeReachable } from './observe';
import { untilOpen } from './wait';

/** Always the same one, so that a second try finds the first one's job. */
async function oldestMaster(cluster: HeldCluster): Promise<Machine> {
  const [master] = (await observeReachable(cluster))
    .filter(isFitMaster)
    .sort((a, b) => oldestFirst(a.name, b.name));
  if (!master) throw new Error('No master is healthy.');
  return master;
}

/** Resolves to the add-ons that the spec has dropped, as entries of `left`. */
export async function applyEarlyAddons(cluster: HeldCluster): Promise<string[]> {
  const { addons } = cluster.flavor;
  await addons?.apply(
    cluster,
    ({ early }) => early,
    () => oldestMaster(cluster),
  );
  return (await addons?.forgetDropped(cluster)) ?? [];
}

export async function applyAddon(cluster: HeldCluster, wanted: string): Promise<void> {
  await cluster.flavor.addons?.apply(
    cluster,
    ({ name }) => name === wanted,
    () => oldestMaster(cluster),
  );
}

export function awaitAddon(cluster: HeldCluster, name: string): Promise<void> {
  return untilOpen(
    async () => (await cluster.flavor.addons?.health(cluster, [name])) ?? 'open',
    cluster.patience(MASTER_POOL),
  );
}
