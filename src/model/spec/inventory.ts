import { z } from 'zod';
import { MASTER_POOL } from '../common/names';
import type { HostsSection, ListedHost } from './inventory-schema';
import type { WrittenSpec } from './schema';

// A spec without a section for a cloud has an inventory: it lists the hosts that its nodes run on.

type Listing = Pick<WrittenSpec, 'name' | 'azure' | 'hosts' | 'masters' | 'pools'>;

/** Where, and as whom, SSH logs in. */
export interface Login {
  address: string;
  port: number;
  user: string;
  hostKey?: string;
  jumpHost?: Login;
}

/** A listed host with its defaults filled in. */
export interface InventoryHost {
  name: string;
  pool: string;
  zone?: string;
  /** The address at which the other hosts reach it. */
  address: string;
  login: Login;
  listed: ListedHost;
}

/** The machine part of every host's template. A host is what it is, so only software can make it outdated. */
export const ANY_HOST = { size: 'host', diskGb: 0, image: { gallery: 'its own system', version: '0' } };

export function hasInventory({ azure }: Pick<WrittenSpec, 'azure'>): boolean {
  return azure === undefined;
}

export function isIpv4(address: string): boolean {
  return z.regexes.ipv4.test(address);
}

export function nameOfHost(cluster: string, { name, address }: ListedHost): string {
  return (
    name ?? (isIpv4(address) ? `${cluster}-${address.replaceAll('.', '-')}` : address.replace(/\..*/, ''))
  );
}

export function jumpLogin(jumpHost: NonNullable<HostsSection['jumpHost']>, usualUser: string): Login {
  const { address, hostKey, user = usualUser, port = 22 } = jumpHost;
  return { address, hostKey, user, port };
}

export function resolveHost(spec: Listing, pool: string, listed: ListedHost): InventoryHost {
  const { user = 'root', port = 22, jumpHost: shared } = spec.hosts ?? {};
  const { address, privateAddress = address, zone, hostKey, jumpHost = shared } = listed;
  return {
    name: nameOfHost(spec.name, listed),
    pool,
    zone,
    address: privateAddress,
    login: {
      address,
      hostKey,
      user: listed.user ?? user,
      port: listed.port ?? port,
      ...(jumpHost && { jumpHost: jumpLogin(jumpHost, user) }),
    },
    listed,
  };
}

/** The masters come first. */
export function inventoryOf(spec: Listing): InventoryHost[] {
  return [{ name: MASTER_POOL, hosts: spec.masters.hosts }, ...(spec.pools ?? [])].flatMap(
    ({ name, hosts = [] }) => hosts.map((listed) => resolveHost(spec, name, listed)),
  );
}

/** Whether each node finds a master by a proxy of its own, as there is no load balancer. */
export function usesApiProxy(spec: Pick<WrittenSpec, 'azure' | 'kubernetes' | 'network'>): boolean {
  return (
    hasInventory(spec) && spec.kubernetes !== undefined && spec.network.controlPlaneEndpoint === undefined
  );
}
