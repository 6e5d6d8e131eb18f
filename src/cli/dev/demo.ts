import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Slipway } from '../../client';
import type { ClusterSpecInput, OperationHandle, Progress } from '../../client';
import { DEFAULT_TASK_QUEUE } from '../../model/changes/requests';
import { SlipwayError } from '../../model/common/errors';
import { follow, reminderLines } from '../follow';
import { describeStatus } from '../inspection';
import { interrupted } from '../local/interrupt';
import type { StackOptions } from './options';
import { withStack } from './stack';
import type { Stack } from './stack';
import type { WorkerProcess } from '../local/worker-process';

const TARGET = '1.36.4';
const POLL_MS = 200;
const WITHOUT_WORKER_MS = 2000;

const SPEC = {
  apiVersion: 'slipway/v1',
  name: 'demo',
  kubernetes: { version: '1.35.9' },
  azure: { location: 'eastus' },
  network: { allowedCidrs: ['203.0.113.0/24'] },
  masters: { count: 3 },
  pools: [{ name: 'web', count: 3, rollout: { maxSurge: 2 } }],
} satisfies ClusterSpecInput;

export async function runDemo(options: StackOptions): Promise<void> {
  const dir = mkdtempSync(path.join(tmpdir(), 'slipway-demo-'));
  const stop = interrupted();
  const stopping = new AbortController();
  try {
    await withStack(dir, options, async (stack) => {
      say(
        `The cloud in this demo is SIMULATED, at ${options.timeScale} times real speed. Nothing reaches Azure.`,
        `Slipway and Temporal are real. Watch them in Temporal's UI: ${stack.uiUrl}`,
      );
      const cutShort = stop.then(() =>
        Promise.reject(new SlipwayError('Cancelled', 'The demo was stopped.')),
      );
      await Promise.race([tour(stack, stopping.signal), cutShort]).finally(() => stopping.abort());
      say('That cloud was simulated. For one of your own to try things on, run: npx slipway dev');
      if (!process.stdin.isTTY) return;
      console.log(`Every step is still in Temporal's UI, at ${stack.uiUrl}. Ctrl-C ends the demo.`);
      await stop;
    });
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

async function tour(stack: Stack, signal: AbortSignal): Promise<void> {
  const slipway = new Slipway(stack.client, { taskQueue: DEFAULT_TASK_QUEUE, uiUrl: stack.uiUrl });
  const show = async (
    worker: WorkerProcess,
    operation: OperationHandle,
    stopWhen?: (now: Progress) => boolean,
  ): Promise<void> => {
    const failure = worker.died.then(() =>
      Promise.reject(new Error(`The worker stopped:\n${readFileSync(stack.workerLog, 'utf8')}`)),
    );
    const midway = await Promise.race([
      follow(operation, { linesOf: reminderLines, show: console.log, stopWhen, pollMs: POLL_MS, signal }),
      failure,
    ]);
    if (!midway) await operation.result();
  };

  const first = stack.startWorker();
  say(`Creating a cluster of 3 masters and 3 agents, at Kubernetes ${SPEC.kubernetes.version}`);
  await show(first, await slipway.create({ spec: SPEC }));

  say(`Upgrading it to ${TARGET}`);
  const upgrade = await slipway.upgrade({ name: SPEC.name, version: TARGET });
  console.log(upgrade.url);
  await show(first, upgrade, ({ nodesCreated, nodes }) => nodesCreated > 0 && nodes.length > 0);

  say('Killing the worker with SIGKILL, in the middle of replacing a master');
  await first.kill();
  await sleep(WITHOUT_WORKER_MS, undefined, { signal });
  say('Starting a new worker. It is told nothing, and carries on where the first one died');
  await show(stack.startWorker(), upgrade);

  const { nodesCreated, nodesDeleted } = await upgrade.result();
  say(`The upgrade succeeded. Nodes created: ${nodesCreated}, deleted: ${nodesDeleted}`);
  console.log(describeStatus(await slipway.status(SPEC.name)));
}

function say(...lines: string[]): void {
  console.log(`\n${lines.map((line) => `==> ${line}`).join('\n')}`);
}
