import { setMaxListeners } from 'node:events';
import type { WorkflowHandle } from '@temporalio/client';
import { QUERIES, SIGNALS } from '../model/handler-names';
import { forceInput } from '../model/messages';
import type { ForceInput } from '../model/messages';
import { parse } from '../model/parse';
import type { OperationResult, Progress } from '../model/progress';
import { resultOf } from './failures';

/** A running or finished operation. It goes on whether or not anyone holds this. */
export class OperationHandle {
  /** @param url Its page in Temporal's UI. */
  constructor(
    private readonly workflow: WorkflowHandle,
    readonly url: string,
    private readonly closing: AbortSignal,
  ) {}

  get workflowId(): string {
    return this.workflow.workflowId;
  }

  /** Waits for the end. Throws a `SlipwayError` if the operation failed or was cancelled. */
  async result(): Promise<OperationResult> {
    // Temporal's client leaves a listener on the signal for each call, so it gets one that lasts only this long.
    const waiting = new AbortController();
    setMaxListeners(0, waiting.signal);
    const stop = (): void => waiting.abort();
    this.closing.addEventListener('abort', stop);
    try {
      return await this.workflow.client.withAbortSignal(waiting.signal, () => resultOf(this.workflow));
    } finally {
      this.closing.removeEventListener('abort', stop);
    }
  }

  progress(): Promise<Progress> {
    return this.workflow.query<Progress>(QUERIES.progress);
  }

  /** No new create, drain or delete begins. Steps under way finish. */
  pause(): Promise<void> {
    return this.workflow.signal(SIGNALS.pause);
  }

  /** Ends a pause. When blocked, tries again now. */
  resume(): Promise<void> {
    return this.workflow.signal(SIGNALS.resume);
  }

  /** Overrides what holds the run now, where that is safe for etcd. */
  async force(input: ForceInput = {}): Promise<void> {
    await this.workflow.signal(SIGNALS.force, parse(forceInput, input, 'The force'));
  }

  /** Finishes what cannot be undone and undoes the rest. `result` tells when that is over. */
  async cancel(): Promise<void> {
    await this.workflow.cancel();
  }
}
