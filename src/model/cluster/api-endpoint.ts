import { lastAddress } from '../common/cidr';
import { MASTER_POOL } from '../common/names';
import type { ClusterSpec } from '../spec/cluster-spec';
import { hasInventory, inventoryOf, usesApiProxy } from '../spec/inventory';
import { givenEndpoint, lacksEndpoint, subnetFor } from '../spec/network';
import { API_PORT } from '../spec/network-schema';
import type { ClusterRecord } from './record';

export const PROBE_INTERVAL_SECONDS = 5;

/**
 * The API's private address in a subnet that Slipway creates: the last one, far from the low addresses that the
 * provider assigns first. Undefined in an existing subnet, where the provider picks the address.
 */
export function chosenAddress(spec: ClusterSpec): string | undefined {
  const { cidr } = subnetFor(spec, MASTER_POOL) ?? {};
  return cidr && lastAddress(cidr);
}

/** Where each node's proxy takes connections for the API. It is link-local, so that no network has it or routes it. */
export const API_PROXY_ADDRESS = '169.254.64.43';

export function knownApiAddress({ spec, privateApiAddress }: ClusterRecord): string | undefined {
  if (lacksEndpoint(spec)) return inventoryOf(spec)[0]?.address;
  if (hasInventory(spec)) return givenEndpoint(spec)?.host ?? API_PROXY_ADDRESS;
  return privateApiAddress ?? chosenAddress(spec);
}

/**
 * Where nodes, and workers through SSH, reach the API. It is an IP address, so that neither needs DNS, unless the spec
 * names a balancer of the user's own.
 */
export function internalEndpoint(record: ClusterRecord): { host: string; port: number } {
  const { spec } = record;
  const host = knownApiAddress(record);
  if (host === undefined) throw new Error("The API's balancer has not been made yet.");
  return (hasInventory(spec) && spec.network.controlPlaneEndpoint) || { host, port: API_PORT };
}

export function apiRecordName({ name }: ClusterSpec): string {
  return `${name}-api`;
}

/** The names at which users can reach the API, the preferred one first. Its certificates include them all. */
export function apiNames({ spec, publicApiAddress }: ClusterRecord): string[] {
  const [given, zone] = [givenEndpoint(spec), spec.network.privateDnsZone];
  // A node's proxy serves no outside client, so people call a master directly.
  const masters = usesApiProxy(spec) ? inventoryOf(spec).filter(({ pool }) => pool === MASTER_POOL) : [];
  return [
    given?.host,
    publicApiAddress,
    zone && `${apiRecordName(spec)}.${zone.name}`,
    ...masters.map(({ listed }) => listed.address),
  ].flatMap((name) => name ?? []);
}

export function controlPlaneEndpoint(record: ClusterRecord): { host: string; port: number } | null {
  const host = apiNames(record)[0] ?? knownApiAddress(record);
  return host === undefined ? null : { host, port: givenEndpoint(record.spec)?.port ?? API_PORT };
}
