import { alarmObstacle } from '../../model/cluster/etcd-space';
import { Blocked } from '../../model/common/errors';
import type { HeldCluster } from './cluster';

/**
 * Under an alarm of etcd, no pod ends or becomes ready. So a wait that has run out names the alarm first, or its
 * block would blame that pod.
 */
export async function namingAlarm(cluster: HeldCluster, wait: Promise<void>): Promise<void> {
  try {
    await wait;
  } catch (error) {
    if (!(error instanceof Blocked)) throw error;
    const alarm = alarmObstacle(cluster.name, await cluster.flavor.etcdAlarms?.(cluster).catch(() => []));
    if (!alarm) throw error;
    const reason = `${alarm.reason} ${error.obstacle.reason}`;
    throw new Blocked({ ...error.obstacle, reason, remedy: alarm.remedy });
  }
}
