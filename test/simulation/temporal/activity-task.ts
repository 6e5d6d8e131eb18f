import { ActivityFailure, CancelledFailure, TimeoutFailure } from '@temporalio/common';
import { msToNumber } from '@temporalio/common/lib/time';
import { carried, carriedFailure } from './payload';

export const TASK_QUEUE = 'slipway';
export const OUTAGE_POLL_MS = 5000;

/** One activity, through all of its attempts. */
export class ActivityTask {
  /** The attempt that Temporal waits for, if one has begun. */
  private current;
  private attempts = 0;
  private isCancelRequested = false;
  private isOver = false;

  constructor(
    private readonly run,
    readonly name,
    private readonly args,
    private readonly options,
    private readonly outcome,
  ) {
    const { clock } = run.server;
    const { taskQueue = TASK_QUEUE, scheduleToStartTimeout, scheduleToCloseTimeout } = options;
    const limit = scheduleToStartTimeout ?? scheduleToCloseTimeout;
    if (taskQueue === TASK_QUEUE) clock.after(clock.latency(), () => this.attempt());
    else if (limit)
      clock.after(msToNumber(limit), () =>
        this.fail(new TimeoutFailure('Timed out', undefined, 'SCHEDULE_TO_START')),
      );
  }

  cancel() {
    this.isCancelRequested = true;
    if (!this.current || this.options.cancellationType !== 'WAIT_CANCELLATION_COMPLETED')
      this.fail(new CancelledFailure('Activity cancelled'));
  }

  private attempt() {
    const { run, options } = this;
    const { clock, worker } = run.server;
    if (this.isOver || !run.isOpen) return;
    if (run.server.isDown(run.workflowId)) return clock.after(OUTAGE_POLL_MS, () => this.attempt(), null);
    const heartbeatTimeoutMs = options.heartbeatTimeout && msToNumber(options.heartbeatTimeout);
    run.server.count('activity');
    const cancellation = new AbortController();
    let lastBeat = clock.now;
    const attempt = {
      name: this.name,
      args: this.args.map((each) => carried(each)),
      info: {
        attempt: ++this.attempts,
        heartbeatTimeoutMs,
        currentAttemptScheduledTimestampMs: clock.now,
        taskQueue: TASK_QUEUE,
        namespace: 'default',
        workflowExecution: { workflowId: run.workflowId, runId: run.runId },
      },
      cancellationSignal: cancellation.signal,
      // As with Temporal, an activity learns only from a heartbeat that it is no longer wanted.
      heartbeat: () => {
        if (run.server.isDown(run.workflowId)) return attempt.fallSilent();
        run.server.count('heartbeat');
        lastBeat = clock.now;
        if (this.isCancelRequested || this.current !== attempt || !run.isOpen)
          cancellation.abort(new CancelledFailure('CANCELLED'));
      },
      /** Its worker has died or is frozen, so its heartbeat may time out. */
      fallSilent: () => {
        const since = lastBeat;
        const timeOut = () =>
          lastBeat === since &&
          this.retry(attempt, new TimeoutFailure('Heartbeat timeout', undefined, 'HEARTBEAT'));
        const limitMs = heartbeatTimeoutMs ?? msToNumber(options.startToCloseTimeout ?? 0);
        clock.after(since + limitMs - clock.now, timeOut, null);
      },
    };
    this.current = attempt;
    worker.execute(attempt).then(
      (result) => this.current === attempt && this.end(this.outcome.resolve, carried(result)),
      (error) => this.retry(attempt, carriedFailure(error)),
    );
  }

  private retry(attempt, failure) {
    if (this.current !== attempt) return;
    this.current = undefined;
    const {
      maximumAttempts = Infinity,
      initialInterval = 1000,
      maximumInterval = 100 * initialInterval,
    } = this.options.retry ?? {};
    if (failure.nonRetryable || this.isCancelRequested || this.attempts >= maximumAttempts)
      return this.fail(failure);
    const backOff = Math.min(maximumInterval, initialInterval * 2 ** (this.attempts - 1));
    this.run.server.clock.after(failure.nextRetryDelay ?? backOff, () => this.attempt());
  }

  private fail(cause) {
    this.end(
      this.outcome.reject,
      new ActivityFailure('Activity task failed', this.name, '1', undefined, '', cause),
    );
  }

  private end(settle, value) {
    if (this.isOver) return;
    this.isOver = true;
    this.current = undefined;
    this.run.deliver(() => settle(value));
  }
}
