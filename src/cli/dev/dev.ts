import { setTimeout as sleep } from 'node:timers/promises';
import { quote } from 'shell-quote';
import { isPolled } from '../../client/connection';
import { DEFAULT_TASK_QUEUE } from '../../model/changes/requests';
import { interrupted } from '../local/interrupt';
import type { StackOptions } from './options';
import { withStack } from './stack';

const WORKER_START_MS = 20_000;

export interface DevOptions extends StackOptions {
  dir: string;
  worker: boolean;
}

export async function runDev(options: DevOptions): Promise<void> {
  const stop = interrupted();
  await withStack(options.dir, options, async (stack) => {
    const { envFile, uiUrl, workerLog } = stack;
    if (options.worker) {
      // Ctrl-C also stops the worker. The delay lets this process exit first, without reporting that as a failure.
      void stack.startWorker().died.then(async () => {
        await sleep(2000, undefined, { ref: false });
        console.error(`The worker has stopped; its log is ${workerLog}. Start another with slipway worker.`);
      });
      await isPolled(stack.client, DEFAULT_TASK_QUEUE, WORKER_START_MS);
    }
    stack.writeEnv();
    console.log(`Slipway is ready. Azure and its hosts are simulated, at ${options.timeScale} times real speed.
Temporal's UI is at ${uiUrl}. ${options.worker ? `The worker logs to ${workerLog}.` : 'No worker runs yet.'}
In another shell:

  set -a; . ${quote([envFile])}; set +a
  npx slipway ${options.worker ? 'init && npx slipway create -f cluster.yaml' : 'worker'}
  npx slipway sim

Ctrl-C stops it. Its clusters and operations are kept in ${options.dir}.`);
    await stop;
  });
}
