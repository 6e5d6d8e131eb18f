import ms from 'ms';
import { z } from 'zod';

/** How many times faster than the real world a worker can be told to run. */
export const MAX_TIME_SCALE = 1000;

const EXAMPLE = 'must be a duration with a unit, such as 30s, 20m or 1h';

export const duration = z.string({ error: EXAMPLE }).regex(/^\d{1,6}(\.\d+)?(ms|s|m|h|d)$/, EXAMPLE);

export function milliseconds(text: string): number {
  return ms(text as ms.StringValue);
}
