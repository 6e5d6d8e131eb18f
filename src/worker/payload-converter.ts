import { defaultPayloadConverter } from '@temporalio/common';
import type { Payload, PayloadConverter } from '@temporalio/common';
import { withPartsRestored, withPartsShared } from '../model/cluster/shared-parts';
import { UNDECODABLE } from '../model/operation/handler-names';

/** Temporal loads this by its path, in the worker and in the workflows' sandbox. Its payloads are plain JSON. */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(withPartsShared(value)),
  fromPayload<T>(payload: Payload): T {
    try {
      return withPartsRestored(defaultPayloadConverter.fromPayload<T>(payload));
    } catch {
      // Throwing would fail every task of the workflow that was sent this, so that even a cancellation had no effect.
      return UNDECODABLE as T;
    }
  },
};
