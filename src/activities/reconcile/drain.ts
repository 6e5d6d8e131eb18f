import type { Machine } from '../../model/cluster/node';
import { rolloutPolicyOf } from '../../model/cluster/record';
import { Blocked } from '../../model/common/errors';
import { MASTER_POOL } from '../../model/common/names';
import type { Obstacle } from '../../model/common/obstacle';
import type { Drain } from '../../model/kubernetes/drain';
import type { StepOptions } from '../../model/operation/terms';
import { CONNECTION_TIMEOUT } from '../../model/spec/rollout-policy';
import type { NodeHooks } from '../flavors/flavor';
import { reportWarning } from '../runtime/reports';
import { waitAtMost } from '../runtime/wait';
import type { TimedVerdict } from '../runtime/wait';
import type { HeldCluster } from './cluster';
import { waitForNode } from './node-wait';

/** How long a master's drain may keep etcd at an even number of voters. */
const EVEN_VOTERS_LIMIT = '30s';
/** A wind-down waits only this long for a master's drain, and not for the whole `drainTimeout`. */
const WIND_DOWN_DRAIN_LIMIT = '1m';

/** Ignores a blocked step-down, because what blocks the drain is more useful to report. */
export function unlessBlocked(error: unknown): false {
  if (error instanceof Blocked) return false;
  throw error;
}

/**
 * Moves a running node's traffic, pods and volumes elsewhere. Resolves to the obstacle of a volume that did not detach
 * in time.
 */
export async function empty(
  cluster: HeldCluster,
  hooks: NodeHooks,
  machine: Machine,
  options: StepOptions,
): Promise<Obstacle | undefined> {
  const { forced, waitedMs, isWindDown, displaced = [] } = options;
  const {
    drainTimeout,
    volumeTimeout,
    connectionTimeout = CONNECTION_TIMEOUT,
  } = rolloutPolicyOf(cluster.record, machine.pool);
  const after = (duration: string): number => Date.now() + cluster.milliseconds(duration);
  const cutShort = isWindDown && machine.pool === MASTER_POOL ? after(WIND_DOWN_DRAIN_LIMIT) : Infinity;
  const drainedBy = Math.min(after(drainTimeout), cutShort) - waitedMs;
  const drain: Drain = { forced, displaced, pods: new Set(), controllers: new Set(), movedFirst: new Set() };

  let stepDownAt = after(EVEN_VOTERS_LIMIT);
  /** `blockAt` is when the wait becomes a block. */
  const waitFor = (blockAt: number, check: () => Promise<TimedVerdict> | undefined): Promise<void> =>
    waitForNode(cluster, machine, blockAt - Date.now(), async () => {
      const verdict = (await check()) ?? 'open';
      if (verdict !== 'open' && Date.now() >= stepDownAt) {
        stepDownAt = Infinity;
        await hooks.stepDown?.(cluster, machine).catch(unlessBlocked);
      }
      return verdict;
    });
  const neverBlocking = (check: () => Promise<TimedVerdict>): Promise<void> => waitFor(Infinity, check);

  await waitFor(drainedBy, () => hooks.leaveBalancers?.(cluster, machine, drain));
  const closedBy = Math.min(after(connectionTimeout), cutShort);
  await waitFor(drainedBy, () => hooks.drain?.(cluster, machine, drain));
  // A volume can take minutes to detach, so a master does not wait for one as an even voter at all.
  if (stepDownAt < Infinity) stepDownAt = Date.now();
  const detachedBy = forced ? Date.now() : after(volumeTimeout);
  const attached = await waitAtMost(detachedBy, () => hooks.detach?.(cluster, machine), neverBlocking);
  const open = forced
    ? undefined
    : await waitAtMost(closedBy, () => hooks.closeConnections?.(cluster, machine), neverBlocking);
  if (open)
    await reportWarning(`${open.reason} What was still open after the rollout's connectionTimeout was cut.`);
  return attached;
}
