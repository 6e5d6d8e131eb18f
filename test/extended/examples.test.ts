import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { readFleetFile, readSpecFile, Slipway } from '../../src/client';
import { isPolled } from '../../src/client/connection';
import { clusterSnapshot, NAME } from '../scenarios/harness/clusters';
import { useStage } from '../scenarios/harness/stage';
import { logsOf, throughTunnel } from '../support/access';
import { keyIn } from '../support/keys';
import { guarded, run } from '../support/processes';
import { MARKER } from '../support/workloads';

const stage = useStage();
const example = (file) => path.join(__dirname, '../../examples', file);
let world;
beforeAll(async () => {
  world = await stage.startWorld({ from: await clusterSnapshot(stage) });
});
const runScript = (file, ...args) =>
  run(process.execPath, [example(file), ...args], { settings: world.settings });

it('every example is run here, or read by the tests of specs, workloads, the worker or the role', () => {
  expect(readdirSync(example('.'))).toEqual([
    'alerts.yaml',
    'cache.yaml',
    'cloud-provider-role.json',
    'cluster.yaml',
    'fleet.yaml',
    'hosts.yaml',
    'inventory.mjs',
    'label-pool.mjs',
    'own-flavor.mjs',
    'own-hosts.yaml',
    'production.yaml',
    'role.json',
    'starter.yaml',
    'workload.yaml',
  ]);
});

it('cloud-provider-role.json has no wildcard, and cannot run commands on VMs or delete them', () => {
  const { Actions } = JSON.parse(readFileSync(example('cloud-provider-role.json'), 'utf8'));
  expect(Actions.filter((action) => /\*|virtualMachines\/(?!read|write|instanceView)/.test(action))).toEqual(
    [],
  );
});

it('own-hosts.yaml lists three masters and two agents', async () => {
  const { masters, pools } = await readSpecFile(example('own-hosts.yaml'));
  expect([masters.hosts.length, pools[0].hosts.length]).toEqual([3, 2]);
});

it('fleet.yaml is a fleet whose last stage waits for approval', async () => {
  expect((await readFleetFile(example('fleet.yaml'))).stages).toMatchObject([
    { name: 'canary' },
    { name: 'europe' },
    { name: 'rest', approval: true },
  ]);
});

it('inventory.mjs lists the nodes, as list and nodes do', async () => {
  expect(await runScript('inventory.mjs')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('[prod_master]\nprod-master-1-2 ansible_host=10.0.0.4\n[prod_web]\n'),
  });
  expect((await world.cli('list')).stdout).toMatch(/^prod +Nominal +k8s +eastus +1\.32\.3 +1 +1/m);
  expect(JSON.parse((await world.cli('nodes', NAME, '--role', 'agent', '-o', 'json')).stdout)).toMatchObject([
    { name: 'prod-web-1-3' },
  ]);
});

it('label-pool.mjs labels a pool', async () => {
  await (await world.slipway.apply({ spec: await world.slipway.get(NAME) })).result();
  expect(await runScript('label-pool.mjs', NAME, 'web', 'tier', 'front')).toMatchObject({
    code: 0,
    stdout: 'pools.web.labels.tier is now front\n',
  });
  expect(await (await world.apiFor(NAME)).list('nodes', { labels: 'tier=front' })).toHaveLength(1);
});

it("tunnel and logs work with a person's own key, and only with the pinned host key", async () => {
  const key = keyIn(world.folder, 'my key%h');
  const spec = { ...(await world.slipway.get(NAME)), ssh: { authorizedKeys: [key.publicKey] } };
  await (await world.slipway.apply({ spec })).result();

  expect(await throughTunnel(world, NAME, key, (api) => api.get('configmaps', 'marker'))).toMatchObject(
    MARKER,
  );
  expect(await logsOf(world, NAME, key)).toEqual({
    'prod-master-1-2.log': expect.stringContaining('join.log'),
  });
  await world.inject({ name: 'host-key-changes', target: 'web' });
  expect(await world.cli('ssh', NAME, 'prod-web-1-3', '-i', key.file, '--', 'true')).toMatchObject({
    code: 255,
    stderr: expect.stringContaining('Host key verification failed'),
  });
  world.lift();
});

it('hosts.yaml is a bunch of 2 masters and 3 agents', async () => {
  const { stdout } = await world.cli('validate', '-f', example('hosts.yaml'), '-o', 'json');
  expect(JSON.parse(stdout)).toMatchObject({ flavor: 'boh', masters: { count: 2 }, pools: [{ count: 3 }] });
});

it('own-flavor.mjs registers the flavor of cache.yaml, which no other worker has', async () => {
  const spec = await readSpecFile(example('cache.yaml'));
  const unchecked = new Slipway(world.temporal.client, { taskQueue: 'slipway' });
  await expect(
    (await unchecked.create({ spec: { ...spec, taskQueue: undefined } })).result(),
  ).rejects.toThrow('of flavor memcached, which this worker does not have');

  const env = guarded({
    ...world.settings,
    SLIPWAY_TASK_QUEUE: 'memcached',
    SLIPWAY_HEARTBEAT_TIMEOUT: '10s',
  });
  const worker = spawn(process.execPath, [example('own-flavor.mjs')], { env, stdio: 'ignore' });
  const ended = once(worker, 'close');
  try {
    expect(await isPolled(world.temporal.client, 'memcached', 60_000)).toBe(true);
    await (await world.slipway.create({ spec })).result();
    const hosts = ['cache-master-1-2', 'cache-default-1-3'].map(world.host);
    expect(await world.slipway.status('cache')).toMatchObject({ flavor: 'memcached', state: 'Nominal' });
    await (await world.slipway.delete({ name: 'cache', confirm: 'cache' })).result();
    for (const { scripts } of hosts)
      expect(scripts).toMatchObject([
        { name: 'install', environment: { MEGABYTES: '2048' } },
        { name: 'stop' },
      ]);
  } finally {
    worker.kill('SIGKILL');
    await ended;
  }
});
