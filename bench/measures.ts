import { readFileSync } from 'node:fs';
import { Client } from '@temporalio/client';
import { tsToMs } from '@temporalio/common';
import { History } from '@temporalio/common/lib/proto-utils';
import { LoggedRequest } from '../src/simulator/api';

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN;
}

/** The most resident memory that a process has had since its start, in MB. Only Linux keeps that. */
export function peakMemory(pid: number | undefined): number {
  const [, kibibytes] = /^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8')) ?? [];
  return (Number(kibibytes) * 1024) / 1e6;
}

type Event = NonNullable<History['events']>[number];

/** Of every run of every workflow. */
async function* histories(client: Client): AsyncIterable<Event[]> {
  for await (const { workflowId, runId } of client.workflow.list())
    yield (await client.workflow.getHandle(workflowId, runId).fetchHistory()).events ?? [];
}

function largestPayload(value: unknown): number {
  if (value instanceof Uint8Array) return value.length;
  return typeof value === 'object' && value ? Math.max(0, ...Object.values(value).map(largestPayload)) : 0;
}

export async function historySizes(client: Client): Promise<{ events: number; payloadKb: number }> {
  const most = { events: 0, payloadKb: 0 };
  for await (const events of histories(client)) {
    most.events = Math.max(most.events, events.length);
    most.payloadKb = Math.max(most.payloadKb, largestPayload(events) / 1000);
  }
  return most;
}

/** For each activity and workflow task that a worker took with it, the seconds until another had begun it. */
export async function resumptions(client: Client, killedAt: number): Promise<number[]> {
  const seconds: number[] = [];
  for await (const events of histories(client)) {
    let isTaskLost = false;
    for (const event of events.filter(({ eventTime }) => tsToMs(eventTime) > killedAt)) {
      const isRetry = Boolean(event.activityTaskStartedEventAttributes?.lastFailure?.timeoutFailureInfo);
      const isTakenUp: boolean = isTaskLost && Boolean(event.workflowTaskStartedEventAttributes);
      if (isRetry || isTakenUp) seconds.push((tsToMs(event.eventTime) - killedAt) / 1000);
      isTaskLost = !isTakenUp && (isTaskLost || Boolean(event.workflowTaskTimedOutEventAttributes));
    }
  }
  return seconds;
}

export function throttlingOf(requests: readonly LoggedRequest[]): { percent: number; earlyRepeats: number } {
  const refused = requests.filter(({ status }) => status === 429);
  const isRepeatedEarly = ({ method, path, at, retryAfter = 0 }: LoggedRequest): boolean =>
    requests.some(
      (other) =>
        other.method === method && other.path === path && other.at > at && other.at < at + retryAfter * 1000,
    );
  return {
    percent: (100 * refused.length) / requests.length,
    earlyRepeats: refused.filter(isRepeatedEarly).length,
  };
}

/** How many VMs of agents were made. */
export function agentsMade(requests: readonly LoggedRequest[]): number {
  const made = requests.filter(
    ({ method, path }) => method === 'PUT' && /virtualMachines\/\w+-pool/.test(path),
  );
  return new Set(made.map(({ path }) => path)).size;
}

export function column<Key extends string>(runs: Record<Key, number>[], key: Key): number[] {
  return runs.map((run) => run[key]);
}

/** By the clock. */
export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}
