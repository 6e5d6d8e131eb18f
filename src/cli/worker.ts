import type { Command } from 'commander';

export function addWorkerCommand(program: Command): void {
  program
    .command('worker')
    .description('run the workflows and their activities; its settings are environment variables')
    .action(async () => {
      const [{ runWorker, settingsFrom }, { NativeConnection }, { loadClientConnectConfig }] =
        await Promise.all([
          import('../worker/index.js'),
          import('@temporalio/worker'),
          import('@temporalio/envconfig'),
        ]);
      const settings = settingsFrom(process.env);
      const { connectionOptions, namespace } = loadClientConnectConfig();
      const connection = await NativeConnection.connect(connectionOptions);
      try {
        await runWorker(settings, { connection, namespace }, () =>
          console.error(`Slipway worker is polling task queue ${settings.taskQueue}.`),
        );
      } finally {
        await connection.close();
      }
    });
}
