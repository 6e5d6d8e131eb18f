import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowHandle } from '@temporalio/client';
import { forceInput } from '../model/changes/requests';
import type { ForceInput } from '../model/changes/requests';
import { parse } from '../model/common/parse';
import { approveInput, fleetScope } from '../model/fleet/schema';
import type { ApproveInput, FleetScope } from '../model/fleet/schema';
import type { FleetProgress, FleetResult } from '../model/fleet/state';
import { QUERIES, SIGNALS } from '../model/operation/handler-names';
import type { OperationResult, Progress } from '../model/operation/progress';
import { isOutage, whyUnanswered } from './connection';
import { resultOf } from './failures';

const OUTAGE_PAUSE_MS = 1000;

/** A handle on a running or finished workflow. The workflow continues whether or not anyone holds a handle. */
export abstract class RunHandle<Result, Shown> {
  /** @param url Its page in Temporal's UI. */
  constructor(
    protected readonly workflow: WorkflowHandle,
    readonly url: string,
    private readonly closing: AbortSignal,
    private readonly taskQueue: string,
  ) {}

  get workflowId(): string {
    return this.workflow.workflowId;
  }

  /** Waits for the end, through any outage of Temporal. Throws a `SlipwayError` if the operation failed or was cancelled. */
  async result(): Promise<Result> {
    // Temporal's client leaks a listener on the abort signal for each call, so give it a short-lived signal.
    const waiting = new AbortController();
    setMaxListeners(0, waiting.signal);
    const stop = (): void => waiting.abort();
    this.closing.addEventListener('abort', stop);
    try {
      for (;;) {
        try {
          return await this.workflow.client.withAbortSignal(waiting.signal, () => resultOf(this.workflow));
        } catch (error) {
          if (!isOutage(error)) throw error;
          await sleep(OUTAGE_PAUSE_MS, undefined, waiting);
        }
      }
    } finally {
      this.closing.removeEventListener('abort', stop);
    }
  }

  progress(): Promise<Shown> {
    return this.workflow.query<Shown>(QUERIES.progress);
  }

  /** Finds out why `progress` gets no answer: Temporal is down, no worker runs, or the workers are slow. */
  whySilent(): Promise<string> {
    return whyUnanswered(this.workflow.client, this.taskQueue);
  }

  /** No new create, drain or delete begins. Steps under way finish. */
  pause(): Promise<void> {
    return this.workflow.signal(SIGNALS.pause);
  }

  /** Ends a pause. When blocked, tries again now. */
  resume(): Promise<void> {
    return this.workflow.signal(SIGNALS.resume);
  }

  /** Finishes what cannot be undone, and undoes the rest. `result` settles when that is complete. */
  async cancel(): Promise<void> {
    await this.workflow.cancel();
  }
}

export class OperationHandle extends RunHandle<OperationResult, Progress> {
  /** Overrides what currently blocks the run, where that is safe for etcd. */
  async force(input: ForceInput = {}): Promise<void> {
    await this.workflow.signal(SIGNALS.force, parse(forceInput, input, 'The force'));
  }
}

/** A handle on a fleet's upgrade. `pause`, `resume` and `cancel` also reach the clusters' running upgrades. */
export class FleetHandle extends RunHandle<FleetResult, FleetProgress> {
  /** Also restarts the upgrades that have failed, or a cancelled upgrade if its cluster is named. */
  override async resume(input: FleetScope = {}): Promise<void> {
    await this.workflow.signal(SIGNALS.resume, parse(fleetScope, input, 'The resume'));
  }

  /** Approves the stage that is waiting for approval, or a named stage in advance. */
  async approve(input: ApproveInput = {}): Promise<void> {
    await this.workflow.signal(SIGNALS.approve, parse(approveInput, input, 'The approval'));
  }

  /** Ends a soak or a wait for health, or goes on without the clusters that have failed. */
  async force(input: FleetScope = {}): Promise<void> {
    await this.workflow.signal(SIGNALS.force, parse(fleetScope, input, 'The force'));
  }
}
