import { appendFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { startTemporal } from '../../../src/cli/dev/temporal';
import { startMortalWorker } from './mortal-worker';
import { startWorld } from './world';

/** Temporal and a worker for a test file. Its worlds share them, one after another. */
export function useStage(temporalSettings = [], { searchable = true } = {}) {
  const made = new Map();
  let lastWorld;
  const stage = {
    folder: mkdtempSync(path.join(tmpdir(), 'slipway-')),
    workerLog: '',
    temporal: undefined,
    worker: undefined,
    /** The world lasts until it is stopped, or else until the file's last test has ended. */
    startWorld: async (options = {}) => (lastWorld = await startWorld(stage, options)),
    /** What `make` gave the first time that this key was asked for. */
    once: (key, make) => made.get(key) ?? made.set(key, make()).get(key),
    /** Runs `use` in a world of its own, in which no safety rule may be broken. */
    async inWorld(options, use) {
      const world = await startWorld(stage, options);
      const result = await use(world).catch(async (error) => {
        await world.stop().catch((objections) => (error.message += `\n${objections.message}`));
        throw error;
      });
      await world.stop();
      return result;
    },
  };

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
