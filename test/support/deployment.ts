import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { backupEnvironment } from '../../src/cli/dev/backup-store';
import { lastingPort } from '../../src/cli/local/ports';
import { startTemporal } from '../../src/cli/local/temporal';
import { Slipway } from '../../src/client';
import { startSimulator } from '../../src/simulator/simulator';
import { CLI, startCli } from './processes';

/** The simulator and Temporal, with workers and the CLI as processes of their own, from this build or another. */
export async function startDeployment({ onChange = undefined } = {}) {
  const folder = mkdtempSync(path.join(tmpdir(), 'slipway-'));
  const database = path.join(folder, 'temporal.db');
  const port = await lastingPort();
  const simulator = await startSimulator({ timeScale: 100, instant: true, onChange });
  // The first release's default sizes are closed to new subscriptions.
  simulator.azure.state.isNewSubscription = false;
  const settings = {
    ...simulator.environment(folder),
    ...(await backupEnvironment(folder)),
    TEMPORAL_ADDRESS: `127.0.0.1:${port}`,
    SLIPWAY_HEARTBEAT_TIMEOUT: '3s',
  };
  const workers = new Set<ReturnType<typeof startCli>>();
  let temporal = await startTemporal({ port, dbFilename: database });

  async function stopWorkers(signal = 'SIGKILL') {
    await Promise.all([...workers].map((worker) => worker.stop(signal)));
    workers.clear();
  }

  return {
    folder,
    simulator,
    settings,
    stopWorkers,
    client: () => temporal.client,
    slipway: () => new Slipway(temporal.client),
    vmsOf: (cluster) => simulator.overview().vms.filter(({ name }) => name.startsWith(`${cluster}-`)),
    async startWorker({ cli = CLI, changed = {} } = {}) {
      const worker = startCli(['worker'], { ...settings, ...changed }, cli);
      workers.add(worker);
      await worker.prints('The worker is polling');
      return worker;
    },
    specFile(spec) {
      const file = path.join(folder, `${spec.name}.json`);
      writeFileSync(file, JSON.stringify(spec));
      return file;
    },
    /** As a backup of Temporal's database would. Resolves to a function that puts the copy back. Both end the workers. */
    async copyDatabase() {
      const whileDown = async (from, to) => {
        await stopWorkers();
        await temporal.teardown();
        for (const part of ['', '-wal', '-shm']) {
          rmSync(to + part, { force: true });
          if (existsSync(from + part)) cpSync(from + part, to + part);
        }
        temporal = await startTemporal({ port, dbFilename: database });
      };
      await whileDown(database, `${database}.copy`);
      return () => whileDown(`${database}.copy`, database);
    },
    async stop() {
      await stopWorkers();
      await temporal.teardown();
      await simulator.close();
      rmSync(folder, { recursive: true });
    },
  };
}
