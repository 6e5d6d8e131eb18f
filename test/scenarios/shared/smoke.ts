import { kubernetesApi } from '../../support/kubernetes';
import { MARKER } from '../../support/workloads';
import {
  deleteAndExpectNothingLeft,
  expectNoSecretKept,
  expectNoVmMadeTwice,
  expectWholeCluster,
} from './checks';
import { contractTests } from './contract';
import { NEW, OLD } from './world';

export function smokeScenario(place) {
  describe('a cluster of one master and one agent', () => {
    let world;
    let api;
    beforeAll(async () => {
      world = await place.startWorld('smoke');
    });
    afterAll(() => world?.stop());

    it('is created', async () => {
      const spec = world.spec({ name: 'solo', masters: 1, pools: [{ name: 'web', count: 1 }] });
      await world.timed('create, 1 master and 1 agent', await world.slipway.create({ spec }));
      const kubeconfig = await world.cli('kubeconfig', 'solo');
      expect(kubeconfig).toMatchObject({ code: 0 });
      api = kubernetesApi(kubeconfig.stdout, world.settings.SLIPWAY_PROXY_URL);
      await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 1 });
    });

    contractTests(() => ({ world, api, name: 'solo' }));

    it('is upgraded by one minor, and keeps its data', async () => {
      await api.create(MARKER);
      await world.timed(
        'upgrade, 1 master and 1 agent',
        await world.slipway.upgrade({ name: 'solo', version: NEW }),
      );

      expect((await api.get('configmaps', 'marker')).data).toEqual({ kept: 'yes' });
      await expectWholeCluster(world, api, { version: NEW, masters: 1, agents: 1 });
      if (place.carriesTraffic) await world.expectWorkingNetwork(api);
      expectNoVmMadeTwice(world, 5);
      await expectNoSecretKept(world, 'solo');
    });

    it('is deleted without a trace', () => deleteAndExpectNothingLeft(world, 'solo'));
  });
}
