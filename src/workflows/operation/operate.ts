import {
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  ContinueAsNew,
  log,
  sleep,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { Admission } from '../../model/changes/guests';
import { followsRequests } from '../../model/cluster/holder';
import type { OperationType, Outcome } from '../../model/cluster/holder';
import type { OperationResult, Progress } from '../../model/operation/progress';
import { stateFrom } from '../../model/operation/state';
import type { Continuation, OperationState } from '../../model/operation/state';
import { openActivities } from '../runtime/activity-proxies';
import { asFailure } from '../runtime/failures';
import { Controls } from './controls';
import { Notifier } from './notifier';
import { Operation } from './operation';

const CHANGES_MASTERS: OperationType[] = ['upgrade', 'rollback', 'patch', 'apply', 'scale'];

interface Unleased {
  title: string;
  run(): Promise<Pick<OperationResult, 'plan' | 'changes' | 'deletion' | 'restore' | 'backup' | 'etcd'>>;
}

export function dryRunOf(run: Unleased['run']): Unleased {
  return { title: 'Work out the plan', run };
}

export interface Runbook {
  type: OperationType;
  cluster: string;
  /** The workflow's own arguments, to continue as new with. */
  args: [input: unknown, carried?: Continuation];
  /** Runs before the lease is taken. */
  register?(state: OperationState): Promise<void>;
  /** Set for an operation that makes this record the cluster's writer, and so skips the check of the owner. */
  takesOwnership?: boolean;
  /** What lets the operation go on as a guest while another holds the lease. */
  admission?: Admission;
  /** `autoUpgrade` has started it. It keeps to the freezes, and fails where a workload would block it. */
  isUnattended?: boolean;
  /** Work that changes no cluster, such as a dry run. If set, only this runs, and no lease is taken. */
  unleased?: Unleased;
  run?(operation: Operation): Promise<void>;
  onProgress?: (progress: Progress) => void;
  /** Runs after a cancellation or a failure. */
  windDown?(operation: Operation): Promise<void>;
}

/** Runs a runbook with what every operation needs: the lease, signals, progress and cleanup. */
export async function operate(runbook: Runbook): Promise<OperationResult> {
  const { type, cluster, args } = runbook;
  const controls = new Controls(cluster, type, stateFrom(Date.now(), args[1]), runbook.onProgress);
  const { state } = controls;
  let operation: Operation | undefined;
  try {
    if (runbook.unleased) {
      state.stage = { id: 'unleased', title: runbook.unleased.title };
      const { changes, ...found } = await runbook.unleased.run();
      Object.assign(state, { checks: found.plan?.checks ?? [], changes });
      return { ...controls.succeed(), ...found };
    }
    // Not cancellable, because stopping halfway could leave an orphaned record or lease.
    operation = await CancellationScope.nonCancellable(() => begin(runbook, controls));
    if (state.endsAs === undefined) await run(runbook, operation);
    else if (state.endsAs !== 'succeeded') throw endedEarlier(state.endsAs, type, cluster);
  } catch (error) {
    // Any error but a Temporal failure is a bug. Rethrowing fails only the task, so a fixed worker can continue.
    if (error instanceof ContinueAsNew || !(error instanceof TemporalFailure)) throw error;
    // The previous run had already succeeded and released the lease.
    if (state.isOver && state.endsAs === 'succeeded') return controls.succeed();
    const outcome = (state.endsAs ??= CancellationScope.current().consideredCancelled
      ? 'cancelled'
      : 'failed');
    controls.noteLastBlock();
    const code = asFailure(error).type ?? '';
    const held = ['LeaseLost', 'ClusterNotFound'].includes(code) ? undefined : operation;
    if (held)
      await CancellationScope.nonCancellable(async () => {
        if (code !== 'NotOwner' && !state.isOver) await windDown(runbook, held);
        await release(held, outcome);
      });
    controls.end(outcome);
    await controls.notifyOfEnd(outcome === 'failed' ? asFailure(error, state.left).message : undefined);
    throw outcome === 'cancelled'
      ? new CancelledFailure('Cancelled', state.left)
      : asFailure(error, state.left);
  }
  const finished = operation;
  await CancellationScope.nonCancellable(() => release(finished, 'succeeded'));
  const result = controls.succeed();
  await controls.notifyOfEnd();
  return result;
}

/** The failure to end with when a run was handed over during its wind-down. */
function endedEarlier(outcome: Outcome, type: OperationType, cluster: string): ApplicationFailure {
  const message = `The ${type} of cluster ${cluster} had ${outcome === 'failed' ? 'failed' : 'been cancelled'} before the workers were upgraded. The history of its earlier run says why.`;
  return ApplicationFailure.nonRetryable(message, 'Failed');
}

async function begin(runbook: Runbook, controls: Controls): Promise<Operation> {
  const { type, cluster, args } = runbook;
  const { state } = controls;
  const info = workflowInfo();
  const {
    workflowId,
    runId,
    firstExecutionRunId: firstRunId,
    continuedFromExecutionRunId: previousRunId,
  } = info;
  // A reset run has the same arguments as a handed-over run, but must not inherit the lease.
  const isHandOver =
    args[1] !== undefined && 'isHandOver' in args[1] && runId === info.originalExecutionRunId;
  if (!state.isRegistered) await runbook.register?.(state);
  state.isRegistered = true;
  const { isUnattended } = runbook;
  const holder = {
    workflowId,
    runId,
    firstRunId,
    previousRunId,
    type,
    startedAt: state.startedAt,
    isUnattended,
  };
  const terms = await controls.despiteOutages(() =>
    openActivities().acquireLease(
      cluster,
      { ...holder, ...(isHandOver && { isHandOver }) },
      runbook.admission,
    ),
  );
  controls.searchable = terms.searchable;
  controls.hasInventory = terms.hasInventory ?? false;
  const operation = new Operation({ cluster, epoch: terms.epoch, runId }, terms, controls, args[0]);
  operation.givesUpOnWorkloads = isUnattended ?? false;
  state.hasRequests ||= terms.hasRequests;
  state.servedBy = undefined;
  controls.notifier = new Notifier(state, terms);
  if (!isHandOver || state.isOver) return operation;

  state.stage = { id: 'hand-over', title: 'Take over from the earlier release' };

  await sleep(terms.quietMs, { summary: "Let the earlier workers' last calls take effect" });
  return operation;
}

async function run(runbook: Runbook, operation: Operation): Promise<void> {
  const { activities, lease, state } = operation;
  const isHolder = !operation.terms.guest;
  operation.settlesVoters = isHolder && CHANGES_MASTERS.includes(runbook.type);
  if (!runbook.takesOwnership)
    await operation.stage('claim', "Check the cluster's owner", () =>
      // No guest is served before this, so a run that is paused from its start must get past it.
      operation.persist(() => activities.claimCluster(lease, state.wasHandedOver ?? false), {
        ignoresPause: true,
      }),
    );
  const takesGuests = isHolder && followsRequests(runbook.type);
  if (takesGuests) void operation.loops.serveInBackground();
  try {
    await runbook.run?.(operation);
    if (takesGuests) await operation.finishRequests();
  } finally {
    await operation.loops.stop();
  }
}

async function windDown(runbook: Runbook, operation: Operation): Promise<void> {
  operation.windingDown = true;
  for (const { plan } of Object.values(operation.state.nodes))
    operation.state.nodesToReread.push({ name: plan.node, pool: plan.pool });
  Object.assign(operation.state, {
    paused: undefined,
    holdsRequests: undefined,
    nodes: {},
    windowsForced: true,
  });
  await operation.tryTo(async () => runbook.windDown?.(operation));
}

async function release({ lease, state }: Operation, outcome: Outcome): Promise<void> {
  Object.assign(state, { endsAs: outcome, isOver: true });
  try {
    await openActivities().releaseLease({ lease, outcome, left: state.left });
  } catch (error) {
    // This must not change the outcome: the next operation takes over a closed holder's lease anyway.
    log.warn('The lease could not be released', { error: asFailure(error).message });
  }
}
