import { loadClientConnectConfig } from '@temporalio/envconfig';
import { NativeConnection, Worker } from '@temporalio/worker';
import { createActivities } from '../activities';
import type { FlavorDefinition } from '../activities/flavors/plain/definition';
import { createServices, WORKER_OPTIONS } from './services';
import { settingsFrom } from './settings';

export type { FlavorDefinition, Host, Peer } from '../activities/flavors/plain/definition';

export interface WorkerOptions {
  /** The program's own, beside `k8s` and `boh`. */
  flavors?: FlavorDefinition[];
  onPolling?: (taskQueue: string) => void;
}

/** Runs a worker, set up by the environment as `slipway worker` is. Resolves once a signal has stopped it. */
export async function runWorker({ flavors, onPolling }: WorkerOptions = {}): Promise<void> {
  const settings = settingsFrom(process.env);
  const { taskQueue } = settings;
  const { connectionOptions, namespace } = loadClientConnectConfig();
  const temporal = { connection: await NativeConnection.connect(connectionOptions), namespace };
  const closers: (() => unknown)[] = [() => temporal.connection.close()];
  try {
    const services = createServices(settings, temporal, flavors);
    closers.unshift(
      () => services.kubernetes.close(),
      () => services.ssh.close(),
    );
    const worker = await Worker.create({
      ...WORKER_OPTIONS,
      ...temporal,
      taskQueue,
      activities: createActivities(services),
    });
    onPolling?.(taskQueue);
    await worker.run();
  } finally {
    for (const close of closers) await close();
  }
}
