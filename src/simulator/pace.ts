import { createHash } from 'node:crypto';

/** How long a kind of step takes, in seconds. */
export type StepTime = readonly [least: number, median: number, most: number];

export interface PaceOptions {
  /** Divides every duration. @default 1 */
  timeScale?: number;
  /** Steps take no time. Penalties, such as a NIC's reservation, still last. @default false */
  instant?: boolean;
  /** @default 0 */
  seed?: number;
  /** In place of the simulator's own times. It is given a step's name, and what the step would have taken. */
  secondsOf?: (step: string, drawn: number) => number;
}

/** Turns the seconds of the real world into the simulator's milliseconds. */
export class Pace {
  readonly timeScale: number;
  private readonly instant: boolean;
  private readonly seed: number;
  private readonly secondsOf: PaceOptions['secondsOf'];

  constructor({ timeScale = 1, instant = false, seed = 0, secondsOf }: PaceOptions = {}) {
    this.timeScale = timeScale;
    this.instant = instant;
    this.seed = seed;
    this.secondsOf = secondsOf;
  }

  ms(seconds: number): number {
    return (seconds * 1000) / this.timeScale;
  }

  /** The draw follows from the seed and the step's name, so the order in which steps begin changes nothing. */
  step(name: string, [least, median, most]: StepTime): number {
    if (this.instant) return 0;
    const draw = createHash('sha256').update(`${this.seed} ${name}`).digest().readUInt32BE() / 2 ** 31;
    const drawn = draw < 1 ? least + (median - least) * draw : median + (most - median) * (draw - 1);
    return this.ms(this.secondsOf?.(name, drawn) ?? drawn);
  }
}
