import { z } from 'zod';
import { duration } from './duration';
import { numeric } from './parse';

const AMOUNT = 'must be a number of nodes, or a percentage such as 33%';
const amount = z.union([numeric(z.int().min(0)), z.string().regex(/^(100|\d{1,2})%$/, AMOUNT)], {
  error: AMOUNT,
});
export type Amount = z.output<typeof amount>;

const waits = {
  drainTimeout: duration.default('20m'),
  readyTimeout: duration.default('10m'),
  soak: duration.default('30s'),
};

/** Percentages round up, so that one above zero always allows a node. */
export function nodesIn(share: Amount, poolSize: number): number {
  return typeof share === 'number' ? share : Math.ceil((parseInt(share) * poolSize) / 100);
}

function isZero(share: Amount): boolean {
  return nodesIn(share, 1) === 0;
}

export const poolRollout = z
  .strictObject({ maxSurge: amount.default(1), maxUnavailable: amount.optional(), ...waits })
  .transform((rollout) => ({
    ...rollout,
    maxUnavailable: rollout.maxUnavailable ?? (isZero(rollout.maxSurge) ? 1 : 0),
  }))
  .refine((rollout) => !isZero(rollout.maxSurge) || !isZero(rollout.maxUnavailable), {
    message: 'maxSurge and maxUnavailable cannot both be 0, or no node could ever be replaced',
  })
  .prefault({});

export const masterRollout = z
  .strictObject({
    maxSurge: numeric(z.literal([0, 1], 'must be 0 or 1: masters are replaced one at a time')).default(1),
    ...waits,
  })
  .prefault({});

export type Rollout = z.output<typeof poolRollout>;
