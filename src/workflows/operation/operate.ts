import {
  CancellationScope,
  CancelledFailure,
  ContinueAsNew,
  log,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { ScaleRequest } from '../../model/messages';
import type { OperationResult, OperationType, Outcome, Progress } from '../../model/progress';
import { openActivities } from '../activity-proxies';
import { asFailure } from '../failures';
import { Controls } from './controls';
import { Operation } from './operation';
import { initialState } from './state';
import type { OperationState } from './state';

interface Unleased {
  title: string;
  run(): Promise<Pick<OperationResult, 'plan' | 'changes' | 'deletion' | 'backup'>>;
}

export function dryRunOf(run: Unleased['run']): Unleased {
  return { title: 'Work out the plan', run };
}

export interface Runbook {
  type: OperationType;
  cluster: string;
  /** The workflow's own arguments, to continue as new with. */
  args: [input: unknown, carried?: OperationState];
  /** Runs before the lease is taken. */
  register?(state: OperationState): Promise<void>;
  /** With it, the lease may be one that an upgrade lends. */
  scale?: ScaleRequest;
  /** Work that changes no cluster, such as a dry run. With it, no lease is taken and nothing else happens. */
  unleased?: Unleased;
  run?(operation: Operation): Promise<void>;
  onProgress?: (progress: Progress) => void;
  /** Runs after a cancellation or a failure. */
  windDown?(operation: Operation): Promise<void>;
}

/** What every operation shares: the lease, the signals, progress and clean-up. */
export async function operate(runbook: Runbook): Promise<OperationResult> {
  const { type, cluster, args } = runbook;
  const controls = new Controls(cluster, type, args[1] ?? initialState(), runbook.onProgress);
  const { state } = controls;
  let operation: Operation | undefined;
  try {
    if (runbook.unleased) {
      state.stage = { title: runbook.unleased.title };
      const { changes, ...found } = await runbook.unleased.run();
      Object.assign(state, { checks: found.plan?.checks ?? [], changes });
      return { ...controls.succeed(), ...found };
    }
    // Were this cancelled half-way, a record or a lease could be left that nobody knows of.
    operation = await CancellationScope.nonCancellable(() => begin(runbook, controls));
    await runbook.run?.(operation);
  } catch (error) {
    // Anything but a Temporal failure is a bug, which a mended worker can recover from.
    if (error instanceof ContinueAsNew || !(error instanceof TemporalFailure)) throw error;
    const outcome = CancellationScope.current().consideredCancelled ? 'cancelled' : 'failed';
    controls.noteLastBlock();
    const held = ['LeaseLost', 'ClusterNotFound'].includes(asFailure(error).type ?? '')
      ? undefined
      : operation;
    if (held)
      await CancellationScope.nonCancellable(() =>
        windDown(runbook, held).then(() => release(held, outcome)),
      );
    controls.end(outcome);
    throw outcome === 'cancelled'
      ? new CancelledFailure('Cancelled', state.left)
      : asFailure(error, state.left);
  }
  const finished = operation;
  await CancellationScope.nonCancellable(() => release(finished, 'succeeded'));
  return controls.succeed();
}

async function begin(runbook: Runbook, controls: Controls): Promise<Operation> {
  const { type, cluster, args } = runbook;
  const {
    workflowId,
    runId,
    firstExecutionRunId: firstRunId,
    continuedFromExecutionRunId: previousRunId,
  } = workflowInfo();
  if (args[1] === undefined) await runbook.register?.(controls.state);
  const grant = await openActivities().acquireLease(
    cluster,
    {
      workflowId,
      runId,
      firstRunId,
      previousRunId,
      type,
      startedAt: controls.state.startedAt,
    },
    runbook.scale,
  );
  controls.searchable = grant.searchable;
  return new Operation({ cluster, epoch: grant.epoch, runId }, grant, controls, args[0]);
}

async function windDown(runbook: Runbook, operation: Operation): Promise<void> {
  operation.windingDown = true;
  for (const { plan } of Object.values(operation.state.nodes))
    operation.state.suspects.push({ name: plan.node, pool: plan.pool });
  Object.assign(operation.state, {
    paused: undefined,
    borrower: undefined,
    nodes: {},
    window: { forced: 'wait' },
  });
  await operation.tryTo(async () => runbook.windDown?.(operation));
}

async function release({ lease, state }: Operation, outcome: Outcome): Promise<void> {
  try {
    await openActivities().releaseLease({ lease, outcome, left: state.left });
  } catch (error) {
    // The next operation takes over the lease of a closed holder, so this must not change the outcome.
    log.warn('The lease could not be released', { error: asFailure(error).message });
  }
}
