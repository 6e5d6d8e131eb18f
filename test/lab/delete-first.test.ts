import { deleteAndExpectNothingLeft, expectNoVmMadeTwice, expectWholeCluster, mastersIn } from './checks';
import { startLoad } from './load';
import { timed } from './report';
import { NEW, startWorld } from './world';

describe('three masters and two agents, with maxSurge 0', () => {
  let world;
  let load;
  beforeAll(async () => {
    world = await startWorld('delete-first');
  });
  afterAll(async () => {
    load?.kill();
    await world?.stop();
  });

  it('are upgraded under load without one extra VM', async () => {
    const rollout = { maxSurge: 0 };
    const spec = world.spec({
      name: 'lean',
      masters: 3,
      masterRollout: rollout,
      pools: [{ name: 'web', count: 2, rollout }],
    });
    await timed(world, 'create, 3 masters and 2 agents', await world.slipway.create({ spec }));
    const kubectl = await world.kubectlFor('lean');
    load = await startLoad(world, kubectl, NEW);

    const seen = { masters: new Set(), agents: new Set() };
    const census = setInterval(() => {
      seen.masters.add(mastersIn(world.vms()).length);
      seen.agents.add(world.vms().filter((name) => name.includes('-web-')).length);
    }, 100).unref();
    await timed(
      world,
      'upgrade, 3 masters and 2 agents, maxSurge 0',
      await world.slipway.upgrade({ name: 'lean', version: NEW }),
    );
    clearInterval(census);

    expect(seen).toEqual({ masters: new Set([2, 3]), agents: new Set([1, 2]) });
    await load.expectUndisturbed();
    await expectWholeCluster(world, kubectl, { version: NEW, masters: 3, agents: 2 });
    expectNoVmMadeTwice(world, 11);
  });

  it('lose a master whose VM is switched off, and get another with the next operation', async () => {
    const kubectl = await world.kubectlFor('lean');
    const [dead] = mastersIn(world.vms());
    await world.powerOff('lean', dead);
    await timed(
      world,
      'scale that replaces a dead master',
      await world.slipway.scale({ name: 'lean', count: 2 }),
    );
    expect(world.vms()).not.toContain(dead);
    await expectWholeCluster(world, kubectl, { version: NEW, masters: 3, agents: 2 });
  });

  it('are deleted without a trace', () => deleteAndExpectNothingLeft(world, 'lean'));
});
