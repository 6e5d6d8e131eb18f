import { setTimeout as sleep } from 'node:timers/promises';

interface Lane<T> {
  /** The next read, which has callers waiting but has not started. */
  upcoming?: Promise<T>;
  /** Resolves when the next read may start. */
  free: Promise<void>;
}

/** Lets many callers share one read. Each gets a read that started after its call, so none sees stale state. */
export class SharedReads<T> {
  private readonly lanes = new Map<string, Lane<T>>();

  /** How many keys are being read. */
  get inUse(): number {
    return this.lanes.size;
  }

  /** `restAfter` returns the pause before the next read. It gets the last result, or undefined after a failure. */
  next(key: string, read: () => Promise<T>, restAfter?: (result?: T) => number): Promise<T> {
    const lane = this.lanes.get(key) ?? { free: Promise.resolve() };
    this.lanes.set(key, lane);
    if (lane.upcoming) return lane.upcoming;

    const upcoming = lane.free.then(() => {
      lane.upcoming = undefined;
      return read();
    });
    lane.upcoming = upcoming;
    lane.free = upcoming
      .catch(() => undefined)
      .then(async (result) => {
        if (restAfter) await sleep(restAfter(result), undefined, { ref: false });
        if (!lane.upcoming) this.lanes.delete(key);
      });
    return upcoming;
  }
}

/** Shares a read among callers that can use a result of some age. A read that fails is not kept. */
export class RecentReads<T> {
  private readonly reads = new Map<string, { began: number; result: Promise<T> }>();

  get(key: string, maxAgeMs: number, read: () => Promise<T>): Promise<T> {
    const known = this.reads.get(key);
    return known && Date.now() - known.began < maxAgeMs ? known.result : this.remember(key, read());
  }

  remember(key: string, result: Promise<T>): Promise<T> {
    this.reads.set(key, { began: Date.now(), result });
    result.catch(() => this.forget(key));
    return result;
  }

  forget(key: string): void {
    this.reads.delete(key);
  }
}

export const CONCURRENT_READS = 10;

/** For work on every host of a cluster. */
export const CONCURRENT_HOSTS = 10;

/** For a quick call to every host, where a silent one holds its turn until its connection times out. */
export const CONCURRENT_PROBES = 50;

export const CONCURRENT_WRITES = 10;
