import {
  ActivityCancellationType,
  ApplicationFailure,
  isCancellation,
  proxyActivities,
} from '@temporalio/workflow';
import type { Grant, LeasedActivities, OpenActivities } from '../activities';

/** After these, a step that keeps failing shows as blocked. They outlast Azure's three-minute hold on a NIC. */
const ATTEMPTS_BEFORE_BLOCKED = 10;

/** `label` is asked as each activity begins, for its name in the UI's timeline. */
export function leasedActivities({ taskQueue, intervals }: Grant, label: () => string): LeasedActivities {
  return proxyActivities<LeasedActivities>({
    taskQueue,
    get summary() {
      return label();
    },
    // Long waits have limits of their own, and the heartbeat is what notices a dead worker.
    startToCloseTimeout: '24h',
    heartbeatTimeout: intervals.heartbeatTimeoutMs,
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    retry: {
      initialInterval: intervals.pollMs,
      maximumInterval: Math.max(intervals.pollMs, intervals.retryMs),
      maximumAttempts: ATTEMPTS_BEFORE_BLOCKED,
    },
  });
}

/** These change nothing but the record, so a caller is better served by an early error than by patience. */
export function openActivities(taskQueue?: string): OpenActivities {
  return proxyActivities<OpenActivities>({
    taskQueue,
    startToCloseTimeout: '15m',
    heartbeatTimeout: '15s',
    retry: { maximumAttempts: 5 },
  });
}

/** A cluster whose activities went to a queue that nobody polls could not even be given another. */
export async function assertPolled(cluster: string, taskQueue: string, { intervals }: Grant): Promise<void> {
  const { taskQueueOf } = proxyActivities<OpenActivities>({
    taskQueue,
    scheduleToCloseTimeout: 3 * intervals.heartbeatTimeoutMs,
  });
  try {
    await taskQueueOf(cluster);
  } catch (error) {
    if (isCancellation(error)) throw error;
    const message = `No worker answers on task queue ${taskQueue}, so cluster ${cluster} is not moved there. Start one, or correct taskQueue.`;
    throw ApplicationFailure.nonRetryable(message, 'InvalidInput');
  }
}
