import { cancellationSignal } from '@temporalio/activity';
import pLimit from 'p-limit';
import { earliest } from '../model/certificates';
import type { Expiry } from '../model/certificates';
import type { Machine } from '../model/node';
import type { Cluster } from './cluster';
import { hooksFor } from './flavors';
import { CONCURRENT_HOSTS } from './hosts/hosts';

export async function expiryOn(cluster: Cluster, machine: Machine): Promise<Expiry | undefined> {
  return earliest((await hooksFor(cluster, machine).certificates?.(cluster, machine)) ?? []);
}

/** Of the hosts that answer. */
export async function earliestOn(cluster: Cluster, machines: Machine[]): Promise<Expiry | undefined> {
  const limit = pLimit(CONCURRENT_HOSTS);
  const expiries = await Promise.all(
    machines.map((machine) => limit(expiryOn, cluster, machine).catch(() => undefined)),
  );
  cancellationSignal().throwIfAborted();
  return earliest(expiries);
}
