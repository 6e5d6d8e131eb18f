import type { OperationType } from '../cluster/holder';
import type { Progress } from './progress';
import type { EVENTS, Webhook } from '../spec/upkeep-schema';

export interface ClusterEvent {
  type: (typeof EVENTS)[number];
  cluster: string;
  /** An ISO time. */
  at: string;
  /** One sentence. */
  summary: string;
  reason?: string;
  remedy?: string;
  operation?: { type: OperationType | 'fleet'; workflowId: string; outcome?: string };
}

export function wants({ events }: Webhook, { type }: ClusterEvent): boolean {
  return events?.includes(type) ?? true;
}

/** What an operation has told of itself so far. */
export interface Told {
  hasStarted?: boolean;
  isWaiting?: boolean;
  /** When each block was last reported, by its remedy. Its reason may name another pod at every try. */
  blocks?: Record<string, number>;
}

/** A block that comes and goes is reported again after this long at the earliest. */
const QUIET_MS = 6 * 3_600_000;

type News = Pick<ClusterEvent, 'type' | 'summary' | 'reason' | 'remedy'>;

/** What is new in an operation's progress, and updates `told`. `isPaused` means by a person or for one. */
export function newsOf(
  progress: Progress,
  told: Told,
  { isPaused, now }: { isPaused: boolean; now: number },
): News[] {
  const { cluster, type, phase, waitingFor } = progress;
  const subject = `The ${type} of cluster ${cluster}`;
  const hold = { reason: waitingFor?.reason, remedy: waitingFor?.remedy };
  const news: News[] = [];
  if (!told.hasStarted) news.push({ type: 'started', summary: `${subject} has started.` });
  if (isPaused && !told.isWaiting)
    news.push({ type: 'waiting', summary: `${subject} waits for a person.`, ...hold });
  Object.assign(told, { hasStarted: true, isWaiting: isPaused });

  const { remedy } = hold;
  const recent = Object.entries(told.blocks ?? {}).filter(
    ([key, at]) => key === remedy || now - at < QUIET_MS,
  );
  if (phase === 'blocked' && remedy !== undefined) {
    if (!recent.some(([key]) => key === remedy))
      news.push({ type: 'blocked', summary: `${subject} is blocked.`, ...hold });
    recent.push([remedy, now]);
  }
  told.blocks = Object.fromEntries(recent.slice(-20));
  return news;
}

export function endOf({ cluster, type, phase, left }: Progress, failure?: string): News {
  const outcome = { succeeded: 'has succeeded', cancelled: 'was cancelled' }[phase as string] ?? 'has failed';
  const reason = failure ?? (left.length > 0 ? `It has left ${left.join(' It has left ')}` : undefined);
  return { type: 'finished', summary: `The ${type} of cluster ${cluster} ${outcome}.`, reason };
}
