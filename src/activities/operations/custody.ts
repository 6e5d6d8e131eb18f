import pLimit from 'p-limit';
import type { Machine } from '../../model/cluster/node';
import { SlipwayError } from '../../model/common/errors';
import type { Provider } from '../providers/provider';
import type { HeldCluster } from '../reconcile/cluster';
import { CONCURRENT_HOSTS } from '../runtime/concurrency';

// What a takeover and a release share.

export function custodyOf({ provider, name }: HeldCluster): NonNullable<Provider['custody']> {
  if (provider.custody) return provider.custody;
  throw new SlipwayError(
    'InvalidInput',
    `Cluster ${name} runs on machines that Slipway has made, and only a cluster on hosts of your own can be released. To move it to another Temporal namespace, run slipway adopt -f FILE --take-over there.`,
  );
}

/** Works on every host before it fails, so that one host does not hold up the others. */
export async function onEveryHost<T>(
  cluster: HeldCluster,
  work: (machine: Machine) => Promise<T>,
): Promise<T[]> {
  const limit = pLimit(CONCURRENT_HOSTS);
  const results = (await cluster.provider.listMachines()).map((machine) => limit(work, machine));
  await Promise.allSettled(results);
  return Promise.all(results);
}
