import { ApplicationFailure } from '@temporalio/common';
import { withPartsRestored, withPartsShared } from '../../../src/model/cluster/shared-parts';

/** Every payload that would be in a history, since the list was last emptied. */
export const recordedPayloads = [];

const MOST_BYTES = 2 * 1024 * 1024;

/** What arrives of a value that Temporal carries as JSON. */
export function carried(value, { isRecorded = true } = {}) {
  if (value === undefined) return undefined;
  const json = JSON.stringify(withPartsShared(value));
  if (json.length > MOST_BYTES) throw new Error(`Temporal refuses a payload of ${json.length} bytes.`);
  if (isRecorded) recordedPayloads.push(json);
  return withPartsRestored(JSON.parse(json));
}

export function carriedFailure(error) {
  if (error.name === 'CancelledFailure') return error;
  const { message, type = error.name, nonRetryable, details, nextRetryDelay } = error;
  recordedPayloads.push(message);
  return ApplicationFailure.create({
    message,
    type,
    nonRetryable,
    details: carried(details),
    nextRetryDelay,
  });
}
