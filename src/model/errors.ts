import type { Setback } from './gate';

export const ERROR_CODES = [
  'InvalidInput',
  'ClusterNotFound',
  'ClusterExists',
  'ClusterBusy',
  'LeaseLost',
  'NotOwner',
  'InvalidRequest',
  'Cancelled',
  'Failed',
] as const;
export type ErrorCode = (typeof ERROR_CODES)[number];

/** An error that trying again will not mend. Its code is the failure's type in Temporal. */
export class SlipwayError extends Error {
  override readonly name = 'SlipwayError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export const BLOCKED = 'Blocked';

/** A person is needed. The operation shows the obstacle and keeps checking. */
export class Blocked extends Error {
  override readonly name = BLOCKED;

  constructor(readonly obstacle: Setback) {
    super(`${obstacle.reason} ${obstacle.remedy}`);
  }
}

export function isErrorCode(type: unknown): type is ErrorCode {
  return ERROR_CODES.some((code) => code === type);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
