import {
  CancellationScope,
  condition,
  continueAsNew,
  isCancellation,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { LeasedActivities } from '../../activities';
import type { Lease } from '../../model/cluster/lease';
import { isFull } from '../../model/operation/history';
import { runningTasks, isDestroyingMaster } from '../../model/operation/node-tasks';
import type { HistoryStatus } from '../../model/operation/reconcile-loop';
import { blockTask, type NodeTask } from '../../model/operation/state';
import type { OperationState } from '../../model/operation/state';
import type { LeaseTerms } from '../../model/operation/terms';
import { FINISH_REQUESTS, repeatablePartOf, SETTLE_VOTERS } from '../../model/planner/intent';
import type { Intent } from '../../model/planner/intent';
import { leasedActivities } from '../runtime/activity-proxies';
import { asFailure, obstacleOf } from '../runtime/failures';
import type { Controls } from './controls';
import type { LoopHost } from './loop-driver';
import { Loops } from './loops';

/** A runbook's context: the lease, the activities, and stages that respond to pause, resume and force. */
export class Operation implements LoopHost {
  readonly activities: LeasedActivities;
  readonly state: OperationState;
  /** Set after a cancellation or a failure. Nothing then waits for a person; obstacles are listed in `left`. */
  windingDown = false;
  /** A health gate or a moved workload that would block fails the operation. */
  givesUpOnWorkloads = false;
  readonly loops = new Loops(this);
  /**
   * If set, etcd is brought to an odd number of voters before each wait, because an earlier run may have left an
   * even number. The first reconcile clears it.
   */
  settlesVoters = false;
  /**
   * A blocked stage reconciles to this intent again, because the cause may be a node that was lost or listed late.
   */
  private lastIntent?: Intent;
  private readonly entered = new Set<string>();

  constructor(
    readonly lease: Lease,
    readonly terms: LeaseTerms,
    readonly controls: Controls,
    private readonly input: unknown,
  ) {
    this.state = controls.state;
    this.activities = leasedActivities(terms, () => this.state.stage.title);
  }

  /** Runs a stage once, even across continue-as-new. `id` identifies the stage; `title` is only for display. */
  async stage<T>(id: string, title: string, run: () => Promise<T>): Promise<T> {
    // A second stage with the same ID would count as finished, and be skipped silently.
    if (this.entered.has(id)) throw new Error(`Two stages of the runbook have the ID ${id}.`);
    this.entered.add(id);
    const finished = this.state.finished[id];
    if (finished) return finished.result as T;
    if (this.state.stage.id !== id) this.state.stage = { id, title };
    const result = await run();
    this.state.finished[id] = { result };
    this.state.stage = { id, title };
    return result;
  }

  /** A stage that runs the reconcile loop until the cluster has reached the intent. */
  reconcile(id: string, title: string, intent: Intent): Promise<void> {
    this.lastIntent = repeatablePartOf(intent) ?? this.lastIntent;
    this.settlesVoters = false;
    return this.stage(id, title, () => this.loops.drive(intent));
  }

  async settleVoters(): Promise<void> {
    if (this.settlesVoters) await this.loops.drive(SETTLE_VOTERS);
  }

  /**
   * Returns the confirmation to use. A request that an earlier release accepted counts as confirmed, so that it is
   * not refused halfway for a hazard that only this release knows.
   */
  confirmation(given?: string): string | undefined {
    return this.state.isConfirmed ? this.lease.cluster : given;
  }

  /** The result of a stage that has finished. */
  resultOf<T>(id: string): T | undefined {
    return this.state.finished[id]?.result as T | undefined;
  }

  hasFinished(id: string): boolean {
    return Object.hasOwn(this.state.finished, id);
  }

  /**
   * A stage of one activity that leaves nothing for a cancellation to undo. It can be forced only if it has no
   * result.
   */
  check<T>(id: string, title: string, run: () => Promise<T>): Promise<T> {
    return this.stage(id, title, () => (this.windingDown ? run() : (this.persist(run) as Promise<T>)));
  }

  /** Like `check`, for an activity that changes the cluster or its record. */
  step<T>(id: string, title: string, run: () => Promise<T>): Promise<T> {
    return this.check(id, title, () => {
      this.state.hasBegun = true;
      return run();
    });
  }

  /** Retries `run` until it succeeds, and waits during a pause. Resolves to undefined if the stage is forced. */
  async persist<T>(run: () => Promise<T>, { ignoresPause = false } = {}): Promise<T | undefined> {
    const { controls, state } = this;
    const { retryMs } = this.terms.intervals;
    const task = state.stage;
    while (!task.forced) {
      const isUnfinished = (each: NodeTask): boolean => !each.plan.serves && !isDestroyingMaster(each);
      const isHeld = task.block !== undefined || Object.values(state.nodes).some(isUnfinished);
      if (isHeld && this.lastIntent) await this.loops.drive(this.lastIntent);
      const isPaused = (): boolean => state.paused !== undefined && !ignoresPause;
      if (isHeld || isPaused()) await this.settleVoters();
      await condition(() => !isPaused() || task.forced !== undefined || this.isTimeToContinue());
      if (task.forced) break;
      if (isPaused()) await this.continueAsNew();
      task.begun = task.isRunning = true;
      const seen = controls.events;
      const scope = new CancellationScope();
      controls.scopes.set(task, scope);
      try {
        return await scope.run(run);
      } catch (error) {
        if (CancellationScope.current().consideredCancelled) throw error;
        // An attempt that was running when `force` arrived may still fail with the obstacle.
        const obstacle = scope.consideredCancelled && isCancellation(error) ? undefined : obstacleOf(error);
        if (obstacle && !task.forced) blockTask(state, task, obstacle, { now: Date.now(), retryMs });
      } finally {
        task.isRunning = false;
        controls.scopes.delete(task);
      }
      if (task.forced) break;
      await controls.nextEvent(seen, retryMs);
      if (this.isTimeToContinue()) await this.continueAsNew();
    }
    return undefined;
  }

  /** Carries out the requests that are still open, as far as nothing is in their way. Their askers do the rest. */
  async finishRequests(): Promise<void> {
    const { state } = this;
    if (!state.hasRequests && Object.keys(state.nodes).length === 0) return;
    await this.stage('requests', 'Finish what other operations have asked for', () =>
      this.loops.drive(FINISH_REQUESTS),
    );
    this.leave(
      Object.values(state.nodes).map(
        ({ plan, block }) =>
          `node ${plan.node}, to the operation that asked for it: ${block?.obstacle.reason}`,
      ),
    );
  }

  /**
   * Adds entries to `left`, skipping duplicates: a finished stage returns its result again after continue-as-new.
   */
  leave(items: string[]): void {
    this.state.left.push(...items.filter((item) => !this.state.left.includes(item)));
  }

  /** Runs a part of the wind-down. If it fails, what it should have cleaned up is listed in `left`. */
  async tryTo(run: () => Promise<void>): Promise<void> {
    try {
      await run();
    } catch (error) {
      if (!(error instanceof TemporalFailure)) throw error;
      this.state.left.push(
        `whatever "${this.state.stage.title}" would have cleared: ${asFailure(error).message}`,
      );
    }
  }

  /** Reports the history's size. A run that is winding down never continues as new, however long its history. */
  history(): HistoryStatus {
    const { historyLength, historySize, continueAsNewSuggested } = workflowInfo();
    const mayContinue = !this.windingDown && !this.controls.isCancelled;
    const isHistoryFull = mayContinue && isFull({ historyLength, historySize });
    const shouldContinueAsNew = isHistoryFull || (mayContinue && continueAsNewSuggested);
    return { historyLength, historySize, isFull: isHistoryFull, shouldContinueAsNew };
  }

  isTimeToContinue(): boolean {
    return this.history().shouldContinueAsNew && runningTasks(this.state).length === 0;
  }

  /** No step may be running, because children are terminated when their parent's run ends. */
  async continueAsNew(): Promise<never> {
    await this.loops.stop();
    await this.controls.notifier?.flush();
    return continueAsNew(this.input, this.state);
  }
}
