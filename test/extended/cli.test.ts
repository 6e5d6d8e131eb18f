import { Client, Connection } from '@temporalio/client';
import { lastingPort } from '../../src/cli/local/ports';
import { Slipway } from '../../src/client';
import { useStage } from '../scenarios/harness/stage';
import { recordFor } from '../support/fixtures';
import { runCli, startCli } from '../support/processes';

const stage = useStage();
let world;
beforeAll(async () => {
  world = await stage.startWorld();
});

async function json(...args) {
  const { code, stdout } = await world.cli(...args, '-o', 'json');
  return { code, ...JSON.parse(stdout) };
}

it('validates a spec with no server, and prints its defaults', async () => {
  const { code, stdout } = await runCli(['validate', '-f', 'examples/cluster.yaml']);
  expect(code).toBe(0);
  expect(stdout).toContain('resourceGroup: prod');
});

it.each([
  [['validate', '-f', 'missing.yaml'], 'missing.yaml cannot be read'],
  [['scale', 'prod', '--count', 'many'], 'whole number'],
  [['upgrade', 'prod', '--to', 'latest'], 'version: must be a version'],
  [['upgrade', 'prod', '--skip-check', 'qouta'], 'any of: version, vm-image'],
  [['upgrade', 'prod', '--pool', 'web', '--control-plane-only'], 'give only one of'],
  [['upgrade', 'prod', '--to', '1.33.4'], 'no cluster prod'],
  [['pause', 'prod'], 'no cluster prod'],
  [['kubeconfig', 'prod', '--ttl', '1m'], 'between 10m and 7d'],
  [['delete', 'prod'], 'Add --yes'],
  [['launch'], 'unknown command'],
])('exits with 2 for %j', async (args, message) => {
  expect(await world.cli(...args)).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
});

it('names the setting that a worker lacks', async () => {
  expect(await runCli(['worker'], { AZURE_CLIENT_SECRET: 'unused' })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('SLIPWAY_SSH_KEY_FILE: is required'),
  });
});

it('says so when there is no server', async () => {
  const TEMPORAL_ADDRESS = `127.0.0.1:${await lastingPort()}`;
  expect(await runCli(['status', 'prod'], { TEMPORAL_ADDRESS })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`Temporal does not answer at ${TEMPORAL_ADDRESS}`),
  });
});

it('starts nothing when no worker polls', async () => {
  const settings = { ...world.settings, SLIPWAY_TASK_QUEUE: 'idle' };
  expect(await runCli(['create', '-f', world.specFile('prod'), '--id', 'unheard'], settings)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('No worker answers on task queue idle'),
  });
  await expect(stage.temporal.client.workflow.getHandle('unheard').describe()).rejects.toThrow('not found');
});

it("says so when no worker polls a spec's own task queue", async () => {
  expect(
    await runCli(['create', '-f', world.specFile('far', { taskQueue: 'remote' })], world.settings),
  ).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('No worker answers on task queue remote'),
  });
  const record = recordFor({ name: 'far', taskQueue: 'remote' });
  await stage.temporal.client.workflow.start('clusterRecord', {
    workflowId: 'cluster/far',
    taskQueue: 'slipway',
    args: [record],
  });
  for (const { code, stderr } of await Promise.all(
    ['status', 'stop'].map((command) => runCli([command, 'far'], world.settings)),
  ))
    expect([code, stderr]).toEqual([1, expect.stringContaining('No worker answers on task queue remote')]);
});

it('starts, follows, steers and cancels an operation', async () => {
  await world.inject({ name: 'run-command-fails' });
  const create = ['create', '-f', world.specFile('prod'), '--id', 'first', '--keep-on-failure'];
  expect(await world.cli(...create, '--detach')).toMatchObject({ code: 0, stdout: 'first\n' });
  expect(await json(...create, '--exit-if-blocked')).toMatchObject({
    code: 3,
    workflowId: 'first',
    phase: 'blocked',
    url: expect.stringMatching(/^http:.*\/namespaces\/default\/workflows\/first$/),
  });
  const watch = startCli(['watch', 'prod'], { ...world.settings, SLIPWAY_UI_URL: 'https://ui.example.com/' });
  await watch.prints('BLOCKED');
  expect(await watch.stop('SIGINT')).toBe(130);
  expect(watch.output()).toMatch(
    /https:\/\/ui.example.com\/namespaces\/default\/workflows\/first\n[^]*Detached/,
  );
  expect(watch.output()).not.toMatch(/[^\P{Cc}\n]/u);
  expect(await json('delete', 'prod', '--yes')).toMatchObject({ code: 4, error: { code: 'ClusterBusy' } });
  expect(await json('delete', 'prod', '--yes', '--id', 'first')).toMatchObject({
    code: 2,
    error: { message: expect.stringContaining('taken') },
  });
  expect(await json('create', '-f', world.specFile('prod'), '--id', 'first')).toMatchObject({
    code: 2,
    error: { message: expect.stringContaining('with other input') },
  });

  expect(await json('pause', 'prod')).toMatchObject({ code: 0, phase: 'paused' });
  expect((await world.cli('status', 'prod')).stdout).toMatch(
    /prod: Creating[^]*first is paused[^]*prod-gateway-1-1/,
  );
  expect(await json('resume', 'prod')).toMatchObject({ code: 0, phase: 'blocked' });
  expect(await json('force', 'prod', '--all')).toMatchObject({
    code: 0,
    notice: 'force holds for the rest of the run.',
  });

  expect((await world.cli('cancel', 'prod')).code).toBe(0);
  expect(await world.cli(...create)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Left: [^]*first was cancelled/),
  });
  expect(await world.cli('pause', 'prod')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('No operation is running'),
  });
  expect(await json('delete', 'prod', '--yes')).toMatchObject({
    code: 0,
    cluster: 'prod',
    type: 'delete',
    left: [],
  });
}, 180_000);

it('ends the waits of a client that is closed, and neither the operation nor a connection that it was lent', async () => {
  const blockedCreate = await world.blockedCreate('waited');
  const client = new Client({ connection: await Connection.connect({ address: stage.temporal.address }) });
  const slipway = new Slipway(client);
  const waiting = (await slipway.currentOperation('waited')).result().catch((error) => error);
  await blockedCreate.progress();
  await slipway.close();
  expect(await waiting).toMatchObject({ cause: { message: expect.stringContaining('CANCELLED') } });
  expect(await client.workflow.getHandle(blockedCreate.workflowId).query('progress')).toMatchObject({
    phase: 'blocked',
  });
  await client.connection.close();
});
