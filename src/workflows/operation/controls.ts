import { condition, setHandler } from '@temporalio/workflow';
import type { CancellationScope } from '@temporalio/workflow';
import { firstClosed, PAUSED } from '../../model/gate';
import type { Obstacle } from '../../model/gate';
import { forceInput } from '../../model/messages';
import type { NodeStepPlan } from '../../model/planner/types';
import type { NodeReport, NodeStep, OperationType, Outcome, Progress } from '../../model/progress';
import { forceSignal, pauseSignal, progressQuery, reportSignal, resumeSignal } from '../definitions';

/** Something that can hold the run: a stage of the runbook, or a step on a node. */
export interface Task {
  /** Set while a person is needed. */
  blockedBy?: Obstacle;
  waitingFor?: Obstacle;
  /** What the operator's force has overridden. */
  forced?: 'wait' | 'block';
  retryAt?: number;
}

export interface NodeTask extends Task {
  plan: NodeStepPlan;
  step: NodeStep;
  blockedIn?: NodeStep;
}

/** An operation's state. It is plain data, so that it survives continue-as-new. */
export interface OperationState {
  startedAt: string;
  paused: boolean;
  forceAll: boolean;
  stage: Task & { title: string };
  /** The results of finished stages, by title. */
  finished: Record<string, { result?: unknown }>;
  nodes: Record<string, NodeTask>;
  accepted: string[];
  nodesNamed: number;
  nodesCreated: number;
  nodesDeleted: number;
  left: string[];
}

export function initialState(): OperationState {
  return {
    startedAt: new Date().toISOString(),
    paused: false,
    forceAll: false,
    stage: { title: 'Take the lease' },
    finished: {},
    nodes: {},
    accepted: [],
    nodesNamed: 0,
    nodesCreated: 0,
    nodesDeleted: 0,
    left: [],
  };
}

/** The operator's side of an operation: its signals and its progress. */
export class Controls {
  /** The scope of each task that is running now, by which it can be interrupted. */
  readonly running = new Map<Task, CancellationScope>();
  /** Counts whatever calls for another look. */
  events = 0;
  outcome?: Outcome;
  private notice: string | null = null;

  constructor(
    private readonly cluster: string,
    private readonly type: OperationType,
    readonly state: OperationState,
  ) {
    setHandler(progressQuery, () => this.progress(), {
      description: 'The phase, the nodes being worked on, and what holds the run.',
    });
    setHandler(pauseSignal, () => this.setPaused(true), {
      description: 'Begin no new create, drain or delete. Steps under way finish.',
    });
    setHandler(resumeSignal, () => this.setPaused(false), {
      description: 'End a pause. When blocked, try again now.',
    });
    setHandler(forceSignal, (input) => this.force(input), {
      description:
        'Override what holds the run now. {"node": "NAME"} narrows it; {"all": true} lasts for the rest of the run.',
    });
    setHandler(reportSignal, (report) => this.note(report), {
      description: "For Slipway's node workflows only.",
    });
  }

  /** Waits for an event after the `seen`th, or until the time is up. */
  async nextEvent(seen: number, timeoutMs?: number): Promise<void> {
    const happened = (): boolean => this.events !== seen;
    await (timeoutMs === undefined ? condition(happened) : condition(happened, Math.max(1, timeoutMs)));
  }

  block(task: Task, obstacle: Obstacle, retryMs: number): void {
    Object.assign(task, { blockedBy: obstacle, waitingFor: undefined, retryAt: Date.now() + retryMs });
    if (this.state.forceAll && obstacle.forcible && task.forced !== 'block') this.override(task);
  }

  progress(): Progress {
    const { stage, nodes, paused, nodesCreated, nodesDeleted, left } = this.state;
    const tasks = this.outcome ? [] : this.tasks();
    const blocks = tasks.flatMap(({ blockedBy }) => blockedBy ?? []);
    const hold = firstClosed([
      ...blocks,
      paused && !this.outcome ? PAUSED : 'open',
      ...tasks.flatMap(({ waitingFor }) => waitingFor ?? []),
    ]);
    return {
      cluster: this.cluster,
      type: this.type,
      phase: this.outcome ?? (paused ? 'paused' : blocks.length > 0 ? 'blocked' : 'running'),
      stage: stage.title,
      waitingFor: hold === 'open' ? null : hold,
      nodes: Object.values(nodes).map(({ plan, step, blockedBy, waitingFor }) => ({
        name: plan.node,
        pool: plan.pool,
        action: plan.action,
        step,
        blocked: blockedBy !== undefined,
        waitingFor: blockedBy ?? waitingFor ?? null,
      })),
      nodesCreated,
      nodesDeleted,
      left,
      notice: this.notice,
    };
  }

  private tasks(): Task[] {
    return [this.state.stage, ...Object.values(this.state.nodes)];
  }

  private setPaused(paused: boolean): void {
    this.state.paused = paused;
    this.notice = null;
    if (paused) return;
    for (const task of this.tasks()) task.retryAt = undefined;
    this.events += 1;
  }

  private force(input: unknown): void {
    const parsed = forceInput.safeParse(input ?? {});
    if (!parsed.success) {
      this.notice = 'force was ignored: it takes {}, {"node": "NAME"} or {"all": true}.';
      return;
    }
    const { node, all = false } = parsed.data;
    const candidates =
      node === undefined
        ? this.tasks()
        : Object.values(this.state.nodes).filter(({ plan }) => plan.node === node);
    const holds = candidates.flatMap((task) => {
      const obstacle = task.blockedBy ?? task.waitingFor;
      return obstacle ? [{ task, obstacle }] : [];
    });
    const forcible = holds.filter(({ obstacle }) => obstacle.forcible);
    for (const { task } of forcible) this.override(task);
    this.state.forceAll ||= all;

    if (all) this.notice = 'force holds for the rest of the run.';
    else if (forcible[0]) this.notice = `force overrode: ${forcible[0].obstacle.reason}`;
    else if (holds[0])
      this.notice = `force did nothing, as it cannot override this: ${holds[0].obstacle.reason}`;
    else this.notice = `force did nothing: nothing holds ${node === undefined ? 'the run' : `node ${node}`}.`;
  }

  private override(task: Task): void {
    const forced = task.blockedBy || task.forced === 'block' ? 'block' : 'wait';
    Object.assign(task, { forced, blockedBy: undefined, waitingFor: undefined, retryAt: undefined });
    this.running.get(task)?.cancel();
    this.events += 1;
  }

  private note(report?: NodeReport): void {
    const task = Object.values(this.state.nodes).find(({ plan }) => plan.node === report?.node);
    if (!task || !report || !this.running.has(task)) return;
    task.waitingFor = report.waitingFor;
    if (report.step === undefined) return;
    if (task.blockedBy && task.step === task.blockedIn) {
      task.blockedBy = undefined;
      this.events += 1;
    }
    task.step = report.step;
  }
}
