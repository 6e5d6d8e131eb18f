import type { FrontendIPConfiguration, LoadBalancer } from '@azure/arm-network';
import { idOf, linkTo } from '../graph';
import type { Ref, Resource } from '../graph';
import { MASTER_POOL } from '../names';
import { ownedBy } from '../ownership';
import type { ClusterRecord } from '../record';
import type { ClusterSpec } from '../spec';
import { API_PORT, lastAddress } from './addresses';
import { partOf, publicAddress } from './parts';
import { subnetFor, subnetLink } from './subnets';

export const PROBE_INTERVAL_SECONDS = 5;
const BACKEND_POOL = 'masters';

export const internalBalancerOf = (spec: ClusterSpec): Ref<'loadBalancers'> =>
  partOf(spec, 'loadBalancers', 'api-internal');
export const publicApiAddressOf = (spec: ClusterSpec): Ref<'publicIPAddresses'> =>
  partOf(spec, 'publicIPAddresses', 'api-ip');
const publicBalancerOf = (spec: ClusterSpec): Ref<'loadBalancers'> =>
  partOf(spec, 'loadBalancers', 'api-public');

/** The backend pools that a serving master is in. */
export function apiBackendPools(record: ClusterRecord): { id: string }[] {
  const { spec } = record;
  const balancers = [
    internalBalancerOf(spec),
    ...(spec.network.apiServer === 'public' ? [publicBalancerOf(spec)] : []),
  ];
  return balancers.map((balancer) => ({
    id: `${idOf(record, balancer)}/backendAddressPools/${BACKEND_POOL}`,
  }));
}

/** In a subnet that Slipway makes, it is far from the low addresses that Azure hands out first. In others, Azure picks it. */
function chosenAddress(spec: ClusterSpec): string | undefined {
  const { cidr } = subnetFor(spec, MASTER_POOL) ?? {};
  return cidr && lastAddress(cidr);
}

export function knownApiAddress({ spec, privateApiAddress }: ClusterRecord): string | undefined {
  return privateApiAddress ?? chosenAddress(spec);
}

/** Where nodes, and workers through the gateway, reach the API. So neither depends on any DNS. */
export function internalApiAddress(record: ClusterRecord): string {
  const address = knownApiAddress(record);
  if (address === undefined) throw new Error("The API's balancer has not been made yet.");
  return address;
}

export function apiRecordName({ name }: ClusterSpec): string {
  return `${name}-api`;
}

/** By which people may reach the API, the first for choice. Its certificates hold them all. */
export function apiNames({ spec, publicApiAddress }: ClusterRecord): string[] {
  const { controlPlaneEndpoint: given, privateDnsZone: zone } = spec.network;
  return [given?.host, publicApiAddress, zone && `${apiRecordName(spec)}.${zone.name}`].flatMap(
    (name) => name ?? [],
  );
}

export function controlPlaneEndpoint(record: ClusterRecord): { host: string; port: number } | null {
  const host = apiNames(record)[0] ?? knownApiAddress(record);
  return host === undefined
    ? null
    : { host, port: record.spec.network.controlPlaneEndpoint?.port ?? API_PORT };
}

export function apiResources(record: ClusterRecord, group: Resource, subnets: Resource[]): Resource[] {
  const { spec } = record;
  if (!spec.kubernetes) return [];
  const privateIPAddress = chosenAddress(spec);
  const internal = balancer(record, internalBalancerOf(spec), [group, ...subnets], {
    subnet: subnetLink(record, MASTER_POOL),
    // Without zones, it may be in any one of them.
    ...(record.pools[MASTER_POOL]?.zones.length && { zones: ['1', '2', '3'] }),
    privateIPAddress,
    privateIPAllocationMethod: privateIPAddress ? 'Static' : 'Dynamic',
  });
  if (spec.network.apiServer === 'private') return [internal];
  const address = publicAddress(publicApiAddressOf(spec), ownedBy(record), [group]);
  const frontend = { publicIPAddress: linkTo(record, address) };
  return [internal, address, balancer(record, publicBalancerOf(spec), [address], frontend)];
}

function balancer(
  record: ClusterRecord,
  ref: Ref<'loadBalancers'>,
  needs: Resource[],
  frontend: FrontendIPConfiguration,
): Resource {
  const child = (path: string): { id: string } => ({ id: `${idOf(record, ref)}/${path}` });
  const body: LoadBalancer = {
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
        frontendIPConfiguration: child('frontendIPConfigurations/api'),
        backendAddressPool: child(`backendAddressPools/${BACKEND_POOL}`),
        probe: child('probes/readyz'),
        // Egress is not its job. Watches idle for long, and should hear of a dropped flow.
        disableOutboundSnat: true,
        enableTcpReset: true,
        idleTimeoutInMinutes: 30,
      },
    ],
  };
  return { ...ref, needs, body };
}
