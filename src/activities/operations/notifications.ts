import { activityInfo } from '@temporalio/activity';

import { messageOf } from '../../model/common/errors';
import { recordId } from '../../model/common/names';
import type { ClusterEvent } from '../../model/operation/events';
import { messageFor } from '../../model/status/webhook-formats';
import type { Webhook } from '../../model/spec/upkeep-schema';
import { alertsOf, dueAlerts } from '../../model/status/alerts';
import type { DueAlerts } from '../../model/status/alerts';
import { signerOf, urlOf } from '../context/webhooks';
import type { Cluster, Services } from '../reconcile/cluster';

const ANSWER_LIMIT_MS = 15_000;
const ATTEMPTS_BEFORE_FAILING = 4;

export interface Delivery {
  /** The same at every attempt, so that a receiver can tell a repeat. */
  id: string;
  event: ClusterEvent;
  webhook: Webhook;
}

export async function deliver(services: Services, delivery: Delivery): Promise<void> {
  const { records } = services;
  const subject = `Webhook ${delivery.webhook.url}`;
  const failure = await post(services, delivery).then(
    () => undefined,
    (error: unknown) => `${subject} takes no notifications: ${messageOf(error)}`,
  );
  // The delivery is what counts. It must not be repeated because the record does not answer.
  const record = await records.find(delivery.event.cluster).catch(() => undefined);
  const isNews = failure
    ? activityInfo().attempt >= ATTEMPTS_BEFORE_FAILING
    : record?.troubles?.notifications?.reason.startsWith(`${subject} `);
  if (record && isNews) await records.noteTrouble(record, 'notifications', failure).catch(() => undefined);
  if (failure) throw new Error(failure);
}

/** Neither the URL nor the reply goes into an error, as a webhook's URL is all that is needed to post to it. */
async function post({ secrets, uiUrl }: Services, { id, event, webhook }: Delivery): Promise<void> {
  const path = [activityInfo().namespace, event.operation?.workflowId ?? recordId(event.cluster)].map(
    encodeURIComponent,
  );
  const body = JSON.stringify(messageFor(webhook, event, `${uiUrl}/namespaces/${path.join('/workflows/')}`));
  const now = new Date();
  const signature = signerOf(webhook, secrets)?.sign(id, now, body);
  const response = await fetch(urlOf(webhook, secrets), {
    method: 'POST',
    body,
    headers: {
      'content-type': 'application/json',
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      ...(signature && { 'webhook-signature': signature }),
    },
    redirect: 'manual',
    signal: AbortSignal.timeout(ANSWER_LIMIT_MS),
  }).catch((error: Error) => {
    throw new Error(
      `it does not answer (${(error.cause as NodeJS.ErrnoException | undefined)?.code ?? error.name}).`,
    );
  });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`it answers with status ${response.status}.`);
}

export function findAlerts({ record, services }: Cluster): Promise<DueAlerts> {
  const now = Date.now();
  const alerts = record.spec.notifications?.length ? alertsOf(record, now, services.intervals.timeScale) : [];
  return Promise.resolve(dueAlerts(record, alerts, now));
}
