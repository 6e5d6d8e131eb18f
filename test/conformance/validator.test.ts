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

test.each([
  ['a route table', table()],
  ['a route table with its own ID', table({}, { id: TABLE })],
  ['a VM', osDisk({ createOption: 'FromImage' })],
  ['a command', vm('POST', { commandId: 'RunShellScript', script: ['true'] }, '/runCommand')],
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
])('the validator objects to %s', (_what, request, problem) => {
  expect(requestProblems(request)).toContain(problem);
});
