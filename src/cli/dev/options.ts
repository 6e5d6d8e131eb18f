import type { Command } from 'commander';
import { MAX_TIME_SCALE } from '../../model/common/schema-fields';
import { wholeNumber } from '../arguments';
import { withPortOptions } from '../local/ports';
import type { PortOptions } from '../local/ports';

export interface StackOptions extends PortOptions {
  timeScale: number;
  seed: number;
}

export function withStackOptions(command: Command, timeScale: number): Command {
  return withPortOptions(command)
    .option(
      '--time-scale <factor>',
      'how many times faster than real time it runs',
      wholeNumber(1, MAX_TIME_SCALE),
      timeScale,
    )
    .option('--seed <number>', 'chooses the spread of step times', wholeNumber(), 0);
}
