import { Client } from '@temporalio/client';
import type { PayloadCodec } from '@temporalio/common';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { createActivities } from '../activities';
import type { FlavorDefinition } from '../activities/flavors/plain/definition';
import { defaultCodec } from '../client/payload-codec';
import { messageOf, SlipwayError } from '../model/common/errors';
import { keepHandingOver } from './hand-over';
import { jsonLogger, logSubject } from './logging';
import { serveMonitoring } from './monitoring';
import { clientFor, createServices, WORKER_OPTIONS } from './services';
import { settingsFrom } from './settings';

export type { FlavorDefinition, Host, Peer } from '../activities/flavors/plain/definition';
export { keyFileCodec } from '../client/payload-codec';
export type { Role } from '../model/common/names';

export interface RunWorkerOptions {
  /** Custom flavors, in addition to `k8s` and `boh`. */
  flavors?: FlavorDefinition[];
  /** Encodes what Temporal stores. Default: `keyFileCodec` for `SLIPWAY_PAYLOAD_KEY_FILE`, if that is set. */
  payloadCodec?: PayloadCodec;
}

/**
 * Runs a worker that is configured by the environment, like `slipway worker`. It installs Temporal's `Runtime`, so
 * a process can call it only once. Resolves after a signal has stopped the worker.
 */
export async function runWorker({
  flavors,
  payloadCodec = defaultCodec(),
}: RunWorkerOptions = {}): Promise<void> {
  const settings = settingsFrom(process.env);
  const { taskQueue, httpAddress, sdkMetricsAddress } = settings;
  const { logger } = Runtime.install({
    logger: jsonLogger(settings.logLevel),
    telemetryOptions: {
      logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} },
      metrics: sdkMetricsAddress && { prometheus: { bindAddress: sdkMetricsAddress.host } },
    },
  });
  const temporal = await connect();
  const closers: (() => unknown)[] = [() => temporal.connection.close()];
  const payloadCodecs = [payloadCodec];
  const client = new Client({ ...temporal, dataConverter: { payloadCodecs } });
  try {
    const services = createServices(settings, clientFor(temporal, payloadCodecs), flavors);
    closers.unshift(
      () => services.kubernetes.close(),
      () => services.ssh.close(),
    );
    const stopping = new AbortController();
    closers.unshift(() => stopping.abort());
    await keepHandingOver(client, taskQueue, logger, stopping.signal);
    const worker = await Worker.create({
      ...WORKER_OPTIONS,
      ...temporal,
      dataConverter: { ...WORKER_OPTIONS.dataConverter, payloadCodecs },
      taskQueue,
      activities: createActivities(services),
      interceptors: { activity: [logSubject] },
    });
    const server = httpAddress && (await serveMonitoring(httpAddress, client, worker, services));
    closers.unshift(() => server?.close().closeAllConnections());
    logger.info('The worker is polling', { taskQueue, namespace: temporal.namespace });
    await worker.run();
  } finally {
    for (const close of closers) await close();
  }
}

async function connect(): Promise<{ connection: NativeConnection; namespace?: string }> {
  const { connectionOptions, namespace } = loadClientConnectConfig();
  try {
    return { connection: await NativeConnection.connect(connectionOptions), namespace };
  } catch (error) {
    const address = connectionOptions.address ?? 'localhost:7233';
    throw new SlipwayError(
      'Failed',
      `The worker cannot connect to Temporal at ${address}: ${messageOf(error)}. Check TEMPORAL_ADDRESS and its credentials.`,
    );
  }
}
