import { setTimeout as sleep } from 'node:timers/promises';
import { progressWhere } from '../support/eventually';
import {
  deleteAndExpectNothingLeft,
  expectNoSecretKept,
  expectNoVmMadeTwice,
  expectWholeCluster,
  expectWorkingNetwork,
} from './checks';
import { startLoad } from './load';
import { timed } from './report';
import { budget, deployment } from './workloads';
import { NEW, OLD, startWorld } from './world';

describe('three masters and two pools, upgraded under load', () => {
  let world;
  let kubectl;
  let load;
  let upgrade;
  let upgraded;
  const writesToAzure = () => world.simulator.requests.filter(({ method }) => method !== 'GET').length;
  const inStep = ({ nodes }, pool, step) => nodes.find((node) => node.pool === pool && node.step === step);

  beforeAll(async () => {
    world = await startWorld('upgrade');
  });
  afterAll(async () => {
    load?.kill();
    await world?.stop();
  });

  it('is created', async () => {
    const pools = [
      { name: 'web', count: 2, labels: { tier: 'web' } },
      { name: 'batch', count: 1, labels: { tier: 'batch' }, rollout: { drainTimeout: '45s' } },
    ];
    await timed(
      world,
      'create, 3 masters and 3 agents',
      await world.slipway.create({ spec: world.spec({ name: 'prod', masters: 3, pools }) }),
    );
    kubectl = await world.kubectlFor('prod');
    await expectWholeCluster(world, kubectl, { version: OLD, masters: 3, agents: 3 });
  });

  it.each([
    ['1.34.3', /one minor at a time/],
    ['1.32.0', /already run 1\.32\.3/],
    ['1.33.99', /1\.33\.99.*does not exist/],
  ])('refuses to go to %s, and changes nothing', async (version, why) => {
    const record = () => world.temporal.client.workflow.getHandle('cluster/prod').query('record');
    const [before, { spec, pools }] = [writesToAzure(), await record()];
    expect(await world.cli('upgrade', 'prod', '--to', version)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(why),
    });
    expect(writesToAzure()).toBe(before);
    expect(await record()).toMatchObject({ spec, pools });
  });

  it("survives the worker's death during a master's join, without a second kubeadm", async () => {
    await kubectl.apply(
      deployment('stubborn', 1, { nodeSelector: { tier: 'batch' } }),
      budget('never-evict', 'stubborn'),
    );
    load = await startLoad(world, kubectl, NEW, { nodeSelector: { tier: 'web' } });
    upgrade = await world.slipway.upgrade({ name: 'prod', version: NEW });
    upgraded = timed(world, 'upgrade, 3 masters and 3 agents, with two kills, a pause and a block', upgrade);
    upgraded.catch(() => undefined);

    const joining = await progressWhere(upgrade, 'kubeadm join runs', async (progress) => {
      const master = inStep(progress, 'master', 'join');
      return master && (await world.lab.exec(master.name, 'systemctl is-active slipway-join')).code === 0;
    });
    await world.killWorker();

    await progressWhere(upgrade, 'the new master is validated', (progress) =>
      inStep(progress, 'master', 'validate'),
    );
    const starts = await world.lab.exec(
      joining.nodes[0].name,
      "journalctl -u slipway-join | grep -c 'Started slipway-join'",
    );
    expect(starts.stdout.trim()).toBe('1');
  });

  it('refuses a second operation meanwhile, and shows the first in its status', async () => {
    const scale = await world.cli('scale', 'prod', '--pool', 'web', '--count', '3');
    expect(scale).toMatchObject({ code: 4, stderr: expect.stringContaining(upgrade.workflowId) });
    const status = JSON.parse((await world.cli('status', 'prod', '-o', 'json')).stdout);
    expect(status.operation).toMatchObject({ workflowId: upgrade.workflowId, type: 'upgrade' });
  });

  it('holds while paused, and goes on when resumed', async () => {
    expect((await world.cli('pause', 'prod')).code).toBe(0);
    const held = await progressWhere(upgrade, 'the steps under way have ended', async ({ phase, nodes }) => {
      // A finished create is still followed by its validation.
      if (phase !== 'paused' || nodes.length > 0) return false;
      await sleep(5000);
      return (await upgrade.progress()).nodes.length === 0;
    });
    const before = writesToAzure();
    await sleep(15_000);
    expect(await upgrade.progress()).toEqual(held);
    expect(writesToAzure()).toBe(before);

    expect((await world.cli('resume', 'prod')).code).toBe(0);
    await progressWhere(
      upgrade,
      'work goes on',
      ({ phase, nodes }) => phase === 'running' && nodes.length > 0,
    );
  });

  it("survives the worker's death during a drain", async () => {
    const progress = await progressWhere(
      upgrade,
      'pods are leaving a web node',
      (now) => inStep(now, 'web', 'drain')?.waitingFor,
      1_200_000,
    );
    await world.killWorker();
    const { name } = inStep(progress, 'web', 'drain');
    await progressWhere(upgrade, `${name} is gone`, () => !world.vms().includes(name));
  });

  it('is blocked by a budget that allows no eviction, until forced', async () => {
    const [{ metadata, spec }] = (await kubectl.get('pods', '-l', 'app=stubborn')).items;
    const { waitingFor } = await progressWhere(upgrade, 'it is blocked', ({ phase }) => phase === 'blocked');
    expect(waitingFor.reason).toContain(`default/${metadata.name}`);
    expect(waitingFor.reason).toContain('never-evict');

    // It stays so through the next try.
    await sleep(20_000);
    expect((await upgrade.progress()).phase).toBe('blocked');
    expect(world.vms()).toContain(spec.nodeName);
    expect((await kubectl.get('pod', metadata.name)).status.containerStatuses[0].ready).toBe(true);

    expect((await world.cli('force', 'prod', '--node', spec.nodeName)).stdout).toContain('force overrode');
    expect(await upgraded).toMatchObject({ nodesCreated: 6, nodesDeleted: 6, left: [] });
  });

  it('failed no call, lost no write, and never held writes up for long', () => load.expectUndisturbed());

  it('ends whole, at the new version', async () => {
    await expectWholeCluster(world, kubectl, { version: NEW, masters: 3, agents: 3 });
    await expectWorkingNetwork(world, kubectl);
    expectNoVmMadeTwice(world, 13);
    const status = await world.slipway.status('prod');
    expect(status).toMatchObject({ state: 'Nominal', ready: true, kubernetesVersion: NEW, operation: null });
    expect(
      status.nodes
        .filter(({ role }) => role === 'master')
        .map(({ zone }) => zone)
        .sort(),
    ).toEqual(['1', '2', '3']);
  });

  it('kept no secret in any history, log or Azure request', () => expectNoSecretKept(world));

  it('is deleted without a trace', () => deleteAndExpectNothingLeft(world, 'prod'));
});
