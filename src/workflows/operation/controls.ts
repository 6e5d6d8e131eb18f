import {
  CancellationScope,
  condition,
  log,
  setHandler,
  sleep,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import type { OperationType, Outcome } from '../../model/cluster/holder';
import { checkpointOf, MEMO } from '../../model/operation/checkpoint';
import { isFull } from '../../model/operation/history';
import { runningTasks } from '../../model/operation/node-tasks';
import type { OperationResult, Phase, Progress } from '../../model/operation/progress';
import { operationProgress, tasksOf } from '../../model/operation/state';
import type { OperationState, Task } from '../../model/operation/state';
import {
  forceOperation,
  nodeReport,
  noteRequest,
  PAUSED,
  pauseOperation,
  resumeOperation,
  takeReport,
} from '../../model/operation/steering';
import type { Reaction } from '../../model/operation/steering';
import { detailsOf, operationKeywords } from '../../model/status/temporal-ui';
import {
  requestSignal,
  forceSignal,
  pauseSignal,
  progressQuery,
  reportSignal,
  resumeSignal,
} from '../runtime/definitions';
import { afterEachChange, display } from '../runtime/display';
import { obstacleOf } from '../runtime/failures';
import { signalHandlers } from '../runtime/signals';
import type { Notifier } from './notifier';

const OUTAGE_PAUSE = '15s';
const TRIES_AFTER_CANCEL = 10;

/** Handles an operation's signals and reports its progress. */
export class Controls {
  /** The scope of each running task, through which it can be interrupted. */
  readonly scopes = new Map<Task, CancellationScope>();
  /** Counts the signals that should wake the operation. */
  events = 0;
  /** Set while a reconcile loop runs. */
  onWake?: () => void;
  /** Whether the namespace has Slipway's search attributes. */
  searchable = false;
  /** Whether the spec names the nodes. */
  hasInventory = false;
  /** A guest may have changed the spec since the lease's terms were read. */
  hasNewSettings = false;
  /** Set once the operation has its lease. */
  notifier?: Notifier;
  private readonly root = CancellationScope.current();
  private outcome?: Outcome;
  private loggedPhase?: Phase;
  private savedCheckpoint?: string;

  constructor(
    private readonly cluster: string,
    private readonly type: OperationType,
    readonly state: OperationState,
    private readonly onProgress?: (progress: Progress) => void,
  ) {
    setHandler(progressQuery, () => this.progress(), {
      description: 'The phase, the nodes being worked on, and what holds the run.',
    });
    const on = signalHandlers((notice) => (state.notice = notice));
    on(pauseSignal, 'Begin no new create, drain or delete. Steps under way finish.', () =>
      this.react(pauseOperation(state, PAUSED)),
    );
    on(resumeSignal, 'End a pause. When blocked, try again now.', () => this.react(resumeOperation(state)));
    on(
      forceSignal,
      'Override what holds the run now. {"node": "NAME"} narrows it; {"all": true} lasts for the rest of the run. {"node": "NAME", "loseData": true} gives up the data on that node\'s disk, and {"check": "NAME"} skips a check.',
      (input) => this.react(forceOperation(state, cluster, input, this.hasInventory)),
    );
    on(reportSignal, "For Slipway's node workflows only.", (input) => {
      const { data: report } = nodeReport.safeParse(input);
      const { wakes } = takeReport(state, report, Date.now());
      // Reports alone can fill the history, and only a loop that is awake continues as new.
      this.react({ wakes: wakes || (this.onWake !== undefined && isFull(workflowInfo())) });
    });
    on(requestSignal, "For Slipway's operations only.", () => {
      this.hasNewSettings = true;
      this.react(noteRequest(state));
    });
    afterEachChange(() => this.show());
  }

  get isCancelled(): boolean {
    return this.root.consideredCancelled;
  }

  end(outcome: Outcome): void {
    this.outcome = outcome;
    this.show();
  }

  async notifyOfEnd(failure?: string): Promise<void> {
    await CancellationScope.nonCancellable(async () =>
      this.notifier?.end(this.progress(), this.hasNewSettings, failure),
    );
  }

  succeed(): OperationResult {
    this.end('succeeded');
    const { cluster, type } = this;
    const { nodesCreated, nodesDeleted, checks, changes, removed, backup, regressions, left, warnings } =
      this.state;
    return {
      cluster,
      type,
      nodesCreated,
      nodesDeleted,
      nodesUpdated: this.state.nodesUpdated,
      checks,
      ...(changes && { changes }),
      ...(removed && { removed }),
      ...(backup && { backup }),
      ...(regressions && { regressions }),
      left,
      warnings,
    };
  }

  /**
   * Saves the reason for the last block, such as the end of a host's log, before the wind-down removes that host.
   */
  noteLastBlock(): void {
    const { block } = tasksOf(this.state).find((task) => task.block) ?? {};
    this.state.notice = block && `It was blocked: ${block.obstacle.reason}`;
  }

  /**
   * Repeats a call to the cluster's record until it answers, and shows the wait as a block. A long run takes its lease
   * again at each continue-as-new, and failing then would leave no way to wind down.
   */
  async despiteOutages<T>(call: () => Promise<T>): Promise<T> {
    try {
      for (let triesSinceCancel = 0; ; triesSinceCancel += Number(this.root.consideredCancelled)) {
        try {
          return await call();
        } catch (error) {
          this.state.outage = obstacleOf(error);
          if (triesSinceCancel === TRIES_AFTER_CANCEL) throw error;
          await sleep(OUTAGE_PAUSE, { summary: "Wait for the cluster's record" });
        }
      }
    } finally {
      this.state.outage = undefined;
    }
  }

  interrupt(task: Task): void {
    this.scopes.get(task)?.cancel();
  }

  /** Interrupts every running step, and waits for its end. */
  async stopSteps(): Promise<void> {
    for (const task of runningTasks(this.state)) this.interrupt(task);
    await CancellationScope.nonCancellable(() => condition(() => runningTasks(this.state).length === 0));
  }

  /** Waits until `events` differs from `seen`, or until the timeout. */
  nextEvent(seen: number, timeoutMs: number): Promise<void> {
    return this.waitFor(() => this.events !== seen, timeoutMs);
  }

  async waitFor(hasHappened: () => boolean, timeoutMs?: number): Promise<void> {
    const summary = `Wait, then look again: ${this.state.stage.title}`;
    await (timeoutMs === undefined
      ? condition(hasHappened)
      : condition(hasHappened, Math.max(1, timeoutMs), { summary }));
  }

  private progress(): Progress {
    return operationProgress(this.cluster, this.type, this.state, this.outcome);
  }

  private react({ wakes, interrupts = [] }: Reaction): void {
    for (const task of interrupts) this.interrupt(task);
    if (!wakes) return;
    this.events += 1;
    this.onWake?.();
  }

  private show(): void {
    const progress = this.progress();
    const { cluster, type, phase, waitingFor } = progress;
    display(detailsOf(progress), this.searchable ? operationKeywords(progress) : {});
    if (phase !== this.loggedPhase)
      log[phase === 'blocked' ? 'warn' : 'info'](`The ${type} is now: ${phase}`, {
        cluster,
        phase,
        reason: waitingFor?.reason,
      });
    this.loggedPhase = phase;
    this.onProgress?.(progress);
    if (!this.outcome) this.notifier?.follow(progress, this.hasNewSettings);
    this.saveCheckpoint();
  }

  /** Saves the state in the memo. A later release cannot replay this run, but can read its memo. */
  private saveCheckpoint(): void {
    const checkpoint = checkpointOf(this.state);
    if (this.outcome || JSON.stringify(checkpoint) === this.savedCheckpoint) return;
    this.savedCheckpoint = JSON.stringify(checkpoint);
    upsertMemo({ [MEMO.checkpoint]: checkpoint });
  }
}
