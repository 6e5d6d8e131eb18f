import { requestProblems } from './request-problems';

const GROUP = '/subscriptions/0/resourceGroups/group';
const TABLE = `${GROUP}/providers/Microsoft.Network/routeTables/table`;
const VM = `${GROUP}/providers/Microsoft.Compute/virtualMachines/vm`;

const table = (route = {}, envelope = {}) => ({
  method: 'PUT',
  path: TABLE,
  apiVersion: '2025-05-01',
  body: {
    location: 'eastus',
    properties: {
      routes: [{ name: 'r', properties: { addressPrefix: '10.0.0.0/24', nextHopType: 'None', ...route } }],
    },
    ...envelope,
  },
});
const vm = (method, body, action = '') => ({ method, path: VM + action, apiVersion: '2026-03-01', body });
const osDisk = (disk) => vm('PUT', { location: 'eastus', properties: { storageProfile: { osDisk: disk } } });
const ROUTE = 'properties.routes[].properties';

const idOf = (path) => `${GROUP}/providers/Microsoft.Network/${path}`;
/** Makes PUTs of a sound body, with the given properties laid over its own. */
const put = (path, apiVersion, sound, envelope) => (changes) => ({
  method: 'PUT',
  path: idOf(path),
  apiVersion,
  body: { ...envelope, properties: { ...sound, ...changes } },
});
const subnet = put('virtualNetworks/net/subnets/nodes', '2025-05-01', {
  addressPrefixes: ['10.0.0.0/24'],
  defaultOutboundAccess: false,
  routeTable: { id: TABLE },
  serviceEndpoints: [{ service: 'Microsoft.Storage' }],
});
const rule = put('networkSecurityGroups/nsg/securityRules/sql', '2025-05-01', {
  description: 'To the database',
  priority: 100,
  direction: 'Outbound',
  access: 'Allow',
  protocol: 'Tcp',
  destinationAddressPrefix: 'Sql.EastUS',
});
const peering = put('virtualNetworks/net/virtualNetworkPeerings/hub', '2025-05-01', {
  remoteVirtualNetwork: { id: idOf('virtualNetworks/hub') },
  allowForwardedTraffic: true,
});
const bastion = put(
  'bastionHosts/bastion',
  '2025-05-01',
  {
    enableTunneling: true,
    ipConfigurations: [
      {
        name: 'primary',
        properties: {
          subnet: { id: idOf('virtualNetworks/net/subnets/AzureBastionSubnet') },
          publicIPAddress: { id: idOf('publicIPAddresses/bastion') },
        },
      },
    ],
  },
  { location: 'eastus', sku: { name: 'Standard' } },
);
const GLOBAL = { location: 'global', tags: { owner: 'us' } };
const zone = put('privateDnsZones/a.test', '2020-06-01', {}, GLOBAL);
const link = put(
  'privateDnsZones/a.test/virtualNetworkLinks/net',
  '2020-06-01',
  { virtualNetwork: { id: idOf('virtualNetworks/net') }, registrationEnabled: false },
  GLOBAL,
);
const record = put('privateDnsZones/a.test/A/api', '2020-06-01', {
  ttl: 60,
  metadata: { owner: 'us' },
  aRecords: [{ ipv4Address: '10.0.0.4' }],
});
const tags = (scope, properties = { tags: { owner: 'us' } }) => ({
  method: 'PATCH',
  path: `${scope}/providers/Microsoft.Resources/tags/default`,
  apiVersion: '2025-04-01',
  body: { operation: 'Merge', properties },
});

test.each([
  ['a route table', table()],
  ['a route table with its own ID', table({}, { id: TABLE })],
  ['a VM', osDisk({ createOption: 'FromImage' })],
  ['a command', vm('POST', { commandId: 'RunShellScript', script: ['true'] }, '/runCommand')],
  ['a subnet', subnet()],
  ['a security rule', rule()],
  ['a peering', peering()],
  ['a bastion', bastion()],
  ['a DNS zone', zone()],
  ['a DNS link', link()],
  ['a DNS record', record()],
  ["a group's tags", tags(GROUP)],
  ["a resource's tags", tags(TABLE)],
])('the validator passes %s', (_what, request) => {
  expect(requestProblems(request)).toEqual([]);
});

test.each([
  [
    'a bad enum',
    table({ nextHopType: 'Sideways' }),
    `${ROUTE}.nextHopType: must be equal to one of the allowed values`,
  ],
  ['an unknown property', table({ nextHop: '10.0.0.4' }), `${ROUTE}.nextHop: unknown`],
  [
    'a read-only property',
    table({ provisioningState: 'Succeeded' }),
    `${ROUTE}.provisioningState: read-only`,
  ],
  ["another resource's ID", table({}, { id: `${TABLE}2` }), 'id: read-only'],
  [
    'a missing property',
    osDisk({}),
    "properties.storageProfile.osDisk: must have required property 'createOption'",
  ],
  [
    'a read-only property in a PATCH',
    vm('PATCH', { properties: { vmId: 'a' } }),
    'properties.vmId: read-only',
  ],
  [
    'a wrong type in an action',
    vm('POST', { commandId: 'a', script: 'true' }, '/runCommand'),
    'script: wrong type',
  ],
  [
    'an API version that it cannot check',
    { ...table(), apiVersion: '2020-01-01' },
    'no schema for Microsoft.Network/routeTables@2020-01-01',
  ],
  ["a subnet's users", subnet({ ipConfigurations: [] }), 'properties.ipConfigurations: read-only'],
  [
    'a bad enum in a rule',
    rule({ access: 'Maybe' }),
    'properties.access: must be equal to one of the allowed values',
  ],
  ['an unknown property in a peering', peering({ allowAll: true }), 'properties.allowAll: unknown'],
  [
    'a wrong type in a bastion',
    bastion({ enableTunneling: 'yes' }),
    'properties.enableTunneling: wrong type',
  ],
  ["a zone's count", zone({ numberOfRecordSets: 1 }), 'properties.numberOfRecordSets: read-only'],
  ['a wrong type in a link', link({ virtualNetwork: 'net' }), 'properties.virtualNetwork: wrong type'],
  [
    'an unknown property in a record',
    record({ aRecords: [{ ip: '10.0.0.4' }] }),
    'properties.aRecords[].ip: unknown',
  ],
  ['a tag that is no string', tags(TABLE, { tags: { count: 1 } }), 'properties.tags.count: wrong type'],
  ['tags in the wrong place', tags(GROUP, { owner: 'us' }), 'properties.owner: unknown'],
  [
    "an API version that is not the SDK's",
    { ...zone(), apiVersion: '2018-09-01' },
    'no model for Microsoft.Network/privateDnsZones@2018-09-01',
  ],
])('the validator objects to %s', (_what, request, problem) => {
  expect(requestProblems(request)).toContain(problem);
});
