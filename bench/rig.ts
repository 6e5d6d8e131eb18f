import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { Client } from '@temporalio/client';
import { backupEnvironment } from '../src/cli/dev/backup-store';
import { startTemporal } from '../src/cli/local/temporal';
import { spawnWorker, WorkerProcess } from '../src/cli/local/worker-process';
import { OperationHandle, Slipway, UpgradeInput } from '../src/client';
import { ClusterRecord } from '../src/model/cluster/record';
import { startSimulator } from '../src/simulator';
import { Orders } from '../src/simulator/checker';
import { FAMILIES } from '../src/simulator/compute/sizes';
import { PaceOptions } from '../src/simulator/pace';
import { Simulator, SimulatorState } from '../src/simulator/simulator';
import { NEW, ordersOf, Shape, specOf } from './clusters';
import { NO_STEP_TIMES } from './times';
import { addWorkloads } from './workloads';

const LOOK_EVERY_MS = 10_000;

/** Room for 5,000 agents and their spares. */
const QUOTAS = Object.fromEntries(['cores', ...FAMILIES].map((quota) => [quota, 50_000]));

/** Room for a fleet's gateways and APIs. The workers reach these addresses only through the simulator's proxy. */
const PUBLIC_RANGE = '198.18.0.0/16';

export interface Snapshot {
  shape: Shape;
  simulator: SimulatorState;
  records: ClusterRecord[];
}

/** Temporal, the simulator with its checker, and workers as processes of their own. */
export interface Rig {
  client: Client;
  slipway: Slipway;
  simulator: Simulator;
  workers: WorkerProcess[];
  /** These resolve to the time that it took, in the simulator's seconds. */
  create(name: string): Promise<number>;
  upgrade(input: UpgradeInput): Promise<number>;
}

export interface RigOptions {
  pace: PaceOptions;
  from: Snapshot | { shape: Shape };
  workers?: number;
  /** Whether the checker watches every change. It copies all of Azure's state for each, so it is off for the sizes. */
  isChecked?: boolean;
}

/** It throws if an operation blocks or fails, or if a safety rule is broken. */
export async function withRig<T>(
  { pace, from, workers = 1, isChecked = true }: RigOptions,
  use: (rig: Rig) => Promise<T>,
): Promise<T> {
  const { shape, simulator: saved, records = [] }: Partial<Snapshot> & { shape: Shape } = from;
  const folder = mkdtempSync(path.join(tmpdir(), 'slipway-bench-'));
  const temporal = await startTemporal();
  const simulator = await startSimulator({
    ...pace,
    saved: saved && (await ownedBy(temporal.client, saved)),
    checked: isChecked,
    keepsRequests: true,
    quotas: QUOTAS,
    publicRange: PUBLIC_RANGE,
  });
  const settings = {
    ...simulator.environment(folder),
    ...(await backupEnvironment(folder)),
    TEMPORAL_ADDRESS: temporal.address,
  };
  const started = Array.from({ length: workers }, () =>
    spawnWorker(settings, path.join(folder, 'worker.log')),
  );
  const { client } = temporal;
  const slipway = new Slipway(client, { taskQueue: 'slipway' });

  async function timed(name: string, orders: Orders, start: () => Promise<OperationHandle>): Promise<number> {
    simulator.checker?.order(name, orders);
    const began = performance.now();
    const operation = await start();
    const { left } = await unlessBlocked(operation);
    const seconds = ((performance.now() - began) / 1000) * (pace.timeScale ?? 1);
    simulator.checker?.ended(name, { left });
    const faults = [...left, ...(simulator.checker?.objections ?? [])];
    if (faults.length > 0) throw new Error(`${operation.workflowId}: ${faults.slice(0, 10).join('\n')}`);
    return seconds;
  }

  try {
    await untilPolling(client, workers);
    for (const record of records) {
      const options = { workflowId: `cluster/${record.spec.name}`, taskQueue: 'slipway', args: [record] };
      // The query waits until a worker has taken the record up.
      await (await client.workflow.start('clusterRecord', options)).query('record');
    }
    const result = await use({
      client,
      slipway,
      simulator,
      workers: started,
      create: (name) =>
        timed(name, ordersOf(shape, { isNew: true }), () => slipway.create({ spec: specOf(name, shape) })),
      upgrade: (input) =>
        timed(input.name, ordersOf(shape), () => slipway.upgrade({ version: NEW, ...input })),
    });
    rmSync(folder, { recursive: true });
    return result;
  } catch (error) {
    throw new Error(`A run failed. Its worker's log is in ${folder}.`, { cause: error });
  } finally {
    await Promise.all(started.map((worker) => worker.kill()));
    await temporal.teardown();
    await simulator.close();
  }
}

/** A snapshot's clusters were made on another Temporal server, and their marks still name that. */
async function ownedBy({ workflowService }: Client, saved: SimulatorState): Promise<SimulatorState> {
  const { namespaceInfo } = await workflowService.describeNamespace({ namespace: 'default' });
  const owner = `default/${namespaceInfo?.id}`;
  return JSON.parse(JSON.stringify(saved), (key, value: unknown) =>
    key === 'slipway-owner' ? owner : value,
  ) as SimulatorState;
}

async function untilPolling({ workflowService }: Client, workers: number): Promise<void> {
  const queue = { namespace: 'default', taskQueue: { name: 'slipway' }, taskQueueType: 2 };
  while ((await workflowService.describeTaskQueue(queue)).pollers.length < workers) await sleep(200);
}

async function unlessBlocked(operation: OperationHandle): ReturnType<OperationHandle['result']> {
  const result = operation.result();
  for (;;) {
    const ended = await Promise.race([result, sleep(LOOK_EVERY_MS, undefined, { ref: false })]);
    if (ended) return ended;
    const progress = await operation.progress().catch(() => undefined);
    if (progress?.phase === 'blocked') throw new Error(`It is blocked: ${progress.waitingFor?.reason}`);
  }
}

/** Clusters of that shape, named c0, c1 and so on, for runs to start from. */
export function snapshotOf(shape: Shape, clusters = 1): Promise<Snapshot> {
  return withRig({ pace: NO_STEP_TIMES, from: { shape }, isChecked: false }, async (rig) => {
    const names = Array.from({ length: clusters }, (_, index) => `c${index}`);
    const limit = pLimit(20);
    await Promise.all(names.map((name) => limit(() => rig.create(name))));
    // Each run has a new backup store.
    const read = async (name: string): Promise<ClusterRecord> => ({
      ...(await rig.client.workflow.getHandle(`cluster/${name}`).query<ClusterRecord>('record')),
      lastBackup: undefined,
    });
    await addWorkloads(rig.simulator);
    const simulator = structuredClone(rig.simulator.state);
    return { shape, simulator, records: await Promise.all(names.map(read)) };
  });
}
