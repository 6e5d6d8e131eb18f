import { inCluster, NAME as name } from '../../scenarios/harness/clusters';
import { expectWholeCluster, mastersIn } from '../../scenarios/shared/checks';
import { plainSpec } from '../../scenarios/shared/plain-hosts';
import { NEW, OLD } from '../../scenarios/shared/world';
import { useSimulation } from '../../simulation/stage';
import { blocked } from '../../support/eventually';
import { deployment } from '../../support/workloads';

const stage = useSimulation();
const done = async (operation) => (await operation).result();
const inPool = (world, pool) => world.vms().filter((vm) => vm.includes(`-${pool}-`));
async function cancel(operation) {
  await operation.cancel();
  return operation.result().then(
    () => undefined,
    (error) => error,
  );
}
async function edited(world, edit) {
  const spec = await world.slipway.get(name);
  edit(spec);
  return spec;
}

it('a master that gets no capacity leaves the cluster degraded, until a start or an apply fixes it', () =>
  inCluster(stage, { masters: 3 }, async (world, api) => {
    const { slipway } = world;
    const [, master] = mastersIn(world.vms());
    await done(slipway.stop({ name }));
    await world.inject({ name: 'allocation-fails', target: 'master' });
    const start = await slipway.start({ name });
    expect((await blocked(start)).waitingFor.reason).toContain('lacks the capacity');
    expect((await slipway.status(name)).state).toBe('Starting');
    await world.inject({ name: 'allocation-fails', target: master });
    world.simulator.state.faults.shift();

    await expect(start.result()).rejects.toThrow(`degraded: The VM of ${master} is off: Allocation failed`);
    expect(await slipway.status(name)).toMatchObject({
      state: 'Degraded',
      reasons: ['2 of 3', 'Add-on slipway-network-policies', 'lacks the capacity'].map((part) =>
        expect.stringContaining(part),
      ),
    });
    const spec = await slipway.get(name);
    await expect(done(slipway.scale({ name, by: 1 }))).rejects.toThrow('have not started');
    await expect(done(slipway.apply({ spec }))).rejects.toThrow(
      `It replaces ${master}, whose VM has not started`,
    );
    await done(slipway.apply({ spec, confirm: name }));
    expect(world.vms()).not.toContain(master);
    await expectWholeCluster(world, api, { version: OLD, masters: 3, agents: 1 });
  }));

it('goes from 3 masters to 5, and back to 1 by name and by count', () =>
  inCluster(stage, { masters: 3 }, async (world, api) => {
    await done(world.slipway.scale({ name, pool: 'master', count: 5 }));
    const [first, second, ...rest] = mastersIn(world.vms());
    await done(world.slipway.scale({ name, remove: [first, second], confirm: name }));
    expect(mastersIn(world.vms())).toEqual(rest);
    await done(world.slipway.scale({ name, pool: 'master', by: -2, confirm: name }));
    await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 1 });
    expect((await api.get('configmaps', 'marker')).data).toEqual({ kept: 'yes' });
  }));

it('grows a pool at the minor that it was left on, adds one at the new minor, and drops one that gets no node', () =>
  inCluster(stage, {}, async (world) => {
    const { slipway } = world;
    await done(slipway.upgrade({ name, version: NEW, controlPlaneOnly: true }));
    await done(slipway.scale({ name, by: 1 }));
    await done(slipway.scale({ name, pool: 'batch', by: 1, size: 'cpu=8' }));
    expect(
      (await slipway.nodes(name, { role: 'agent' })).map(({ pool, version, size }) => [pool, version, size]),
    ).toEqual([
      ['web', OLD, 'Standard_D4s_v5'],
      ['web', OLD, 'Standard_D4s_v5'],
      ['batch', NEW, 'Standard_D8s_v5'],
    ]);
    expect(await done(slipway.apply({ spec: await slipway.get(name) }))).toMatchObject({
      changes: [],
      nodesCreated: 0,
    });

    await world.inject({ name: 'install-fails' });
    const scale = await slipway.scale({ name, pool: 'extra', count: 1, size: 'cpu=2' });
    await blocked(scale);
    await cancel(scale);
    expect((await slipway.get(name)).pools.map((pool) => pool.name)).toEqual(['web', 'batch']);
  }));

it('spot pools survive both kinds of eviction, also of a node that is joining', () =>
  inCluster(stage, {}, async (world, api) => {
    const spec = await edited(world, ({ pools }) => {
      pools[0].spot = true;
      pools.push({ ...pools[0], name: 'batch', spot: { evictionPolicy: 'Delete' } });
    });
    await done(world.slipway.apply({ spec, confirm: name }));
    const evicted = [...inPool(world, 'web'), ...inPool(world, 'batch')];
    for (const target of evicted) await world.inject({ name: 'evict', target });
    expect((await world.slipway.status(name)).state).toBe('Degraded');

    const goOn = await world.prolong('join', 'batch');
    const apply = await world.slipway.apply({ spec });
    evicted.push(await world.stalledJoin(1).then(() => inPool(world, 'batch').at(-1)));
    await world.inject({ name: 'evict', target: evicted.at(-1) });
    goOn();
    await apply.result();

    expect(world.vms().filter((vm) => evicted.includes(vm))).toEqual([]);
    await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 2 });
    const spot = world.ofType('virtualMachines').flatMap(({ body }) => body.properties.evictionPolicy ?? []);
    expect(spot.sort()).toEqual(['Deallocate', 'Delete']);
  }));

it('an apply makes the nodes that its dry run foresaw, masters first and removals last, and an old file does no harm', () =>
  inCluster(stage, {}, async (world, api) => {
    const { slipway } = world;
    const old = await slipway.get(name);
    const spec = await edited(world, (next) => {
      next.kubernetes.version = NEW;
      next.network.allowedCidrs.push('192.0.2.0/24');
      next.pools[0].name = 'batch';
    });
    const before = world.changes.length;
    const { plan } = await done(slipway.apply({ spec, dryRun: true }));
    expect([plan.hazards, world.changes.length]).toEqual([
      ['It removes 1 of the 1 nodes of pool web.'],
      before,
    ]);

    await done(slipway.apply({ spec, confirm: name }));
    const steps = world.changes
      .filter(({ kind }) => /^(PUT|DELETE) virtualMachines$/.test(kind))
      .map(({ kind, target }) => `${kind.startsWith('PUT') ? 'create' : 'delete'} ${target.split('-')[1]}`);
    // The first two are made side by side.
    const made = [steps.slice(0, 2).sort().reverse(), ...steps.slice(2).map((step) => [step])];
    expect(made).toEqual([['create master', 'create batch'], ['delete master'], ['delete web']]);
    const waves = plan.stages.flatMap((each) => each.waves);
    expect(waves.map((wave) => wave.map(({ action, pool }) => `${action} ${pool}`))).toEqual(made);
    await expectWholeCluster(world, api, { version: NEW, masters: 1, agents: 1 });
    const sources = world
      .ofType('networkSecurityGroups')
      .flatMap(({ body }) => body.properties.securityRules);
    expect(
      sources.filter(({ properties }) => properties.sourceAddressPrefixes.includes('192.0.2.0/24')),
    ).toHaveLength(2);

    const applied = world.changes.length;
    await expect(done(slipway.apply({ spec: old, confirm: name }))).rejects.toThrow('cannot go back');
    expect([world.changes.length, (await slipway.get(name)).network]).toEqual([applied, spec.network]);
  }));

it('a cancelled apply keeps the pools that it was to remove, and the counts that it had reached', () =>
  inCluster(stage, {}, async (world, api) => {
    const before = await world.slipway.get(name);
    await expect(done(world.slipway.apply({ spec: { ...before, taskQueue: 'nobody' } }))).rejects.toThrow(
      'No worker answers on task queue nobody',
    );
    await world.inject({ name: 'install-fails' });
    const spec = await edited(world, ({ pools }) => (pools[0].name = 'batch'));
    const apply = await world.slipway.apply({ spec, confirm: name });
    await blocked(apply);
    await cancel(apply);
    expect(await world.slipway.get(name)).toEqual(before);
    await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 1 });
  }));

it('adopts a stopped cluster from the spec that its terminated record still gives, and refuses a wrong one', () =>
  inCluster(stage, {}, async (world, api) => {
    const { slipway } = world;
    await done(slipway.stop({ name }));
    await world.loseTemporal(name);
    await expect(done(slipway.start({ name }))).rejects.toThrow(
      /terminated.*slipway adopt.*slipway get prod/,
    );
    const spec = await slipway.get(name);
    await expect(done(slipway.create({ spec }))).rejects.toThrow('run slipway adopt');
    await expect(
      done(slipway.adopt({ spec: { ...spec, network: { ...spec.network, serviceCidr: '10.97.0.0/16' } } })),
    ).rejects.toThrow('network.serviceCidr is 10.96.0.0/16, not 10.97.0.0/16');
    await expect(done(slipway.adopt({ spec: { ...spec, name: 'other' } }))).rejects.toThrow(
      'holds nothing that Slipway made for a cluster other',
    );

    const before = world.vms();
    for (let times = 0; times < 2; times++) await done(slipway.adopt({ spec: { ...spec, pools: [] } }));
    await expect(done(slipway.scale({ name, count: 1 }))).rejects.toThrow('is stopped');
    await done(slipway.start({ name }));
    expect(await done(slipway.apply({ spec }))).toMatchObject({ nodesCreated: 0 });
    expect(world.vms()).toEqual(before);
    await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 1 });
  }));

it('adopts a cluster in mid-upgrade, and the next upgrade finishes that', () =>
  inCluster(stage, {}, async (world, api) => {
    const spec = await world.slipway.get(name);
    const placed = {
      nodeSelector: { 'slipway/pool': 'master' },
      tolerations: [{ key: 'node-role.kubernetes.io/control-plane', operator: 'Exists' }],
    };
    await api.create(deployment('on-master', 1, placed));
    await api.rolledOut('on-master');
    await world.inject({ name: 'eviction-refused', target: 'master' });
    const upgrade = await world.slipway.upgrade({ name, version: NEW });
    await blocked(upgrade);
    await world.loseTemporal(name);
    await expect(upgrade.result()).rejects.toThrow('slipway adopt');
    world.lift();

    expect((await done(world.slipway.adopt({ spec }))).checks).toMatchObject([{ status: 'warning' }]);
    expect(await world.slipway.get(name)).toMatchObject({
      kubernetes: { version: NEW },
      masters: { count: 1 },
      pools: [{ count: 1, version: OLD }],
    });
    expect(await done(world.slipway.upgrade({ name, version: NEW }))).toMatchObject({ nodesCreated: 1 });
    await expectWholeCluster(world, api, { version: NEW, masters: 1, agents: 1 });
  }));

it('answers for a cluster that has lost its quorum or its Azure, and lets it go once it is not protected', () =>
  inCluster(stage, {}, async (world) => {
    const { slipway } = world;
    const spec = await slipway.get(name);
    await done(slipway.apply({ spec: { ...spec, protected: true } }));
    await world.inject({ name: 'html-503' });
    expect(await slipway.status(name)).toMatchObject({
      state: 'Unknown',
      reasons: [expect.stringContaining('Azure could not')],
    });
    world.lift();
    await world.powerOff(mastersIn(world.vms())[0]);
    expect((await slipway.status(name)).state).toBe('Error');
    expect(await slipway.availableMaster(name)).toBeUndefined();

    const apply = await slipway.apply({ spec, confirm: name });
    await blocked(apply);
    await cancel(apply);
    await done(slipway.delete({ name, confirm: name }));
    expect(world.azure.resources()).toEqual([]);
  }));

it("a cancelled create undoes itself, and its error keeps the end of the failing host's log", () =>
  stage.inWorld({}, async (world) => {
    await world.inject({ name: 'install-fails' });
    const create = await world.slipway.create({ spec: world.spec({ name, masters: 1, pools: [] }) });
    await blocked(create);
    expect((await cancel(create)).message).toMatch(
      /prepare failed on prod-master-1-2. Its log ends:\nE: Unable to fetch/,
    );
    expect(world.azure.resources()).toEqual([]);
  }));

it('a failing unconfigure script blocks a removal until it is forced, and never a delete', () =>
  stage.inWorld({}, async (world) => {
    const { slipway } = world;
    await world.inject({ name: 'lists-lag' });
    await done(slipway.create({ spec: plainSpec({ name }) }));
    expect(world.changes.filter(({ kind }) => kind === 'PUT virtualMachines')).toHaveLength(4);
    await world.inject({ name: 'script-fails', target: 'unconfigure' });
    const scale = await slipway.scale({ name, count: 0 });
    expect((await blocked(scale)).waitingFor).toMatchObject({
      reason: expect.stringContaining('unconfigure: line 1'),
      forcible: true,
    });
    await scale.force();
    await scale.result();

    expect((await done(slipway.delete({ name, confirm: name }))).left).toEqual([
      expect.stringContaining('unconfigure: line 1'),
    ]);
    expect(world.azure.resources()).toEqual([]);
  }));

it('plain hosts that someone has switched off are not taken for dead, also after an adoption', () =>
  stage.inWorld({}, async (world) => {
    const { slipway } = world;
    const spec = plainSpec({
      name,
      masters: { count: 1 },
      ssh: { authorizedKeys: ['ssh-ed25519 AAAA someone'] },
    });
    await done(slipway.create({ spec }));
    const before = world.vms();
    await world.powerOff(inPool(world, 'web')[0]);
    await world.loseTemporal(name);
    const old = { ...spec, ssh: {}, network: { allowedCidrs: ['192.0.2.0/24'] } };
    expect((await done(slipway.adopt({ spec: old }))).changes.map(({ field }) => field).sort()).toEqual([
      'network.allowedCidrs',
      'ssh.authorizedKeys',
    ]);
    await expect(done(slipway.scale({ name, by: 1 }))).rejects.toThrow('have not started');
    await done(slipway.start({ name }));

    for (const vm of before) await world.powerOff(vm);
    await expect(done(slipway.apply({ spec }))).rejects.toThrow('Run slipway start');
    await done(slipway.start({ name }));
    expect(await done(slipway.apply({ spec }))).toMatchObject({ changes: [] });
    expect(world.vms()).toEqual(before);
  }));
