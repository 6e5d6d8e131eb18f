import { CancellationScope, log, TemporalFailure, uuid4, workflowInfo } from '@temporalio/workflow';
import { wants } from '../model/operation/events';
import type { ClusterEvent } from '../model/operation/events';
import type { Webhook } from '../model/spec/upkeep-schema';
import { deliverer, openActivities } from './runtime/activity-proxies';
import { startDetached } from './runtime/detached';
import { asFailure } from './runtime/failures';

export interface Notification {
  event: ClusterEvent;
  /** For a cluster whose record is gone, as at the end of its delete. */
  lastKnown?: { notifications?: Webhook[]; taskQueue?: string };
}

/** Tells each of a cluster's webhooks of one event. It runs by itself, so that no receiver can hold up an operation. */
export async function sendNotification({ event, lastKnown }: Notification): Promise<void> {
  const found = await openActivities(undefined, { unattended: true }).findWebhooks(event.cluster);
  const { notifications = [], taskQueue } = found ?? lastKnown ?? {};
  const deliveries = notifications.map(async (webhook, index) => {
    const id = `${workflowInfo().firstExecutionRunId}-${index}`;
    if (wants(webhook, event)) await deliverer(taskQueue)({ id, event, webhook });
  });
  const failed = (await Promise.allSettled(deliveries)).find((each) => each.status === 'rejected');
  if (failed) throw asFailure(failed.reason);
}

/** Resolves once the notification is Temporal's to deliver. */
export async function notify(
  event: Omit<ClusterEvent, 'at'>,
  lastKnown?: Notification['lastKnown'],
): Promise<void> {
  const options = { workflowId: `notify-${event.cluster}-${uuid4()}`, staticSummary: event.summary };
  const input = { event: { ...event, at: new Date().toISOString() }, lastKnown };
  await CancellationScope.nonCancellable(() => startDetached(sendNotification, options, input));
}

/** Sends the alerts that are due. A failure is left for the next time, so that it hides no other. */
export async function sendAlerts(cluster: string): Promise<void> {
  const { findAlerts, noteUpkeep } = openActivities();
  try {
    const { due, alerted } = await findAlerts(cluster);
    for (const alert of due) await notify({ ...alert, cluster });
    if (alerted) await noteUpkeep(cluster, { alerted });
  } catch (error) {
    if (!(error instanceof TemporalFailure) || CancellationScope.current().consideredCancelled) throw error;
    log.warn('The alerts could not be sent', { cluster, reason: asFailure(error).message });
  }
}
