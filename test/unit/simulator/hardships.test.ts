import { LostReply } from '../../../src/simulator/changes';
import { Faults } from '../../../src/simulator/faults';
import { Pace } from '../../../src/simulator/pace';
import {
  all,
  credentialFor,
  fast,
  GROUP,
  hold,
  IMAGE,
  location,
  refused,
  startAzure,
  startAzureWithNic,
} from './azure';

const VM = `/resourceGroups/${GROUP}/providers/Microsoft.Compute/virtualMachines/vm`;
const namesIn = async (pages) => (await all(pages)).map(({ name }) => name);
const statuses = async ({ compute }) =>
  (await compute.virtualMachines.instanceView(GROUP, 'vm')).statuses.map(({ code }) => code);
const copy = (state) => JSON.parse(JSON.stringify(state));

afterEach(() => jest.restoreAllMocks());

/** Steps take no time and penalties their real time, on a clock that moves only by `skip`. */
async function startUnkind(options = {}) {
  let now = Date.now();
  jest.spyOn(Date, 'now').mockImplementation(() => now);
  const faults = new Faults();
  const azure = await startAzureWithNic({ faults, pace: new Pace({ instant: true }), ...options });
  const osDisk = { createOption: 'FromImage', deleteOption: 'Delete' };
  return {
    ...azure,
    faults,
    vms: azure.compute.virtualMachines,
    skip: (seconds) => (now += seconds * 1000),
    create: (name = 'vm', { nic = 'nic', size = 'Standard_D2s_v3', zones } = {}) =>
      azure.putVm(
        azure.vmBody({
          zones,
          hardwareProfile: { vmSize: size },
          storageProfile: { imageReference: IMAGE, osDisk },
          networkProfile: { networkInterfaces: [{ id: azure.networkId(`networkInterfaces/${nic}`) }] },
        }),
        {},
        name,
      ),
  };
}

describe('the tap', () => {
  test('sees each change by kind, name and caller, and no read', async () => {
    const seen = [];
    const tap = async ({ channel, kind, target, caller }, apply) => {
      seen.push(`${channel} ${caller} ${kind} ${target}`);
      return apply();
    };
    const { simulator, create, vms, send, networkId, remove, groupId } = await startUnkind({ tap });
    await create();
    await vms.update(GROUP, 'vm', { tags: {} }, fast);
    await remove('subnets', 'net', 'none');
    const as = credentialFor(simulator, { clientId: simulator.otherClientId });
    await send('PUT', networkId('ROUTETABLES/table'), { body: { location }, as });
    await simulator.act('POST', `${VM}/powerOff`);
    await simulator.act('DELETE', groupId);
    expect(seen).toEqual([
      'arm worker PUT resourceGroups Shipyard',
      'arm worker PUT virtualNetworks net',
      'arm worker PUT networkInterfaces nic',
      'arm worker PUT virtualMachines vm',
      'arm worker PATCH virtualMachines vm',
      'arm worker DELETE virtualNetworks/subnets none',
      'arm other PUT routeTables table',
      'arm other POST virtualMachines/powerOff vm',
      'arm other DELETE resourceGroups Shipyard',
    ]);
    expect(simulator.requests.slice(-3).map(({ caller }) => caller)).toEqual(['other', 'other', 'other']);
  });

  test('finds the change made, or refused, before anything is awaited', async () => {
    let look = () => undefined;
    const seen = [];
    const tap = async (_change, apply) => {
      try {
        const reply = apply();
        seen.push(look());
        return reply;
      } catch (error) {
        seen.push(error.body.code);
        throw error;
      }
    };
    const { simulator, create, vms, putNic } = await startUnkind({ tap });
    const key = `/subscriptions/${simulator.subscriptionId}${VM}`.toLowerCase();
    look = () => `${simulator.state.resources[key].provisioningState} ${simulator.state.guests[key]?.power}`;
    await create();
    await vms.powerOff(GROUP, 'vm', fast);
    await refused(putNic('bad-'), 400, 'InvalidResourceName');
    await vms.delete(GROUP, 'vm', fast);
    expect(seen.slice(3)).toEqual([
      'Creating undefined',
      'Updating stopping',
      'InvalidResourceName',
      'Deleting stopped',
    ]);
  });

  test('can lose the reply to a change that took effect', async () => {
    const tap = async ({ target }, apply) => {
      const reply = await apply();
      if (target === 'table') throw new LostReply();
      return reply;
    };
    const { put, names, simulator } = await startAzure({ tap });
    await expect(put('routeTables', 'table')).rejects.toMatchObject({ code: 'ECONNRESET' });
    expect(names()).toContain('table');
    expect(simulator.requests.at(-1)).toMatchObject({ method: 'PUT', status: 0 });
  });
});

describe('a saved state', () => {
  test('is served again under the same certificate and tokens, and its operations finish', async () => {
    const first = await startAzureWithNic();
    const booting = hold(first.datacenter.createVm);
    const { headers } = await first.send(
      'PUT',
      `${first.groupId}/providers/Microsoft.Compute/virtualMachines/vm`,
      {
        body: {
          location,
          properties: { ...first.vmBody(), location: undefined },
        },
      },
    );
    await booting.reached;
    await first.simulator.act('POST', `${VM}/deallocate`);
    const saved = copy(first.simulator.state);
    await first.simulator.close();

    const second = await startAzure({ saved, port: Number(new URL(first.simulator.url).port) });
    await first.compute.virtualMachines.deallocate(GROUP, 'vm', fast);
    expect((await first.send('GET', headers['azure-asyncoperation'])).body.status).toBe('Succeeded');
    expect(await statuses(first)).toEqual(['ProvisioningState/succeeded', 'PowerState/deallocated']);
    expect(second.datacenter.createVm).toHaveBeenCalledTimes(1);
    expect(second.datacenter.stopVm).toHaveBeenCalledTimes(1);
    await refused(second.remove('networkInterfaces', 'nic'), 400, 'NicInUse');
  });

  test("carries on with a group's deletion", async () => {
    const first = await startAzureWithNic();
    const applying = hold(first.datacenter.applyNetwork);
    await first.simulator.act('DELETE', first.groupId);
    await applying.reached;
    const second = await startAzure({ saved: first.simulator.state });
    const { deletion } = Object.values(first.simulator.state.groups)[0];
    const result = () =>
      second.send('GET', `/subscriptions/${second.simulator.subscriptionId}/operationresults/${deletion}`);
    while ((await result()).status === 202);
    expect(second.names()).toEqual([]);
    expect(first.names()).toContain('nic');
  });

  test('forgets old operations and tokens, and the log can be turned off', async () => {
    const { simulator, skip, send, networkId } = await startUnkind({ keepRequests: false });
    expect(Object.keys(simulator.state.operations)).toHaveLength(2);
    const [oldToken] = Object.keys(simulator.state.tokens);
    skip(7200);
    const as = credentialFor(simulator, { clientId: simulator.otherClientId });
    await send('PUT', networkId('routeTables/table'), { body: { location }, as });
    expect(Object.keys(simulator.state.operations)).toHaveLength(1);
    expect(Object.keys(simulator.state.tokens)).not.toContain(oldToken);
    expect(simulator.requests).toEqual([]);
  });
});

describe('the pace', () => {
  test.each([
    [{ timeScale: 1 }, '15'],
    [{ timeScale: 4 }, '3'],
    [{ timeScale: 16 }, undefined],
    [{ instant: true }, undefined],
  ])('%j gives a Retry-After of %s', async (options, seconds) => {
    const { send, groupId } = await startAzure({ pace: new Pace(options) });
    expect((await send('DELETE', groupId)).headers['retry-after']).toBe(seconds);
  });

  test('holds an operation for its step time', async () => {
    const { send, groupId, simulator } = await startAzure({ pace: new Pace() });
    const { headers } = await send('DELETE', groupId);
    expect(await send('GET', headers.location)).toMatchObject({
      status: 202,
      headers: { 'retry-after': '15' },
    });
    const [{ dueAt, startTime }] = Object.values(simulator.state.operations);
    expect(dueAt - Date.parse(startTime)).toBeGreaterThanOrEqual(15_000);
  });
});

describe('quotas', () => {
  const usages = async ({ compute }) =>
    Object.fromEntries(
      (await all(compute.usage.list(location))).map((each) => [
        each.name.value,
        `${each.currentValue}/${each.limit}`,
      ]),
    );

  test('count cores by family and region, those of a deallocated VM too', async () => {
    const azure = await startUnkind({ quotas: { standardDSv3Family: 4, cores: 5 } });
    const { create, vms, putNic, names } = azure;
    await putNic('second');
    await create();
    await vms.deallocate(GROUP, 'vm', fast);
    expect(await usages(azure)).toMatchObject({
      cores: '2/5',
      standardDSv3Family: '2/4',
      standardDSv5Family: '0/10000',
    });
    await expect(create('big', { nic: 'second', size: 'Standard_D4s_v3' })).rejects.toMatchObject({
      statusCode: 409,
      code: 'OperationNotAllowed',
      message: expect.stringMatching(
        /standardDSv3Family Cores quota.*Limit: 4, Current Usage: 2, Additional Required: 4/,
      ),
    });
    await expect(create('big', { nic: 'second', size: 'Standard_D4s_v5' })).rejects.toThrow(
      'Total Regional Cores quota',
    );
    expect(names()).not.toContain('big');
    await create('vm', { size: 'Standard_D4s_v3' });
    expect(await usages(azure)).toMatchObject({ cores: '4/5' });
  });

  test('quota-spent leaves no room, except for what exists', async () => {
    const azure = await startUnkind();
    await azure.putNic('second');
    await azure.create();
    azure.faults.add({ name: 'quota-spent' });
    expect(await usages(azure)).toMatchObject({ cores: '2/2' });
    await refused(azure.create('more', { nic: 'second' }), 409, 'OperationNotAllowed');
    await azure.create();
  });

  test('size-unavailable refuses a create', async () => {
    const { create, faults } = await startUnkind();
    faults.add({ name: 'size-unavailable', times: 1 });
    await refused(create(), 409, 'SkuNotAvailable');
    await create();
  });
});

describe('throttling', () => {
  test("empties a VM's own bucket, which time refills", async () => {
    const { create, send, skip, vms } = await startUnkind();
    const { id } = await create();
    const patch = () => send('PATCH', id, { body: { tags: {} } });
    expect((await patch()).headers['x-ms-ratelimit-remaining-resource']).toBe(
      'Microsoft.Compute/UpdateVMSubscriptionMaximum;1499,Microsoft.Compute/UpdateVMResource;11',
    );
    for (let left = 11; left > 0; left--) expect((await patch()).status).toBe(200);
    expect(await patch()).toMatchObject({
      status: 429,
      headers: { 'retry-after': '15' },
      body: { error: { code: 'OperationNotAllowed', details: [{ code: 'TooManyRequests' }] } },
    });
    await refused(vms.update(GROUP, 'another', { tags: {} }), 404, 'ResourceNotFound');
    skip(15);
    expect([(await patch()).status, (await patch()).status]).toEqual([200, 429]);
  });

  test("empties one principal's bucket in ARM and not another's", async () => {
    const { send, networkId, simulator } = await startUnkind();
    const remove = (as) => send('DELETE', networkId('routeTables/none'), { as });
    for (let left = 199; left >= 0; left--) {
      expect((await remove()).headers['x-ms-ratelimit-remaining-subscription-deletes']).toBe(String(left));
    }
    expect(await remove()).toMatchObject({
      status: 429,
      headers: { 'retry-after': '1' },
      body: { error: { code: 'SubscriptionRequestsThrottled' } },
    });
    expect((await remove(credentialFor(simulator, { clientId: simulator.otherClientId }))).status).toBe(204);
  });

  test('the fault bars a whole class of request until its time is up', async () => {
    const { faults, put, skip, simulator, network, create, networkId } = await startUnkind();
    faults.add({ name: 'throttled', target: 'table', times: 1 });
    await put('routeTables', 'spared');
    await refused(put('routeTables', 'table'), 429, 'TooManyRequests');
    skip(100);
    await refused(put('routeTables', 'spared'), 429, 'TooManyRequests');
    expect(simulator.requests.slice(-2).map(({ retryAfter }) => retryAfter)).toEqual([120, 20]);
    await network.routeTables.get(GROUP, 'spared');
    await create();
    expect((await simulator.act('PUT', networkId('routeTables/other'), { location })).status).toBe(201);
    skip(20);
    await put('routeTables', 'table');
  });

  test('html-503 answers in place of ARM', async () => {
    const { faults, send, networkId, names } = await startUnkind();
    faults.add({ name: 'html-503', times: 1 });
    expect(await send('PUT', networkId('routeTables/table'), { body: { location } })).toMatchObject({
      status: 503,
      body: expect.stringContaining('<html>'),
    });
    expect(names()).not.toContain('table');
  });
});

describe('a create that is accepted', () => {
  test.each([
    [undefined, 'AllocationFailed'],
    [['1'], 'ZonalAllocationFailed'],
  ])('in zones %j can fail with %s, and leaves a VM without a guest', async (zones, code) => {
    const azure = await startUnkind();
    azure.faults.add({ name: 'allocation-fails', times: 1 });
    await expect(azure.create('vm', { zones })).rejects.toThrow(`failed. ${code}.`);
    expect(await statuses(azure)).toEqual([`ProvisioningState/failed/${code}`]);
    expect(azure.datacenter.createVm).not.toHaveBeenCalled();
    expect(await all(azure.compute.disks.listByResourceGroup(GROUP))).toMatchObject([
      { diskState: 'Attached' },
    ]);
    await refused(azure.remove('networkInterfaces', 'nic'), 400, 'NicInUse');
  });

  test('can time out though its guest boots', async () => {
    const azure = await startUnkind();
    azure.faults.add({ name: 'provisioning-times-out' });
    await expect(azure.create()).rejects.toThrow('OSProvisioningTimedOut');
    expect(await statuses(azure)).toEqual([
      'ProvisioningState/failed/OSProvisioningTimedOut',
      'PowerState/running',
    ]);
  });
});

describe('a NIC', () => {
  test('is reserved for 180 s after a VM that failed is deleted', async () => {
    const { faults, create, vms, remove, skip } = await startUnkind();
    faults.add({ name: 'allocation-fails', times: 1 });
    await expect(create()).rejects.toThrow('AllocationFailed');
    await vms.delete(GROUP, 'vm', fast);
    skip(179);
    await refused(remove('networkInterfaces', 'nic'), 400, 'NicReservedForAnotherVm');
    await refused(create('another'), 400, 'NicReservedForAnotherVm');
    skip(1);
    await remove('networkInterfaces', 'nic');
  });

  test('is reserved after any delete under nic-reserved, except from a VM of the same name', async () => {
    const { faults, create, vms, remove } = await startUnkind();
    await create();
    faults.add({ name: 'nic-reserved' });
    await vms.delete(GROUP, 'vm', fast);
    await refused(remove('networkInterfaces', 'nic'), 400, 'NicReservedForAnotherVm');
    await create();
  });
});

describe('lists', () => {
  test('under lists-lag show what was there a minute ago, and GETs do not', async () => {
    const { faults, put, remove, skip, network, arm, create, vms } = await startUnkind();
    await put('routeTables', 'gone');
    await put('routeTables', 'kept', { tags: { age: 'old' } });
    skip(61);
    await remove('routeTables', 'gone');
    await put('routeTables', 'kept', { tags: { age: 'new' } });
    await put('routeTables', 'new');
    await arm.resourceGroups.createOrUpdate('new', { location });
    await create();
    faults.add({ name: 'lists-lag' });
    skip(59);
    expect(await all(network.routeTables.list(GROUP))).toMatchObject([
      { name: 'gone' },
      { tags: { age: 'old' } },
    ]);
    expect(await namesIn(arm.resources.listByResourceGroup(GROUP))).toEqual(['nic', 'gone', 'kept', 'net']);
    expect(await namesIn(arm.resourceGroups.list())).toEqual([GROUP]);
    expect(await namesIn(vms.list(GROUP))).toEqual([]);
    expect((await network.routeTables.get(GROUP, 'kept')).tags).toEqual({ age: 'new' });
    skip(1);
    expect(await all(network.routeTables.list(GROUP))).toMatchObject([
      { tags: { age: 'new' } },
      { name: 'new' },
    ]);
  });

  test("without it lag only for a group's contents", async () => {
    let now = Date.now();
    jest.spyOn(Date, 'now').mockImplementation(() => now);
    const { send, networkId, arm, network } = await startAzure({ pace: new Pace() });
    await send('PUT', networkId('routeTables/table'), { body: { location } });
    expect(await namesIn(network.routeTables.list(GROUP))).toEqual(['table']);
    expect(await namesIn(arm.resources.listByResourceGroup(GROUP))).toEqual([]);
    now += 15_000;
    expect(await namesIn(arm.resources.listByResourceGroup(GROUP))).toEqual(['table']);
  });
});
