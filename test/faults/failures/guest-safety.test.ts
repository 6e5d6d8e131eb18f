import { clusterSpec, inCluster, NAME as name } from '../../scenarios/harness/clusters';
import { NEW, OLD } from '../../scenarios/shared/world';
import { useSimulation } from '../../simulation/stage';
import { blocked, eventually, progressWhere } from '../../support/eventually';
import { applyEdit, done, inPool, paused, SATURDAY } from '../../support/guests';
import { localVolume } from '../../support/workloads';
import { newSshKey, publicKeyOf } from '../../../src/simulator/hosts/ssh-keys';

// What a person has allowed one operation must not reach another, and neither may undo the other's decision.

const stage = useSimulation();

function addPool(world, pool, settings = {}) {
  const spec = { ...clusterSpec({ agents: 2 }), ...settings };
  spec.pools.push({ rollout: spec.pools[0].rollout, ...pool });
  return done(world.slipway.apply({ spec }));
}

async function cancel(operation) {
  await operation.cancel();
  await expect(operation.result()).rejects.toMatchObject({ code: 'Cancelled' });
}

async function blockedUpgrade(world) {
  await world.inject({ name: 'old-apis-used' });
  const upgrade = await world.slipway.upgrade({ name, version: NEW });
  await blocked(upgrade);
  return upgrade;
}

it.each(['web', 'db'])(
  'an upgrade of pool %s that may lose local data does not lend that to a scale or a repair',
  (rolled) =>
    inCluster(stage, { agents: 2 }, async (world, api) => {
      await addPool(world, { name: 'db', count: 3 }, { autoRepair: { after: '2m', maxUnhealthy: 2 } });
      await world.leaveAlone(name);
      for (const node of inPool(world, 'db')) await api.create(localVolume(`ledger-${node}`, node));
      const rollout = { localData: 'delete', canary: 1 };
      const upgrade = await world.slipway.upgrade({
        name,
        version: OLD,
        replaceAll: true,
        pools: [rolled],
        rollout,
      });
      await paused(upgrade);
      const nodes = inPool(world, 'db');
      const [sick, going] = nodes.filter((node) => node.includes('-db-2-'));

      const scale = await world.slipway.scale({ name, remove: [going] });
      expect((await blocked(scale)).waitingFor.reason).toContain('ledger');
      await cancel(scale);
      await world.inject({ name: 'kubelet-down', target: sick });
      await world.passTime('20m');
      expect(inPool(world, 'db')).toEqual(nodes);
      world.lift();
      await cancel(upgrade);
    }),
);

it("the holder's force does not force a guest's drain", () =>
  inCluster(stage, { agents: 2 }, async (world) => {
    const upgrade = await world.slipway.upgrade({ name, version: NEW, controlPlaneOnly: true });
    const goOn = await world.prolong('join', 'master');
    await world.stalledJoin(1);
    await upgrade.force({ all: true });
    await world.inject({ name: 'eviction-refused', target: 'web' });
    const scale = await world.slipway.scale({ name, count: 1 });
    await world.passTime('4m');
    expect(inPool(world, 'web')).toHaveLength(2);
    world.lift();
    goOn();
    await upgrade.result();
    await scale.result();
  }));

it("a cancelled holder leaves a guest's scale-in to its window", () =>
  inCluster(stage, { agents: 4 }, async (world) => {
    const upgrade = await world.slipway.upgrade({ name, version: NEW, rollout: { canary: 1 } });
    await paused(upgrade);
    await done(applyEdit(world, { maintenanceWindows: SATURDAY }));
    const scale = await world.slipway.scale({ name, count: 1 });
    await world.passTime('20m');
    await cancel(upgrade);
    await world.passTime('20m');
    expect(inPool(world, 'web')).toHaveLength(4);
    await cancel(scale);
    expect((await world.slipway.get(name)).pools[0].count).toBe(4);
  }));

it('a cancelled guest that has lowered the maximum keeps its nodes', () =>
  inCluster(stage, { agents: 2 }, async (world) => {
    const [web] = (await world.slipway.get(name)).pools;
    await done(applyEdit(world, { pools: [{ ...web, autoscaling: { min: 2, max: 5 } }] }));
    await world.leaveAlone(name);
    const upgrade = await blockedUpgrade(world);
    const goOn = await world.prolong('drain', 'web');
    const pools = [{ ...web, count: 1, autoscaling: { min: 1, max: 1 } }];
    const guest = await applyEdit(world, { pools }, { confirm: name });
    await progressWhere(upgrade, 'it drains', ({ nodes }) => nodes[0]?.step === 'drain');
    await cancel(guest);
    goOn();
    await world.passTime('3m');
    expect(inPool(world, 'web')).toHaveLength(2);
    expect((await world.slipway.get(name)).pools[0]).toMatchObject({ count: 2, autoscaling: { max: 2 } });
    await cancel(upgrade);
  }));

it('a guest that was held up does not bring back a key that a later one has removed', () =>
  inCluster(stage, {}, async (world) => {
    const [leaver, joiner] = [publicKeyOf(newSshKey()), publicKeyOf(newSshKey())];
    await done(applyEdit(world, { ssh: { authorizedKeys: [leaver] } }));
    const { network } = await world.slipway.get(name);
    const upgrade = await blockedUpgrade(world);
    await world.inject({
      name: 'role-lacks',
      target: 'Microsoft.Network/networkSecurityGroups/securityRules/write',
    });
    const first = await applyEdit(world, {
      ssh: { authorizedKeys: [leaver, joiner] },
      network: { ...network, allowedCidrs: [...network.allowedCidrs, '198.51.100.0/24'] },
    });
    await blocked(first);
    const second = await applyEdit(world, { ssh: { authorizedKeys: [joiner] } }, { confirm: name });
    await blocked(second);
    world.lift('role-lacks');
    await second.resume();
    await second.result();
    await first.result();
    expect((await world.slipway.get(name)).ssh.authorizedKeys).toEqual([joiner]);
    expect(await world.authorizedKeysOf(world.vms()[0])).not.toContain(leaver);
    await cancel(upgrade);
  }));

it('an empty pool that a waiting apply is to drop gets no nodes', () =>
  inCluster(stage, { agents: 2 }, async (world) => {
    await addPool(world, { name: 'batch', count: 0 }, { maintenanceWindows: SATURDAY });
    const { kubernetes, pools } = await world.slipway.get(name);
    const waiting = await applyEdit(world, {
      kubernetes: { ...kubernetes, version: NEW },
      pools: [pools[0]],
    });
    await paused(waiting);
    const scale = () => done(world.slipway.scale({ name, pool: 'batch', count: 2 }));
    await expect(scale()).rejects.toThrow('an apply is removing pool batch');
    await cancel(waiting);
    expect(await scale()).toMatchObject({ nodesCreated: 2 });
  }));

it("a person's count holds although the autoscaler has changed it while that scale was blocked", () =>
  inCluster(stage, { agents: 2 }, async (world) => {
    await addPool(world, { name: 'batch', count: 2, autoscaling: { min: 0, max: 5 } });
    await world.leaveAlone(name);
    await world.inject({ name: 'quota-spent' });
    const scale = await world.slipway.scale({ name, pool: 'batch', count: 5 });
    await blocked(scale);
    await eventually('the pool has shrunk', () => inPool(world, 'batch').length < 2, 3_600_000);
    world.lift();
    await scale.result();
    expect(inPool(world, 'batch')).toHaveLength(5);
  }));

it('a pool is repaired while a scale-in of it waits for its window', () =>
  inCluster(stage, { agents: 3 }, async (world) => {
    await done(
      applyEdit(world, { maintenanceWindows: SATURDAY, autoRepair: { after: '2m', maxUnhealthy: 2 } }),
    );
    const upgrade = await world.slipway.upgrade({ name, version: NEW });
    await paused(upgrade);
    const [sick, , last] = inPool(world, 'web');
    const scale = await world.slipway.scale({ name, remove: [last] });
    await world.passTime('2m');
    await world.inject({ name: 'kubelet-down', target: sick });
    await world.passTime('30m');
    expect(inPool(world, 'web')).not.toContain(sick);
    expect(inPool(world, 'web')).toContain(last);
    expect((await world.record(name)).operations.filter(({ outcome }) => outcome === 'failed')).toEqual([]);
    await done(applyEdit(world, { maintenanceWindows: [] }));
    await upgrade.result();
    await scale.result();
    expect(inPool(world, 'web')).toHaveLength(2);
  }));

it('a guest is blocked, with the reason, while its holder cannot plan', () =>
  inCluster(stage, { agents: 2 }, async (world) => {
    await done(applyEdit(world, { maintenanceWindows: SATURDAY }));
    const upgrade = await world.slipway.upgrade({ name, version: NEW });
    await paused(upgrade);
    const scale = await world.slipway.scale({ name, count: 1 });
    await progressWhere(scale, 'it waits for the window', ({ waitingFor }) => waitingFor);
    await world.inject({ name: 'role-lacks', target: 'Microsoft.Compute/virtualMachines/read' });
    await world.passTime('2h');
    expect(await scale.progress()).toMatchObject({
      phase: 'blocked',
      waitingFor: { reason: expect.stringContaining('could not list VMs') },
    });
    world.lift();
    await cancel(scale);
    await cancel(upgrade);
  }));
