import { setTimeout } from 'node:timers/promises';
import { all, fast, GROUP, hold, location, refused, startAzure, startAzureWithNic } from './azure';

const route = (n) => ({
  name: `r${n}`,
  addressPrefix: `10.${128 + (n >> 8)}.${n & 255}.0/24`,
  nextHopType: 'VirtualAppliance',
  nextHopIpAddress: '10.0.0.4',
});
const sshRule = {
  name: 'ssh',
  priority: 100,
  direction: 'Inbound',
  access: 'Allow',
  protocol: 'Tcp',
  sourceAddressPrefixes: ['203.0.113.0/24'],
  sourcePortRange: '*',
  destinationAddressPrefix: '*',
  destinationPortRange: '22',
};
const addressOf = (nic) => nic.ipConfigurations[0].privateIPAddress;
const putChild = ({ network }, kind, parent, child) =>
  network[kind].beginCreateOrUpdateAndWait(GROUP, parent, child.name, child, fast);

async function startWithFullSubnet() {
  const azure = await startAzure();
  const address = await azure.put('publicIPAddresses', 'egress');
  await azure.putVnet({
    networkSecurityGroup: await azure.put('networkSecurityGroups', 'nsg', { securityRules: [sshRule] }),
    routeTable: await azure.put('routeTables', 'table', { routes: [route(0)] }),
    natGateway: await azure.put('natGateways', 'nat', { publicIpAddresses: [{ id: address.id }] }),
  });
  return azure;
}

describe('subnets', () => {
  test('reach the datacenter with their rules, routes and NAT address', async () => {
    const { plan, subnet } = await startWithFullSubnet();
    const [{ securityRules, ...rest }] = plan().subnets;
    expect(rest).toEqual({
      id: subnet.id.toLowerCase(),
      cidr: '10.0.0.0/24',
      vnetCidrs: ['10.0.0.0/16'],
      routes: [{ cidr: '10.128.0.0/24', nextHop: '10.0.0.4' }],
      natAddress: '198.51.100.10',
    });
    expect(
      securityRules.map(
        (r) => `${r.direction} ${r.access} ${r.sources} ${r.destinations} ${r.destinationPorts}`,
      ),
    ).toEqual([
      'Inbound Allow 203.0.113.0/24 * 22',
      'Inbound Allow VirtualNetwork VirtualNetwork *',
      'Outbound Allow VirtualNetwork VirtualNetwork *',
      'Inbound Allow AzureLoadBalancer * *',
      'Outbound Allow * Internet *',
      'Inbound Deny * * *',
      'Outbound Deny * * *',
    ]);
  });

  test.each([
    ['networkSecurityGroups', 'nsg', 'InUseNetworkSecurityGroupCannotBeDeleted'],
    ['routeTables', 'table', 'InUseRouteTableCannotBeDeleted'],
    ['natGateways', 'nat', 'InUseNatGatewayCannotBeDeleted'],
  ])('hold on to %s until a PUT leaves them out', async (kind, name, code) => {
    const { network, remove, putVnet, subnet, names, plan } = await startWithFullSubnet();
    expect((await network[kind].get(GROUP, name)).subnets).toMatchObject([subnet]);
    await refused(remove(kind, name), 400, code);
    await putVnet();
    await remove(kind, name);
    expect(names()).not.toContain(name);
    expect(plan().subnets[0].securityRules).toBeUndefined();
  });

  test('must lie in the network and apart', async () => {
    const azure = await startAzure();
    await azure.putVnet();
    const add = (addressPrefix) => putChild(azure, 'subnets', 'net', { name: 'more', addressPrefix });
    await refused(add('10.1.0.0/24'), 400, 'NetcfgSubnetRangeOutsideVnet');
    await refused(add('10.0.0.128/25'), 400, 'NetcfgSubnetRangesOverlap');
    await refused(add('10.0.1.1/24'), 400, 'InvalidRequestFormat');
    await add('10.0.1.0/24');
    expect((await all(azure.network.subnets.list(GROUP, 'net'))).map(({ name }) => name)).toEqual([
      'more',
      'nodes',
    ]);
  });

  test('in use cannot be deleted, dropped or moved, and a refusal changes nothing', async () => {
    const { remove, put, putVnet, simulator } = await startAzureWithNic();
    const before = simulator.resources();
    const bare = { addressSpace: { addressPrefixes: ['10.0.0.0/16'] } };
    await refused(remove('subnets', 'net', 'nodes'), 400, 'InUseSubnetCannotBeDeleted');
    await refused(remove('virtualNetworks', 'net'), 400, 'InUseSubnetCannotBeDeleted');
    await refused(put('virtualNetworks', 'net', bare), 400, 'InUseSubnetCannotBeDeleted');
    await refused(putVnet({ addressPrefix: '10.0.1.0/24' }), 400, 'InUseSubnetCannotBeUpdated');
    expect(simulator.resources()).toEqual(before);
  });

  test('cannot be used before they exist, from another region, or while they are written', async () => {
    const { putVnet, putNic, datacenter } = await startAzure();
    await refused(putNic('nic'), 400, 'InvalidResourceReference');
    const applying = hold(datacenter.applyNetwork);
    const written = putVnet();
    await applying.reached;
    await refused(putNic('nic'), 429, 'RetryableError');
    applying.release();
    await written;
    await refused(putNic('nic', {}, { location: 'westeurope' }), 400, 'InvalidResourceReference');
  });
});

describe('routes and security rules', () => {
  test('are dropped, like tags, by a PUT of the parent that omits them', async () => {
    const { put } = await startAzure();
    await put('routeTables', 'table', { tags: { a: '1' }, routes: [route(0), route(1)] });
    const table = await put('routeTables', 'table', { routes: [route(1)] });
    expect(table.tags).toBeUndefined();
    expect(table.routes).toMatchObject([{ name: 'r1' }]);
    await put('networkSecurityGroups', 'nsg', { securityRules: [sshRule] });
    expect((await put('networkSecurityGroups', 'nsg')).securityRules).toEqual([]);
  });

  test('are written one at a time, and another table is not held up', async () => {
    const azure = await startWithFullSubnet();
    const { send, put, remove, networkId, network } = azure;
    const applying = hold(azure.datacenter.applyNetwork);
    const first = putChild(azure, 'routes', 'table', route(1));
    await applying.reached;
    expect(
      await send('PUT', networkId('routeTables/table/routes/r2'), { body: { properties: route(2) } }),
    ).toMatchObject({
      status: 429,
      headers: { 'retry-after': '1' },
      body: { error: { code: 'RetryableError', details: [{ code: 'RetryableErrorDueToAnotherOperation' }] } },
    });
    await refused(remove('routes', 'table', 'r0'), 429, 'RetryableError');
    await refused(put('routeTables', 'table'), 409, 'AnotherOperationInProgress');
    await refused(
      network.routeTables.updateTags(GROUP, 'table', { tags: {} }),
      409,
      'AnotherOperationInProgress',
    );
    expect((await send('PUT', networkId('routeTables/other'), { body: { location } })).status).toBe(201);
    applying.release();
    await first;
    await putChild(azure, 'routes', 'table', route(2));
    expect((await all(network.routes.list(GROUP, 'table'))).map(({ name }) => name)).toEqual([
      'r0',
      'r1',
      'r2',
    ]);
  });

  test('in different tables are written at once, and plans never overlap', async () => {
    const azure = await startAzure();
    const events = [];
    azure.datacenter.applyNetwork.mockImplementation(async () => {
      events.push('(');
      await setTimeout(10);
      events.push(')');
    });
    await Promise.all([1, 2, 3, 4].map((n) => azure.put('routeTables', `t${n}`, { routes: [route(n)] })));
    expect(azure.names()).toHaveLength(5);
    expect(events.join('')).toMatch(/^(\(\))+$/);
  });

  test('a table holds 400 routes', async () => {
    const azure = await startAzure();
    await azure.put('routeTables', 'table', { routes: Array.from({ length: 400 }, (_, n) => route(n)) });
    await refused(putChild(azure, 'routes', 'table', route(400)), 400, 'RouteCountLimitReached');
  });

  test('may not clash or lack a field', async () => {
    const azure = await startWithFullSubnet();
    const addRule = (changes) =>
      putChild(azure, 'securityRules', 'nsg', { ...sshRule, name: 'b', ...changes });
    await refused(putChild(azure, 'routes', 'table', { ...route(0), name: 'b' }), 400, 'RouteConflict');
    await refused(addRule({}), 400, 'SecurityRuleConflict');
    await refused(
      addRule({ priority: 101, sourcePortRange: undefined }),
      400,
      'SecurityRuleParametersMissing',
    );
    await addRule({ priority: 101 });
    await azure.remove('securityRules', 'nsg', 'ssh');
    expect(azure.plan().subnets[0].securityRules[0].priority).toBe(101);
  });
});

describe('public addresses', () => {
  test('come from the range, are kept by a PUT, and run out', async () => {
    const { put } = await startAzure({ publicRange: '192.0.2.0/28' });
    for (const name of 'abcde') await put('publicIPAddresses', name);
    expect((await put('publicIPAddresses', 'b', { ipAddress: '192.0.2.1' })).ipAddress).toBe('192.0.2.11');
    await refused(put('publicIPAddresses', 'f'), 400, 'PublicIPCountLimitReached');
  });

  test('serve one resource, which holds on to them', async () => {
    const { put, putNic, remove, plan, network } = await startAzureWithNic();
    const publicIPAddress = await put('publicIPAddresses', 'door');
    const nic = await putNic('nic', { publicIPAddress });
    expect(plan().nics[0].publicAddress).toBe('198.51.100.10');
    expect((await network.publicIPAddresses.get(GROUP, 'door')).ipConfiguration.id).toBe(
      nic.ipConfigurations[0].id,
    );
    await refused(putNic('second', { publicIPAddress }), 400, 'PublicIPAddressInUse');
    await refused(remove('publicIPAddresses', 'door'), 400, 'PublicIPAddressCannotBeDeleted');
  });
});

describe('network interfaces', () => {
  test('are in the plan by the time of their synchronous reply', async () => {
    const { putNic, plan, subnet, simulator, datacenter } = await startAzureWithNic();
    const { id } = await putNic('nic', {}, { enableIPForwarding: true });
    expect(simulator.requests.at(-1)).toMatchObject({ method: 'PUT', status: 200 });
    expect(plan().nics).toEqual([
      { id: id.toLowerCase(), subnetId: subnet.id.toLowerCase(), address: '10.0.0.4', ipForwarding: true },
    ]);
    datacenter.applyNetwork.mockRejectedValueOnce(new Error('no bridge'));
    await refused(putNic('nic'), 500, 'InternalServerError');
  });

  test('take the lowest free address, keep it, and give it back', async () => {
    const { putVnet, putNic, remove } = await startAzure();
    await putVnet({ addressPrefix: '10.0.0.0/29' });
    for (const name of 'abc') await putNic(name);
    await refused(putNic('d'), 400, 'SubnetIsFull');
    await remove('networkInterfaces', 'a');
    expect(addressOf(await putNic('c'))).toBe('10.0.0.6');
    expect(addressOf(await putNic('d'))).toBe('10.0.0.4');
  });

  test('have their static addresses checked', async () => {
    const { putNic } = await startAzureWithNic();
    const at = (privateIPAddress) =>
      putNic('fixed', { privateIPAllocationMethod: 'Static', privateIPAddress });
    await refused(at('10.0.0.3'), 400, 'PrivateIPAddressInReservedRange');
    await refused(at('10.0.0.255'), 400, 'PrivateIPAddressInReservedRange');
    await refused(at('10.0.1.9'), 400, 'PrivateIPAddressNotInSubnet');
    await refused(at('10.0.0.4'), 400, 'PrivateIPAddressInUse');
    expect(addressOf(await at('10.0.0.9'))).toBe('10.0.0.9');
  });

  test('ignore read-only fields that are sent back', async () => {
    const { send, networkId, network } = await startAzureWithNic();
    const id = networkId('networkInterfaces/nic');
    const { body } = await send('GET', id);
    Object.assign(body.properties, { virtualMachine: { id: 'invented' }, provisioningState: 'Failed' });
    const { properties } = (await send('PUT', id, { body })).body;
    expect(properties.provisioningState).toBe('Succeeded');
    expect(properties.virtualMachine).toBeUndefined();
    const { ipConfigurations } = await network.subnets.get(GROUP, 'net', 'nodes');
    expect(ipConfigurations).toEqual([{ id: `${id}/ipConfigurations/primary` }]);
  });
});

describe('load balancers', () => {
  function balancer({ networkId }, frontend) {
    const part = (path) => ({ id: networkId(`loadBalancers/lb/${path}`) });
    return {
      sku: { name: 'Standard' },
      frontendIPConfigurations: [{ name: 'front', ...frontend }],
      backendAddressPools: [{ name: 'masters' }],
      probes: [{ name: 'ready', protocol: 'Https', port: 6443, requestPath: '/readyz', probeThreshold: 2 }],
      loadBalancingRules: [
        {
          name: 'api',
          protocol: 'Tcp',
          frontendPort: 443,
          backendPort: 6443,
          frontendIPConfiguration: part('frontendIPConfigurations/front'),
          backendAddressPool: part('backendAddressPools/masters'),
          probe: part('probes/ready'),
        },
      ],
    };
  }

  test('balance over the NICs in a pool, which outlast a PUT and hold on to it', async () => {
    const azure = await startAzureWithNic();
    const { put, putNic, remove, plan, subnet } = azure;
    const created = await put('loadBalancers', 'lb', balancer(azure, { subnet }));
    const nic = await putNic('nic', { loadBalancerBackendAddressPools: created.backendAddressPools });
    const again = await put('loadBalancers', 'lb', created);
    expect(again.backendAddressPools[0].backendIPConfigurations).toEqual([
      { id: nic.ipConfigurations[0].id },
    ]);
    expect(plan().balancerRules).toEqual([
      {
        id: created.loadBalancingRules[0].id.toLowerCase(),
        frontend: { address: '10.0.0.5', port: 443, public: false },
        backendAddresses: ['10.0.0.4'],
        backendNicIds: [expect.stringContaining('/networkinterfaces/')],
        backendPort: 6443,
        probe: { protocol: 'Https', port: 6443, path: '/readyz', intervalSeconds: 15, threshold: 2 },
      },
    ]);
    await refused(remove('loadBalancers', 'lb'), 400, 'LoadBalancerBackendAddressPoolInUse');
    await putNic('nic');
    expect(plan().balancerRules[0].backendAddresses).toEqual([]);
    await remove('loadBalancers', 'lb');
    expect(plan().balancerRules).toEqual([]);
  });

  test('take a static or a public frontend', async () => {
    const azure = await startAzureWithNic();
    const { put, plan, subnet } = azure;
    const fixed = { subnet, privateIPAllocationMethod: 'Static', privateIPAddress: '10.0.0.100' };
    await put('loadBalancers', 'lb', balancer(azure, fixed));
    expect(plan().balancerRules[0].frontend.address).toBe('10.0.0.100');
    await put(
      'loadBalancers',
      'lb',
      balancer(azure, { publicIPAddress: await put('publicIPAddresses', 'api') }),
    );
    expect(plan().balancerRules[0].frontend).toEqual({ address: '198.51.100.10', port: 443, public: true });
  });

  test('refuse a rule whose probe is missing', async () => {
    const azure = await startAzureWithNic();
    const body = { ...balancer(azure, { subnet: azure.subnet }), probes: [] };
    await refused(azure.put('loadBalancers', 'lb', body), 400, 'InvalidResourceReference');
    expect(azure.names()).not.toContain('lb');
  });
});

describe('a network that others share', () => {
  const ifMatch = ({ etag }) => ({ ...fast, requestOptions: { customHeaders: { 'If-Match': etag } } });

  test('shows a subnet as it was sent, and takes its range from a list of one', async () => {
    const { putVnet, putNic, plan } = await startAzure();
    const sent = {
      addressPrefixes: ['10.0.4.0/24'],
      serviceEndpoints: [{ service: 'Microsoft.Storage' }],
      defaultOutboundAccess: false,
    };
    const [subnet] = (await putVnet({ addressPrefix: undefined, ...sent })).subnets;
    expect(subnet).toMatchObject(sent);
    expect(subnet.addressPrefix).toBeUndefined();
    expect(addressOf(await putNic('nic'))).toBe('10.0.4.4');
    expect(plan().subnets[0].cidr).toBe('10.0.4.0/24');
    await refused(putVnet({ addressPrefix: undefined }), 400, 'InvalidRequestFormat');
    const addressPrefixes = ['10.0.4.0/24', '10.0.5.0/24'];
    await refused(putVnet({ addressPrefix: undefined, addressPrefixes }), 400, 'NotSimulated');
  });

  test.each([
    ['subnets', 'net', { name: 'more', addressPrefix: '10.0.1.0/24' }, { defaultOutboundAccess: false }],
    ['securityRules', 'nsg', { ...sshRule, name: 'more', priority: 200 }, { description: 'Ours' }],
  ])(
    'takes a PUT of one of its %s with If-Match, and leaves the others alone',
    async (kind, parent, child, change) => {
      const azure = await startWithFullSubnet();
      const client = azure.network[kind];
      const [sibling] = await all(client.list(GROUP, parent));
      const read = await putChild(azure, kind, parent, child);
      const write = () =>
        client.beginCreateOrUpdateAndWait(GROUP, parent, 'more', { ...read, ...change }, ifMatch(read));
      expect(await write()).toMatchObject(change);
      await refused(write(), 412, 'PreconditionFailed');
      expect(await client.get(GROUP, parent, sibling.name)).toEqual({ ...sibling, etag: expect.any(String) });
    },
  );

  test('takes any service tag, and plans no rule for one that has no address in the datacenter', async () => {
    const azure = await startWithFullSubnet();
    const before = azure.plan().subnets[0].securityRules;
    const rule = { ...sshRule, name: 'tagged', priority: 200 };
    const putRule = (change) => putChild(azure, 'securityRules', 'nsg', { ...rule, ...change });
    for (const change of [
      { destinationAddressPrefix: 'Sql.EastUS' },
      { sourceAddressPrefix: 'Storage', sourceAddressPrefixes: [] },
    ]) {
      expect(await putRule(change)).toMatchObject(change);
      expect(azure.plan().subnets[0].securityRules).toEqual(before);
    }
    await refused(putRule({ sourceAddressPrefixes: ['Storage'] }), 400, 'InvalidRequestFormat');
    await refused(putRule({ destinationAddressPrefix: '10.0.0' }), 400, 'InvalidRequestFormat');
    await refused(putRule({ description: 'x'.repeat(141) }), 400, 'InvalidRequestFormat');
  });

  test('takes a default route', async () => {
    const azure = await startWithFullSubnet();
    await putChild(azure, 'routes', 'table', { ...route(1), addressPrefix: '0.0.0.0/0' });
    expect(azure.plan().subnets[0].routes).toContainEqual({ cidr: '0.0.0.0/0', nextHop: '10.0.0.4' });
  });
});
