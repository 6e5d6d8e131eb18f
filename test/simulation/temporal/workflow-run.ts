import { randomUUID } from 'node:crypto';
import {
  ApplicationFailure,
  ChildWorkflowFailure,
  TemporalFailure,
  TerminatedFailure,
} from '@temporalio/common';
import { ActivityTask, OUTAGE_POLL_MS, TASK_QUEUE } from './activity-task';
import { carried, carriedFailure } from './payload';
import { CancellationScope, ContinueAsNew, isCancellation } from './workflow-api';

/** A job comes with the events of its command, and of the workflow task that handles it. */
const EVENTS_PER_JOB = 6;
const CONTINUE_SUGGESTED_AT = 4096;

/** One run of a workflow. Its state is its live promises: nothing is replayed. */
export class WorkflowRun {
  readonly runId = randomUUID();
  readonly startTime = new Date();
  readonly conditions = new Set<{ holds; resolve }>();
  readonly memo;
  /** What the runs of one workflow share, across continue-as-new. */
  readonly chain;
  private readonly previousRunId;
  status = 'RUNNING';
  closeTime;
  details;
  private readonly root = new CancellationScope({ workflowRun: this });
  private readonly handlers = new Map();
  private readonly children = new Set<WorkflowRun['chain']>();
  private earlySignals = [];
  private jobs = { signals: [], others: [] };
  private hasTask = false;
  private waitingQueries = [];
  historyLength = 0;

  constructor(
    readonly server,
    readonly type,
    readonly workflowId,
    { args, memo = {}, parent = undefined },
    previous?: WorkflowRun,
  ) {
    this.previousRunId = previous?.runId;
    this.memo = { ...memo };
    this.chain = previous?.chain ?? { firstRunId: this.runId, parent, ...withResolvers() };
    this.chain.latest = this;
    const input = args.map((each) => carried(each));
    this.deliver(() =>
      this.root
        .run(() => server.workflows[type](...input))
        .then(
          (result) => this.close('COMPLETED', { result: carried(result) }),
          (error) => this.endWith(error),
        ),
    );
  }

  get isOpen() {
    return this.status === 'RUNNING';
  }

  info() {
    const { workflowId, runId, startTime, historyLength, chain } = this;
    return {
      ...{ workflowId, runId, startTime, historyLength, parent: chain.parent },
      workflowType: this.type,
      taskQueue: TASK_QUEUE,
      firstExecutionRunId: chain.firstRunId,
      originalExecutionRunId: runId,
      continuedFromExecutionRunId: this.previousRunId,
      historySize: 0,
      continueAsNewSuggested: historyLength >= CONTINUE_SUGGESTED_AT,
      typedSearchAttributes: new Map(),
    };
  }

  /** Queues a job for the next workflow task. All that arrive before that task are handled together. */
  deliver(job, queue = this.jobs.others) {
    if (!this.isOpen) return;
    queue.push(job);
    if (this.hasTask) return;
    this.hasTask = true;
    this.server.clock.after(this.server.clock.latency(), () => this.runTask(), null);
  }

  /** Called whenever the workflow's code has come to rest. Returns whether that has given it more to do. */
  checkConditions() {
    const due = this.isOpen ? this.root.enter(() => [...this.conditions].filter(({ holds }) => holds())) : [];
    for (const { resolve } of due) resolve();
    if (due.length > 0 || this.hasTask) return due.length > 0;
    const queries = this.waitingQueries.splice(0);
    for (const answer of queries) answer();
    return queries.length > 0;
  }

  setHandler(name, handler) {
    this.handlers.set(name, handler);
    const waiting = this.earlySignals;
    this.earlySignals = [];
    for (const signal of waiting) this.handleSignal(signal);
  }

  setTimer(ms, fire) {
    this.server.count('timer');
    return this.server.clock.after(Math.max(1, ms), () => this.deliver(fire), null);
  }

  /** Returns the function that cancels it. */
  scheduleActivity(name, args, options, outcome) {
    const task = new ActivityTask(
      this,
      name,
      args.map((each) => carried(each)),
      options,
      outcome,
    );
    return () => task.cancel();
  }

  /** Returns the function that cancels it. */
  startChild(type, { workflowId, args, memo, parentClosePolicy }, { resolve, reject }, started) {
    const parent = { workflowId: this.workflowId, runId: this.runId };
    let chain;
    try {
      ({ chain } = this.server.start(type, { workflowId, args, memo, parent }));
    } catch (error) {
      this.deliver(() => reject(error));
      return () => undefined;
    }
    this.deliver(started);
    if (parentClosePolicy === 'ABANDON') return () => undefined;
    this.children.add(chain);
    void chain.promise.then(({ result, failure }) => {
      this.children.delete(chain);
      const wrapped =
        failure && new ChildWorkflowFailure('default', { workflowId }, type, undefined, failure);
      this.deliver(() => (wrapped ? reject(wrapped) : resolve(result)));
    });
    return () => chain.latest.cancel();
  }

  signalExternal(workflowId, name, args, { resolve, reject }) {
    const target = this.server.latest.get(workflowId);
    target?.signal(name, args);
    this.deliver(
      target?.isOpen ? resolve : () => reject(ApplicationFailure.create({ message: 'Not found' })),
    );
  }

  signal(name, args) {
    this.server.count('signal');
    const signal = { name, args: args.map((each) => carried(each)) };
    this.deliver(() => this.handleSignal(signal), this.jobs.signals);
  }

  /** As with Temporal, a query sees every signal that came before it. */
  async query(name) {
    this.server.count('query');
    if (this.hasTask && this.isOpen) await new Promise((answer) => this.waitingQueries.push(answer));
    return carried(
      this.root.enter(() => this.handlers.get(name).handle()),
      { isRecorded: false },
    );
  }

  update(name, args) {
    this.server.count('update');
    const input = args.map((each) => carried(each));
    return new Promise((resolve, reject) =>
      this.deliver(() => {
        const { validator, handle } = this.handlers.get(name);
        try {
          validator?.(...input);
          resolve(carried(handle(...input)));
        } catch (error) {
          reject(carriedFailure(error));
        }
      }),
    );
  }

  cancel() {
    this.deliver(() => this.root.cancel());
  }

  terminate() {
    this.close('TERMINATED', { failure: new TerminatedFailure('Terminated') });
  }

  private runTask() {
    if (this.server.isDown(this.workflowId))
      return this.server.clock.after(OUTAGE_POLL_MS, () => this.runTask(), null);
    const jobs = [...this.jobs.signals, ...this.jobs.others];
    this.jobs = { signals: [], others: [] };
    this.hasTask = false;
    this.server.active.add(this);
    if (!this.isOpen) return;
    // Only an operation's history is made to fill early.
    this.historyLength +=
      jobs.length * EVENTS_PER_JOB * (this.handlers.has('progress') ? this.server.historyFactor : 1);
    this.root.enter(() => jobs.forEach((job) => job()));
  }

  private handleSignal(signal) {
    const handler = this.handlers.get(signal.name);
    if (handler) handler.handle(...signal.args);
    else this.earlySignals.push(signal);
  }

  private endWith(error) {
    if (!this.isOpen) return;
    if (error instanceof ContinueAsNew) {
      this.close('CONTINUED_AS_NEW');
      const { server, type, workflowId, memo } = this;
      server.register(new WorkflowRun(server, type, workflowId, { args: error.args, memo }, this));
    } else if (this.root.consideredCancelled && isCancellation(error)) {
      this.close('CANCELLED', { failure: error.cause ?? error });
    } else if (error instanceof TemporalFailure) {
      this.close('FAILED', { failure: error });
    } else {
      // Temporal would retry this workflow task for ever.
      this.server.clock.after(
        0,
        () => {
          throw error;
        },
        null,
      );
    }
  }

  private close(status, ending = undefined) {
    if (!this.isOpen) return;
    this.status = status;
    this.closeTime = new Date();
    this.server.noteClosed(this);
    const { clock } = this.server;
    for (const child of this.children) clock.after(clock.latency(), () => child.latest.terminate(), null);
    if (ending) this.chain.resolve(ending);
  }
}

function withResolvers() {
  let resolve;
  const promise = new Promise((settle) => (resolve = settle));
  return { promise, resolve };
}
