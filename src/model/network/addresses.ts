import { Netmask } from 'netmask';

/** Azure keeps the first four addresses of a subnet, and the last. */
const RESERVED_ADDRESSES = 5;
const NODE_POD_PREFIX = 24;
const SMALL_SUBNET_PREFIX = 27;
const BASTION_PREFIX = 26;

export const API_PORT = 6443;
export const MAX_ROUTES = 400;

/** How a network of Slipway's own is divided, where the spec does not say. */
export function addressPlan(
  networkCidr: string,
): Record<'masters' | 'gateways' | 'bastion' | 'agents', string> {
  const { base, bitmask } = new Netmask(networkCidr);
  const block = (prefix: number): Netmask => new Netmask(`${base}/${prefix}`);
  return {
    masters: block(SMALL_SUBNET_PREFIX).toString(),
    gateways: block(SMALL_SUBNET_PREFIX).next().toString(),
    bastion: block(BASTION_PREFIX).next().toString(),
    agents: block(bitmask + 1)
      .next()
      .toString(),
  };
}

export function lastAddress(cidr: string): string {
  return new Netmask(cidr).last;
}

/** `inner` is a range or an address. */
export function contains(outer: string, inner: string): boolean {
  return prefixLength(outer) <= prefixLength(inner) && new Netmask(outer).contains(new Netmask(inner).base);
}

export function overlap(a: string, b: string): boolean {
  return contains(a, b) || contains(b, a);
}

/** Azure's lists of prefixes can also hold IPv6 ranges and service tags. */
export function ipv4Only(prefixes: (string | undefined)[] = []): string[] {
  return prefixes.flatMap((prefix = '') => (/^[\d.]+\/\d+$/.test(prefix) ? [prefix] : []));
}

export function normalCidr(cidr: string): string {
  return new Netmask(cidr).toString();
}

export function prefixLength(cidr: string): number {
  return new Netmask(cidr).bitmask;
}

export function subnetCapacity(cidr: string): number {
  return new Netmask(cidr).size - RESERVED_ADDRESSES;
}

export function podRangeCapacity(podCidr: string): number {
  return 2 ** (NODE_POD_PREFIX - prefixLength(podCidr));
}
