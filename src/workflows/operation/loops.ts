import { CancellationScope, condition, TemporalFailure } from '@temporalio/workflow';
import { runningTasks } from '../../model/operation/node-tasks';
import { SERVE_REQUESTS } from '../../model/planner/intent';
import type { Intent } from '../../model/planner/intent';
import { traitsOfStep } from '../../model/planner/traits';
import { driveLoop } from './loop-driver';
import type { LoopHost } from './loop-driver';

/**
 * Keeps one reconcile loop running at a time. A stage's own loop also plans the open requests. During any other
 * stage, such as the wait for a window, a loop in the background plans just those.
 */
export class Loops {
  /** While above 0, the background loop stands back. */
  private claims = 0;
  private isServing = false;

  constructor(private readonly host: LoopHost) {}

  async serveInBackground(): Promise<void> {
    const { state } = this.host.controls;
    try {
      for (;;) {
        await condition(() => this.claims === 0 && state.hasRequests === true);
        if (this.claims > 0) continue;
        this.isServing = true;
        await driveLoop(this.host, SERVE_REQUESTS, () => this.claims > 0).finally(
          () => (this.isServing = false),
        );
      }
    } catch (error) {
      // The runbook meets a cancellation or a lost lease by itself.
      if (!(error instanceof TemporalFailure)) throw error;
    }
  }

  drive(intent: Intent): Promise<void> {
    return this.alone(() => driveLoop(this.host, intent));
  }

  /** Runs `work` at a moment when no node is being made for a request, as one that changes templates must. */
  async betweenRequests<T>(work: () => Promise<T>): Promise<T> {
    const { state } = this.host.controls;
    state.holdsRequests = true;
    try {
      await condition(() =>
        runningTasks(state).every(({ plan }) => traitsOfStep(plan).machine !== 'creates'),
      );
      for (const { isRunning, plan } of Object.values(state.nodes))
        if (plan.serves && !isRunning) delete state.nodes[plan.node];
      return await work();
    } finally {
      state.holdsRequests = undefined;
      this.host.controls.onWake?.();
    }
  }

  /** Ends the background loop for good, and interrupts its steps. */
  async stop(): Promise<void> {
    this.claims += 1;
    await CancellationScope.nonCancellable(() => condition(() => !this.isServing));
    await this.host.controls.stopSteps();
  }

  private async alone(work: () => Promise<void>): Promise<void> {
    this.claims += 1;
    try {
      if (this.isServing) await condition(() => !this.isServing);
      await work();
    } finally {
      this.claims -= 1;
    }
  }
}
