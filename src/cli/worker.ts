import { setFlagsFromString } from 'node:v8';
import type { Command } from 'commander';

export function addWorkerCommand(program: Command): void {
  program
    .command('worker')
    .description('run the workflows and their activities; its settings are environment variables')
    .action(async () => {
      // Where memory is plentiful, V8 lets a heap grow to four times what is live before it collects.
      setFlagsFromString('--heap-growing-percent=30');
      const { runWorker } = await import('../worker/index.js');
      await runWorker();
    });
}
