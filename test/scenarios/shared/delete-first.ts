import { deleteAndExpectNothingLeft, expectNoVmMadeTwice, expectWholeCluster, mastersIn } from './checks';
import { NEW } from './world';

export function deleteFirstScenario(place) {
  describe('three masters and two agents, with maxSurge 0', () => {
    let world;
    beforeAll(async () => {
      world = await place.startWorld('delete-first');
    });
    afterAll(() => world?.stop());

    it('are upgraded under load without one extra VM', async () => {
      const rollout = { maxSurge: 0 };
      const spec = world.spec({
        name: 'lean',
        masters: 3,
        masterRollout: rollout,
        pools: [{ name: 'web', count: 2, rollout }],
      });
      await world.timed('create, 3 masters and 2 agents', await world.slipway.create({ spec }));
      const api = await world.apiFor('lean');
      await world.startLoad(api, NEW);

      const seen = { masters: new Set(), agents: new Set() };
      const census = setInterval(() => {
        seen.masters.add(mastersIn(world.vms()).length);
        seen.agents.add(world.vms().filter((name) => name.includes('-web-')).length);
      }, 20).unref();
      await world.timed(
        'upgrade, 3 masters and 2 agents, maxSurge 0',
        await world.slipway.upgrade({ name: 'lean', version: NEW }),
      );
      clearInterval(census);

      expect(seen).toEqual({ masters: new Set([2, 3]), agents: new Set([1, 2]) });
      if (place.carriesTraffic) await world.expectLoadUndisturbed();
      await expectWholeCluster(world, api, { version: NEW, masters: 3, agents: 2 });
      expectNoVmMadeTwice(world, 11);
    });

    it('lose a master whose VM is switched off, and get another with the next operation', async () => {
      const api = await world.apiFor('lean');
      const [dead] = mastersIn(world.vms());
      await world.powerOff(dead);
      await world.timed(
        'scale that replaces a dead master',
        await world.slipway.scale({ name: 'lean', count: 2 }),
      );
      expect(world.vms()).not.toContain(dead);
      await expectWholeCluster(world, api, { version: NEW, masters: 3, agents: 2 });
    });

    it('are deleted without a trace', () => deleteAndExpectNothingLeft(world, 'lean'));
  });
}
