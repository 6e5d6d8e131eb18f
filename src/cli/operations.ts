import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import type { OperationHandle, Slipway, StartOptions } from '../client';
import { readSpecFile } from '../client/spec-file';
import { SlipwayError } from '../model/errors';
import { wholeNumber } from './arguments';
import { withSlipway } from './connect';
import { EXIT } from './exit-status';
import { follow } from './follow';
import { outputOption, print, reportingErrors } from './output';
import type { OutputOptions } from './output';
import { describePlan } from './plan';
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

  operation('scale <name>', 'bring a pool to a number of nodes')
    .option('--pool <pool>', 'needed when the cluster has several')
    .requiredOption('--count <count>', 'the number of nodes', wholeNumber())
    .addOption(skipCheckOption())
    .action((name: string, options: RunOptions & SkipOptions & { pool?: string; count: number }) => {
      const input = { name, pool: options.pool, count: options.count, skipChecks: skipChecksOf(options) };
      return run(options, () => (slipway) => slipway.scale(input, options));
    });

  operation('delete <name>', 'delete a cluster and all its data')
    .option('-y, --yes', 'do not ask for confirmation')
    .action((name: string, options: RunOptions & { yes?: boolean }) =>
      run(options, async () => {
        const confirm = options.yes ? name : await askForName(name);
        return (slipway) => slipway.delete({ name, confirm }, options);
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
      const { type, cluster, nodesCreated, nodesDeleted, plan } = result;
      if (plan?.ready === false) process.exitCode = EXIT.failed;
      print(
        options,
        { workflowId, ...result },
        plan
          ? describePlan(plan)
          : `The ${type} of ${cluster} succeeded. Nodes created: ${nodesCreated}, deleted: ${nodesDeleted}.`,
      );
    });
  });
}

async function askForName(name: string): Promise<string> {
  if (!process.stdin.isTTY)
    throw new SlipwayError('InvalidInput', `Deleting ${name} needs confirmation. Add --yes.`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return (
      await terminal.question(`This deletes cluster ${name} and all its data. Type its name to go on: `)
    ).trim();
  } finally {
    terminal.close();
  }
}
