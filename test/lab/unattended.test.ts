import { once } from 'node:events';
import { createServer } from 'node:http';
import { availableParallelism } from 'node:os';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { deleteAndExpectNothingLeft, expectNoSecretKept } from '../scenarios/shared/checks';
import { NEW, OLD } from '../scenarios/shared/world';
import { eventually, progressWhere } from '../support/eventually';
import { eventsIn, SIGNING_KEY, WEBHOOK } from '../support/webhooks';
import { deployment, requesting } from '../support/workloads';
import { startWorld } from './world';

const name = 'prod';
const FIRST = '1.32.2';
const ON_BATCH = { nodeSelector: { work: 'batch' } };
/** Each host sees all of the machine's processors, so no two such pods fit on one. */
const MOST_OF_A_NODE = `${Math.round(600 * availableParallelism())}m`;

describe('a cluster that looks after itself', () => {
  const received = [];
  const receiver = createServer(async (request, response) => {
    received.push({ headers: request.headers, body: await text(request) });
    response.end();
  });
  let world;
  let api;
  let spec;
  const inPool = (pool) => world.vms().filter((vm) => vm.includes(`-${pool}-`));
  const apply = async (edit) => (await world.slipway.apply({ spec: (spec = { ...spec, ...edit }) })).result();
  const atRest = () =>
    eventually('no operation runs', async () => !(await world.slipway.currentOperation(name)), 900_000);
  const untilEvent = (type, test) =>
    eventually(
      `${type} is sent`,
      () => eventsIn(received).find((event) => event.type === type && test(event)),
      1_200_000,
    );
  /** Saves the wait for the full hour. */
  const lookForReleases = () => world.temporal.client.schedule.getHandle(`upkeep/${name}`).trigger();

  async function expectVmWithin30s(when, object) {
    expect(inPool('batch')).toEqual([]);
    const began = Date.now();
    await api.create(object);
    while (inPool('batch').length === 0 && Date.now() - began < 60_000) await sleep(100);
    const seconds = (Date.now() - began) / 1000;
    world.report(`a VM for a pending pod, ${when}: asked for after ${seconds} s`);
    expect(seconds).toBeLessThan(30);
  }

  /** The autoscaler's watch has no heartbeat, so it would miss its dead worker for minutes. */
  async function restartWorker(settings) {
    await world.killWorker(settings);
    await world.temporal.client.workflow
      .getHandle(`autoscaler/${name}`)
      .signal('followRecord')
      .catch(() => undefined);
  }

  beforeAll(async () => {
    await once(receiver.listen(0, '127.0.0.1'), 'listening');
    world = await startWorld('unattended');
    world.lab.publishRelease(FIRST);
    await restartWorker({
      SLIPWAY_SECRET_HOOK: `http://127.0.0.1:${receiver.address().port}/s3cret-path`,
      SLIPWAY_SECRET_HOOK_KEY: SIGNING_KEY,
      // The reaction is measured at the default interval.
      SLIPWAY_POLL_INTERVAL: '5s',
    });
  });
  afterAll(async () => {
    await world?.stop();
    receiver.close();
  });

  it('is created with an empty pool that scales itself', async () => {
    const pools = [
      { name: 'web', count: 1, labels: { work: 'web' } },
      { name: 'batch', labels: { work: 'batch' }, autoscaling: { min: 0, max: 3 } },
    ];
    spec = {
      ...world.spec({ name, masters: 1, pools, version: FIRST }),
      autoUpgrade: { kubernetes: 'patch', minimumAge: '0s' },
      notifications: [WEBHOOK],
    };
    await (await world.slipway.create({ spec })).result();
    api = await world.apiFor(name);
    await untilEvent('finished', ({ operation }) => operation.type === 'create');
  });

  it('grows from zero for pods that the scheduler cannot place, and an apply does not reset it', async () => {
    await expectVmWithin30s('in an idle cluster', requesting('job', 2, MOST_OF_A_NODE, ON_BATCH));
    await api.rolledOut('job');
    await atRest();
    expect(inPool('batch')).toHaveLength(2);
    expect((await world.slipway.apply({ spec, dryRun: true }).then((run) => run.result())).changes).toEqual(
      [],
    );
    world.report((await world.cli('status', name)).stdout);
  });

  it('shrinks again with no failed call', async () => {
    await world.startLoad(api, FIRST, ON_BATCH);
    expect(
      new Set((await api.list('pods', { labels: 'app=web' })).map((pod) => pod.spec.nodeName)).size,
    ).toBe(2);
    await api.delete('deployments', 'job');
    // The ten minutes for which a node must be unneeded pass in one.
    await restartWorker({
      SLIPWAY_TIME_SCALE: '10',
      SLIPWAY_POLL_INTERVAL: '10s',
      SLIPWAY_RETRY_INTERVAL: '150s',
    });
    await eventually('a node has gone', () => inPool('batch').length === 1, 600_000);
    await atRest();
    await world.expectLoadUndisturbed();

    await api.delete('deployments', 'web');
    await eventually('the pool is empty', () => inPool('batch').length === 0, 600_000);
    await atRest();
    world.report((await world.cli('status', name)).stdout);
    await restartWorker({
      SLIPWAY_TIME_SCALE: '1',
      SLIPWAY_POLL_INTERVAL: '5s',
      SLIPWAY_RETRY_INTERVAL: '15s',
    });
  });

  it('installs a new patch with nobody asking, and grows from zero in the middle of that', async () => {
    world.lab.publishRelease(OLD);
    await lookForReleases();
    const upgrade = await eventually('an upgrade runs', () => world.slipway.currentOperation(name));
    await progressWhere(upgrade, 'a master joins', ({ nodes }) =>
      nodes.some(({ pool, step }) => pool === 'master' && step === 'join'),
    );
    await expectVmWithin30s('while a master joins', requesting('job', 1, MOST_OF_A_NODE, ON_BATCH));
    expect(await untilEvent('finished', ({ operation }) => operation.type === 'upgrade')).toMatchObject({
      operation: { outcome: 'succeeded' },
    });
    await api.rolledOut('job');
    await api.delete('deployments', 'job');
    const versions = (await api.list('nodes')).map(({ status }) => status.nodeInfo.kubeletVersion);
    expect(versions).toEqual(Array(3).fill(expect.stringContaining(OLD)));
  });

  it('rolls back an automatic upgrade that breaks a health gate, reports it, and does not try it again', async () => {
    const rollout = { soak: '3s', readyTimeout: '2m', healthGates: ['deployment/shop'] };
    await atRest();
    // Two applies come before the upgrade, whose nodes then have its epoch in their names.
    const doomed = `${name}-web-${(await world.record(name)).epoch + 3}-`;
    const shop = deployment('shop', 1, { nodeSelector: { work: 'web' } });
    const [container] = shop.spec.template.spec.containers;
    container.command[2] = `case $NODE in ${doomed}*) exit 1; esac; ${container.command[2]}`;
    container.env = [{ name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }];
    await api.create(shop);
    await api.rolledOut('shop');
    const pools = [{ ...spec.pools[0], rollout }];
    await (await world.slipway.apply({ spec: (spec = { ...spec, pools }), confirm: name })).result();
    await apply({ autoUpgrade: { kubernetes: 'stable', minimumAge: '0s' } });

    await lookForReleases();
    const event = await untilEvent('upgrade-rejected', () => true);
    world.report(JSON.stringify(event));
    expect(event).toMatchObject({
      summary: expect.stringContaining(`${NEW} was rolled back`),
      reason: expect.stringContaining('shop'),
    });
    await api.rolledOut('shop');
    expect(await world.slipway.nodes(name, { pool: 'web' })).toMatchObject([{ version: OLD, ready: true }]);

    // The mirror has a later minor too, to which the masters must not run ahead.
    await lookForReleases();
    await eventually('it has looked', async () =>
      (await world.slipway.status(name)).autoUpgrade.outlook.includes('no newer release'),
    );
    expect(await world.slipway.currentOperation(name)).toBeUndefined();
    world.report((await world.cli('status', name)).stdout);
  });

  it('is deleted, and no history or log has the URL of its webhook', async () => {
    await expectNoSecretKept(world, name, ['s3cret-path', SIGNING_KEY]);
    await deleteAndExpectNothingLeft(world, name);
    await untilEvent('finished', ({ operation }) => operation.type === 'delete');
  });
});
