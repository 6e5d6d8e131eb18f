import { condition, log, setHandler, upsertMemo } from '@temporalio/workflow';
import type { CancellationScope } from '@temporalio/workflow';
import { firstClosed, PAUSED } from '../../model/gate';
import type { Obstacle, Setback } from '../../model/gate';
import { checkpointOf, MEMO } from '../../model/hand-over/checkpoint';
import { mayLend } from '../../model/lease';
import type { Holder } from '../../model/lease';
import { forceInput } from '../../model/messages';
import { poolOf } from '../../model/names';
import type { CheckName } from '../../model/preflight/checks';
import type {
  NodeReport,
  OperationResult,
  OperationType,
  Outcome,
  Phase,
  Progress,
} from '../../model/progress';
import { detailsOf } from '../../model/details';
import { operationKeywords } from '../../model/search-attributes';
import {
  borrowSignal,
  forceSignal,
  pauseSignal,
  progressQuery,
  reportSignal,
  resumeSignal,
} from '../definitions';
import { afterEachChange, display } from '../display';
import { enter } from './state';
import type { OperationState, Task } from './state';

/** A try that puts etcd at risk is made this many times less often. */
const BACK_OFF = 20;

/** The operator's side of an operation: its signals and its progress. */
export class Controls {
  /** The scope of each task that is running now, by which it can be interrupted. */
  readonly running = new Map<Task, CancellationScope>();
  /** Counts whatever calls for another look. */
  events = 0;
  /** The namespace has Slipway's search attributes. */
  searchable = false;
  private outcome?: Outcome;
  private loggedPhase?: Phase;
  private notice: string | null = null;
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
    setHandler(pauseSignal, () => this.pause(PAUSED), {
      description: 'Begin no new create, drain or delete. Steps under way finish.',
    });
    setHandler(resumeSignal, () => this.resume(), {
      description: 'End a pause. When blocked, try again now.',
    });
    setHandler(forceSignal, (input) => this.force(input), {
      description:
        'Override what holds the run now. {"node": "NAME"} narrows it; {"all": true} lasts for the rest of the run. {"node": "NAME", "loseData": true} gives up the data on that node\'s disk, and {"check": "NAME"} skips a check.',
    });
    setHandler(reportSignal, (report) => this.note(report), {
      description: "For Slipway's node workflows only.",
    });
    setHandler(borrowSignal, (borrower) => this.consider(borrower), {
      description: "For Slipway's scale operations only.",
    });
    afterEachChange(() => this.show());
  }

  get ignoresWindows(): boolean {
    return this.state.forceAll || this.state.windowsForced;
  }

  end(outcome: Outcome): void {
    this.outcome = outcome;
    this.show();
  }

  pause(why: Obstacle): void {
    this.state.paused = why;
    this.notice = null;
  }

  succeed(): OperationResult {
    this.end('succeeded');
    const { cluster, type, nodesCreated, nodesDeleted, checks, changes, left } = this.progress();
    const { removed, backup } = this.state;
    return {
      cluster,
      type,
      nodesCreated,
      nodesDeleted,
      checks,
      ...(changes && { changes }),
      ...(removed && { removed }),
      ...(backup && { backup }),
      left,
    };
  }

  /** Keeps what blocks the run, such as the end of a host's log, before the wind-down removes that host. */
  noteLastBlock(): void {
    const obstacle = this.tasks().find(({ blockedBy }) => blockedBy)?.blockedBy;
    this.notice = obstacle ? `It was blocked: ${obstacle.reason}` : null;
  }

  /** Waits for an event after the `seen`th, or until the time is up. */
  async nextEvent(seen: number, timeoutMs?: number): Promise<void> {
    const happened = (): boolean => this.events !== seen;
    const summary = `Wait, then look again: ${this.state.stage.title}`;
    await (timeoutMs === undefined
      ? condition(happened)
      : condition(happened, Math.max(1, timeoutMs), { summary }));
  }

  block(task: Task, { backsOff, ...obstacle }: Setback, retryMs: number): void {
    const retryAt = Date.now() + retryMs * (backsOff ? BACK_OFF : 1);
    Object.assign(task, { blockedBy: obstacle, waitingFor: undefined, retryAt, holdsPool: backsOff });
    if (this.state.forceAll && obstacle.forcible && task.forced !== 'block') this.override(task);
  }

  progress(): Progress {
    const { stage, nodes, paused, nodesCreated, nodesDeleted, checks, changes, left, borrower } = this.state;
    const tasks = this.outcome ? [] : this.tasks();
    const blocks = tasks.flatMap(({ blockedBy }) => blockedBy ?? []);
    const closure = this.outcome ? undefined : this.state.closedWindow;
    const hold = firstClosed([
      ...blocks,
      paused && !this.outcome ? paused : 'open',
      closure ?? 'open',
      ...tasks.flatMap(({ waitingFor }) => waitingFor ?? []),
    ]);
    return {
      cluster: this.cluster,
      type: this.type,
      phase:
        this.outcome ?? (paused ? 'paused' : blocks.length > 0 ? 'blocked' : closure ? 'paused' : 'running'),
      stage: stage.title,
      waitingFor: hold === 'open' ? null : hold,
      nodes: Object.values(nodes).map(({ plan, step, began, blockedBy, waitingFor }) => ({
        name: plan.node,
        pool: plan.pool,
        action: plan.action,
        step,
        since: began[step] ?? this.state.startedAt,
        blocked: blockedBy !== undefined,
        waitingFor: blockedBy ?? waitingFor ?? null,
      })),
      nodesCreated,
      nodesDeleted,
      checks,
      ...(changes && { changes }),
      left,
      notice: borrower ? `Its lease is lent to ${borrower.workflowId}.` : this.notice,
    };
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
    this.saveCheckpoint();
  }

  /** A later release cannot replay this run to learn its state, but it can read the memo. */
  private saveCheckpoint(): void {
    const checkpoint = checkpointOf(this.state);
    if (this.outcome || JSON.stringify(checkpoint) === this.savedCheckpoint) return;
    this.savedCheckpoint = JSON.stringify(checkpoint);
    upsertMemo({ [MEMO.checkpoint]: checkpoint });
  }

  private tasks(): Task[] {
    return [this.state.stage, ...Object.values(this.state.nodes)];
  }

  private resume(): void {
    this.state.paused = undefined;
    this.notice = null;
    for (const task of this.tasks()) task.retryAt = undefined;
    this.events += 1;
  }

  private consider(borrower?: Holder): void {
    const { phase } = this.progress();
    const isStill = phase === 'paused' || phase === 'blocked';
    if (!isStill || !mayLend(this.type) || typeof borrower?.workflowId !== 'string') return;
    this.state.borrower = borrower;
    if (this.state.stage.blockedBy) this.running.get(this.state.stage)?.cancel();
    this.events += 1;
  }

  private force(input: unknown): void {
    const parsed = forceInput.safeParse(input ?? {});
    if (!parsed.success) {
      this.notice =
        'force was ignored: it takes {}, {"node": "NAME"}, {"node": "NAME", "loseData": true}, {"check": "NAME"} or {"all": true}.';
      return;
    }
    const { node, all = false, check, loseData } = parsed.data;
    if (check) return this.skipCheck(check);
    if (node !== undefined && loseData) return this.acceptLoss(node);
    const candidates =
      node === undefined
        ? this.tasks()
        : Object.values(this.state.nodes).filter(({ plan }) => plan.node === node);
    const holds = candidates.flatMap((task) => {
      const obstacle = task.blockedBy ?? task.waitingFor;
      return obstacle ? [{ task, obstacle }] : [];
    });
    const forcible = holds.filter(({ obstacle }) => obstacle.forcible);
    // A force that is meant for a drain must not also let the run out of its window.
    const window = node === undefined && (all || holds.length === 0) ? this.state.closedWindow : undefined;
    if (window) this.liftWindows();
    for (const { task } of forcible) this.override(task);
    this.state.forceAll ||= all;
    const overridden = forcible[0]?.obstacle ?? window;

    if (all) this.notice = 'force holds for the rest of the run.';
    else if (overridden) this.notice = `force overrode: ${overridden.reason}`;
    else if (holds[0])
      this.notice = `force did nothing, as it cannot override this: ${holds[0].obstacle.reason}`;
    else this.notice = `force did nothing: nothing holds ${node === undefined ? 'the run' : `node ${node}`}.`;
  }

  private liftWindows(): void {
    Object.assign(this.state, { windowsForced: true, closedWindow: undefined });
    this.events += 1;
  }

  private skipCheck(check: CheckName): void {
    if (!this.state.forcedChecks.includes(check)) this.state.forcedChecks.push(check);
    this.notice = `The check ${check} is skipped if it fails, unless it is one that nothing skips.`;
    this.events += 1;
  }

  /** This hurries nothing: the node's pods are still evicted within their budgets. */
  private acceptLoss(node: string): void {
    const { lossAccepted, nodes } = this.state;
    if (poolOf(this.cluster, node) === undefined) {
      this.notice = `force did nothing: ${JSON.stringify(node)} is not the name of a node of cluster ${this.cluster}.`;
      return;
    }
    if (!lossAccepted.includes(node)) lossAccepted.push(node);
    this.notice = `The data on the disk of node ${node} is given up, if this run removes that node.`;
    const task = nodes[node];
    if (task) task.retryAt = undefined;
    this.events += 1;
  }

  private override(task: Task): void {
    const forced = task.blockedBy || task.forced === 'block' ? 'block' : 'wait';
    Object.assign(task, { forced, blockedBy: undefined, waitingFor: undefined, retryAt: undefined });
    this.running.get(task)?.cancel();
    this.events += 1;
  }

  private note(report?: NodeReport): void {
    const { stage, nodes } = this.state;
    if (report?.node === undefined && this.running.has(stage) && !stage.forced)
      stage.waitingFor = report?.waitingFor;
    const task = Object.values(nodes).find(({ plan }) => plan.node === report?.node);
    if (!task || !report || !this.running.has(task)) return;
    task.waitingFor = report.waitingFor;
    if (report.step === undefined) return;
    if (task.blockedBy && task.step === task.blockedIn) {
      task.blockedBy = undefined;
      this.events += 1;
    }
    enter(task, report.step);
  }
}
