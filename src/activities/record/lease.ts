import { sleep } from '@temporalio/activity';
import type { Intervals } from '../../model/progress';
import type { Holder } from '../../model/record';
import type { Services } from '../services';

const LIST_LAG_MS = 60_000;

/** What an operation is given along with the lease. */
export interface Grant {
  clusterId: string;
  epoch: number;
  /** Where the cluster's activities run, if not on the operation's own task queue. */
  taskQueue?: string;
  intervals: Intervals;
}

export async function acquireLease(
  { records, intervals }: Services,
  cluster: string,
  holder: Holder,
): Promise<Grant> {
  const { holder: current, epoch: seen } = await records.read(cluster);
  const closedAt =
    current && current.firstRunId !== holder.firstRunId ? await records.closedAt(current) : undefined;
  // A closed holder's activities learn of its end through their next heartbeat, and what they made is listed later.
  const quietMs = intervals.heartbeatTimeoutMs + LIST_LAG_MS / intervals.timeScale;
  if (closedAt) await sleep(Math.max(1, closedAt.getTime() + quietMs - Date.now()));
  const { id, epoch, spec } = await records.claim(cluster, { holder, succeeds: closedAt && seen });
  return { clusterId: id, epoch, taskQueue: spec.taskQueue, intervals };
}
