/** Why something cannot continue, and what to do about it. */
export interface Obstacle {
  reason: string;
  remedy: string;
  /** Whether the `force` signal overrides it. */
  forcible: boolean;
}

/** An obstacle that an attempt ran into. `backsOff` means that attempting is itself risky, so retries are rarer. */
export type AttemptObstacle = Obstacle & { backsOff?: boolean };

/** The result of anything that can hold up a run, such as a pause, a health check or a drain. */
export type Verdict = 'open' | Obstacle;

export function closed(reason: string, remedy: string, { forcible = false } = {}): Obstacle {
  return { reason, remedy, forcible };
}

export function firstClosed(verdicts: Verdict[]): Verdict {
  return verdicts.find((verdict) => verdict !== 'open') ?? 'open';
}

/** Follows a remedy that tells the operator to stop a VM. */
export const OR_CONFIRM_DEAD = 'For a host of your own, switch it off and run slipway confirm-dead.';
