import { eventually } from '../../support/eventually';
import { ledgerOn } from '../../support/workloads';
import {
  deleteAndExpectNothingLeft,
  expectNoSecretKept,
  expectNoVmMadeTwice,
  expectWholeCluster,
  mastersIn,
} from './checks';
import { NEWEST } from './world';

export function inPlaceScenario(place) {
  describe('three masters and two agents, upgraded and patched in place under load', () => {
    const name = 'stay';
    const shape = { version: NEWEST, masters: 3, agents: 2 };
    const request = { name, version: NEWEST, via: ['1.33.4'] };
    let world;
    let api;
    let vms;
    let keeper;
    let upgraded;

    beforeAll(async () => {
      world = await place.startWorld('in-place');
    });
    afterAll(() => world?.stop());

    it('is created, with a local volume', async () => {
      const rollout = { strategy: 'inPlace' };
      const pools = [{ name: 'web', count: 2, rollout }];
      await (
        await world.slipway.create({ spec: world.spec({ name, masters: 3, masterRollout: rollout, pools }) })
      ).result();
      api = await world.apiFor(name);
      vms = world.vms();
      keeper = vms.find((vm) => vm.includes('-web-'));
      await api.create(...ledgerOn(keeper));
      await world.startLoad(api);
      if (place.carriesTraffic)
        await eventually('the volume has data', () => world.onHost(keeper, 'cat /var/lib/ledger/book'));
    });

    it('names this strategy where replacing would lose that volume', async () => {
      const replacing = { ...request, rollout: { strategy: 'replace' }, dryRun: true };
      const { plan } = await (await world.slipway.upgrade(replacing)).result();
      expect(plan.checks).toContainEqual(
        expect.objectContaining({
          name: 'local-data',
          status: 'failed',
          remedy: expect.stringContaining('inPlace'),
        }),
      );
    });

    it('has a plan that takes every node through each minor, and needs no VM', async () => {
      const { plan } = await (await world.slipway.upgrade({ ...request, dryRun: true })).result();
      expect(plan).toMatchObject({ peak: { vms: 0 }, dataLoss: [], ready: true });
      expect(
        plan.stages.map(({ title, waves }) => [
          title,
          waves.map((wave) => wave.map(({ action }) => action).join()),
        ]),
      ).toEqual([
        ['Update the masters at 1.33.4', ['update', 'update', 'update']],
        ['Update the agents at 1.33.4', ['update', 'update']],
        [`Update the masters at ${NEWEST}`, ['update', 'update', 'update']],
        [`Update the agents at ${NEWEST}`, ['update', 'update']],
      ]);
    });

    it("survives the worker's death during kubeadm upgrade apply, and during a kubelet's restart", async () => {
      let restarting = world.untilUpdateRestarts('master');
      const upgrade = await world.slipway.upgrade({ ...request, etcd: world.newerEtcd });
      upgraded = world.timed(
        `upgrade in place to ${NEWEST}, 3 masters and 2 agents, with two kills`,
        upgrade,
      );
      upgraded.catch(() => undefined);
      for (const next of ['web', undefined]) {
        const goOn = await restarting;
        await world.killWorker();
        goOn();
        restarting = next && world.untilUpdateRestarts(next);
      }
    });

    it('ends whole, on the same VMs', async () => {
      expect(await upgraded).toMatchObject({
        nodesCreated: 0,
        nodesDeleted: 0,
        nodesUpdated: 10,
        left: [],
        regressions: [],
      });
      expectNoVmMadeTwice(world, 6);
      await expectWholeCluster(world, api, shape);
      expect(await Promise.all(mastersIn(vms).map(world.etcdVersion))).toEqual(
        Array(3).fill(world.newerEtcd),
      );
      expect(await world.slipway.status(name)).toMatchObject({ state: 'Nominal', kubernetesVersion: NEWEST });
      expect(await (await world.slipway.upgrade({ name, version: NEWEST })).result()).toMatchObject({
        nodesUpdated: 0,
      });
    });

    it('patches and reboots every host, and then finds nothing to do', async () => {
      const bootIds = () => Promise.all(vms.map(world.bootIdOf));
      await world.publishPatch();
      const before = await bootIds();
      const result = await world.timed(
        'patch and reboot them',
        await world.slipway.patch({ name, pools: ['master', 'web'] }),
      );
      expect(result).toMatchObject({ nodesUpdated: 5, left: [], regressions: [] });
      // The load runs on the gateway, whose turn comes once that has ended.
      if (place.carriesTraffic) await world.expectLoadUndisturbed();
      expect(await world.cli('patch', name)).toMatchObject({
        code: 0,
        stdout: expect.not.stringContaining('in place'),
      });
      expect(await Promise.all(vms.map(world.isPatched))).toEqual(vms.map(() => true));
      expect((await bootIds()).filter((id) => before.includes(id))).toEqual([]);
      await expectWholeCluster(world, api, shape);
    });

    if (place.carriesTraffic)
      it('has kept the data, has a working network, and has left no copy of etcd behind', async () => {
        // The pod writes a line at each start: at first, after each minor, and after the patch.
        expect(
          (await world.onHost(keeper, 'cat /var/lib/ledger/book')).split('\n').length,
        ).toBeGreaterThanOrEqual(4);
        await world.expectWorkingNetwork(api);
        for (const master of mastersIn(vms))
          expect(await world.onHost(master, 'ls /etc/kubernetes/tmp /var/cache/slipway')).not.toMatch(
            /backup-etcd|staged/,
          );
      });

    it('kept no secret in any history, log or Azure request', () => expectNoSecretKept(world, name));

    it('is deleted without a trace', () => deleteAndExpectNothingLeft(world, name));
  });
}
