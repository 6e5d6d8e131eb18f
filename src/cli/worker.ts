import type { Command } from 'commander';

export function addWorkerCommand(program: Command): void {
  program
    .command('worker')
    .description('run the workflows and their activities; its settings are environment variables')
    .action(async () => {
      const { runWorker } = await import('../worker/index.js');
      await runWorker();
    });
}
