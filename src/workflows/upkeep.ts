import {
  CancellationScope,
  isCancellation,
  sleep,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { AutoTarget } from '../model/changes/auto-upgrade';
import type { NameInput } from '../model/changes/requests';
import { TENDED_EVERY_MS } from '../model/cluster/schedules';
import type { AutoUpgradeRecord } from '../model/cluster/upkeep-record';
import type { ParentHandOver } from '../model/hand-over';
import type { OpenChild } from '../model/operation/checkpoint';
import { notify, sendAlerts } from './notifications';
import { startOperation } from './operation/child-operations';
import { patchCluster } from './patch-cluster';
import { openActivities } from './runtime/activity-proxies';
import { startDetached } from './runtime/detached';
import { asFailure, WORKLOAD_FAILED } from './runtime/failures';
import { lookUp } from './runtime/look-up';
import { rollbackCluster, upgradeCluster } from './upgrade-cluster';

const RETRY_AFTER_MS = 86_400_000;

type AutoUpgradeInput = NameInput & { target: AutoTarget };

/** Started by a cluster's Schedule every hour. It sends the alerts that are due, and starts an automatic upgrade. */
export async function tendCluster({ name }: NameInput): Promise<void> {
  await sendAlerts(name);
  await lookUp(name, async ({ tend, findAutoUpgrade }) => {
    await tend(name, workflowInfo().taskQueue);
    let due = await findAutoUpgrade(name);
    // A window may open and close again before the next hour.
    if (due && due.waitMs > 0 && due.waitMs < TENDED_EVERY_MS) {
      await sleep(due.waitMs, { summary: 'Wait for the maintenance window' });
      due = await findAutoUpgrade(name);
    }
    if (due?.waitMs !== 0) return;
    const options = {
      workflowId: `auto-upgrade/${name}`,
      staticSummary: `upgrade ${name} to ${due.target.release}`,
    };
    await startDetached(autoUpgradeCluster, options, { name, target: due.target });
  });
}

/** Runs an ordinary upgrade or patch. If a workload fails under an upgrade, it rolls that back, and rejects the release. */
export async function autoUpgradeCluster(
  input: AutoUpgradeInput,
  { child }: Partial<ParentHandOver> = {},
): Promise<string> {
  const { name, target } = input;
  const note = (autoUpgrade: Partial<AutoUpgradeRecord>): Promise<void> =>
    CancellationScope.nonCancellable(() =>
      openActivities(undefined, { unattended: true }).noteUpkeep(name, { autoUpgrade }),
    );
  if (child?.workflowId.startsWith('rollback-')) return rollBack(input, 'A workload had failed.', child);

  const failure = await failureOf(upgrade(input, child));
  const now = new Date().toISOString();
  if (!failure) {
    await note({
      outlook: `The ${target.type} to ${target.release} has succeeded.`,
      ...(target.type === 'patch' && { patchedAt: now }),
    });
    return `The ${target.type} has succeeded.`;
  }
  const { type, message } = asFailure(failure);
  if (type === 'ClusterBusy') return 'Gave way to another operation.';
  const isRejected = isCancellation(failure) || message.startsWith(WORKLOAD_FAILED);
  const reason = isCancellation(failure) ? 'A person has cancelled it.' : (message.split('\n')[0] ?? '');
  const outlook = `The ${target.type} to ${target.release} did not succeed. ${reason}`;
  if (!isRejected) await note({ outlook, notBefore: new Date(Date.now() + RETRY_AFTER_MS).toISOString() });
  else
    await note(
      target.type === 'patch'
        ? { outlook, patchedAt: now }
        : { outlook, rejected: { [target.release]: reason } },
    );
  if (isCancellation(failure) || !isRejected) return outlook;
  return rollBack(input, reason);
}

function childId(type: string, name: string): string {
  return `${type}-${name}-auto-${workflowInfo().firstExecutionRunId.slice(-8)}`;
}

async function upgrade({ name, target }: AutoUpgradeInput, child?: OpenChild): Promise<unknown> {
  const { type, release, ...request } = target;
  const options = {
    workflowId: child?.workflowId ?? childId(type, name),
    staticSummary: `${type} ${name} to ${release}`,
  };
  const workflow = type === 'patch' ? patchCluster : upgradeCluster;
  return (
    await startOperation(workflow, options, { name, ...request, unattended: true }, child?.handOver)
  ).result();
}

/** The workload is down now, so the rollback waits for no window. Nor can it wait for what the failure has broken. */
async function rollBack(
  { name, target }: AutoUpgradeInput,
  reason: string,
  child?: OpenChild,
): Promise<string> {
  const options = {
    workflowId: child?.workflowId ?? childId('rollback', name),
    staticSummary: `rollback ${name}`,
  };
  const run = async (): Promise<unknown> =>
    (
      await startOperation(
        rollbackCluster,
        options,
        { name, skipChecks: ['window', 'budgets'] },
        child?.handOver,
      )
    ).result();
  const failure = target.type === 'patch' ? undefined : await failureOf(run());
  const outcome =
    target.type === 'patch'
      ? 'was stopped, and packages cannot be rolled back'
      : failure
        ? 'has failed, and was not rolled back'
        : 'was rolled back';
  const summary = `The automatic ${target.type} of cluster ${name} to ${target.release} ${outcome}.`;
  await notify({
    type: 'upgrade-rejected',
    cluster: name,
    summary,
    reason: failure ? `${reason} ${asFailure(failure).message}` : reason,
    remedy:
      target.type === 'patch'
        ? `Fix the workload. The next patch is in a week, unless you change autoUpgrade.os.`
        : `Slipway does not try that release again. Once the workload is fixed, you can install it with slipway upgrade ${name}.`,
    operation: { type: target.type, workflowId: childId(target.type, name) },
  });
  return summary;
}

async function failureOf(operation: Promise<unknown>): Promise<TemporalFailure | undefined> {
  try {
    await operation;
    return undefined;
  } catch (error) {
    if (error instanceof TemporalFailure) return error;
    throw error;
  }
}
