import { Command } from 'commander';
import { addFileCommands } from './files';

/** The CLI with only the commands that need no server. They start sooner without the others. */
export function newFileProgram(): Command {
  const program = new Command('slipway')
    .description('Creates, scales and upgrades Kubernetes clusters on Azure VMs.')
    .exitOverride()
    .showHelpAfterError('Add --help for usage.');
  addFileCommands(program);
  return program;
}
