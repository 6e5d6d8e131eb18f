import type {
  FrontendIPConfiguration,
  LoadBalancer,
  NetworkSecurityGroup,
  SecurityRule,
} from '@azure/arm-network';
import { addressPlan, API_PORT } from './addresses';
import { networkRef, ownedBy, TAGS } from './graph';
import type { Resource } from './graph';
import type { Role } from './names';
import type { ClusterRecord } from './record';

export const PROBE_INTERVAL_SECONDS = 5;
const SSH_RULE = 'slipway-ssh';
const BACKEND_POOL = 'masters';

type Part =
  | 'vnet'
  | 'routes'
  | 'nat'
  | 'nat-ip'
  | 'nodes-nsg'
  | 'gateways-nsg'
  | 'api-internal'
  | 'api-public'
  | 'api-ip';

export function partName({ spec }: ClusterRecord, part: Part): string {
  return `${spec.name}-${part}`;
}

export function subnetRef(record: ClusterRecord, role: Role): { id: string } {
  return networkRef(record, 'virtualNetworks', partName(record, 'vnet'), 'subnets', `${role}s`);
}

/** The backend pools that a serving master is in. */
export function apiBackendPools(record: ClusterRecord): { id: string }[] {
  const parts: Part[] =
    record.spec.network.apiServer === 'public' ? ['api-internal', 'api-public'] : ['api-internal'];
  return parts.map((part) =>
    networkRef(record, 'loadBalancers', partName(record, part), 'backendAddressPools', BACKEND_POOL),
  );
}

/** Where nodes, and workers through the gateway, reach the API. */
export function internalApiAddress({ spec }: ClusterRecord): string {
  return addressPlan(spec.network.cidr).apiAddress;
}

/** Where people reach the API. */
export function controlPlaneEndpoint(record: ClusterRecord): { host: string; port: number } {
  return { host: record.publicApiAddress ?? internalApiAddress(record), port: API_PORT };
}

export function publicAddress(
  name: string,
  owner: ReturnType<typeof ownedBy>,
  needs: Resource[] = [],
): Resource {
  return {
    kind: 'publicIPAddresses',
    name,
    needs,
    body: {
      ...owner,
      sku: { name: 'Standard' },
      publicIPAllocationMethod: 'Static',
      publicIPAddressVersion: 'IPv4',
    },
  };
}

/** Everything in Azure that is not one node's. */
export function infrastructureGraph(record: ClusterRecord): Resource[] {
  const { network, azure, flavor, kubernetes } = record.spec;
  const owner = ownedBy(record);
  const ranges = addressPlan(network.cidr);
  const ref = ({ kind, name }: Resource): { id: string } => networkRef(record, kind, name);

  const group: Resource = {
    kind: 'resourceGroups',
    name: azure.resourceGroup,
    body: owner,
    needs: [],
    mayBorrow: true,
  };
  const securityGroup = (part: Part, securityRules: SecurityRule[]): Resource => ({
    kind: 'networkSecurityGroups',
    name: partName(record, part),
    body: { ...owner, securityRules },
    needs: [group],
  });
  const fromOperators = (name: string, port: number, to: string): SecurityRule[] =>
    network.allowedCidrs.length > 0 ? [allow(name, 200, network.allowedCidrs, to, String(port))] : [];

  const gatewayRules = securityGroup('gateways-nsg', fromOperators(SSH_RULE, 22, ranges.gateways));
  const nodeRules = securityGroup('nodes-nsg', [
    ...(kubernetes ? [allow('slipway-pods', 210, [network.podCidr], '*', '*')] : []),
    ...(network.apiServer === 'public' ? fromOperators('slipway-api', API_PORT, ranges.masters) : []),
  ]);
  const routes: Resource = {
    kind: 'routeTables',
    name: partName(record, 'routes'),
    body: owner,
    needs: [group],
  };
  const natAddress = publicAddress(partName(record, 'nat-ip'), owner, [group]);
  const nat: Resource = {
    kind: 'natGateways',
    name: partName(record, 'nat'),
    body: { ...owner, sku: { name: 'Standard' }, publicIpAddresses: [ref(natAddress)] },
    needs: [natAddress],
  };
  const common = { routeTable: ref(routes), natGateway: ref(nat), defaultOutboundAccess: false };
  const vnet: Resource = {
    kind: 'virtualNetworks',
    name: partName(record, 'vnet'),
    body: {
      ...ownedBy(record, {
        [TAGS.flavor]: flavor,
        ...(kubernetes && { [TAGS.podCidr]: network.podCidr, [TAGS.serviceCidr]: network.serviceCidr }),
      }),
      addressSpace: { addressPrefixes: [network.cidr] },
      subnets: [
        {
          name: 'gateways',
          addressPrefix: ranges.gateways,
          networkSecurityGroup: ref(gatewayRules),
          ...common,
        },
        { name: 'masters', addressPrefix: ranges.masters, networkSecurityGroup: ref(nodeRules), ...common },
        { name: 'agents', addressPrefix: ranges.agents, networkSecurityGroup: ref(nodeRules), ...common },
      ],
    },
    needs: [gatewayRules, nodeRules, routes, nat],
  };
  const balancer = (part: Part, frontend: FrontendIPConfiguration, needs: Resource): Resource => ({
    kind: 'loadBalancers',
    name: partName(record, part),
    body: apiBalancer(record, partName(record, part), frontend),
    needs: [needs],
  });
  const internal = balancer(
    'api-internal',
    {
      subnet: subnetRef(record, 'master'),
      privateIPAddress: ranges.apiAddress,
      privateIPAllocationMethod: 'Static',
    },
    vnet,
  );
  const graph = [
    group,
    gatewayRules,
    nodeRules,
    routes,
    natAddress,
    nat,
    vnet,
    ...(kubernetes ? [internal] : []),
  ];
  if (network.apiServer === 'private') return graph;
  const apiAddress = publicAddress(partName(record, 'api-ip'), owner, [group]);
  return [...graph, apiAddress, balancer('api-public', { publicIPAddress: ref(apiAddress) }, apiAddress)];
}

/** A security group with Slipway's rules admitting the wanted ranges, or nothing if they do. Others' rules stay. */
export function admitting(
  found: NetworkSecurityGroup,
  wanted: SecurityRule[],
): NetworkSecurityGroup | undefined {
  const rules = found.securityRules ?? [];
  const sourcesOf = (rule?: SecurityRule): string | undefined =>
    rule?.sourceAddressPrefixes?.toSorted().join();
  const outdated = wanted.filter(
    (rule) => sourcesOf(rule) !== sourcesOf(rules.find(({ name }) => name === rule.name)),
  );
  // With no range to admit, there is no rule.
  const isObsolete = ({ name }: SecurityRule): boolean =>
    outdated.some((rule) => rule.name === name) ||
    (name === SSH_RULE && !wanted.some((rule) => rule.name === name));
  const others = rules.filter((rule) => !isObsolete(rule));
  if (outdated.length === 0 && others.length === rules.length) return undefined;
  return { ...found, securityRules: [...others, ...outdated] };
}

/** The ranges that the gateways' security group was last given. */
export function admittedBy(group?: NetworkSecurityGroup): string[] {
  return group?.securityRules?.find(({ name }) => name === SSH_RULE)?.sourceAddressPrefixes ?? [];
}

function allow(name: string, priority: number, from: string[], to: string, port: string): SecurityRule {
  return {
    name,
    priority,
    direction: 'Inbound',
    access: 'Allow',
    protocol: port === '*' ? '*' : 'Tcp',
    sourceAddressPrefixes: from,
    sourcePortRange: '*',
    destinationAddressPrefix: to,
    destinationPortRange: port,
  };
}

function apiBalancer(record: ClusterRecord, name: string, frontend: FrontendIPConfiguration): LoadBalancer {
  const child = (...path: string[]): { id: string } => networkRef(record, 'loadBalancers', name, ...path);
  return {
    ...ownedBy(record),
    sku: { name: 'Standard' },
    frontendIPConfigurations: [{ name: 'api', ...frontend }],
    backendAddressPools: [{ name: BACKEND_POOL }],
    probes: [
      {
        name: 'readyz',
        protocol: 'Https',
        port: API_PORT,
        requestPath: '/readyz',
        intervalInSeconds: PROBE_INTERVAL_SECONDS,
        probeThreshold: 1,
      },
    ],
    loadBalancingRules: [
      {
        name: 'api',
        protocol: 'Tcp',
        frontendPort: API_PORT,
        backendPort: API_PORT,
        frontendIPConfiguration: child('frontendIPConfigurations', 'api'),
        backendAddressPool: child('backendAddressPools', BACKEND_POOL),
        probe: child('probes', 'readyz'),
        // Egress is the NAT gateway's job. Watches idle for long, and should hear of a dropped flow.
        disableOutboundSnat: true,
        enableTcpReset: true,
        idleTimeoutInMinutes: 30,
      },
    ],
  };
}
