import { alarmObstacle } from '../../model/cluster/etcd-space';
import { Blocked } from '../../model/common/errors';
import { MASTER_POOL } from '../../model/common/names';
import { untilOpen } from '../runtime/wait';
import type { TimedVerdict, WaitOptions } from '../runtime/wait';
import type { HeldCluster } from './cluster';

/**
 * Waits for something that Kubernetes has to do. Under an alarm of etcd, no pod ends or becomes ready. So a wait
 * that has run out names the alarm first, or its block would blame that pod.
 */
export async function waitForCluster(
  cluster: HeldCluster,
  check: () => Promise<TimedVerdict>,
  options: WaitOptions = cluster.readyTimeout(MASTER_POOL),
): Promise<void> {
  try {
    await untilOpen(check, options);
  } catch (error) {
    if (!(error instanceof Blocked)) throw error;
    const alarm = alarmObstacle(cluster.name, await cluster.flavor.etcdAlarms?.(cluster).catch(() => []));
    if (!alarm) throw error;
    const reason = `${alarm.reason} ${error.obstacle.reason}`;
    throw new Blocked({ ...error.obstacle, reason, remedy: alarm.remedy });
  }
}
