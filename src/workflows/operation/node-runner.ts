import {
  CancellationScope,
  condition,
  executeChild,
  isCancellation,
  log,
  workflowInfo,
} from '@temporalio/workflow';
import { closed } from '../../model/gate';
import type { Obstacle } from '../../model/gate';
import { GATEWAY_POOL, nodeName } from '../../model/names';
import type { Action, NodeStepPlan, Step, Work } from '../../model/planner/types';
import type { NodeStep } from '../../model/progress';
import { REMOVAL_CAUSES } from '../../model/removal';
import { asFailure, obstacleOf } from '../failures';
import {
  createNode,
  deleteNode,
  discardNode,
  prepareNode,
  renewNode,
  reinstateNode,
  startNode,
  stopNode,
  validateNode,
} from '../nodes';
import type { NodeInput } from '../nodes';
import type { Operation } from './operation';
import { enter } from './state';
import type { NodeTask } from './state';

const ACTIONS: Record<
  Action,
  { workflow: (input: NodeInput) => Promise<string[] | void>; firstStep: NodeStep }
> = {
  provision: { workflow: prepareNode, firstStep: 'provision' },
  create: { workflow: createNode, firstStep: 'provision' },
  validate: { workflow: validateNode, firstStep: 'validate' },
  reinstate: { workflow: reinstateNode, firstStep: 'reinstate' },
  delete: { workflow: deleteNode, firstStep: 'drain' },
  discard: { workflow: discardNode, firstStep: 'destroy' },
  stop: { workflow: stopNode, firstStep: 'stop' },
  start: { workflow: startNode, firstStep: 'start' },
  renew: { workflow: renewNode, firstStep: 'renew' },
};

const MAX_QUICK_REPEATS = 3;

const CANCELLED_BY_HAND = closed(
  "A node's own workflow was cancelled.",
  'It will be started again. To stop it, cancel the operation.',
);

/** Runs the planner's steps as child workflows, and keeps track of how each ends. */
export class NodeRunner {
  private readonly abandoned: NodeStepPlan[] = [];
  /** How often each step has succeeded. More than once means that its effect did not show. */
  private readonly successes = new Map<string, number>();
  private fatal?: { error: unknown };

  constructor(private readonly operation: Operation) {}

  get tasks(): NodeTask[] {
    return Object.values(this.operation.state.nodes);
  }

  get running(): NodeTask[] {
    return this.tasks.filter((task) => this.isRunning(task));
  }

  get isIdle(): boolean {
    return this.running.length === 0;
  }

  /** The tasks that wait to be tried again. */
  get waiting(): NodeTask[] {
    return this.tasks.filter((task) => !this.isRunning(task));
  }

  /** Throws the error of a step that cannot succeed. */
  work(canariesPassed: string[]): Work {
    if (this.fatal) throw this.fatal.error;
    const { accepted, stage, forceAll, fresh } = this.operation.state;
    return {
      running: this.running.map(({ plan }) => plan),
      retrying: this.waiting.map(({ plan }) => plan),
      abandoned: [...this.abandoned],
      accepted,
      canariesPassed,
      visited: stage.visited,
      fresh,
      aheadFailed: stage.aheadFailed,
      gatesForced: forceAll || stage.forced !== undefined,
      ignoresWindows: this.operation.controls.ignoresWindows,
    };
  }

  /** The earlier attempt of which this step is a repeat. */
  taskFor({ node = '', action }: Step): NodeTask | undefined {
    const task = this.operation.state.nodes[node];
    return task?.plan.action === action ? task : undefined;
  }

  /** Drops blocked steps that the planner no longer asks for: their cause has gone another way. */
  dropUnplanned(retrying: NodeStepPlan[], steps: Step[]): void {
    const { nodes } = this.operation.state;
    for (const { node, action } of retrying) {
      const planned = steps.filter((step) => step.node === node);
      // Replacing a master that has just failed would only have the next one fail, unless its VM was the trouble.
      const isKept = isBackingOff(nodes[node]) && planned.some(({ cause }) => cause !== 'dead');
      if (!isKept && !planned.some((step) => step.action === action)) delete nodes[node];
    }
  }

  start(step: Step): void {
    const { state, lease, controls } = this.operation;
    const plan = {
      ...step,
      node: step.node ?? nodeName(lease.cluster, step.pool, lease.epoch, ++state.nodesNamed),
    };
    state.hasBegun = true;
    const earlier = this.taskFor(step);
    const { firstStep } = ACTIONS[step.action];
    const task = { began: {}, ...earlier, plan, step: firstStep, retryAt: undefined };
    enter(task, firstStep);
    state.nodes[plan.node] = task;
    if (!earlier && (this.successes.get(keyOf(plan)) ?? 0) >= MAX_QUICK_REPEATS) {
      this.obstruct(task, withoutEffect(plan));
      controls.events += 1;
      return;
    }
    const scope = new CancellationScope();
    controls.running.set(task, scope);
    void scope
      .run(() => this.execute(task))
      .then(
        (left) => this.succeeded(task, left ?? []),
        (error: unknown) => this.failed(task, error, scope),
      )
      .catch((error: unknown) => (this.fatal ??= { error }))
      .finally(() => {
        controls.running.delete(task);
        controls.events += 1;
      });
  }

  /** Stops every step at its next safe point, but for those that must not wait. They are planned again later. */
  interrupt(): void {
    for (const task of this.tasks)
      if (!task.plan.urgent || task.blockedBy) this.operation.controls.running.get(task)?.cancel();
  }

  /** Stops every step at its next safe point, and waits for that. */
  async stop(): Promise<void> {
    for (const task of this.tasks) this.operation.controls.running.get(task)?.cancel();
    await CancellationScope.nonCancellable(() => condition(() => this.isIdle));
  }

  private isRunning(task: NodeTask): boolean {
    return this.operation.controls.running.has(task);
  }

  private execute({ plan, forced, blockedIn, began }: NodeTask): Promise<string[] | void> {
    const { lease, grant, state } = this.operation;
    const { action, node: name, pool, zone, replaces, cause, vacates = false, skipsSoak = false } = plan;
    const hurried = forced !== undefined || state.forceAll;
    // Forcing a soak only ends the soak. Skipping a validation takes one that has failed.
    const haste = {
      forced: action === 'validate' ? forced === 'block' : hurried,
      skipSoak: hurried || skipsSoak,
      acceptsLoss: state.lossAccepted.includes(name),
      isWindDown: this.operation.windingDown,
      waitedMs: began.drain && !blockedIn && !forced ? Date.now() - Date.parse(began.drain) : 0,
    };
    return executeChild(ACTIONS[action].workflow, {
      workflowId: `${workflowInfo().workflowId}/${name}/${action}`,
      staticSummary: `${action} ${name}${action === 'create' && replaces ? `, in place of ${replaces}` : ''}${cause ? `, as ${REMOVAL_CAUSES[cause]}` : ''}`,
      args: [{ lease, grant, node: { name, pool, zone, replaces }, haste, cause, vacates }],
    });
  }

  private succeeded({ plan, forced }: NodeTask, left: string[]): void {
    const { state, grant } = this.operation;
    const { action, node, pool } = plan;
    delete state.nodes[node];
    if (action === 'stop' || action === 'start' || action === 'renew')
      (state.stage.visited ??= []).push(node);
    if (action === 'validate' && forced === 'block') state.accepted.push(node);
    const before = this.successes.get(keyOf(plan)) ?? 0;
    this.successes.set(keyOf(plan), before + 1);
    const isRemoval = action === 'delete' || action === 'discard';
    // A node that had to be deleted twice lingers in Azure's lists.
    if (isRemoval && before === 1) state.suspects.push({ name: node, pool });
    const isUnknown = pool === GATEWAY_POOL || !grant.knowsNodes;
    if (isRemoval || action === 'create') state.fresh = state.fresh.filter((name) => name !== node);
    if (action === 'provision' || (action === 'create' && isUnknown)) state.fresh.push(node);
    if (action === 'create' && plan.replaces) state.spares.push({ node, replaces: plan.replaces });
    if (isRemoval)
      state.spares = state.spares.filter((spare) => ![spare.node, spare.replaces].includes(node));
    if (before > 0) return;
    state.left.push(...left);
    if (action === 'create') state.nodesCreated += 1;
    if (isRemoval) state.nodesDeleted += 1;
  }

  private failed(task: NodeTask, error: unknown, scope: CancellationScope): void {
    if (task.plan.action === 'provision') this.leaveForItsTurn(task, error, scope);
    else if (!scope.consideredCancelled)
      this.obstruct(task, isCancellation(error) ? CANCELLED_BY_HAND : obstacleOf(error));
  }

  /** A node that was to be made early must not hold up the masters. If the cause lasts, its own turn meets it again. */
  private leaveForItsTurn({ plan: { node } }: NodeTask, error: unknown, scope: CancellationScope): void {
    const { state } = this.operation;
    delete state.nodes[node];
    state.fresh.push(node);
    if (scope.consideredCancelled) return;
    state.stage.aheadFailed = true;
    log.warn('A node could not be provisioned ahead of its turn', { node, reason: asFailure(error).message });
  }

  private obstruct(task: NodeTask, obstacle: Obstacle): void {
    const { controls, grant, state, windingDown } = this.operation;
    if (!windingDown) {
      task.blockedIn = task.step;
      controls.block(task, obstacle, grant.intervals.retryMs);
      return;
    }
    const { action, node, pool } = task.plan;
    delete state.nodes[node];
    state.suspects.push({ name: node, pool });
    this.abandoned.push(task.plan);
    const isNew = action === 'create' || action === 'validate';
    state.left.push(
      `${isNew ? `pool ${pool}, whose new node ${node} never became valid` : `node ${node}`}: ${obstacle.reason}`,
    );
  }
}

export function isBackingOff(task?: NodeTask): boolean {
  return task?.holdsPool === true && Date.now() < (task.retryAt ?? 0);
}

function keyOf({ action, node }: NodeStepPlan): string {
  return `${action} ${node}`;
}

function withoutEffect({ action, node }: NodeStepPlan): Obstacle {
  return closed(
    `The step "${action}" has succeeded for ${node}, and still seems to be needed.`,
    "Azure's lists may be lagging. If this lasts, look for something that undoes the step.",
  );
}
