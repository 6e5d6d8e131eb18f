import { useStage } from '../scenarios/harness/stage';
import { blocked, eventually } from '../support/eventually';
import { specInput } from '../support/fixtures';

const stage = useStage();
let world;
beforeAll(async () => {
  world = await stage.startWorld();
});

const spec = (name, overrides) => specInput({ name, ...overrides });
const handleOf = ({ workflowId }) => world.temporal.client.workflow.getHandle(workflowId);
const deleteCluster = async (name) => (await world.slipway.delete({ name, confirm: name })).result();
const names = (resources) => resources.map(({ name }) => name).sort();

async function cancel(operation) {
  await operation.cancel();
  await expect(operation.result()).rejects.toMatchObject({ code: 'Cancelled' });
  return operation.progress();
}

describe("bad input, as Temporal's UI would send it,", () => {
  it.each([
    [
      'createCluster',
      () => ({ spec: spec('bad', { masters: { count: 2 } }) }),
      'InvalidInput',
      'spec.masters.count',
    ],
    ['createCluster', () => undefined, 'InvalidInput', 'is required'],
    [
      'createCluster',
      () => ({ spec: spec('bad', { masters: { size: 'Standard_Z9_v1' } }) }),
      'InvalidInput',
      'Standard_Z9_v1 of pool master',
    ],
    [
      'createCluster',
      () => ({ spec: spec('bad', { masters: { size: 'Standard_F4s_v2' } }) }),
      'InvalidInput',
      'not available to this subscription',
    ],
    [
      'createCluster',
      () => ({ spec: spec('bad', { masters: { size: 'Standard_D2_v3' } }) }),
      'InvalidInput',
      'Premium SSD',
    ],
    [
      'createCluster',
      () => ({ spec: spec('bad', { azure: { location: 'atlantis' } }) }),
      'InvalidInput',
      'not offered in atlantis',
    ],
    [
      'createCluster',
      () => ({ spec: spec('bad', { kubernetes: { version: '1.32.99' } }) }),
      'InvalidInput',
      '1.32.99',
    ],
    [
      'upgradeCluster',
      () => ({ name: 'bad', version: 1.3 }),
      'InvalidInput',
      'version: must be a version in quotes',
    ],
    ['upgradeCluster', () => ({ name: 'bad', version: '1.33.4' }), 'ClusterNotFound', 'no cluster bad'],
    ['scaleCluster', () => ({ name: 'bad', count: -1 }), 'InvalidInput', 'count'],
    ['deleteCluster', () => ({ name: 'bad', confirm: 'yes' }), 'InvalidInput', 'confirm'],
    ['clusterStatus', () => ({ name: 'bad' }), 'ClusterNotFound', 'no cluster bad'],
  ])('fails %s and changes nothing (%#)', async (workflow, input, type, message) => {
    const run = world.temporal.client.workflow.execute(workflow, {
      workflowId: crypto.randomUUID(),
      taskQueue: 'slipway',
      args: [input()],
    });
    await expect(run).rejects.toMatchObject({ cause: { type, message: expect.stringContaining(message) } });
    expect(world.writes()).toEqual([]);
    await expect(world.record('bad')).rejects.toMatchObject({ name: 'WorkflowNotFoundError' });
  });
});

describe('a create whose gateway does not answer', () => {
  let create;
  beforeAll(async () => {
    create = await world.blockedCreate('one', { masters: { size: 'Standard_E4s_v5' } });
  });

  it('is blocked, names the node and the cause, and has made the other VMs beside it', async () => {
    const { waitingFor, nodes } = await create.progress();
    expect(waitingFor.reason).toMatch(/Cluster one, node one-gateway-1-1: .*outbound access/);
    expect(nodes).toMatchObject([{ name: 'one-gateway-1-1', step: 'provision', blocked: true }]);
    expect(names(world.inGroup('one').filter(({ type }) => type.endsWith('/virtualMachines')))).toEqual([
      'one-default-1-3',
      'one-gateway-1-1',
      'one-master-1-2',
    ]);
  });

  it('has pinned the newest image and the zones that offer each size', async () => {
    const { pools } = await world.record('one');
    expect([pools.master.zones, pools.default.zones]).toEqual([
      ['1', '2'],
      ['1', '2', '3'],
    ]);
    expect(pools.master.template.image.version).toMatch(/^24\.04\.\d+$/);
  });

  it('has opened only SSH, and only to the allowed range', () => {
    const groups = world.inGroup('one').filter(({ type }) => type.endsWith('/networkSecurityGroups'));
    const rules = groups.flatMap(({ body }) =>
      body.properties.securityRules.map(({ properties }) => properties),
    );
    expect(
      rules
        .map((rule) => [rule.sourceAddressPrefix, rule.sourceAddressPrefixes, rule.destinationPortRange])
        .sort(),
    ).toEqual([
      ['10.128.0.0/15', [], '*'],
      ['203.0.113.0/24', [], '22'],
    ]);
  });

  it('shows in the status', async () => {
    expect(await world.slipway.status('one')).toMatchObject({
      state: 'Creating',
      ready: false,
      controlPlaneEndpoint: { host: '10.0.0.30', port: 6443 },
      operation: { workflowId: create.workflowId, type: 'create', phase: 'blocked' },
      nodes: [
        { name: 'one-gateway-1-1', role: 'gateway', ready: false },
        { name: 'one-master-1-2', ready: false },
        { name: 'one-default-1-3', ready: false },
      ],
    });
  });

  it('keeps a second operation out', async () => {
    await expect(deleteCluster('one')).rejects.toMatchObject({
      code: 'ClusterBusy',
      message: expect.stringContaining(create.workflowId),
    });
  });

  it('says why a force does nothing', async () => {
    await create.force();
    expect((await create.progress()).notice).toMatch(/cannot override this/);
    await create.force({ node: 'other' });
    expect((await create.progress()).notice).toBe('force did nothing: nothing holds node other.');
    await handleOf(create).signal('force', 'please');
    expect((await create.progress()).notice).toMatch(/ignored/);
  });

  it('undoes itself when cancelled, even while paused', async () => {
    await create.pause();
    expect((await create.progress()).phase).toBe('paused');
    expect(await cancel(create)).toMatchObject({ phase: 'cancelled', left: [] });
    expect(world.inGroup('one')).toEqual([]);
    await expect(world.slipway.status('one')).rejects.toMatchObject({ code: 'ClusterNotFound' });
  });
});

describe('a create that was terminated', () => {
  let again;
  beforeAll(async () => {
    await handleOf(await world.blockedCreate('two')).terminate();
  });

  it.each([
    ['upgraded', () => world.slipway.upgrade({ name: 'two', version: '1.33.4' }), 'partly created'],
    ['scaled', () => world.slipway.scale({ name: 'two', count: 2 }), 'partly created'],
    [
      'created from another spec',
      () => world.slipway.create({ spec: spec('two', { complexity: 'large' }) }),
      'another spec',
    ],
  ])('leaves a cluster that cannot be %s', async (_how, start, why) => {
    await expect((await start()).result()).rejects.toThrow(why);
  });

  it('is taken up by the next create, which makes nothing twice', async () => {
    again = await world.blockedCreate('two');
    const puts = world.writes().filter(({ method, path }) => method === 'PUT' && /\/two(\/|\?|$)/.test(path));
    expect(new Set(puts.map(({ path }) => path)).size).toBe(puts.length);
    expect((await again.progress()).nodes).toMatchObject([{ name: 'two-gateway-1-1' }]);
    expect((await world.record('two')).operations[0]).toMatchObject({ type: 'create', outcome: 'abandoned' });
  });

  it('is not undone by the run that only took it up', async () => {
    expect((await cancel(again)).left).toEqual([
      expect.stringContaining('Run create again'),
      expect.stringContaining('node two-gateway-1-1'),
    ]);
    expect(names(world.inGroup('two'))).toContain('two-vnet');
  });

  it('can be deleted, and a Reset of that delete leaves the next cluster of the name alone', async () => {
    const deletion = await world.slipway.delete({ name: 'two', confirm: 'two' });
    expect(await deletion.result()).toMatchObject({ nodesDeleted: 3, left: [] });
    expect(world.inGroup('two')).toEqual([]);

    await cancel(await world.blockedCreate('two', {}, { keepOnFailure: true }));
    const before = world.inGroup('two');
    for (const task of (await world.workflowTasksOf(deletion)).slice(0, 3)) {
      await expect(task.reset()).rejects.toMatchObject({
        cause: { type: 'LeaseLost', message: expect.stringContaining('afresh') },
      });
    }
    expect(world.inGroup('two')).toEqual(before);
  });
});

describe("what is not the cluster's", () => {
  const location = 'eastus';
  const inNetwork = (group, path) => `/resourceGroups/${group}/providers/Microsoft.Network/${path}`;
  const addRouteTable = (group, name) =>
    world.asOthers('PUT', inNetwork(group, `routeTables/${name}`), { location });

  it('stays as it was in a borrowed group, and so does the group', async () => {
    await world.asOthers('PUT', '/resourceGroups/shared', { location, tags: { owner: 'them' } });
    await addRouteTable('shared', 'theirs');
    const before = world.inGroup('shared');
    await cancel(await world.blockedCreate('three', { azure: { location, resourceGroup: 'shared' } }));
    expect(world.inGroup('shared')).toEqual(before);
  });

  it("keeps the cluster's own group alive, and is listed", async () => {
    await cancel(await world.blockedCreate('four', {}, { keepOnFailure: true }));
    await addRouteTable('four', 'theirs');
    expect((await deleteCluster('four')).left).toEqual([expect.stringContaining('routeTables/theirs')]);
    expect(names(world.inGroup('four'))).toEqual(['four', 'theirs']);
  });

  it('is never claimed for having the right name', async () => {
    await world.asOthers('PUT', '/resourceGroups/five', { location });
    await addRouteTable('five', 'five-routes');
    const before = world.writes().length;
    const create = await world.slipway.create({ spec: spec('five') });
    await expect(create.result()).rejects.toThrow(/routeTables\/five-routes exists .* does not belong/);
    expect(world.writes()).toHaveLength(before);
  });

  it('blocks a delete while it uses the network, and the delete goes on by itself once it is gone', async () => {
    await cancel(await world.blockedCreate('six', {}, { keepOnFailure: true }));
    const { id } = await world.asOthers('GET', inNetwork('six', 'virtualNetworks/six-vnet/subnets/agents'));
    const nic = inNetwork('six', 'networkInterfaces/theirs');
    await world.asOthers('PUT', nic, {
      location,
      properties: { ipConfigurations: [{ name: 'main', properties: { subnet: { id } } }] },
    });

    const deletion = await world.slipway.delete({ name: 'six', confirm: 'six' });
    const { waitingFor } = await blocked(deletion);
    expect(waitingFor.reason).toContain('InUseSubnetCannotBeDeleted');
    await world.asOthers('DELETE', nic);
    await deletion.result();
    await eventually('the group is gone', () => world.inGroup('six').length === 0);
  });
});
