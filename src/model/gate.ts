import type { Step } from './planner/types';

/** Why something may not go on. */
export interface Obstacle {
  reason: string;
  remedy: string;
  /** Whether the `force` signal overrides it. */
  forcible: boolean;
}

/** One that an attempt ran into. With `backsOff`, that attempt is itself a risk, and the next is not made soon. */
export type Setback = Obstacle & { backsOff?: boolean };

/** The answer of a pause, a health check, a drain or anything else that can hold a run. */
export type Verdict = 'open' | Obstacle;

export type Gate = (step: Step) => Verdict;

export function closed(reason: string, remedy: string, { forcible = false } = {}): Obstacle {
  return { reason, remedy, forcible };
}

export const PAUSED = closed('The operation is paused.', 'Send the resume signal.');

export function canaryPause(pools: string[]): Obstacle {
  return closed(
    `The canary nodes of pool ${pools.join(', ')} are in service.`,
    'Look at them. Then send the resume signal, or cancel and roll back.',
  );
}

export function pauseGate(paused: boolean): Gate {
  return ({ action, urgent }) =>
    paused && !urgent && action !== 'validate' && action !== 'reinstate' ? PAUSED : 'open';
}

/** A blocked run destroys nothing further, though it keeps trying the nodes that block it. */
export function blockedGate(obstacle: Obstacle | undefined, blockedNodes: string[]): Gate {
  return ({ action, urgent, debris, node = '' }) =>
    obstacle && action === 'delete' && !urgent && !debris && !blockedNodes.includes(node) ? obstacle : 'open';
}

export function firstClosed(verdicts: Verdict[]): Verdict {
  return verdicts.find((verdict) => verdict !== 'open') ?? 'open';
}
