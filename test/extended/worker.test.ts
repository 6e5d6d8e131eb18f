import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { Client } from '@temporalio/client';
import { temporal } from '@temporalio/proto';
import { DefaultLogger } from '@temporalio/worker';
import { lastingPort } from '../../src/cli/local/ports';
import { keyFileCodec, readSpecFile } from '../../src/client';
import { WORKFLOW_FORMAT } from '../../src/model/operation/checkpoint';
import { SEARCH_ATTRIBUTES } from '../../src/model/status/temporal-ui';
import { HandOvers } from '../../src/worker/hand-over';
import { useStage } from '../scenarios/harness/stage';
import { eventually } from '../support/eventually';
import { runCli, startCli } from '../support/processes';
import { startTlsFront } from '../support/tls-front';

const KEYWORD = 2;

// These tests run real workers, on a queue of their own, in a namespace that begins without search attributes.
const stage = useStage([], { searchable: false });
const workers = [];
let world;
beforeAll(async () => {
  world = await stage.startWorld();
  world.settings.SLIPWAY_TASK_QUEUE = 'own';
});
afterEach(() => Promise.all(workers.splice(0).map((worker) => worker.stop('SIGKILL'))));

async function startWorker(settings = {}) {
  const worker = startCli(['worker'], { ...world.settings, ...settings });
  workers.push(worker);
  await worker.prints('The worker is polling');
  return worker;
}

it('serves its health and metrics, logs JSON, and on SIGTERM leaves its operation to the next worker', async () => {
  const [own, sdk] = [`127.0.0.1:${await lastingPort()}`, `127.0.0.1:${await lastingPort()}`];
  const page = async (address, name) => (await fetch(`http://${address}/${name}`)).text();
  const first = await startWorker({ SLIPWAY_HTTP_ADDRESS: own, SLIPWAY_SDK_METRICS_ADDRESS: sdk });
  expect(await page(own, 'healthz')).toBe('ok\n');

  await world.inject({ name: 'install-fails', target: 'default' });
  const create = ['create', '-f', world.specFile('prod'), '--id', 'create'];
  expect((await world.cli(...create, '--exit-if-blocked')).code).toBe(3);
  const series = 'slipway_operations{cluster="prod",type="create",phase="blocked"} 1';
  await eventually('the metrics show it', async () => (await page(own, 'metrics')).includes(series));
  expect(readFileSync(path.join(__dirname, '../../examples/alerts.yaml'), 'utf8')).toContain(
    'slipway_operations{phase="blocked",type!="fleet"}',
  );
  expect(await page(sdk, 'metrics')).toContain('temporal_activity_execution_latency');

  await world.inject({ name: 'join-stalls', target: 'default' });
  world.lift('install-fails');
  await world.stalledJoin(0);
  expect(await first.stop('SIGTERM')).toBe(0);
  const entries = first
    .output()
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(entries).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ level: 'info', cluster: 'prod', node: 'prod-master-1-2' }),
      expect.objectContaining({ level: 'warn', cluster: 'prod', phase: 'blocked' }),
    ]),
  );
  expect(first.output()).not.toContain(world.settings.AZURE_CLIENT_SECRET);
  expect(await world.cli('status', 'prod')).toMatchObject({
    code: 1,
    // Which of the two it is depends on whether Temporal still lists the worker that has just stopped.
    stderr: expect.stringMatching(/No worker answers on task queue own|task queue own .* have just stopped/),
  });

  world.lift('join-stalls');
  await startWorker();
  expect(await world.cli(...create)).toMatchObject({ code: 0, stdout: expect.stringContaining('succeeded') });
}, 300_000);

it('makes a cluster searchable with its next operation, once the attributes are registered', async () => {
  const { client, connection } = stage.temporal;
  await startWorker();
  await connection.operatorService.addSearchAttributes({
    namespace: 'default',
    searchAttributes: Object.fromEntries(SEARCH_ATTRIBUTES.map((name) => [name, KEYWORD])),
  });
  const count = async (query) => (await client.workflow.count(query)).count;
  await eventually('Temporal knows them', async () => (await count('SlipwayCluster = "prod"')) === 0);

  expect((await world.cli('stop', 'prod')).code).toBe(0);
  for (const query of [
    'SlipwayState = "Stopped" AND SlipwayVersion = "1.32.3"',
    'SlipwayPhase = "succeeded"',
  ])
    await eventually(query, async () => (await count(`SlipwayCluster = "prod" AND ${query}`)) === 1, 60_000);
}, 300_000);

it.each([
  ['an API key', 'the-key'],
  ['mutual TLS', undefined],
])(
  'a worker and the CLI connect by %s, and are refused without',
  async (_how, apiKey) => {
    const front = await startTlsFront(stage.temporal.address, apiKey);
    try {
      expect(await runCli(['worker'], { ...world.settings, ...front.anonymous })).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('The worker cannot connect to Temporal'),
      });
      await startWorker(front.settings);
      expect(await runCli(['doctor'], { SLIPWAY_TASK_QUEUE: 'own', ...front.settings })).toMatchObject({
        code: 0,
      });
    } finally {
      front.close();
    }
  },
  300_000,
);

it('keeps no input, result or memo in plain text with a payload key, also across a hand-over', async () => {
  const { client, connection } = stage.temporal;
  const file = path.join(stage.folder, 'payload.key');
  writeFileSync(file, randomBytes(32).toString('base64'));
  const keyed = { SLIPWAY_PAYLOAD_KEY_FILE: file, SLIPWAY_TASK_QUEUE: 'keyed' };
  const cli = (...words) => runCli(words, { ...world.settings, ...keyed });
  const first = await startWorker(keyed);
  await world.inject({ name: 'install-fails', target: 'sealed' });
  const create = ['create', '-f', world.specFile('sealed'), '--id', 'sealed'];
  await world.order('create', { spec: await readSpecFile(create[2]) });
  expect((await cli(...create, '--exit-if-blocked')).code).toBe(3);

  await first.stop('SIGTERM');
  const reader = new Client({ connection, dataConverter: { payloadCodecs: [keyFileCodec(file)] } });
  const { runId } = await reader.workflow.getHandle('sealed').describe();
  await new HandOvers(reader, 'keyed', new DefaultLogger('ERROR'), WORKFLOW_FORMAT + 1).round();
  expect((await reader.workflow.getHandle('sealed').describe()).runId).not.toBe(runId);
  world.lift();
  await startWorker(keyed);
  expect(await cli(...create)).toMatchObject({ code: 0 });

  for (const [workflowId, run] of [['sealed', runId], ['sealed'], ['cluster/sealed']]) {
    const history = await client.workflow.getHandle(workflowId, run).fetchHistory();
    const stored = Buffer.from(temporal.api.history.v1.History.encode(history).finish());
    expect([stored.includes('slipway-encrypted'), stored.includes('allowedCidrs')]).toEqual([true, false]);
  }
  expect(await runCli(['get', 'sealed'], { ...world.settings, SLIPWAY_TASK_QUEUE: 'keyed' })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Set SLIPWAY_PAYLOAD_KEY_FILE'),
  });
}, 300_000);
