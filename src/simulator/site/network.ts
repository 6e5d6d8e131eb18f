import compact from 'lodash/compact';
import type { NetworkPlan, NicPlan, SubnetPlan } from '../datacenter';
import { servesEtcd } from './etcd';
import { clusterOf } from './site';
import type { Site } from './site';
import type { Host, SiteState } from './state';

export const API_PORT = 6443;

export const PROXY_ADDRESS = '169.254.64.43';

interface NicIndex {
  byId: Map<string, NicPlan>;
  byAddress: Map<string | undefined, NicPlan[]>;
}

const nicIndexes = new WeakMap<NetworkPlan, NicIndex>();
const hostsByNic = new WeakMap<SiteState, Map<string, Host>>();

function nicsIn(network: NetworkPlan): NicIndex {
  let index = nicIndexes.get(network);
  if (index) return index;
  nicIndexes.set(network, (index = { byId: new Map(), byAddress: new Map() }));
  for (const nic of network.nics) {
    index.byId.set(nic.id, nic);
    for (const address of compact([nic.address, nic.publicAddress]))
      index.byAddress.set(address, [...(index.byAddress.get(address) ?? []), nic]);
  }
  return index;
}

export function nicOf({ state: { network } }: Pick<Site, 'state'>, host: Host): NicPlan | undefined {
  if (host.own)
    return { id: host.nicId, subnetId: host.nicId, address: host.own.address, ipForwarding: true };
  return nicsIn(network).byId.get(host.nicId);
}

function subnetOf(site: Site, host: Host): SubnetPlan | undefined {
  const subnetId = nicOf(site, host)?.subnetId;
  return site.state.network.subnets.find(({ id }) => id === subnetId);
}

export function hasEgress(site: Site, host: Host): boolean {
  const { natAddress, routes = [] } = subnetOf(site, host) ?? {};
  // A default route or a proxy is assumed to work, and to allow all outbound traffic.
  const isTunnelled =
    routes.some(({ cidr }) => cidr === '0.0.0.0/0') || /https_proxy=/.test(host.customData ?? '');
  return (
    host.own !== undefined || isTunnelled || (natAddress ?? nicOf(site, host)?.publicAddress) !== undefined
  );
}

export function servesApi(site: Site, host: Host): boolean {
  const controlPlane = host.setup?.controlPlane;
  return controlPlane !== undefined && !controlPlane.stopped && !controlPlane.crash && servesEtcd(site, host);
}

function networkOf({ subnetId }: NicPlan): string {
  return subnetId.replace(/\/subnets\/.*/, '');
}

function hostOn({ state }: Site, nic: NicPlan): Host[] {
  let host = hostsByNic.get(state)?.get(nic.id);
  if (!host || state.hosts[host.id] !== host) {
    const index = new Map(Object.values(state.hosts).map((each) => [each.nicId, each]));
    hostsByNic.set(state, index);
    host = index.get(nic.id);
  }
  return host?.running ? [host] : [];
}

/** The hosts that a balancer at this address sends flows to. */
export function backendsAt(site: Site, address: string, port: number): Host[] {
  const { network } = site.state;
  const pool = network.balancerRules
    .filter(({ frontend }) => frontend.address === address && frontend.port === port)
    .flatMap(({ backendNicIds }) => backendNicIds);
  return [...new Set(pool)]
    .flatMap((id) => nicsIn(network).byId.get(id) ?? [])
    .flatMap((nic) => hostOn(site, nic))
    .filter((host) => site.probed.has(host) && servesApi(site, host));
}

/**
 * The masters that a host's proxy can lead to. The real one also learns of masters from the cluster. This one knows
 * only what a worker has told it, which must be enough.
 */
export function proxiedBy(site: Site, from: Host): Host[] {
  if (!from.files?.['/etc/systemd/system/slipway-api-proxy.service']) return [];
  const trusted = clusterOf(site, from)?.pki.authority.cert;
  const ready = Object.values(site.state.hosts).filter(
    (host) =>
      from.masters?.includes(host.own?.address ?? '') &&
      servesApi(site, host) &&
      (!trusted || clusterOf(site, host)?.pki.authority.cert === trusted),
  );
  return ready.includes(from) ? [from] : ready;
}

/** Whether the security rules admit an outside caller, who has no real address and so matches any source range. */
function isOpenToOutside(site: Site, host: Host, port: number): boolean {
  const rule = subnetOf(site, host)?.securityRules?.find(
    ({ direction, sources, destinationPorts }) =>
      direction === 'Inbound' &&
      (destinationPorts.includes(String(port)) || (sources.includes('*') && destinationPorts.includes('*'))),
  );
  return rule?.access === 'Allow';
}

/**
 * The hosts that a connection could reach. A connection to a private address without `from` stands for a caller
 * inside that network, so it reaches nothing if two networks use the address.
 */
export function destinations(site: Site, address: string, port: number, from?: Host): Host[] {
  if (address === PROXY_ADDRESS) return from ? proxiedBy(site, from) : [];
  const nics = nicsIn(site.state.network).byAddress.get(address) ?? [];
  const rules = site.state.network.balancerRules.filter(({ frontend }) => frontend.address === address);
  if (nics.length + rules.length === 0)
    return Object.values(site.state.hosts).filter((host) => host.own?.address === address);
  const isPublic =
    nics.some((nic) => nic.publicAddress === address) || rules.some(({ frontend }) => frontend.public);
  const hosts = [...nics.flatMap((nic) => hostOn(site, nic)), ...backendsAt(site, address, port)];
  if (isPublic) return hosts.filter((host) => isOpenToOutside(site, host, port));

  const network = (host: Host): string | undefined => {
    const nic = nicOf(site, host);
    return nic && networkOf(nic);
  };
  if (from) return hosts.filter((host) => network(host) === network(from));
  return new Set(hosts.map(network)).size === 1 ? hosts : [];
}

/** The API servers that programs on a host reach when they call the cluster's endpoint. */
export function apiServersFor(site: Site, host: Host, endpoint: string): Host[] {
  if (host.ownApi) return servesApi(site, host) ? [host] : [];
  const backends = destinations(site, endpoint, API_PORT, host);
  // Azure's internal balancer drops a flow that it maps back to its sender. The simulator assumes the worst, and
  // drops every flow from a host that is itself a backend.
  // https://learn.microsoft.com/en-us/azure/load-balancer/load-balancer-troubleshoot-backend-traffic
  return backends.includes(host) && !host.own ? [] : backends;
}
