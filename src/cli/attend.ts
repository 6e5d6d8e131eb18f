import type { Command } from 'commander';
import type { OperationResult, Phase, Progress, Recovery, StartOptions } from '../client';
import type { RunHandle } from '../client/operation-handle';
import { EXIT } from './exit-status';
import { follow, reminderLines } from './follow';
import { describeEtcd } from './inspection';
import { outputOption, print } from './output';
import type { OutputOptions } from './output';
import { describeDeletion, describePlan, describeRestore } from './plan';

export type AttendOptions = OutputOptions & { exitIfBlocked?: boolean; dryRun?: boolean };

export function withAttendOptions(command: Command): Command {
  return command
    .option('--exit-if-blocked', 'exit with status 3 when it is blocked; the operation goes on')
    .addOption(outputOption());
}

export type RunOptions = AttendOptions & StartOptions & { detach?: boolean };

export function withRunOptions(command: Command): Command {
  return withAttendOptions(command)
    .option('--detach', 'print the workflow ID and return at once')
    .option('--id <id>', 'the workflow ID; used again, it attaches to that run');
}

/** How the CLI displays one kind of workflow. */
export interface View<Result, Shown> {
  /** The command that precedes `watch` and `cancel`, such as `slipway fleet`. */
  command: string;
  linesOf: (progress: Shown) => string[];
  describe: (result: Result) => string;
  hasFailed?: (result: Result) => boolean;
}

export const OPERATION: View<OperationResult, Progress> = {
  command: 'slipway',
  linesOf: reminderLines,
  describe: describeResult,
  hasFailed: ({ plan, restore }) => plan?.ready === false || Boolean(restore?.obstacles.length),
};

/** Follows a workflow and prints how it ends or, with `detach`, only prints its ID. */
export async function attend<Result extends object, Shown extends { phase: Phase }>(
  operation: RunHandle<Result, Shown>,
  options: RunOptions,
  { command, linesOf, describe, hasFailed }: View<Result, Shown>,
): Promise<void> {
  const { workflowId, url } = operation;
  if (options.detach) {
    console.error(url);
    return print(options, { workflowId, url }, workflowId);
  }
  if (!options.dryRun) console.error(`Following ${workflowId}. Ctrl-C leaves it running.\n${url}`);
  process.once('SIGINT', () => {
    console.error(
      `\nDetached. ${workflowId} goes on: ${command} watch follows it again, and ${command} cancel ends it.`,
    );
    process.exit(EXIT.interrupted);
  });
  const blocked = await follow(operation, {
    linesOf,
    show: options.dryRun ? () => undefined : console.error,
    onSilence: () =>
      void operation
        .whySilent()
        .then((why) => console.error(`${why} ${workflowId} is not lost, and is still being followed.`)),
    stopWhen: ({ phase }) => options.exitIfBlocked === true && phase === 'blocked',
  });
  if (blocked) {
    process.exitCode = EXIT.blocked;
    return print(options, { workflowId, url, ...blocked }, `${workflowId} is blocked.`);
  }
  const result = await operation.result();
  if (hasFailed?.(result)) process.exitCode = EXIT.failed;
  print(options, { workflowId, url, ...result }, describe(result));
}

function describeRecovery({ cluster, backup, copied, refused }: Recovery): string {
  return `It has ${copied} objects from backup ${backup.id} of ${cluster}${refused > 0 ? `, and refused ${refused}` : ''}.`;
}

function describeResult(result: OperationResult): string {
  const { type, cluster, nodesCreated, nodesDeleted, plan, deletion, changes, removed, backup, checks } =
    result;
  if (plan) return describePlan(plan, changes);
  if (deletion) return describeDeletion(deletion);
  if (result.restore) return describeRestore(cluster, result.restore);
  if (result.etcd)
    return [`The etcd of ${cluster} is defragmented.`, ...describeEtcd(result.etcd)].join('\n');
  if (type === 'rotate') return `Every Secret of ${cluster} is encrypted with a new key.`;
  if (backup && type === 'backup') return `Backup ${backup.id} of ${cluster} is stored and verified.`;
  if (!removed)
    return [
      type === 'renew'
        ? `The certificates of ${cluster} are renewed.`
        : `The ${type} of ${cluster} succeeded. Nodes created: ${nodesCreated}, deleted: ${nodesDeleted}${result.nodesUpdated ? `, updated in place: ${result.nodesUpdated}` : ''}.`,
      ...(result.regressions ?? []).map(
        ({ workload, reason }) => `Workload ${workload} was healthy before, and is not now: ${reason}.`,
      ),
      ...(backup ? [`It is as it was at ${backup.takenAt}, in backup ${backup.id}.`] : []),
      ...(result.recovery ? [describeRecovery(result.recovery)] : []),
      ...checks.flatMap(({ name, evidence }) => (name === 'certificates' ? evidence : [])),
    ].join('\n');
  if (type === 'undeploy' && removed.length === 0)
    return `Cluster ${cluster} has no such workload in that namespace, so nothing was removed.`;
  return [
    `The ${type} on ${cluster} succeeded.`,
    ...removed.map(({ kind, namespace, name }) => `Removed ${kind} ${namespace}/${name}.`),
  ].join('\n');
}
