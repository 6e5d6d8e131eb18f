import type { Command } from 'commander';
import { quote } from 'shell-quote';
import type { ForceInput, OperationHandle, Slipway } from '../client';
import { isAutomatic } from '../model/cluster/holder';
import { SlipwayError } from '../model/common/errors';
import { attend, OPERATION, withAttendOptions } from './attend';
import type { AttendOptions } from './attend';
import { confirmLoss } from './confirmation';
import { withSlipway } from './connect';
import { progressLines } from './follow';
import { outputOption, print, reportingErrors } from './output';
import type { OutputOptions } from './output';

export function addSteeringCommands(program: Command): void {
  const steer = (
    verb: string,
    description: string,
    send: (operation: OperationHandle, options: ForceInput) => Promise<void>,
  ): Command =>
    program
      .command(`${verb} <name>`)
      .description(description)
      .option('--operation <id>', 'the workflow ID of the operation, if several are running')
      .addOption(outputOption())
      .action((name: string, options: OutputOptions & ForceInput & { operation?: string }) =>
        reportingErrors(options, () =>
          withSlipway(async (slipway) => {
            const operation = await operationOn(slipway, name, verb, options.operation);
            await send(operation, options);
            const { workflowId, url } = operation;
            // The signal is delivered, even if the operation is in no state to say what it has made of it.
            const progress = await operation.progress().catch(() => undefined);
            print(
              options,
              { workflowId, url, ...progress },
              [
                `Sent ${verb} to ${workflowId}.`,
                url,
                ...(progress ? progressLines(progress) : ['It does not answer.']),
              ].join('\n'),
            );
          }),
        ),
      );

  withAttendOptions(program.command('watch <name>'))
    .description("follow a cluster's operation, wherever it was started")
    .action((name: string, options: AttendOptions) =>
      reportingErrors(options, () =>
        withSlipway(async (slipway) => attend(await operationOn(slipway, name, 'watch'), options, OPERATION)),
      ),
    );
  steer('pause', "begin nothing new in a cluster's operation; steps under way finish", (operation) =>
    operation.pause(),
  );
  steer('resume', 'end a pause, or try a blocked step again now', (operation) => operation.resume());
  steer(
    'force',
    'override what holds the operation: a check, a health gate, a drain, a soak, or an agent that fails validation',
    (operation, { node, all, check, loseData }) => operation.force({ node, all, check, loseData }),
  )
    .option('--node <node>', 'only for this node')
    .option('--all', 'for the rest of the run')
    .option('--check <name>', 'skip this preflight check; "backup" can be skipped only by its name')
    .option(
      '--lose-data',
      "with --node: accept that the volumes on that node's disk are lost, and force nothing else",
    );
  steer('cancel', 'finish what cannot be undone, undo the rest, and end the operation', (operation) =>
    operation.cancel(),
  );

  program
    .command('confirm-dead <name> <node>')
    .description('confirm that a silent host of your own is off for good, so that its node may be removed')
    .option('-y, --yes', 'do not ask for confirmation')
    .addOption(outputOption())
    .action((name: string, node: string, options: OutputOptions & { yes?: boolean }) =>
      reportingErrors(options, async () => {
        const warning = `If host ${node} is only cut off, its pods go on running beside their replacements. Make sure that it is off. This is cluster ${name}.`;
        if (!options.yes && (await confirmLoss(`Giving ${node} up`, warning)) !== name)
          throw new SlipwayError(
            'InvalidInput',
            `That is not the name of cluster ${name}. Nothing was changed.`,
          );
        await withSlipway((slipway) => slipway.confirmDead(name, node));
        print(
          options,
          { cluster: name, node },
          `Host ${node} counts as dead for as long as it is silent. To remove its node, apply a spec that does not list it.`,
        );
      }),
    );
}

async function operationOn(
  slipway: Slipway,
  name: string,
  verb: string,
  id?: string,
): Promise<OperationHandle> {
  if (verb === 'cancel' && id === undefined) await assertOnlyOne(slipway, name);
  const operation = await slipway.currentOperation(name, id);
  if (operation) return operation;
  throw new SlipwayError(
    'InvalidInput',
    `No operation${id ? ` ${id}` : ''} is running on cluster ${name}, so there is nothing to ${verb}.`,
  );
}

/** Cancelling the wrong operation cannot be taken back. */
async function assertOnlyOne(slipway: Slipway, name: string): Promise<void> {
  const started = (await slipway.currentOperations(name)).filter(({ type }) => !isAutomatic(type));
  if (started.length < 2) return;
  const choices = started.map(
    ({ type, operation }) => `  --operation ${quote([operation.workflowId])} for the ${type}`,
  );
  throw new SlipwayError(
    'InvalidInput',
    [
      `Several operations are running on cluster ${name}, so nothing was cancelled. Add one of:`,
      ...choices,
    ].join('\n'),
  );
}
