#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { messageOf } from '../model/errors';
import { addAccessCommands } from './access';
import { addDevCommands } from './dev';
import { addDoctorCommand } from './doctor';
import { EXIT, exitStatusOf } from './exit-status';
import { addInspectionCommands } from './inspection';
import { addOperationCommands } from './operations';
import { addSimCommands } from './sim';
import { addSteeringCommands } from './steering';
import { addWorkerCommand } from './worker';

const program = new Command('slipway')
  .description('Creates, scales and upgrades Kubernetes clusters on Azure VMs.')
  .exitOverride()
  .showHelpAfterError('Add --help for usage.');

addOperationCommands(program);
addSteeringCommands(program);
addInspectionCommands(program);
addAccessCommands(program);
addWorkerCommand(program);
addDoctorCommand(program);
addDevCommands(program);
addSimCommands(program);

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.badInput;
    return;
  }
  console.error(messageOf(error));
  process.exitCode = exitStatusOf(error);
});
