import { appendFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { backupEnvironment } from '../../../src/cli/dev/backup-store';
import { startTemporal } from '../../../src/cli/local/temporal';
import { startSimulator } from '../../../src/simulator/simulator';
import { inWorldOf, onceEach } from './lifetime';
import { startMortalWorker } from './mortal-worker';
import { startWorld } from './world';

const TIME_SCALE = 100;

/** The whole stack for a test file: a Temporal server, a worker, and the simulator behind TLS and SSH. Its worlds share them, one after another. */
export function useStage(temporalSettings = [], { searchable = true } = {}) {
  let lastWorld;
  const stage = {
    folder: mkdtempSync(path.join(tmpdir(), 'slipway-')),
    workerLog: '',
    temporal: undefined,
    worker: undefined,
    /** The world lasts until it is stopped, or else until the file's last test has ended. */
    startWorld: async (options = {}) => (lastWorld = await startWorld(startBackend, options)),
    once: onceEach(),
    inWorld: (options, use) => inWorldOf(() => startWorld(startBackend, options), use),
  };

  async function startBackend(options) {
    const { folder, temporal, worker, workerLog } = stage;
    const simulator = await startSimulator({ ...options, timeScale: TIME_SCALE, instant: true });
    const settings = {
      ...simulator.environment(folder),
      ...(await backupEnvironment(folder)),
      TEMPORAL_ADDRESS: temporal.address,
      SLIPWAY_HEARTBEAT_TIMEOUT: '2s',
    };
    return { folder, simulator, temporal, worker, settings, overrides: { workerLog } };
  }

  beforeAll(async () => {
    stage.workerLog = path.join(stage.folder, 'worker.log');
    const log = ({ level, message, meta }) =>
      appendFileSync(
        stage.workerLog,
        `${level} ${message} ${meta?.activityType} ${meta?.error?.stack ?? ''}\n`,
      );
    log({ level: 'INFO', message: 'Started', meta: {} });
    Runtime.install({
      logger: new DefaultLogger('WARN', log),
      shutdownSignals: [],
      telemetryOptions: { logging: { filter: { core: 'WARN' }, forward: {} } },
    });
    // Processor time limits the tests. So Temporal's server spends memory in its place, and spins no idle threads.
    Object.assign(process.env, { GOGC: '400', GOMAXPROCS: '1' });
    stage.temporal = await startTemporal({
      searchable,
      settings: ['history.workflowIdReuseMinimalInterval="0s"', ...temporalSettings],
    });
    stage.worker = await startMortalWorker(stage.temporal.nativeConnection);
  }, 300_000);

  afterAll(async () => {
    try {
      await lastWorld?.stop();
    } finally {
      await stage.worker?.stop();
      await stage.temporal?.teardown();
      rmSync(stage.folder, { recursive: true });
    }
  });
  return stage;
}
