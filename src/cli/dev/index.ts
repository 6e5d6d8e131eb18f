import type { Command } from 'commander';
import type { DevOptions } from './dev';
import { withStackOptions } from './options';
import type { StackOptions } from './options';

export function addDevCommands(program: Command): void {
  withStackOptions(program.command('dev'), 30)
    .description('run Temporal with its UI, a simulated Azure and a worker, all on this machine')
    .option('--dir <dir>', 'where its state and its env file are kept', '.slipway')
    .option('--no-worker', 'start no worker')
    .action(async (options: DevOptions) => (await import('./dev.js')).runDev(options));

  withStackOptions(program.command('demo'), 60)
    .description('create and upgrade a cluster in a simulated Azure, and kill the worker on the way')
    .action(async (options: StackOptions) => (await import('./demo.js')).runDemo(options));
}
