import {
  deleteAndExpectNothingLeft,
  expectNoSecretKept,
  expectNoVmMadeTwice,
  expectWholeCluster,
  expectWorkingNetwork,
} from './checks';
import { machineLeftovers } from './harness';
import { timed } from './report';
import { NEW, OLD, startWorld } from './world';

describe('a cluster of one master and one agent', () => {
  let world;
  let kubectl;
  beforeAll(async () => {
    world = await startWorld('smoke');
  });
  afterAll(() => world?.stop());

  it('is created', async () => {
    const spec = world.spec({ name: 'solo', masters: 1, pools: [{ name: 'web', count: 1 }] });
    await timed(world, 'create, 1 master and 1 agent', await world.slipway.create({ spec }));
    kubectl = await world.kubectlFor('solo');
    await expectWholeCluster(world, kubectl, { version: OLD, masters: 1, agents: 1 });
  });

  it('is upgraded by one minor, and keeps its data', async () => {
    await kubectl('create', 'configmap', 'marker', '--from-literal=kept=yes');
    await timed(
      world,
      'upgrade, 1 master and 1 agent',
      await world.slipway.upgrade({ name: 'solo', version: NEW }),
    );

    expect((await kubectl.get('configmap/marker')).data).toEqual({ kept: 'yes' });
    await expectWholeCluster(world, kubectl, { version: NEW, masters: 1, agents: 1 });
    await expectWorkingNetwork(world, kubectl);
    expectNoVmMadeTwice(world, 5);
    await expectNoSecretKept(world);
  });

  it('is deleted without a trace', async () => {
    await deleteAndExpectNothingLeft(world, 'solo');
    await world.lab.stop();
    expect(await machineLeftovers()).toEqual([]);
  });
});
