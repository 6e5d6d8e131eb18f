import type { Command } from 'commander';
import { withPortOptions } from '../local/ports';
import { defaultServeFolder } from './folder';
import type { ServeOptions } from './serve';

export function addServeCommand(program: Command): void {
  withPortOptions(program.command('serve'))
    .description('run all that one machine needs for real clusters: Temporal with its UI, and a worker')
    .option('--dir <dir>', 'where its database, keys and backups are kept', defaultServeFolder())
    .action(async (options: ServeOptions) => (await import('./serve.js')).runServe(options));
}
