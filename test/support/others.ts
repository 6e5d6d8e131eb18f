const PROVIDER = 'providers/Microsoft.Network';

/** Another team's network, in their group `hub`. Their rules, routes and NICs all have names that begin with `their`. */
export async function buildHub(world, { control = {}, edge = {}, routes = [] } = {}) {
  const put = async (path, body = {}) => ({
    id: (
      await world.asOthers('PUT', `/resourceGroups/hub/${PROVIDER}/${path}`, { location: 'eastus', ...body })
    ).id,
  });
  await world.asOthers('PUT', '/resourceGroups/hub', { location: 'eastus', tags: { team: 'network' } });
  const rule = {
    priority: 150,
    direction: 'Inbound',
    access: 'Deny',
    protocol: 'Tcp',
    sourceAddressPrefix: '*',
    sourcePortRange: '*',
    destinationAddressPrefix: '*',
    destinationPortRange: '3389',
  };
  const networkSecurityGroup = await put('networkSecurityGroups/guard', {
    properties: { securityRules: [{ name: 'their-rule', properties: rule }] },
  });
  const blackHole = {
    name: 'their-route',
    properties: { addressPrefix: '192.168.0.0/24', nextHopType: 'None' },
  };
  const routeTable = await put('routeTables/paths', { properties: { routes: [blackHole, ...routes] } });
  const subnets = Object.entries({
    edge: { addressPrefix: '10.20.0.0/28', networkSecurityGroup, ...edge },
    control: { addressPrefix: '10.20.1.0/27', networkSecurityGroup, routeTable, ...control },
    apps: { addressPrefix: '10.20.2.0/24', networkSecurityGroup, routeTable },
    bare: { addressPrefix: '10.20.3.0/24' },
    AzureBastionSubnet: { addressPrefix: '10.20.4.0/26' },
  }).map(([name, properties]) => ({ name, properties }));
  const vnet = await put('virtualNetworks/shared', {
    properties: { addressSpace: { addressPrefixes: ['10.20.0.0/16'] }, subnets },
  });
  await put('networkInterfaces/their-nic', {
    properties: {
      ipConfigurations: [{ name: 'one', properties: { subnet: { id: `${vnet.id}/subnets/apps` } } }],
    },
  });
  return { put, vnet };
}

export const inHub = (name) => ({ name, resourceGroup: 'hub' });

/** A spec's network that borrows all it can of the hub's, and adds one subnet to it. */
export const BORROWED = {
  apiServer: 'private',
  vnet: inHub('shared'),
  routeTable: inHub('paths'),
  securityGroup: inHub('guard'),
  subnets: { gateways: { name: 'edge' }, masters: { name: 'control' }, agents: { cidr: '10.20.8.0/24' } },
};

/** All of Azure as text. An etag changes with every entry that comes and goes, so those are left out. */
export function azureAsText({ azure }) {
  const bodies = azure.resources().map(({ body }) => body);
  const text = JSON.stringify(bodies, (key, value) => (key === 'etag' ? undefined : value), 1);
  return `${text}\n${Object.keys(azure.state.resources).sort().join('\n')}`;
}
