import { setTimeout as sleep } from 'node:timers/promises';
import type { PipelinePolicy, PipelineRequest, PipelineResponse } from '@azure/core-rest-pipeline';
import pLimit from 'p-limit';

/**
 * The refill rates of Azure's token buckets, for each subscription and principal.
 * @see https://learn.microsoft.com/en-us/azure/azure-resource-manager/management/request-limits-and-throttling
 */
const PER_SECOND = { reads: 25, writes: 10, deletes: 10 };

/**
 * Compute allows a subscription far fewer lists of VMs, and each page counts as one.
 * @see https://learn.microsoft.com/en-us/azure/virtual-machines/compute-throttling-limits
 */
const VM_LIST_PAGES_PER_SECOND = 5;

/** Tokens to leave unused, for other workers and for responses that arrive out of order. */
const RESERVE = 40;
/** The size of Azure's smallest bucket, so every bucket holds at least this many tokens after being idle. */
const FULL = 200;

/** Estimates the tokens left in one of Azure's buckets, from the last response. */
class Bucket {
  private tokens = FULL;
  private countedAt = Date.now();
  private unanswered = 0;
  private readonly inTurn = pLimit(1);

  constructor(
    /** The header that says what is left. If it lists several limits, the one with the least left counts. */
    private readonly header: string,
    private readonly perMs: number,
  ) {}

  async spend(send: () => Promise<PipelineResponse>, signal?: AbortSignal): Promise<PipelineResponse> {
    await this.inTurn(async () => {
      while (this.refilled() < RESERVE)
        await sleep(Math.ceil((RESERVE - this.tokens) / this.perMs), undefined, { signal });
      this.tokens -= 1;
      this.unanswered += 1;
    });
    const response = await send().finally(() => (this.unanswered -= 1));
    const counts = response.headers.get(this.header)?.match(/(?<=^|;)\d+(?=,|$)/g);
    if (counts) {
      this.tokens = Math.min(...counts.map(Number)) - this.unanswered;
      this.countedAt = Date.now();
    }
    return response;
  }

  private refilled(): number {
    const now = Date.now();
    if (this.tokens < FULL) this.tokens = Math.min(FULL, this.tokens + (now - this.countedAt) * this.perMs);
    this.countedAt = now;
    return this.tokens;
  }
}

export function kindOf({ method }: PipelineRequest): keyof typeof PER_SECOND {
  return method === 'GET' ? 'reads' : method === 'DELETE' ? 'deletes' : 'writes';
}

function isVmList({ url }: PipelineRequest): boolean {
  return new URL(url).pathname.toLowerCase().endsWith('/microsoft.compute/virtualmachines');
}

/**
 * Slows requests to Azure's refill rate just before Azure would throttle them. A list that loses a page starts again
 * from its first, so the lists of a large cluster might otherwise never end.
 */
export function pacing(timeScale: number): PipelinePolicy {
  const bucketOf = (kind: keyof typeof PER_SECOND): Bucket =>
    new Bucket(`x-ms-ratelimit-remaining-subscription-${kind}`, (PER_SECOND[kind] * timeScale) / 1000);
  const buckets = { reads: bucketOf('reads'), writes: bucketOf('writes'), deletes: bucketOf('deletes') };
  const vmLists = new Bucket(
    'x-ms-ratelimit-remaining-resource',
    (VM_LIST_PAGES_PER_SECOND * timeScale) / 1000,
  );
  return {
    name: 'pacing',
    sendRequest(request, next) {
      const signal = request.abortSignal as AbortSignal;
      const send = (): Promise<PipelineResponse> =>
        buckets[kindOf(request)].spend(() => next(request), signal);
      return isVmList(request) ? vmLists.spend(send, signal) : send();
    },
  };
}

/**
 * Azure limits reads, writes and deletes separately, and each resource provider has its own limits.
 * @see https://learn.microsoft.com/en-us/azure/azure-resource-manager/management/request-limits-and-throttling
 */
function budgetOf(request: PipelineRequest): string {
  return `${/\/providers\/([^/]+)/i.exec(request.url)?.[1]?.toLowerCase()} ${kindOf(request)}`;
}

/** The VM that a request is about, or the operation that it polls. */
function resourceOf({ url }: PipelineRequest): string {
  return new URL(url).pathname.toLowerCase().split('/', 9).join('/');
}

/**
 * Compute lists what is left of each limit, as in `Microsoft.Compute/UpdateVMResource;0`.
 * @see https://learn.microsoft.com/en-us/azure/virtual-machines/compute-throttling-limits
 */
function isLimitOfOneResource({ headers }: PipelineResponse): boolean {
  const spent = headers.get('x-ms-ratelimit-remaining-resource')?.match(/\w+(?=;0\b)/g) ?? [];
  return spent.length > 0 && spent.every((limit) => limit.endsWith('Resource'));
}

/**
 * Once Azure throttles a request, delays all requests of that kind until its Retry-After has passed. An earlier
 * request would be refused too, and count against the limit.
 * @see https://learn.microsoft.com/en-us/azure/azure-resource-manager/management/request-limits-and-throttling#error-code
 */
export function sharedRetryAfter(): PipelinePolicy {
  const heldUntil = new Map<string, number>();
  return {
    name: 'sharedRetryAfter',
    async sendRequest(request, next) {
      const budget = budgetOf(request);
      const ofResource = `${budget} ${resourceOf(request)}`;
      const remaining = (): number =>
        Math.max(heldUntil.get(budget) ?? 0, heldUntil.get(ofResource) ?? 0) - Date.now();
      while (remaining() > 0)
        await sleep(remaining(), undefined, { signal: request.abortSignal as AbortSignal });

      const response = await next(request);
      const waitMs = Number(response.headers.get('retry-after')) * 1000;
      // The network provider also answers 429 when a single resource is busy, which is not throttling.
      // https://learn.microsoft.com/en-us/azure/azure-resource-manager/management/request-limits-and-throttling#error-code
      const isThrottle = response.status === 429 && !response.bodyAsText?.includes('RetryableError');
      if (!isThrottle || !waitMs) return response;
      for (const [key, until] of heldUntil) if (until < Date.now()) heldUntil.delete(key);
      const held = isLimitOfOneResource(response) ? ofResource : budget;
      heldUntil.set(held, Math.max(heldUntil.get(held) ?? 0, Date.now() + waitMs));
      return response;
    },
  };
}
