import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection, isGrpcDeadlineError, isGrpcServiceError } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import type { WorkflowClient } from '@temporalio/client';
import { DEFAULT_TASK_QUEUE } from '../model/changes/requests';
import { messageOf, SlipwayError } from '../model/common/errors';
import { HANDING_OVER } from '../model/operation/handler-names';
import { defaultCodec } from './payload-codec';

const CONNECT_LIMIT = '4s';

/** Longer than the three seconds before a dead worker's workflows move to another worker. */
const ANSWER_LIMIT_MS = 10_000;
const ASK_AGAIN_MS = 200;
const DESCRIBE_LIMIT_MS = 3000;
/** An idle worker renews its poll about once a minute. */
const LONGEST_POLL_MS = 75_000;
/** gRPC's DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, INTERNAL and UNAVAILABLE. */
const OUTAGE_CODES: number[] = [4, 8, 13, 14];

/** Connects using Temporal's standard client settings, such as `TEMPORAL_ADDRESS`. */
export async function connectClient(codec = defaultCodec()): Promise<Client> {
  const { connectionOptions, namespace } = loadClientConnectConfig();
  try {
    const connection = await Connection.connect({ ...connectionOptions, connectTimeout: CONNECT_LIMIT });
    return new Client({ connection, namespace, dataConverter: { payloadCodecs: [codec] } });
  } catch (error) {
    const address = connectionOptions.address ?? 'localhost:7233';
    throw new SlipwayError(
      'Failed',
      `Temporal does not answer at ${address}: ${messageOf(error)}. Start slipway serve, check TEMPORAL_ADDRESS, or try things out with slipway dev.`,
      { cause: error },
    );
  }
}

export function defaultTaskQueue(): string {
  return process.env.SLIPWAY_TASK_QUEUE || DEFAULT_TASK_QUEUE;
}

/** Guesses the UI's URL. Temporal's development server puts its UI 1000 ports above its API. */
export function defaultUiUrl({ connection }: Client): string {
  if (process.env.SLIPWAY_UI_URL) return process.env.SLIPWAY_UI_URL;
  return uiUrlBeside(connection instanceof Connection ? connection.options.address : undefined);
}

/** Guesses the URL of Temporal's UI from the server's address. */
export function uiUrlBeside(address = 'localhost:7233'): string {
  const [, host = address, port] = /^(.*):(\d+)$/.exec(address) ?? [];
  return /\.(tmprl\.cloud|temporal\.io)$/.test(host)
    ? 'https://cloud.temporal.io'
    : `http://${host}:${Number(port ?? 7233) + 1000}`;
}

export function noWorker(taskQueue: string): SlipwayError {
  return new SlipwayError(
    'Failed',
    `No worker answers on task queue ${taskQueue}. Start one with slipway worker, or check SLIPWAY_TASK_QUEUE.`,
  );
}

/** Runs a query with a deadline. Only a worker can answer, and Temporal would wait a long time for one. */
export async function queryOf<T>(
  client: Client,
  taskQueue: string,
  query: () => Promise<T>,
  deadline = Date.now() + ANSWER_LIMIT_MS,
): Promise<T> {
  try {
    return await client.withDeadline(deadline, query);
  } catch (error) {
    if (messageOf(error).includes(HANDING_OVER) && Date.now() + ASK_AGAIN_MS < deadline) {
      await sleep(ASK_AGAIN_MS);
      return queryOf(client, taskQueue, query, deadline);
    }
    if (/no poller/.test(messageOf((error as Error).cause))) throw noWorker(taskQueue);
    throw isGrpcDeadlineError(error)
      ? new SlipwayError('Failed', await whyUnanswered(client.workflow, taskQueue))
      : error;
  }
}

/** Tells an outage of Temporal from a worker that is missing, and from one that is slow. */
export async function whyUnanswered(client: WorkflowClient, taskQueue: string): Promise<string> {
  const request = { namespace: client.options.namespace, taskQueue: { name: taskQueue } };
  const queue = await client
    .withDeadline(Date.now() + DESCRIBE_LIMIT_MS, () => client.workflowService.describeTaskQueue(request))
    .catch(() => undefined);
  if (!queue) return 'Temporal does not answer.';
  const polledAt = Math.max(
    ...queue.pollers.map(({ lastAccessTime }) => 1000 * Number(lastAccessTime?.seconds)),
  );
  return Date.now() - polledAt < LONGEST_POLL_MS
    ? `The workers on task queue ${taskQueue} are slow to answer, or have just stopped. Check that one is running.`
    : noWorker(taskQueue).message;
}

export function isOutage(error: unknown): boolean {
  const { cause } = error as Error;
  return isGrpcServiceError(cause) && OUTAGE_CODES.includes(cause.code);
}

/** Whether a worker polls the queue, or starts to within `waitMs`. A killed worker stays listed for five minutes. */
export async function isPolled(client: Client, name: string, waitMs = 0): Promise<boolean> {
  const { namespace } = client.options;
  for (const deadline = Date.now() + waitMs; ; await sleep(200)) {
    const { pollers } = await client.workflowService.describeTaskQueue({ namespace, taskQueue: { name } });
    if (pollers.length > 0 || Date.now() >= deadline) return pollers.length > 0;
  }
}
