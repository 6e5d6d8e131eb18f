import { clusterSpec, inCluster, NAME as name } from '../../scenarios/harness/clusters';
import { expectWholeCluster, mastersIn } from '../../scenarios/shared/checks';
import { NEW, OLD } from '../../scenarios/shared/world';
import { useSimulation } from '../../simulation/stage';
import { blocked, eventually, progressWhere } from '../../support/eventually';
import { applyEdit, done, inPool, paused, SATURDAY } from '../../support/guests';
import { newSshKey, publicKeyOf } from '../../../src/simulator/hosts/ssh-keys';

// What goes on while another operation holds the lease.

const stage = useSimulation();
const LEAVER = publicKeyOf(newSshKey());
const CONTAINER = { name: 'cache', image: 'redis:7' };
const WORKLOAD = {
  apiVersion: 'slipway/v1',
  name: 'cache',
  containers: [CONTAINER],
  coordinates: [{ group: 'all', replicas: 1, zone: 'eastus-1' }],
};

it('access, schedules, counts and repairs go on while an upgrade waits for its window', () =>
  inCluster(stage, { masters: 3, agents: 2 }, async (world, api) => {
    const { slipway } = world;
    await done(applyEdit(world, { maintenanceWindows: SATURDAY, ssh: { authorizedKeys: [LEAVER] } }));
    const upgrade = await slipway.upgrade({ name, version: NEW });
    await paused(upgrade);

    const { changes } = await done(
      applyEdit(world, { ssh: { authorizedKeys: [] }, autoRepair: { after: '2m' } }),
    );
    expect(changes.map(({ field }) => field)).toContain('ssh.authorizedKeys');
    for (const vm of world.vms()) expect(await world.authorizedKeysOf(vm)).not.toContain(LEAVER);
    expect(await done(slipway.scale({ name, by: 1 }))).toMatchObject({ nodesCreated: 1, left: [] });

    for (const sick of [inPool(world, 'web')[0], mastersIn(world.vms())[1]]) {
      await world.inject({ name: 'kubelet-down', target: sick });
      await eventually(
        'it is replaced',
        async () => !world.vms().includes(sick) && (await slipway.status(name)).ready,
      );
    }
    await expectWholeCluster(world, api, { version: OLD, masters: 3, agents: 3 });
    expect(await upgrade.progress()).toMatchObject({ phase: 'paused' });
    await expect(done(slipway.upgrade({ name }))).rejects.toMatchObject({ code: 'ClusterBusy' });
    await expect(done(applyEdit(world, { masters: { count: 5 } }))).rejects.toMatchObject({
      code: 'ClusterBusy',
      message: expect.stringContaining('masters.count'),
    });

    await done(applyEdit(world, { maintenanceWindows: [] }));
    await upgrade.result();
    await expectWholeCluster(world, api, { version: NEW, masters: 3, agents: 3 });
  }));

it('an apply that has waited does not bring back a key that was removed meanwhile', () =>
  inCluster(stage, {}, async (world) => {
    await done(applyEdit(world, { maintenanceWindows: SATURDAY, ssh: { authorizedKeys: [LEAVER] } }));
    const { kubernetes, network } = await world.slipway.get(name);
    const waiting = await applyEdit(world, { kubernetes: { ...kubernetes, version: NEW } });
    await paused(waiting);
    const allowedCidrs = ['203.0.113.0/25'];
    await done(
      applyEdit(
        world,
        { ssh: { authorizedKeys: [] }, network: { ...network, allowedCidrs } },
        { confirm: name },
      ),
    );
    await waiting.force();

    expect((await waiting.result()).warnings).toEqual([expect.stringContaining('ssh.authorizedKeys')]);
    expect(await world.slipway.get(name)).toMatchObject({
      ssh: { authorizedKeys: [] },
      network: { allowedCidrs },
    });
    for (const vm of world.vms()) expect(await world.authorizedKeysOf(vm)).not.toContain(LEAVER);
    expect(JSON.stringify(world.ofType('securityRules'))).not.toContain('203.0.113.0/24');
  }));

it('an upgrade with nothing to do does not wait for a window', () =>
  inCluster(stage, {}, async (world) => {
    await done(applyEdit(world, { maintenanceWindows: SATURDAY }));
    const began = Date.now();
    expect(await done(world.slipway.upgrade({ name, version: OLD }))).toMatchObject({ nodesCreated: 0 });
    expect(Date.now() - began).toBeLessThan(60_000);
  }));

it("a pool grows and shrinks while the masters' replacement stands still", () =>
  inCluster(stage, { masters: 3 }, async (world, api) => {
    const goOn = await world.prolong('join', 'master');
    const upgrade = await world.slipway.upgrade({ name, version: NEW });
    await world.stalledJoin(1);
    await done(world.slipway.scale({ name, count: 3 }));
    expect(await world.slipway.nodes(name, { pool: 'web', ready: true })).toMatchObject(
      Array(3).fill({ version: OLD }),
    );
    await done(world.slipway.scale({ name, count: 2 }));
    goOn();
    await upgrade.result();
    await expectWholeCluster(world, api, { version: NEW, masters: 3, agents: 2 });
  }));

it('a pool shrinks and grows at its canary, which stays paused', () =>
  inCluster(stage, { agents: 4 }, async (world, api) => {
    const upgrade = await world.slipway.upgrade({ name, version: NEW, rollout: { canary: 1 } });
    await paused(upgrade);
    const versions = async () =>
      (await world.slipway.nodes(name, { pool: 'web' })).map(({ version }) => version);
    await done(world.slipway.scale({ name, count: 3 }));
    expect(await versions()).toEqual([OLD, OLD, NEW]);
    await done(world.slipway.scale({ name, by: 1 }));
    expect(await versions()).toEqual([OLD, OLD, NEW, NEW]);
    await upgrade.resume();
    await upgrade.result();
    await expectWholeCluster(world, api, { version: NEW, masters: 1, agents: 4 });
  }));

it('a blocked guest does not block its holder, outlives it, and keeps the count that it reached when cancelled', () =>
  inCluster(stage, {}, async (world) => {
    const { slipway } = world;
    const upgrade = await slipway.upgrade({ name, version: NEW, controlPlaneOnly: true });
    await upgrade.pause();
    await eventually('it holds the lease', () => slipway.currentOperation(name));
    await world.inject({ name: 'allocation-fails', target: 'web' });
    const scale = await slipway.scale({ name, count: 2 });
    expect((await blocked(scale)).waitingFor.reason).toContain('capacity');
    expect((await slipway.status(name)).otherOperations).toEqual([
      { type: 'scale', workflowId: scale.workflowId },
    ]);
    await expect(done(slipway.scale({ name, count: 2 }))).rejects.toMatchObject({ code: 'ClusterBusy' });

    await upgrade.resume();
    await upgrade.result();
    await eventually('it has the lease', async () => (await world.record(name)).holder?.type === 'scale');
    await blocked(scale);
    await scale.cancel();
    await expect(scale.result()).rejects.toMatchObject({ code: 'Cancelled' });
    expect([(await slipway.get(name)).pools[0].count, inPool(world, 'web').length]).toEqual([1, 1]);
  }));

it('a guest that is cancelled has its holder undo what is unfinished', () =>
  inCluster(stage, {}, async (world) => {
    await world.inject({ name: 'old-apis-used' });
    const upgrade = await world.slipway.upgrade({ name, version: NEW });
    await blocked(upgrade);
    await world.inject({ name: 'install-fails' });
    const scale = await world.slipway.scale({ name, by: 2 });
    await blocked(scale);
    await scale.cancel();
    await expect(scale.result()).rejects.toMatchObject({ code: 'Cancelled' });
    expect([(await world.slipway.get(name)).pools[0].count, inPool(world, 'web').length]).toEqual([1, 1]);
    await upgrade.cancel();
    await expect(upgrade.result()).rejects.toThrow();
  }));

it('a scale-in that is cancelled as a guest has its drain stopped, and keeps its node', () =>
  inCluster(stage, { agents: 2 }, async (world, api) => {
    await world.inject({ name: 'old-apis-used' });
    const upgrade = await world.slipway.upgrade({ name, version: NEW });
    await blocked(upgrade);
    const before = world.vms();
    const goOn = await world.prolong('drain', 'web');
    const scale = await world.slipway.scale({ name, count: 1 });
    await progressWhere(upgrade, 'it drains', ({ nodes }) => nodes[0]?.step === 'drain');
    await scale.cancel();
    await expect(scale.result()).rejects.toMatchObject({ code: 'Cancelled' });
    goOn();
    await world.passTime('5m');
    expect([world.vms(), (await api.list('nodes')).filter(({ spec }) => spec.unschedulable)]).toEqual([
      before,
      [],
    ]);
    await upgrade.cancel();
    await expect(upgrade.result()).rejects.toThrow();
  }));

it('a guest finishes by itself if its holder is terminated', () =>
  inCluster(stage, {}, async (world) => {
    await world.inject({ name: 'old-apis-used' });
    const upgrade = await world.slipway.upgrade({ name, version: NEW });
    await blocked(upgrade);
    await world.inject({ name: 'run-command-fails' });
    const scale = await world.slipway.scale({ name, by: 1 });
    await blocked(scale);
    await world.terminate(upgrade);
    world.lift();
    await scale.result();
    expect(await world.slipway.nodes(name, { pool: 'web', ready: true })).toHaveLength(2);
  }));

it('a blocked deploy keeps out only another deploy of its workload', () =>
  inCluster(stage, { agents: 2 }, async (world) => {
    const { slipway } = world;
    const workload = {
      ...WORKLOAD,
      containers: [{ ...CONTAINER, env: { KEY: { secret: 'missing', key: 'key' } } }],
    };
    const deploy = await slipway.deploy({ name, workload });
    await blocked(deploy);
    await expect(done(slipway.deploy({ name, workload }))).rejects.toMatchObject({ code: 'ClusterBusy' });
    const upgrade = await slipway.upgrade({ name, version: NEW, rollout: { canary: 1 } });
    await paused(upgrade);
    await done(slipway.deploy({ name, workload: { ...WORKLOAD, name: 'other' } }));
    expect((await slipway.currentOperation(name)).workflowId).toBe(upgrade.workflowId);
    await (await slipway.currentOperation(name, deploy.workflowId)).cancel();
    await expect(deploy.result()).rejects.toMatchObject({ code: 'Cancelled' });
    await upgrade.resume();
    await upgrade.result();
  }));

describe('a spot pool without capacity', () => {
  const withSpot = (use) =>
    inCluster(stage, { agents: 2 }, async (world, api) => {
      const spec = clusterSpec({ agents: 2 });
      spec.pools.push({ ...spec.pools[0], name: 'spot', count: 3, spot: true });
      await done(world.slipway.apply({ spec }));
      await world.inject({ name: 'allocation-fails', target: 'spot' });
      for (const target of inPool(world, 'spot')) await world.inject({ name: 'evict', target });
      await use(world, api);
    });

  it('holds up neither a scale of another pool nor an upgrade of the control plane', () =>
    withSpot(async (world) => {
      const scaled = await done(world.slipway.scale({ name, pool: 'web', count: 3 }));
      expect(scaled.left).toContainEqual(expect.stringMatching(/^pool spot.*capacity/));
      await done(world.slipway.upgrade({ name, version: NEW, controlPlaneOnly: true }));
      expect(await world.slipway.nodes(name, { pool: 'web', ready: true })).toHaveLength(3);
    }));

  it('does not keep auto-repair from another pool', () =>
    withSpot(async (world) => {
      await done(applyEdit(world, { autoRepair: { after: '2m' } }));
      await world.leaveAlone(name);
      await blocked(await eventually('a repair runs', () => world.slipway.currentOperation(name)));
      const [sick] = inPool(world, 'web');
      await world.inject({ name: 'kubelet-down', target: sick });
      await world.passTime('20m');
      expect(world.vms()).not.toContain(sick);
      expect(await world.slipway.nodes(name, { pool: 'web', ready: true })).toHaveLength(2);
    }));
});

it('status says why auto-repair stands down', () =>
  inCluster(stage, { agents: 3 }, async (world) => {
    await done(applyEdit(world, { autoRepair: { after: '2m' } }));
    await world.inject({ name: 'kubelet-down', target: 'web' });
    await world.passTime('10m');
    expect((await world.slipway.status(name)).warnings).toContainEqual(
      expect.stringMatching(/stood down.*maxUnhealthy/),
    );
    world.lift();
    await world.passTime('10m');
    expect((await world.slipway.status(name)).warnings.join()).not.toContain('stood down');
  }));
