import {
  ActivityCancellationType,
  ApplicationFailure,
  isCancellation,
  proxyActivities,
  scheduleActivity,
  TimeoutFailure,
} from '@temporalio/workflow';
import type { LeasedActivities, OpenActivities } from '../../activities';
import type { LeaseTerms } from '../../model/operation/terms';

/**
 * Attempts before a failing step shows as blocked. Together they outlast the three minutes for which the provider
 * can reserve a NIC after its VM has failed or been deleted.
 */
const ATTEMPTS_BEFORE_BLOCKED = 10;

/** `label` is called as each activity starts, to name it in the timeline of Temporal's UI. */
export function leasedActivities(
  { taskQueue, intervals }: LeaseTerms,
  label: () => string,
  cancellationType: ActivityCancellationType = ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
): LeasedActivities {
  return proxyActivities<LeasedActivities>({
    taskQueue,
    get summary() {
      return label();
    },
    // Long waits have their own timeouts, and the heartbeat detects a dead worker.
    startToCloseTimeout: '24h',
    heartbeatTimeout: intervals.heartbeatTimeoutMs,
    // The workflow's own queue needs no timeout: this code is running, so that queue has a worker.
    scheduleToStartTimeout:
      taskQueue === undefined ? undefined : intervals.retryMs + 3 * intervals.heartbeatTimeoutMs,
    cancellationType,
    retry: {
      // A dead worker's activities are retried after the heartbeat timeout plus this interval.
      initialInterval: Math.ceil(0.6 * intervals.pollMs),
      maximumInterval: Math.max(intervals.pollMs, intervals.retryMs),
      maximumAttempts: ATTEMPTS_BEFORE_BLOCKED,
    },
  });
}

/** The activities' names in the timeline of Temporal's UI. */
const SUMMARIES: Record<keyof OpenActivities, string> = {
  findCluster: 'Look for a cluster of this name',
  findOrigin: 'Find and verify the backup',
  draftRecord: 'Choose the sizes, the zones and the image',
  draftAdoption: 'Read the cluster from its provider and Kubernetes',
  startRecord: "Start the cluster's record",
  acquireLease: 'Take the lease',

  releaseLease: 'Give back the lease',
  taskQueueOf: "Find the cluster's workers",
  previewUpgrade: 'Work out the plan',
  previewApply: 'Work out the changes and the plan',
  previewDelete: 'Work out what would go',
  previewRestore: 'Verify the backup, and work out what a restore would do',
  checkWorker: "Check the worker's key and its access to the provider",
  listSizeOffers: 'List the sizes and their quotas',
  beginVerifying: 'Make a namespace for the checks',
  verifyOne: 'Run a check',
  endVerifying: 'Remove the namespace',
  probeStatus: 'Probe the cluster',
  grantAccess: 'Sign a certificate, and bind it to a role',
  listAccess: 'List the kubeconfigs',
  revokeUser: "Revoke a user's kubeconfigs",
  confirmHostDead: 'Give a silent host up for dead',
  takeBackup: 'Take, store and verify a backup',
  listBackups: 'List the backups',
  compactEtcd: "Compact etcd's history",
  defragmentMember: 'Defragment a member of etcd',
  clearEtcdAlarm: "Clear etcd's alarm",
  examineNodes: 'Look for unhealthy nodes',
  watchDemand: 'Watch for pods that lack a node, and for nodes that lack pods',
  findWebhooks: "Read the cluster's webhooks",
  deliver: 'Send a notification',
  findAlerts: 'Look for lasting trouble',
  noteUpkeep: "Write to the cluster's record",
  tend: 'Check on the autoscaler and the certificates',
  findAutoUpgrade: 'Look for a release to upgrade to',
  resolveLatest: 'Look up the newest releases',
  findFleet: "Find the fleet's clusters",
  probeFault: 'See whether a cluster is healthy',
};

/** An etcd database can be several gigabytes. */
const SLOW = ['takeBackup', 'findOrigin', 'previewRestore', 'compactEtcd', 'defragmentMember'];

/**
 * The activities that need no lease. They fail early, since a person is waiting for them. Those that are `unattended`
 * keep trying for about 25 minutes, so that they outlast an outage.
 */
export function openActivities(taskQueue?: string, { unattended = false } = {}): OpenActivities {
  const options = {
    taskQueue,
    scheduleToStartTimeout: taskQueue === undefined ? undefined : unattended ? '25m' : '15s',
    heartbeatTimeout: '10s',
    retry: unattended ? { maximumAttempts: 30, maximumInterval: 60_000 } : { maximumAttempts: 5 },
  } as const;
  const explain = (error: Error): never => {
    if (!(error.cause instanceof TimeoutFailure) || error.cause.timeoutType !== 'SCHEDULE_TO_START')
      throw error;
    const message = `No worker answers on task queue ${taskQueue}, which the spec names. Start one with that SLIPWAY_TASK_QUEUE.`;
    throw ApplicationFailure.nonRetryable(message, 'Failed');
  };
  const activities = Object.entries(SUMMARIES).map(([name, summary]) => [
    name,
    (...args: unknown[]) => {
      const startToCloseTimeout = SLOW.includes(name) ? '1h' : '15m';
      return scheduleActivity(name, args, { ...options, startToCloseTimeout, summary }).catch(explain);
    },
  ]);
  return Object.fromEntries(activities) as OpenActivities;
}

/** Heartbeats would cost more actions than all the rest of an idle cluster, so a dead worker shows by the timeout. */
export function demandWatcher(taskQueue?: string): OpenActivities['watchDemand'] {
  return proxyActivities<OpenActivities>({
    taskQueue,
    summary: SUMMARIES.watchDemand,
    startToCloseTimeout: '6m',
    scheduleToStartTimeout: '5m',
    cancellationType: ActivityCancellationType.ABANDON,
    retry: { maximumAttempts: 5 },
  }).watchDemand;
}

/** A delivery is tried for a day, at least every ten minutes. */
export function deliverer(taskQueue?: string): OpenActivities['deliver'] {
  return proxyActivities<OpenActivities>({
    taskQueue,
    summary: SUMMARIES.deliver,
    startToCloseTimeout: '1m',
    scheduleToCloseTimeout: '24h',
    retry: { initialInterval: 2000, maximumInterval: 600_000, maximumAttempts: 160 },
  }).deliver;
}

/**
 * Checks that a worker polls a new task queue. A cluster moved to an unpolled queue could not even be moved back.
 */
export async function assertPolled(
  cluster: string,
  taskQueue: string,
  { intervals }: LeaseTerms,
): Promise<void> {
  const { taskQueueOf } = proxyActivities<OpenActivities>({
    taskQueue,
    summary: 'Check that a worker answers on the new task queue',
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
