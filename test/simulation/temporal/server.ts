import {
  QueryRejectedError,
  ScheduleAlreadyRunning,
  ScheduleNotFoundError,
  WorkflowFailedError,
  WorkflowUpdateFailedError,
} from '@temporalio/client';
import { WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/common';
import { sleepOn } from '../globals';
import { OUTAGE_POLL_MS } from './activity-task';
import { WorkflowRun } from './workflow-run';

/** As much of Temporal as Slipway uses, in memory and on the virtual clock. */
export class TemporalServer {
  /** By workflow ID. */
  readonly latest = new Map<string, WorkflowRun>();
  /** The runs that have had a task, and whose conditions are still to be checked. */
  readonly active = new Set<WorkflowRun>();
  /** In events, by the type of workflow. */
  readonly longestHistories = {};
  /** What Temporal Cloud would bill, by kind. */
  actions = {};
  worker;
  /** The simulator's. */
  faults;
  private readonly runs = new Map<string, WorkflowRun>();
  private readonly schedules = new Map();

  /** With a `historyFactor` above 1, an operation's history fills that much sooner, and it continues as new. */
  constructor(
    readonly clock,
    readonly workflows,
    readonly historyFactor = 1,
  ) {
    clock.idleHooks.push(() => {
      for (const run of this.active) {
        if (run.checkConditions()) return true;
        this.active.delete(run);
      }
      return false;
    });
  }

  /** The fault's target stands for the shard of the workflows whose IDs have that word. */
  isDown(workflowId) {
    return this.faults?.on('temporal-down', workflowId.replaceAll('/', '-')) !== undefined;
  }

  start(type, options) {
    const { workflowId, workflowIdReusePolicy, workflowIdConflictPolicy } = options;
    const earlier = this.latest.get(workflowId);
    if (workflowIdConflictPolicy === 'TERMINATE_EXISTING') earlier?.terminate();
    if (earlier?.isOpen || (earlier && workflowIdReusePolicy === 'REJECT_DUPLICATE'))
      throw new WorkflowExecutionAlreadyStartedError('Workflow execution already started', workflowId, type);
    return this.register(new WorkflowRun(this, type, workflowId, options));
  }

  count(action) {
    this.actions[action] = (this.actions[action] ?? 0) + 1;
  }

  noteClosed({ type, historyLength }) {
    this.longestHistories[type] = Math.max(this.longestHistories[type] ?? 0, historyLength);
  }

  /** As Temporal does at the end of its retention. */
  forgetRunsClosedBefore(time) {
    for (const runs of [this.runs, this.latest])
      for (const [id, { closeTime }] of runs) if (closeTime < time) runs.delete(id);
  }

  register(run) {
    this.count('workflow');
    this.latest.set(run.workflowId, run);
    this.runs.set(run.runId, run);
    return run;
  }

  client({ queriesOnlyOpen = false } = {}) {
    const { clock } = this;
    const workflow = {
      getHandle: (workflowId, runId = undefined) => ({
        ...this.handleOf(workflowId, runId, queriesOnlyOpen),
        client: workflow,
      }),
      start: async (type, options) => {
        await clock.call(() => void this.start(type, options));
        return workflow.getHandle(options.workflowId);
      },
      // Only the clusters' records are ever listed here.
      list: () => [...this.latest.values()].filter(({ type, isOpen }) => type === 'clusterRecord' && isOpen),
      count: () => clock.call(() => ({ count: 0 })),
      withAbortSignal: (_signal, call) => call(),
    };
    return {
      workflow,
      schedule: {
        create: (options) => clock.call(() => this.createSchedule(options)),
        getHandle: (id) => this.scheduleOf(id),
      },
      options: { namespace: 'default' },
      workflowService: {
        describeNamespace: () => clock.call(() => ({ namespaceInfo: { id: 'simulated' } })),
      },
      withDeadline: (_deadline, call) => call(),
    };
  }

  private handleOf(workflowId, runId, queriesOnlyOpen) {
    const notFound = () => new WorkflowNotFoundError('Workflow not found', workflowId, runId);
    const any = (use) =>
      this.clock.call(async () => {
        // A worker's call fails, and an operator tries again until Temporal is back.
        if (queriesOnlyOpen && this.isDown(workflowId)) throw new Error('Temporal is UNAVAILABLE');
        while (this.isDown(workflowId)) await sleepOn(this.clock, OUTAGE_POLL_MS);
        const run = runId ? this.runs.get(runId) : this.latest.get(workflowId);
        if (!run) throw notFound();
        return use(run);
      });
    const open = (use) => any((run) => (run.isOpen ? use(run) : Promise.reject(notFound())));
    return {
      workflowId,
      signal: (name, ...args) => open((run) => run.signal(name, args)),
      query: (name) =>
        any((run) =>
          queriesOnlyOpen && !run.isOpen ? Promise.reject(new QueryRejectedError(2)) : run.query(name),
        ),
      executeUpdate: (name, { args }) =>
        open((run) =>
          Promise.race([
            run
              .update(name, args)
              .catch((cause) => Promise.reject(new WorkflowUpdateFailedError('Update failed', cause))),
            run.chain.promise.then(() => Promise.reject(notFound())),
          ]),
        ),
      // Temporal accepts the cancellation of a workflow that has closed.
      cancel: () => any((run) => run.cancel()),
      terminate: () => open((run) => run.terminate()),
      describe: () =>
        any(({ type, runId, status, memo, closeTime, chain }) => ({
          ...{ type, runId, memo, closeTime, status: { name: status }, parentExecution: chain.parent },
          raw: { workflowExecutionInfo: { firstRunId: chain.firstRunId } },
        })),
      result: () =>
        any(async ({ chain }) => {
          const { result, failure } = await chain.promise;
          if (failure) throw new WorkflowFailedError('Workflow execution failed', failure, undefined);
          return result;
        }),
    };
  }

  private createSchedule(options) {
    const { scheduleId } = options;
    if (this.schedules.has(scheduleId))
      throw new ScheduleAlreadyRunning('Schedule already exists', scheduleId);
    this.setSchedule({ ...options, state: { paused: false } });
  }

  /** It skips a turn while its last workflow is open. */
  private setSchedule(schedule) {
    const { scheduleId, spec, action, state } = schedule;
    const fire = () => {
      if (this.schedules.get(scheduleId) !== schedule) return;
      if (!state.paused && !this.latest.get(action.workflowId)?.isOpen) {
        this.count('schedule');
        this.start(action.workflowType, action);
      }
      this.clock.after(spec.intervals[0].every, fire, null);
    };
    this.schedules.set(scheduleId, schedule);
    this.clock.after(spec.intervals[0].every, fire, null);
  }

  private scheduleOf(scheduleId) {
    const found = (use) =>
      this.clock.call(() => {
        if (!this.schedules.has(scheduleId))
          throw new ScheduleNotFoundError('Schedule not found', scheduleId);
        return use(this.schedules.get(scheduleId));
      });
    return {
      describe: () => found((schedule) => schedule),
      update: (change) => found((schedule) => this.setSchedule(change(schedule))),
      pause: () => found(({ state }) => void (state.paused = true)),
      unpause: () => found(({ state }) => void (state.paused = false)),
      delete: () => found(() => void this.schedules.delete(scheduleId)),
    };
  }
}
