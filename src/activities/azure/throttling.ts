import { setTimeout as sleep } from 'node:timers/promises';
import type { PipelinePolicy, PipelineRequest } from '@azure/core-rest-pipeline';
import { kindOf } from './pacing';

/** Azure counts reads, writes and deletes apart, and so does each provider. */
function budgetOf(request: PipelineRequest): string {
  return `${/\/providers\/([^/]+)/i.exec(request.url)?.[1]?.toLowerCase()} ${kindOf(request)}`;
}

/** Once Azure throttles one request, holds back all of its kind: each early one would count against the limit. */
export function sharedRetryAfter(): PipelinePolicy {
  const heldUntil = new Map<string, number>();
  return {
    name: 'sharedRetryAfter',
    async sendRequest(request, next) {
      const budget = budgetOf(request);
      const remaining = (): number => (heldUntil.get(budget) ?? 0) - Date.now();
      while (remaining() > 0)
        await sleep(remaining(), undefined, { signal: request.abortSignal as AbortSignal });

      const response = await next(request);
      const waitMs = Number(response.headers.get('retry-after')) * 1000;
      // Network also answers 429 for one busy object, which says nothing of the others.
      const isThrottle = response.status === 429 && !response.bodyAsText?.includes('RetryableError');
      if (isThrottle && waitMs > remaining()) heldUntil.set(budget, Date.now() + waitMs);
      return response;
    },
  };
}
