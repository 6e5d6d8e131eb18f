import { setTimeout as sleep } from 'node:timers/promises';
import ms from 'ms';
import type { NodeProgress, Progress } from '../client';
import type { RunHandle } from '../client/operation-handle';
import { describeChange } from '../model/spec/changes';
import { checkLine } from './plan';

/** How often a node that stays in one step is shown again. */
const REMINDER_MS = 60_000;
const SILENCE_MS = 8000;

/** `elapsedMs` is how long the node has been in its current step. */
export function nodeLine({ name, step, blocked, waitingFor }: NodeProgress, elapsedMs: number): string {
  const time = elapsedMs >= 1000 ? ` for ${ms(elapsedMs)}` : '';
  return `  ${name}: ${step}${time}${waitingFor && !blocked ? `. ${waitingFor.reason}` : ''}`;
}

export function timeInStep({ since }: NodeProgress): number {
  return Date.now() - Date.parse(since);
}

/**
 * Describes an operation's progress, one line for each thing that can change. Times are rounded down to `tickMs`.
 */
export function progressLines(
  { type, stage, phase, nodes, checks, changes = [], waitingFor, notice, warnings = [], left }: Progress,
  tickMs = 1000,
): string[] {
  const isHeld = phase === 'blocked' || phase === 'paused';
  const isOfANode = nodes.some((node) => node.waitingFor?.reason === waitingFor?.reason);
  return [
    ...changes.map(
      (change) =>
        `${type === 'adopt' ? 'An apply of this spec would change' : 'Change'} ${describeChange(change)}`,
    ),
    ...checks
      .filter(({ status }) => status === 'warning' || status === 'skipped')
      .map((check) => `Check ${checkLine(check)}`),
    stage,
    ...nodes.map((node) => nodeLine(node, Math.floor(timeInStep(node) / tickMs) * tickMs)),
    ...(waitingFor && isHeld ? [`${phase.toUpperCase()}: ${waitingFor.reason} ${waitingFor.remedy}`] : []),
    ...(waitingFor && !isHeld && !isOfANode ? [`  ${waitingFor.reason}`] : []),
    ...(notice ? [notice] : []),
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...left.map((item) => `Left: ${item}`),
  ];
}

export function reminderLines(progress: Progress): string[] {
  return progressLines(progress, REMINDER_MS);
}

export interface Following<Shown> {
  linesOf: (progress: Shown) => string[];
  show: (line: string) => void;
  /** Called once each time the progress stops coming. */
  onSilence?: () => void;
  stopWhen?: (progress: Shown) => boolean;
  /** @default 1000 */
  pollMs?: number;
  signal?: AbortSignal;
}

/** Shows changes until the operation ends. If `stopWhen` matches first, resolves to the progress at that point. */
export async function follow<Shown>(
  operation: RunHandle<unknown, Shown>,
  { linesOf, show, onSilence, stopWhen, pollMs = 1000, signal }: Following<Shown>,
): Promise<Shown | undefined> {
  const ended = operation.result().then(
    () => true,
    () => true,
  );
  let shown = new Set<string>();
  const watchForSilence = (): NodeJS.Timeout => setTimeout(() => onSilence?.(), SILENCE_MS).unref();
  let silence = watchForSilence();
  try {
    for (let over = false; ;) {
      // With no worker up, a query fails. The operation is not lost, so keep following it.
      const progress = await operation.progress().catch(() => undefined);
      if (progress) {
        clearTimeout(silence);
        silence = watchForSilence();
        const lines = linesOf(progress);
        const time = new Date().toTimeString().slice(0, 8);
        for (const line of lines.filter((each) => !shown.has(each))) show(`${time} ${line}`);
        shown = new Set(lines);
        if (stopWhen?.(progress)) return progress;
      }
      if (over) return undefined;
      over = await Promise.race([ended, sleep(pollMs, false, { signal })]);
    }
  } finally {
    clearTimeout(silence);
  }
}
