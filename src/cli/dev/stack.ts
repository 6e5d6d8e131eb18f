import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import type { TestWorkflowEnvironment } from '@temporalio/testing';
import { quote } from 'shell-quote';
import { DEFAULT_TASK_QUEUE } from '../../model/changes/requests';
import { startSimulator } from '../../simulator';
import type { Simulator } from '../../simulator';
import { backupEnvironment } from './backup-store';
import type { StackOptions } from './options';
import { assertFree, assertPortsFree, lastingPort, UI_PORT_OFFSET } from '../local/ports';
import { loadState, stateSaver } from './saved-state';
import { startTemporal } from '../local/temporal';
import { spawnWorker } from '../local/worker-process';
import type { WorkerProcess } from '../local/worker-process';

const SAVE_EVERY_MS = 1000;
const FAULT_POLL_MS = 200;

/** Temporal with its UI, and the simulator. */
export interface Stack {
  client: Client;
  uiUrl: string;
  envFile: string;
  /** Writes the env file. Scripts treat its existence as the sign that the stack is ready. */
  writeEnv(): void;
  workerLog: string;
  /** Starts a worker, which is killed when the stack stops. */
  startWorker(): WorkerProcess;
}

/** Runs `use` with a stack whose state is kept in `dir`, and stops all of it afterwards. */
export async function withStack(
  dir: string,
  options: StackOptions,
  use: (stack: Stack) => Promise<void>,
): Promise<void> {
  const { port, uiPort = port + UI_PORT_OFFSET, timeScale, seed } = options;
  const inDir = (name: string): string => path.resolve(dir, name);
  const saved = loadState(inDir('simulator.json'));
  // A clean exit removes the env file, so if it exists, the earlier Temporal server may still be running.
  const earlierPorts = saved && existsSync(inDir('env')) ? [saved.temporalPort] : [];
  for (const own of [...earlierPorts, ...Object.values<number>({ ...saved?.ports })])
    await assertFree(
      own,
      `the simulated cloud in ${dir}`,
      'Stop what uses it: another slipway dev in that folder, or the Temporal server of one that was killed. Or choose another --dir.',
    );
  await assertPortsFree({ port, uiPort });
  mkdirSync(dir, { recursive: true });
  rmSync(inDir('env'), { force: true });

  const stops: (() => unknown)[] = [];
  try {
    // Each change is saved before the simulator responds. Its later effects are saved periodically, or are
    // repeated after a restart.
    const simulator = await startSimulator({
      timeScale,
      seed,
      saved: saved?.state,
      ports: saved?.ports ?? { azure: await lastingPort(), frontDoor: await lastingPort() },
      onChange: () => save(),
    });
    const save = stateSaver(inDir('simulator.json'), simulator, port);
    const saving = setInterval(save, SAVE_EVERY_MS);
    stops.push(
      save,
      () => clearInterval(saving),
      () => simulator.close(),
    );
    save();

    const start = (): Promise<TestWorkflowEnvironment> =>
      startTemporal({ port, uiPort, dbFilename: inDir('temporal.db') });
    const temporal = await start();
    stops.push(obeyingOutages(temporal, start, simulator));
    const uiUrl = `http://127.0.0.1:${uiPort}`;
    const settings = {
      TEMPORAL_ADDRESS: `127.0.0.1:${port}`,
      TEMPORAL_NAMESPACE: 'default',
      SLIPWAY_TASK_QUEUE: DEFAULT_TASK_QUEUE,
      SLIPWAY_UI_URL: uiUrl,
      SLIPWAY_HEARTBEAT_TIMEOUT: '4s',
      ...simulator.environment(dir),
      ...(await backupEnvironment(dir)),
    };

    await use({
      client: temporal.client,
      uiUrl,
      envFile: path.join(dir, 'env'),
      writeEnv: () =>
        writeFileSync(inDir('env'), Object.entries(settings).map(envLine).join(''), { mode: 0o600 }),
      workerLog: path.join(dir, 'worker.log'),
      startWorker() {
        const worker = spawnWorker(settings, inDir('worker.log'));
        stops.push(() => worker.kill());
        return worker;
      },
    });
  } finally {
    rmSync(inDir('env'), { force: true });
    for (const stop of stops.reverse()) await stop();
  }
}

/** Keeps Temporal's server off while the fault `temporal-down` is in force. Returns a function that stops it for good. */
function obeyingOutages(
  first: TestWorkflowEnvironment,
  start: () => Promise<TestWorkflowEnvironment>,
  { state }: Simulator,
): () => Promise<void> {
  let isOver = false;
  const obeying = (async (): Promise<void> => {
    let server: TestWorkflowEnvironment | undefined = first;
    while (!isOver) {
      const isDown = state.faults.some(({ name }) => name === 'temporal-down');
      if (isDown) await server?.teardown();
      server = isDown ? undefined : (server ?? (await start()));
      await sleep(FAULT_POLL_MS);
    }
    await server?.teardown();
  })();
  return () => {
    isOver = true;
    return obeying;
  };
}

/** Quotes a value only if a shell needs it, so that simpler env file parsers read the same value. */
function envLine([key, value]: [string, string]): string {
  return `${key}=${/^[\w@%+:,./-]*$/.test(value) ? value : quote([value])}\n`;
}
