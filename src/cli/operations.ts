import { Option } from 'commander';
import type { Command } from 'commander';
import type { OperationHandle, OperationResult, ScaleInput, Slipway, StartOptions } from '../client';
import { readSpecFile, readWorkloadFile } from '../client/spec-file';
import { SlipwayError } from '../model/errors';
import { list, signedNumber, wholeNumber } from './arguments';
import { confirmApply, confirmDelete } from './confirmation';
import { withSlipway } from './connect';
import { EXIT } from './exit-status';
import { follow } from './follow';
import { outputOption, print, reportingErrors } from './output';
import type { OutputOptions } from './output';
import { describeDeletion, describePlan } from './plan';
import {
  rollbackInputOf,
  skipCheckOption,
  skipChecksOf,
  upgradeInputOf,
  withRollbackOptions,
  withUpgradeOptions,
} from './replacement-options';
import type { RollbackOptions, SkipOptions, UpgradeOptions } from './replacement-options';

type RunOptions = OutputOptions &
  StartOptions & { detach?: boolean; exitIfBlocked?: boolean; dryRun?: boolean };
type Start = (slipway: Slipway) => Promise<OperationHandle>;

export function addOperationCommands(program: Command): void {
  const operation = (usage: string, description: string): Command =>
    program
      .command(usage)
      .description(description)
      .option('--detach', 'print the workflow ID and return at once')
      .option('--id <id>', 'the workflow ID; used again, it attaches to that run')
      .option('--exit-if-blocked', 'exit with status 3 when a person is needed; the operation goes on')
      .addOption(outputOption());

  operation('create', 'create a cluster, or finish creating one')
    .requiredOption('-f, --file <file>', 'the cluster spec')
    .option('--keep-on-failure', 'keep what was made if the create fails or is cancelled')
    .addOption(skipCheckOption())
    .action((options: RunOptions & SkipOptions & { file: string; keepOnFailure?: boolean }) =>
      run(options, async () => {
        const spec = await readSpecFile(options.file);
        return (slipway) =>
          slipway.create(
            { spec, keepOnFailure: options.keepOnFailure, skipChecks: skipChecksOf(options) },
            options,
          );
      }),
    );

  withUpgradeOptions(
    operation('upgrade <name>', 'replace the masters, then the agents, with a newer Kubernetes or image'),
  ).action((name: string, options: RunOptions & UpgradeOptions) =>
    run(options, () => (slipway) => slipway.upgrade(upgradeInputOf(name, options), options)),
  );

  withRollbackOptions(
    operation('rollback <name>', 'return pools to what they were before the last upgrade'),
  ).action((name: string, options: RunOptions & RollbackOptions) =>
    run(options, () => (slipway) => slipway.rollback(rollbackInputOf(name, options), options)),
  );

  operation('scale <name>', 'add nodes to a pool, or remove some')
    .option('--pool <pool>', 'needed when the cluster has several; master for the masters')
    .option('--count <count>', 'the number of nodes to end with', wholeNumber())
    .option('--by <count>', 'the number of nodes to add or, as in --by -2, to remove', signedNumber)
    .option('--remove <node>', 'drain and remove this node, and do not replace it', list)
    .option('--size <size>', 'for a new pool: an Azure size, or a sizing such as "cpu~4,ram>=8"')
    .addOption(skipCheckOption())
    .action((name: string, options: RunOptions & SkipOptions & Omit<ScaleInput, 'name'>) => {
      const { pool, count, by, remove, size } = options;
      const input = { name, pool, count, by, remove, size, skipChecks: skipChecksOf(options) };
      return run(options, () => (slipway) => slipway.scale(input, options));
    });

  operation('apply', 'show how a cluster differs from an edited spec, and change it to match')
    .requiredOption('-f, --file <file>', 'the cluster spec')
    .option('--dry-run', 'show the difference, the plan and the checks, and change nothing')
    .option('-y, --yes', 'do not ask before a change that an out-of-date file could do harm with')
    .addOption(skipCheckOption())
    .action((options: RunOptions & SkipOptions & { file: string; yes?: boolean }) =>
      run(options, async () => {
        const input = { spec: await readSpecFile(options.file), skipChecks: skipChecksOf(options) };
        return async (slipway) => {
          const { dryRun, yes } = options;
          const confirm = yes ? input.spec.name : dryRun ? undefined : await confirmApply(slipway, input);
          return slipway.apply({ ...input, dryRun, confirm }, options);
        };
      }),
    );

  operation('stop <name>', "deallocate a cluster's VMs; its disks and addresses stay").action(
    (name: string, options: RunOptions) => run(options, () => (slipway) => slipway.stop({ name }, options)),
  );

  operation('start <name>', 'start a stopped cluster').action((name: string, options: RunOptions) =>
    run(options, () => (slipway) => slipway.start({ name }, options)),
  );

  operation('adopt', "rebuild a cluster's lost record; no node is touched")
    .requiredOption('-f, --file <file>', 'the cluster spec')
    .action((options: RunOptions & { file: string }) =>
      run(options, async () => {
        const spec = await readSpecFile(options.file);
        return (slipway) => slipway.adopt({ spec }, options);
      }),
    );

  operation('delete <name>', 'delete a cluster and all its data')
    .option('-y, --yes', 'do not ask for confirmation')
    .option('--dry-run', 'list what would go and what would stay, and change nothing')
    .option('--delete-disks', "also delete the disks of the default StorageClass, with the workloads' data")
    .action((name: string, options: RunOptions & { yes?: boolean; deleteDisks?: boolean }) =>
      run(options, async () => {
        const { yes, dryRun, deleteDisks } = options;
        const confirm = yes || dryRun ? name : await confirmDelete(name);
        return (slipway) => slipway.delete({ name, confirm, dryRun, deleteDisks }, options);
      }),
    );

  operation('deploy <name>', 'deploy a workload to a cluster, group by group')
    .requiredOption('-f, --file <file>', 'the workload')
    .action((name: string, options: RunOptions & { file: string }) =>
      run(options, async () => {
        const workload = await readWorkloadFile(options.file);
        return (slipway) => slipway.deploy({ name, workload }, options);
      }),
    );

  operation('undeploy <name> [workload]', 'remove a workload from a cluster; its claims stay')
    .option('-f, --file <file>', "the workload's file, in place of its name")
    .addOption(new Option('-n, --namespace <namespace>', "the workload's namespace").conflicts('file'))
    .action(
      (
        name: string,
        named: string | undefined,
        options: RunOptions & { file?: string; namespace?: string },
      ) =>
        run(options, async () => {
          const { file } = options;
          if ((file === undefined) === (named === undefined))
            throw new SlipwayError('InvalidInput', "Give either the workload's name or -f FILE.");
          const { name: workload = '', namespace } =
            file === undefined ? { ...options, name: named } : await readWorkloadFile(file);
          return (slipway) => slipway.undeploy({ name, workload, namespace }, options);
        }),
    );
}

/** `prepare` does whatever needs no server, so that its errors come first. */
function run(options: RunOptions, prepare: () => Start | Promise<Start>): Promise<void> {
  return reportingErrors(options, async () => {
    const start = await prepare();
    await withSlipway(async (slipway) => {
      const operation = await start(slipway);
      const { workflowId } = operation;
      if (options.detach) return print(options, { workflowId }, workflowId);

      if (!options.dryRun) console.error(`Following ${workflowId}. Ctrl-C leaves it running.`);
      const blocked = await follow(operation, {
        show: options.dryRun ? () => undefined : console.error,
        stopWhen: ({ phase }) => options.exitIfBlocked === true && phase === 'blocked',
      });
      if (blocked) {
        process.exitCode = EXIT.blocked;
        return print(options, { workflowId, ...blocked }, `${workflowId} is blocked.`);
      }
      const result = await operation.result();
      if (result.plan?.ready === false) process.exitCode = EXIT.failed;
      print(options, { workflowId, ...result }, describeResult(result));
    });
  });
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
