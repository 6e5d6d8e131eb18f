import type { Command } from 'commander';
import { failed } from '../model/common/checks';
import { messageOf } from '../model/common/errors';
import { completed } from '../model/providers/checkup';
import type { Checkup } from '../model/providers/checkup';
import { withSlipway } from './connect';
import { EXIT } from './exit-status';
import { outputOption, print, reportingErrors } from './output';
import type { OutputOptions } from './output';
import { checkLine } from './plan';

export function addDoctorCommand(program: Command): void {
  program
    .command('doctor')
    .description('check Temporal, a worker, its SSH key and its access to Azure, and say how to fix each')
    .option('-f, --file <file>', 'check for what this spec needs')
    .addOption(outputOption())
    .action((options: OutputOptions & { file?: string }) =>
      reportingErrors(options, async () => {
        const { readSpecFile } = await import('../client/files.js');
        const spec = options.file === undefined ? undefined : await readSpecFile(options.file);
        const found = await withSlipway((slipway) => slipway.doctor({ spec }), {
          withoutWorker: 'go on',
        }).catch((error: unknown): Checkup[] => [
          {
            name: 'temporal',
            ...failed(
              messageOf(error),
              'Start a server, or correct TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and TEMPORAL_TLS_*.',
            ),
          },
        ]);
        // A worker with bad settings never starts. If this shell has a worker's settings, check them directly.
        const isUnanswered = !found.some(({ name, status }) => name === 'worker' && status === 'passed');
        if (isUnanswered && process.env.SLIPWAY_SSH_KEY_FILE) {
          const { checkEnvironment } = await import('../worker/checkup.js');
          found.unshift(...(await checkEnvironment(process.env, spec)));
        }
        const checks = completed(found, spec);
        if (checks.some(({ status }) => status === 'failed')) process.exitCode = EXIT.failed;
        print(options, { checks }, checks.map(checkLine).join('\n'));
      }),
    );
}
