import { mastersToAsk } from '../../model/cluster/node';
import type { Machine } from '../../model/cluster/node';
import { oldestFirst } from '../../model/common/names';
import { addonNames } from '../context/cluster';
import type { HeldCluster } from './cluster';
import { waitForCluster } from './cluster-wait';
import { observeReachable } from './observe';

/** Always picks the same master, so that a retry finds the first attempt's job. */
async function oldestMaster(cluster: HeldCluster): Promise<Machine> {
  const [master] = mastersToAsk(await observeReachable(cluster)).sort(oldestFirst);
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

export async function applyNetworkPolicyAddon(cluster: HeldCluster): Promise<void> {
  await cluster.flavor.addons?.applyPolicyAddon(cluster, () => oldestMaster(cluster));
}

export function listAddons(cluster: HeldCluster): Promise<string[]> {
  return Promise.resolve(addonNames(cluster));
}

export async function applyAddon(cluster: HeldCluster, wanted: string): Promise<void> {
  await cluster.flavor.addons?.apply(
    cluster,
    ({ name }) => name === wanted,
    () => oldestMaster(cluster),
  );
}

export function awaitAddon(cluster: HeldCluster, name: string): Promise<void> {
  return waitForCluster(
    cluster,
    async () => (await cluster.flavor.addons?.health(cluster, [name])) ?? 'open',
  );
}

export const addonSteps = { applyEarlyAddons, listAddons, applyAddon, awaitAddon };
