import { blocked, eventually, progressWhere } from '../../support/eventually';
import { budget, deployment } from '../../support/workloads';
import {
  deleteAndExpectNothingLeft,
  expectNoSecretKept,
  expectNoVmMadeTwice,
  expectWholeCluster,
  mastersIn,
} from './checks';
import { NEW, OLD } from './world';

export function upgradeScenario(place) {
  describe('three masters and two pools, upgraded under load', () => {
    let world;
    let api;
    let upgrade;
    let upgraded;
    let letJoinsEnd;
    let letDrainsEnd;
    const writesToAzure = () => world.writes().length;
    const inStep = ({ nodes }, pool, step) => nodes.find((node) => node.pool === pool && node.step === step);

    beforeAll(async () => {
      world = await place.startWorld('upgrade');
    });
    afterAll(() => world?.stop());

    it('is created', async () => {
      const pools = [
        { name: 'web', count: 2, labels: { tier: 'web' } },
        { name: 'batch', count: 1, labels: { tier: 'batch' }, rollout: { drainTimeout: '45s' } },
      ];
      await world.timed(
        'create, 3 masters and 3 agents',
        await world.slipway.create({ spec: world.spec({ name: 'prod', masters: 3, pools }) }),
      );
      api = await world.apiFor('prod');
      await expectWholeCluster(world, api, { version: OLD, masters: 3, agents: 3 });
    });

    it.each([
      ['1.31.4', /cannot go back to 1\.31\.4/],
      ['1.32.0', /already run 1\.32\.3/],
      ['1.33.99', /1\.33\.99.*does not exist/],
    ])('refuses to go to %s, and changes nothing', async (version, why) => {
      const record = () => world.record('prod');
      const [before, { spec, pools }] = [writesToAzure(), await record()];
      expect(await world.cli('upgrade', 'prod', '--to', version)).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(why),
      });
      expect(writesToAzure()).toBe(before);
      expect(await record()).toMatchObject({ spec, pools });
    });

    it("survives the worker's death during a master's join, without a second kubeadm", async () => {
      await api.create(
        deployment('stubborn', 1, { nodeSelector: { tier: 'batch' } }),
        budget('never-evict', 'stubborn'),
      );
      await world.startLoad(api, NEW, { nodeSelector: { tier: 'web' } });
      letJoinsEnd = await world.prolong('join', 'master');
      letDrainsEnd = await world.prolong('drain', 'web');
      upgrade = await world.slipway.upgrade({ name: 'prod', version: NEW });
      upgraded = world.timed('upgrade, 3 masters and 3 agents, with two kills, a pause and a block', upgrade);
      upgraded.catch(() => undefined);

      const joining = await progressWhere(upgrade, 'kubeadm join runs', async (progress) => {
        const master = inStep(progress, 'master', 'join');
        return master && world.isJoining(master.name);
      });
      await world.killWorker();
      const { name } = inStep(joining, 'master', 'join');
      await world.untilRetried(`${upgrade.workflowId}/${name}/create`);
      letJoinsEnd();
      // The next master's join waits for the pause.
      const others = mastersIn(world.vms()).filter((each) => each !== name && !each.includes('-master-1-'));
      for (const other of others) letJoinsEnd = await world.prolong('join', other);

      await progressWhere(upgrade, 'the new master has joined', ({ nodesCreated }) => nodesCreated > 0);
      expect(await world.joinsBegun(name)).toBe(1);
    });

    it('refuses a scale of the masters meanwhile, and shows the first in its status', async () => {
      const scale = await world.cli('scale', 'prod', '--pool', 'master', '--count', '5');
      expect(scale).toMatchObject({ code: 4, stderr: expect.stringContaining(upgrade.workflowId) });
      const status = JSON.parse((await world.cli('status', 'prod', '-o', 'json')).stdout);
      expect(status.operation).toMatchObject({ workflowId: upgrade.workflowId, type: 'upgrade' });
    });

    it('holds while paused, and goes on when resumed', async () => {
      expect((await world.cli('pause', 'prod')).code).toBe(0);
      letJoinsEnd();
      // A finished create is still followed by its validation.
      const areAllValid = async () =>
        (await api.list('nodes')).every(
          ({ metadata }) => metadata.annotations?.['slipway/stage'] === 'valid',
        );
      // And no pause leaves etcd with four voters.
      const isAtRest = async () =>
        (await areAllValid()) &&
        mastersIn((await api.list('nodes')).map(({ metadata }) => metadata.name)).length === 3 &&
        (await upgrade.progress()).nodes.length === 0;
      await eventually('the steps under way have ended', isAtRest);
      const held = await upgrade.progress();
      expect(held.phase).toBe('paused');
      const before = writesToAzure();
      await world.untilAtRest(upgrade);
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
      letDrainsEnd();
      const { name } = inStep(progress, 'web', 'drain');
      await progressWhere(upgrade, `${name} is gone`, () => !world.vms().includes(name));
    });

    it('is blocked by a budget that allows no eviction, until forced', async () => {
      const [{ metadata, spec }] = await api.list('pods', { labels: 'app=stubborn' });
      const { waitingFor } = await blocked(upgrade);
      expect(waitingFor.reason).toContain(`default/${metadata.name}`);
      expect(waitingFor.reason).toContain('never-evict');

      await world.afterAnotherTry(upgrade);
      expect((await upgrade.progress()).phase).toBe('blocked');
      expect(world.vms()).toContain(spec.nodeName);
      expect((await api.get('pods', metadata.name)).status.containerStatuses[0].ready).toBe(true);

      expect((await world.cli('force', 'prod', '--node', spec.nodeName)).stdout).toContain('force overrode');
      expect(await upgraded).toMatchObject({ nodesCreated: 6, nodesDeleted: 6, left: [] });
    });

    it("made all new masters and each pool's spare while the masters rolled, and joined those agents only afterwards", async () => {
      const timesOf = (wanted, node) =>
        world
          .writes()
          .filter(
            ({ method, path }) =>
              method === wanted && new RegExp(`/virtualMachines/prod-${node}-\\d+$`).test(path),
          )
          .map(({ at }) => at);
      const retired = timesOf('DELETE', 'master-1');
      const [masters, web, batch] = ['master', 'web', 'batch'].map((pool) => timesOf('PUT', `${pool}-[2-9]`));
      expect(Math.max(masters[2], web[0], batch[0])).toBeLessThan(retired[0]);

      for (const { metadata } of await api.list('nodes', { labels: 'tier' }))
        // Kubernetes keeps whole seconds.
        expect(Date.parse(metadata.creationTimestamp) + 1000).toBeGreaterThan(retired[2]);
    });

    if (place.carriesTraffic)
      it('failed no call, lost no write, and never held writes up for long', () =>
        world.expectLoadUndisturbed());

    it('ends whole, at the new version', async () => {
      await expectWholeCluster(world, api, { version: NEW, masters: 3, agents: 3 });
      if (place.carriesTraffic) await world.expectWorkingNetwork(api);
      expectNoVmMadeTwice(world, 13);
      const status = await world.slipway.status('prod');
      expect(status).toMatchObject({
        state: 'Nominal',
        ready: true,
        kubernetesVersion: NEW,
        operation: null,
      });
      expect(
        status.nodes
          .filter(({ role }) => role === 'master')
          .map(({ zone }) => zone)
          .sort(),
      ).toEqual(['1', '2', '3']);
    });

    it('kept no secret in any history, log or Azure request', () => expectNoSecretKept(world, 'prod'));

    it('is deleted without a trace', () => deleteAndExpectNothingLeft(world, 'prod'));
  });
}
