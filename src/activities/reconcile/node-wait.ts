import type { Machine } from '../../model/cluster/node';
import { allRecognised, switchedOff } from '../../model/cluster/removal';
import { roleOf } from '../../model/common/names';
import { assertOpen } from '../runtime/wait';
import type { TimedVerdict } from '../runtime/wait';
import type { HeldCluster } from './cluster';
import { waitForCluster } from './cluster-wait';

const POLLS_PER_POWER_CHECK = 6;

/**
 * Waits for a node to pass `check`. Throws if its VM is powered off, which is how an operator gives up on a node.
 */
export async function waitForNode(
  cluster: HeldCluster,
  node: Machine,
  timeoutMs: number,
  check: () => Promise<TimedVerdict>,
): Promise<void> {
  const { pollMs } = cluster.services.intervals;
  let seenRunningAt = Date.now();
  const checkWhileRunning = async (): Promise<TimedVerdict> => {
    if (Date.now() - seenRunningAt >= POLLS_PER_POWER_CHECK * pollMs) {
      const machine = await cluster.provider.readMachine(node);
      assertOpen(allRecognised([machine]));
      if (machine.vm !== 'running') throw switchedOff(node);
      seenRunningAt = Date.now();
    }
    return check();
  };
  // Masters are polled, because no watch reports the health of their etcd member or API server.
  const watcher =
    roleOf(node.pool) === 'agent' ? await cluster.hooksFor(node).watch?.(cluster, node) : undefined;
  await waitForCluster(cluster, checkWhileRunning, { pollMs, timeoutMs, watcher }).finally(() =>
    watcher?.close(),
  );
}
