import { all, credentialFor, fast, GROUP, hold, location, refused, startAzure } from './azure';

describe('authentication', () => {
  test.each([
    ['clientSecret', 'AADSTS7000215'],
    ['clientId', 'AADSTS700016'],
    ['tenantId', 'AADSTS90002'],
  ])('a wrong %s gets no token', async (field, code) => {
    const { simulator } = await startAzure();
    const token = credentialFor(simulator, { [field]: 'wrong' }).getToken(`${simulator.url}/.default`);
    await expect(token).rejects.toThrow(code);
  });

  test.each([
    ['', 'AuthenticationFailed'],
    ['Bearer invented', 'InvalidAuthenticationToken'],
    ['Bearer constructor', 'InvalidAuthenticationToken'],
  ])('the authorization "%s" is refused', async (authorization, code) => {
    const { send, groupId } = await startAzure();
    const reply = await send('GET', groupId, { headers: { authorization } });
    expect(reply).toMatchObject({ status: 401, body: { error: { code } } });
  });
});

describe('requests', () => {
  test('need an api-version, the right subscription, JSON and a modelled path', async () => {
    const { send, groupId } = await startAzure();
    const replies = [
      await send('GET', groupId, { query: '' }),
      await send('GET', `/subscriptions/other/resourceGroups/${GROUP}`),
      await send('PUT', groupId, { body: '{' }),
      await send('GET', `${groupId}/providers/Microsoft.Storage/storageAccounts`),
      await send('GET', `${groupId}/resources`, { query: '?api-version=2025-04-01&$filter=x' }),
    ];
    expect(replies.map(({ status, body }) => `${status} ${body.error.code}`)).toEqual([
      '400 MissingApiVersionParameter',
      '404 SubscriptionNotFound',
      '400 InvalidRequestContent',
      '400 NotSimulated',
      '400 NotSimulated',
    ]);
  });

  test('match in any case, and the first spelling is kept', async () => {
    const { send, put } = await startAzure();
    const { id } = await put('routeTables', 'Table');
    expect((await send('GET', id.toUpperCase())).body.id).toBe(id);
    expect((await put('routeTables', 'TABLE')).id).toBe(id);
  });

  test('are logged with their bodies, and token requests are not', async () => {
    const { simulator, groupId } = await startAzure();
    const path = groupId.replace('resourceGroups', 'resourcegroups');
    expect(simulator.requests).toEqual([
      {
        method: 'PUT',
        path,
        apiVersion: '2025-04-01',
        status: 201,
        body: { location },
        caller: 'worker',
        at: expect.any(Number),
      },
    ]);
  });

  test('tell an absent resource from an absent parent or group', async () => {
    const { network, send, networkId } = await startAzure();
    await refused(network.routeTables.get(GROUP, 'none'), 404, 'ResourceNotFound');
    expect((await send('DELETE', networkId('routeTables/none'))).status).toBe(204);
    await refused(network.routes.beginDeleteAndWait(GROUP, 'none', 'route'), 404, 'ResourceNotFound');
    await refused(network.routeTables.beginDeleteAndWait('none', 'none'), 404, 'ResourceGroupNotFound');
  });

  test('are checked for name, location, zone and tags', async () => {
    const { put } = await startAzure();
    await put('routeTables', 'table');
    await refused(put('routeTables', 'table-'), 400, 'InvalidResourceName');
    await refused(put('routeTables', 'table', { location: 'westeurope' }), 409, 'InvalidResourceLocation');
    await refused(put('routeTables', 'b', { location: 'mars' }), 400, 'LocationNotAvailableForResourceType');
    await refused(put('publicIPAddresses', 'b', { zones: ['4'] }), 400, 'InvalidAvailabilityZone');
    await refused(put('routeTables', 'b', { tags: { 'a/b': 'c' } }), 400, 'InvalidRequestFormat');
  });
});

describe('paging', () => {
  async function withTables() {
    const azure = await startAzure({ pageSize: 2 });
    await Promise.all([...'abcde'].map((name) => azure.put('routeTables', name)));
    return azure;
  }

  test('includes an empty page that links on', async () => {
    const { network } = await withTables();
    const pages = await all(network.routeTables.list(GROUP).byPage());
    expect(pages.map((page) => page.map(({ name }) => name).join(''))).toEqual(['ab', '', 'cd', 'e']);
  });

  test('skips nothing when items are deleted along the way', async () => {
    const { network, remove, names } = await withTables();
    for await (const { name } of network.routeTables.list(GROUP)) await remove('routeTables', name);
    expect(names()).toEqual([GROUP]);
  });
});

describe('etags', () => {
  const header = (customHeaders) => ({ requestOptions: { customHeaders } });

  test('If-Match takes only the current one', async () => {
    const { put } = await startAzure();
    const { etag } = await put('routeTables', 'table');
    expect(etag).toMatch(/^W\/"[\da-f-]{36}"$/);
    await put('routeTables', 'table', {}, header({ 'If-Match': etag }));
    await refused(put('routeTables', 'table', {}, header({ 'If-Match': etag })), 412, 'PreconditionFailed');
  });

  test('If-None-Match: * only creates', async () => {
    const { put } = await startAzure();
    const create = () => put('routeTables', 'table', {}, header({ 'If-None-Match': '*' }));
    await create();
    await refused(create(), 412, 'PreconditionFailed');
  });

  test("a child's change is a change of its parent", async () => {
    const { putVnet, remove, network } = await startAzure();
    const { etag } = await putVnet();
    await remove('subnets', 'net', 'nodes');
    expect((await network.virtualNetworks.get(GROUP, 'net')).etag).not.toBe(etag);
  });
});

describe('long-running operations', () => {
  test('a PUT is Updating until the datacenter has the network', async () => {
    const { send, networkId, datacenter } = await startAzure();
    const applying = hold(datacenter.applyNetwork);
    const reply = await send('PUT', networkId('routeTables/table'), { body: { location } });
    await applying.reached;
    const poll = await send('GET', reply.headers['azure-asyncoperation']);
    expect(reply).toMatchObject({ status: 201, body: { properties: { provisioningState: 'Updating' } } });
    expect(poll.body).toEqual({ status: 'InProgress' });
    expect(poll.headers).not.toHaveProperty('retry-after');
    applying.release();
  });

  test('a DELETE can be followed by Location, is joined by another, and shuts out a PUT', async () => {
    const { send, put, remove, datacenter, network } = await startAzure();
    const { id } = await put('routeTables', 'table');
    const applying = hold(datacenter.applyNetwork);
    const { status, headers } = await send('DELETE', id);
    expect(status).toBe(202);
    expect((await send('GET', headers.location)).status).toBe(202);
    expect((await send('DELETE', id)).headers.location).toBe(headers.location);
    expect((await network.routeTables.get(GROUP, 'table')).provisioningState).toBe('Deleting');
    await refused(put('routeTables', 'table'), 409, 'AnotherOperationInProgress');
    applying.release();
    await remove('routeTables', 'table');
    expect((await send('GET', headers.location)).status).toBe(200);
  });

  test('fail when the datacenter rejects, and can be tried again', async () => {
    const { put, datacenter, network } = await startAzure();
    datacenter.applyNetwork.mockRejectedValueOnce(new Error('no bridge'));
    await expect(put('routeTables', 'table')).rejects.toThrow('no bridge');
    expect((await network.routeTables.get(GROUP, 'table')).provisioningState).toBe('Failed');
    expect((await put('routeTables', 'table')).provisioningState).toBe('Succeeded');
  });
});

describe('resource groups', () => {
  test('are created, found, listed and replaced', async () => {
    const { resourceGroups } = (await startAzure()).arm;
    await resourceGroups.createOrUpdate('other', { location: 'West Europe', tags: { a: '1' } });
    expect(await resourceGroups.get('OTHER')).toMatchObject({
      name: 'other',
      location: 'westeurope',
      tags: { a: '1' },
    });
    expect((await resourceGroups.checkExistence('other')).body).toBe(true);
    expect((await resourceGroups.checkExistence('none')).body).toBe(false);
    expect((await all(resourceGroups.list())).map(({ name }) => name)).toEqual(['other', GROUP]);
    expect((await resourceGroups.createOrUpdate('other', { location: 'westeurope' })).tags).toBeUndefined();
    await refused(resourceGroups.createOrUpdate('other', { location }), 409, 'InvalidResourceGroupLocation');
  });

  test('list their top-level resources with tags', async () => {
    const { arm, put, putVnet } = await startAzure();
    await putVnet();
    await put('routeTables', 'table', { tags: { cluster: 'a' } });
    expect(await all(arm.resources.listByResourceGroup(GROUP))).toMatchObject([
      { name: 'table', type: 'Microsoft.Network/routeTables', tags: { cluster: 'a' } },
      { name: 'net', type: 'Microsoft.Network/virtualNetworks' },
    ]);
  });

  test('take their contents with them, guests first, and refuse writes meanwhile', async () => {
    const { arm, put, putVnet, putNic, putVm, vmBody, datacenter, plan, names } = await startAzure();
    await putVnet();
    await putNic('nic');
    await putVm(vmBody());
    const deleting = hold(datacenter.deleteVm);
    const deleted = arm.resourceGroups.beginDeleteAndWait(GROUP, fast);
    await deleting.reached;
    expect((await arm.resourceGroups.get(GROUP)).properties.provisioningState).toBe('Deleting');
    await refused(put('routeTables', 'late'), 409, 'ResourceGroupBeingDeleted');
    expect(plan().nics).toHaveLength(1);
    deleting.release();
    await deleted;
    expect(names()).toEqual([]);
    expect(plan()).toEqual({ subnets: [], nics: [], balancerRules: [] });
  });

  test('stay while another group uses something in them', async () => {
    const { arm, network, putVnet, subnet } = await startAzure();
    await putVnet();
    await arm.resourceGroups.createOrUpdate('other', { location });
    const nic = { location, ipConfigurations: [{ name: 'primary', subnet }] };
    await network.networkInterfaces.beginCreateOrUpdateAndWait('other', 'nic', nic, fast);
    await expect(arm.resourceGroups.beginDeleteAndWait(GROUP, fast)).rejects.toThrow('is in use');
    expect((await arm.resourceGroups.get(GROUP)).properties.provisioningState).toBe('Succeeded');
  });
});
