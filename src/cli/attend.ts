import type { Command } from 'commander';
import type { OperationHandle, OperationResult } from '../client';
import { EXIT } from './exit-status';
import { follow } from './follow';
import { outputOption, print } from './output';
import type { OutputOptions } from './output';
import { describeDeletion, describePlan } from './plan';

export type AttendOptions = OutputOptions & { exitIfBlocked?: boolean; dryRun?: boolean };

export function withAttendOptions(command: Command): Command {
  return command
    .option('--exit-if-blocked', 'exit with status 3 when it is blocked; the operation goes on')
    .addOption(outputOption());
}

/** Follows an operation, and prints how it ends. */
export async function attend(operation: OperationHandle, options: AttendOptions): Promise<void> {
  const { workflowId, url } = operation;
  if (!options.dryRun) console.error(`Following ${workflowId}. Ctrl-C leaves it running.\n${url}`);
  process.once('SIGINT', () => {
    console.error(
      `\nDetached. ${workflowId} goes on: slipway watch follows it again, and slipway cancel ends it.`,
    );
    process.exit(EXIT.interrupted);
  });
  const blocked = await follow(operation, {
    show: options.dryRun ? () => undefined : console.error,
    onSilence: () => console.error(`No worker answers for ${workflowId}. It goes on when one does.`),
    stopWhen: ({ phase }) => options.exitIfBlocked === true && phase === 'blocked',
  });
  if (blocked) {
    process.exitCode = EXIT.blocked;
    return print(options, { workflowId, url, ...blocked }, `${workflowId} is blocked.`);
  }
  const result = await operation.result();
  if (result.plan?.ready === false) process.exitCode = EXIT.failed;
  print(options, { workflowId, url, ...result }, describeResult(result));
}

function describeResult(result: OperationResult): string {
  const { type, cluster, nodesCreated, nodesDeleted, plan, deletion, changes, removed } = result;
  if (plan) return describePlan(plan, changes);
  if (deletion) return describeDeletion(deletion);
  if (!removed)
    return `The ${type} of ${cluster} succeeded. Nodes created: ${nodesCreated}, deleted: ${nodesDeleted}.`;
  if (type === 'undeploy' && removed.length === 0)
    return `Cluster ${cluster} has no such workload in that namespace, so nothing was removed.`;
  return [
    `The ${type} on ${cluster} succeeded.`,
    ...removed.map(({ kind, namespace, name }) => `Removed ${kind} ${namespace}/${name}.`),
  ].join('\n');
}
