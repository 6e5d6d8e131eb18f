import { setTimeout as sleep } from 'node:timers/promises';
import type { OperationHandle, Progress } from '../client';

/** What there is to say of an operation now, a line for each thing that can change. */
export function progressLines({ stage, phase, nodes, waitingFor, notice, left }: Progress): string[] {
  const held = (phase === 'blocked' || phase === 'paused') && waitingFor;
  return [
    stage,
    ...nodes.map(
      ({ name, step, blocked, waitingFor: wait }) =>
        `  ${name}: ${step}${wait && !blocked ? `. ${wait.reason}` : ''}`,
    ),
    ...(held ? [`${phase.toUpperCase()}: ${waitingFor.reason} ${waitingFor.remedy}`] : []),
    ...(notice ? [notice] : []),
    ...left.map((item) => `Left: ${item}`),
  ];
}

export interface Following {
  show: (line: string) => void;
  stopWhen?: (progress: Progress) => boolean;
  /** @default 1000 */
  pollMs?: number;
  signal?: AbortSignal;
}

/** Shows what changes until the operation ends. Resolves to its progress if it stopped following before that. */
export async function follow(
  operation: OperationHandle,
  { show, stopWhen, pollMs = 1000, signal }: Following,
): Promise<Progress | undefined> {
  const ended = operation.result().then(
    () => true,
    () => true,
  );
  let shown = new Set<string>();
  for (let over = false; ;) {
    // With no worker up, a query fails. The operation is not lost, so keep following it.
    const progress = await operation.progress().catch(() => undefined);
    if (progress) {
      const lines = progressLines(progress);
      const time = new Date().toTimeString().slice(0, 8);
      for (const line of lines.filter((each) => !shown.has(each))) show(`${time} ${line}`);
      shown = new Set(lines);
      if (stopWhen?.(progress)) return progress;
    }
    if (over) return undefined;
    over = await Promise.race([ended, sleep(pollMs, false, { signal })]);
  }
}
