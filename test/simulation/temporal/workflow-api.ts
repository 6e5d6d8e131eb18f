// Stands in for `@temporalio/workflow`, so that the real workflows run in this process, on the virtual clock.
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { CancelledFailure } from '@temporalio/common';
import { msToNumber } from '@temporalio/common/lib/time';

export {
  ActivityCancellationType,
  ApplicationFailure,
  CancelledFailure,
  TemporalFailure,
  TimeoutFailure,
} from '@temporalio/common';

const scopes = new AsyncLocalStorage<CancellationScope>();
const currentRun = () => scopes.getStore().workflowRun;

export class CancellationScope {
  readonly workflowRun;
  readonly cancellable;
  private isRequested = false;
  private readonly listeners = new Set<(failure) => void>();

  constructor({ cancellable = true, workflowRun = undefined } = {}) {
    const parent = workflowRun ? undefined : scopes.getStore();
    this.cancellable = cancellable;
    this.workflowRun = workflowRun ?? parent.workflowRun;
    this.isRequested = parent?.consideredCancelled ?? false;
    parent?.onCancel(() => this.cancel());
  }

  static current() {
    return scopes.getStore();
  }

  static nonCancellable(work) {
    return new CancellationScope({ cancellable: false }).run(work);
  }

  get consideredCancelled() {
    return this.isRequested && this.cancellable;
  }

  run(work) {
    return scopes.run(this, async () => work());
  }

  /** As `run`, for code that must return or throw at once. */
  enter(work) {
    return scopes.run(this, work);
  }

  cancel() {
    if (this.isRequested) return;
    this.isRequested = true;
    for (const listener of this.listeners) queueMicrotask(() => listener(cancelled()));
  }

  /** Returns a function that removes the listener. */
  onCancel(listener) {
    if (this.cancellable) this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

const cancelled = () => new CancelledFailure('Cancellation scope cancelled');

/** `begin` starts something, and returns what to do when its scope is cancelled. */
function cancellably(begin) {
  const scope = scopes.getStore();
  if (scope.consideredCancelled) return Promise.reject(cancelled());
  let stopListening;
  return new Promise((resolve, reject) => {
    stopListening = scope.onCancel(begin(resolve, reject));
  }).finally(() => stopListening());
}

export class ContinueAsNew extends Error {
  constructor(readonly args) {
    super('Workflow continued as new');
  }
}

export function isCancellation(error) {
  const isWrapper = ['ActivityFailure', 'ChildWorkflowFailure'].includes(error?.name);
  return (isWrapper ? error.cause : error) instanceof CancelledFailure;
}

export const continueAsNew = (...args) => Promise.reject(new ContinueAsNew(args));
export const workflowInfo = () => currentRun().info();
export const uuid4 = () => randomUUID();
export const allHandlersFinished = () => true;
export const patched = () => true;
export const upsertMemo = (memo) => void Object.assign(currentRun().memo, memo);
export const upsertSearchAttributes = () => undefined;
export const setCurrentDetails = (details) => void (currentRun().details = details);
export const log = { debug() {}, info() {}, warn() {}, error() {} };

const define = (name) => ({ name });
export { define as defineQuery, define as defineSignal, define as defineUpdate };

export function setHandler({ name }, handle, { validator = undefined } = {}) {
  currentRun().setHandler(name, { handle, validator });
}

export function sleep(duration) {
  const run = currentRun();
  return cancellably((resolve, reject) => {
    const cancel = run.setTimer(msToNumber(duration), resolve);
    return (failure) => {
      cancel();
      reject(failure);
    };
  });
}

export function condition(holds, timeout = undefined) {
  const run = currentRun();
  return cancellably((resolve, reject) => {
    const cancelTimer =
      timeout === undefined ? undefined : run.setTimer(msToNumber(timeout), () => end(resolve, false));
    const end = (settle, value) => {
      run.conditions.delete(waiter);
      cancelTimer?.();
      settle(value);
    };
    const waiter = { holds, resolve: () => end(resolve, true) };
    run.conditions.add(waiter);
    return (failure) => end(reject, failure);
  });
}

export function scheduleActivity(name, args, options) {
  const run = currentRun();
  return cancellably((resolve, reject) =>
    run.scheduleActivity(name, args, { ...options }, { resolve, reject }),
  );
}

export function proxyActivities(options) {
  return new Proxy(
    {},
    {
      get:
        (_, name) =>
        (...args) =>
          scheduleActivity(name, args, options),
    },
  );
}

export function startChild(workflow, options) {
  const run = currentRun();
  return new Promise((started, notStarted) => {
    const result = cancellably((resolve, reject) =>
      run.startChild(workflow.name, options, { resolve, reject }, () => started({ result: () => result })),
    );
    result.catch(notStarted);
  });
}

export async function executeChild(workflow, options) {
  return (await startChild(workflow, options)).result();
}

export function getExternalWorkflowHandle(workflowId) {
  const run = currentRun();
  return {
    signal: ({ name }, ...args) =>
      cancellably((resolve, reject) => {
        run.signalExternal(workflowId, name, args, { resolve, reject });
        return () => undefined;
      }),
  };
}
