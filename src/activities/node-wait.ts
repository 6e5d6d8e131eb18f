import { Blocked } from '../model/errors';
import type { Obstacle } from '../model/gate';
import { roleOf } from '../model/names';
import type { Machine } from '../model/node';
import { unrecognised } from '../model/removal';
import { readMachine } from './azure/machines';
import { switchedOff } from './azure/provision';
import type { HeldCluster } from './cluster';
import { hooksFor } from './flavors';
import { untilOpen } from './wait';
import type { TimedVerdict } from './wait';

const POLLS_PER_POWER_CHECK = 6;

/** Ends early if the VM is switched off meanwhile, which is how an operator gives up on a node. */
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
      const { vm } = await readMachine(cluster.resources, node);
      if (vm === 'unrecognised') throw new Blocked(unrecognised(cluster.record, [node]));
      if (vm !== 'running') throw switchedOff(node);
      seenRunningAt = Date.now();
    }
    return check();
  };
  const onWaiting = (obstacle: Obstacle): Promise<void> => cluster.report(node.name, obstacle);
  // Part of a master's health is its etcd and its API server, of which no watch tells.
  const news =
    roleOf(node.pool) === 'agent' ? await hooksFor(cluster, node).watch?.(cluster, node) : undefined;
  await untilOpen(checkWhileRunning, { pollMs, timeoutMs, onWaiting, news }).finally(() => news?.close());
}
