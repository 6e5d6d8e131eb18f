import { asyncLocalStorage } from '@temporalio/activity';
import { Heap } from 'heap-js';

const realImmediate = setImmediate;

/** Node drains all promises between two immediates, so one turn of its event loop can take this many steps. */
const STEPS_PER_TURN = 100;

/** A blocked operation keeps trying for ever, so a test that waits for its result would never end. Long tests set 25,000. */
const MOST_TIMERS = 100_000;

/** A worker's process. While it is stopped, none of its timers fires and no reply reaches it. */
export class Process {
  state: 'running' | 'frozen' | 'dead' = 'running';
  readonly parked = [];
}

/** The same seed gives the same numbers, from 0 up to 1 (mulberry32). */
export function seededRandom(seed) {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let bits = Math.imul(state ^ (state >>> 15), state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** Virtual time. It jumps to the next timer whenever nothing else is left to run. */
export class Clock {
  readonly random;
  /** Asked before time moves on. One that returns true has given some code more to do. */
  readonly idleHooks = [];
  private readonly timers = new Heap<{ at; order; run; owner }>((a, b) => a.at - b.at || a.order - b.order);
  private order = 0;
  private realWork;
  private isStopped = false;

  constructor(
    public now,
    seed,
    private readonly mostTimers = MOST_TIMERS,
  ) {
    this.random = seededRandom(seed);
  }

  /** Returns a function that cancels the timer. By default it belongs to the process of the activity that sets it. */
  after(ms, run, owner = this.currentProcess()) {
    const timer = { at: this.now + Math.max(0, Math.ceil(ms) || 0), order: this.order++, run, owner };
    this.timers.push(timer);
    return () => void (timer.run = undefined);
  }

  currentProcess() {
    return asyncLocalStorage.getStore()?.process ?? null;
  }

  /** Most messages are quick, and a few are slow enough to be overtaken by several others. */
  latency() {
    const draw = this.random();
    return draw < 0.97 ? 1 + 20 * draw : 400 * this.random();
  }

  /** A remote call. `serve` runs at once, outside the caller's process, and its answer takes time to come back. */
  call(serve) {
    const activity = asyncLocalStorage.getStore();
    return new Promise((resolve, reject) => {
      if (activity?.process?.state === 'dead') return;
      const reply = (settle) => (value) =>
        this.after(this.latency(), () => settle(value), activity?.process ?? null);
      asyncLocalStorage.run({ caller: activity }, async () => serve()).then(reply(resolve), reply(reject));
    });
  }

  thaw(process) {
    process.state = 'running';
    for (const { run } of process.parked.splice(0)) if (run) this.after(0, run, process);
  }

  /** For work in Node's thread pool. Time stands still meanwhile, and results come in the order of the calls. */
  inRealTime(work) {
    const ended = Promise.allSettled([this.realWork, work]);
    this.realWork = ended;
    void ended.then(() => this.realWork === ended && (this.realWork = undefined));
    return new Promise((resolve) => this.after(0, () => resolve(work)));
  }

  /** Lets time pass until `stop` is called. It rejects if a timer throws, or if there is none left. */
  run() {
    return new Promise((_resolve, reject) => {
      const step = () => {
        if (this.isStopped || this.realWork || this.idleHooks.some((hook) => hook())) return;
        try {
          this.fireNext();
        } catch (error) {
          this.stop();
          reject(error);
        }
      };
      const turn = async () => {
        await this.realWork;
        if (this.isStopped) return;
        for (let steps = 0; steps < STEPS_PER_TURN; steps++) realImmediate(step);
        realImmediate(turn);
      };
      void turn();
    });
  }

  stop() {
    this.isStopped = true;
  }

  private fireNext() {
    if (this.order > this.mostTimers)
      throw new Error(`The test has not ended after ${this.mostTimers} timers.`);
    for (let timer = this.timers.pop(); timer; timer = this.timers.pop()) {
      if (!timer.run) continue;
      this.now = timer.at;
      if (!timer.owner || timer.owner.state === 'running') return void timer.run();
      timer.owner.parked.push(timer);
    }
    throw new Error('Everything waits, and no timer is set.');
  }
}
