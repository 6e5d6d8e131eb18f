import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { msToTs } from '@temporalio/common';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import type { TestWorkflowEnvironment } from '@temporalio/testing';
import omitBy from 'lodash/omitBy';
import { lock } from 'proper-lockfile';
import { SshPool } from '../../activities/ssh/pool';
import { defaultTaskQueue, isPolled } from '../../client/connection';
import { SlipwayError } from '../../model/common/errors';
import { settingsFrom } from '../../worker/settings';
import { interrupted } from '../local/interrupt';
import type { PortOptions } from '../local/ports';
import { assertPortsFree, isFree, UI_PORT_OFFSET } from '../local/ports';
import { startTemporal } from '../local/temporal';
import { spawnWorker } from '../local/worker-process';
import { azureLogin } from './azure-login';
import { FILES } from './folder';
import { keysIn } from './keys';
import { killOrphanedServers } from './orphans';

const LOOK_EVERY_MS = 2000;
/** A killed process leaves its lock, which counts as free after this long. */
const LOCK_STALE_MS = 5000;
const WORKER_START_MS = 60_000;
/** Temporal's default is one day, after which the result of an operation would be gone. */
const RETENTION_SECONDS = 30 * 86_400;

export interface ServeOptions extends PortOptions {
  dir: string;
}

export async function runServe({
  dir: given,
  port,
  uiPort = port + UI_PORT_OFFSET,
}: ServeOptions): Promise<void> {
  const stop = interrupted();
  mkdirSync(given, { recursive: true, mode: 0o700 });
  const dir = realpathSync(given);
  if (existsSync(path.join(dir, 'simulator.json')))
    throw new SlipwayError(
      'InvalidInput',
      `${dir} is the folder of slipway dev, whose clusters are simulated. Choose another --dir.`,
    );
  const unlock = await lockFolder(dir);
  const [dbFilename, workerLog] = [path.join(dir, FILES.database), path.join(dir, FILES.workerLog)];
  const isFirstStart = !existsSync(dbFilename);
  const [keys, login] = await Promise.all([keysIn(dir, isFirstStart), azureLogin()]);
  const address = `127.0.0.1:${port}`;
  const settings = {
    ...omitBy(process.env, (_value, name) => name.startsWith('TEMPORAL_')),
    ...keys,
    ...login.settings,
    TEMPORAL_ADDRESS: address,
    // No such file exists, so the user's own profile cannot send the worker to another server.
    TEMPORAL_CONFIG_FILE: path.join(dir, 'no-temporal-profile'),
  };
  // A worker with bad settings would be started again without end.
  const { publicKey } = new SshPool(settingsFrom(settings).sshPrivateKeys);

  await killOrphanedServers(dbFilename);
  const start = async (): Promise<TestWorkflowEnvironment> => {
    await assertPortsFree({ port, uiPort });
    return startTemporal({ port, uiPort, dbFilename, isDurable: true });
  };
  let temporal = await start();
  let worker = spawnWorker(settings, workerLog);
  try {
    const config = { workflowExecutionRetentionTtl: msToTs(1000 * RETENTION_SECONDS) };
    await temporal.client.workflowService.updateNamespace({ namespace: 'default', config });
    const polled = isPolled(temporal.client, defaultTaskQueue(), WORKER_START_MS);
    if (!(await Promise.race([polled, worker.died])))
      throw new SlipwayError(
        'Failed',
        `The worker has not started. The reason is at the end of ${workerLog}.`,
      );
    console.log(
      [
        `Slipway is ready. Temporal's UI is at http://127.0.0.1:${uiPort}, and the worker logs to ${workerLog}.`,
        login.summary,
        `Hosts of your own must accept its key: ${publicKey}`,
        ...(isFirstStart ? whatToKeep(keys, dbFilename) : []),
        'In another shell:',
        ...(isFoundByDefault(port) ? [] : [`  export TEMPORAL_ADDRESS=${address}`]),
        ...(isFirstStart
          ? [
              '  slipway init    # for Azure; for hosts of your own, add --hosts ADDRESS,…',
              '  slipway create -f cluster.yaml',
            ]
          : ['  slipway list']),
        'Ctrl-C stops it. Operations, backups and repairs then wait until it is started again.',
      ].join('\n'),
    );

    while (await Promise.race([stop.then(() => false), sleep(LOOK_EVERY_MS, true)])) {
      if (await isFree(port)) {
        console.error('Temporal has stopped, and is started again.');
        await temporal.teardown().catch(() => undefined);
        temporal = await start();
      }
      if (!worker.isRunning()) {
        console.error(`The worker has stopped, and is started again. Its log is ${workerLog}.`);
        worker = spawnWorker(settings, workerLog);
      }
    }
  } finally {
    await worker.kill();
    await temporal.teardown();
    await unlock();
  }
}

/** Two servers would corrupt one database. */
function lockFolder(dir: string): Promise<() => Promise<void>> {
  const retries = { retries: 14, minTimeout: 500, maxTimeout: 500 };
  return lock(dir, { lockfilePath: path.join(dir, 'lock'), stale: LOCK_STALE_MS, retries }).catch(
    (error: unknown) => {
      if ((error as NodeJS.ErrnoException).code !== 'ELOCKED') throw error;
      throw new SlipwayError('Failed', `Another slipway serve is using ${dir}. Use that one, or stop it.`);
    },
  );
}

function isFoundByDefault(port: number): boolean {
  const { address = 'localhost:7233' } = loadClientConnectConfig().connectionOptions;
  return [`localhost:${port}`, `127.0.0.1:${port}`].includes(address);
}

function whatToKeep(keys: Record<string, string>, database: string): string[] {
  return [
    '',
    'Keep a copy of these away from this machine:',
    `  ${keys.SLIPWAY_SSH_KEY_FILE} is the way into every host.`,
    `  ${keys.SLIPWAY_BACKUP_KEY_FILE} opens the backups. Without it, none can be restored.`,
    `  ${keys.SLIPWAY_BACKUP_STORE?.replace(/\?.*/, '')} gets the backups of etcd.`,
    `If ${database} is lost, clusters run on, and slipway adopt takes them back.`,
    '',
  ];
}
