import { Netmask } from 'netmask';

/** Azure keeps the first four addresses of a subnet, and the last. */
const RESERVED_ADDRESSES = 5;
const NODE_POD_PREFIX = 24;
const SMALL_SUBNET_PREFIX = 27;

export const API_PORT = 6443;
export const MAX_ROUTES = 400;

export interface AddressPlan {
  masters: string;
  gateways: string;
  agents: string;
  /** The internal balancer's frontend, far from the low addresses that Azure hands out first. */
  apiAddress: string;
}

export function addressPlan(networkCidr: string): AddressPlan {
  const { base, bitmask } = new Netmask(networkCidr);
  const masters = new Netmask(`${base}/${SMALL_SUBNET_PREFIX}`);
  return {
    masters: masters.toString(),
    gateways: masters.next().toString(),
    agents: new Netmask(`${base}/${bitmask + 1}`).next().toString(),
    apiAddress: masters.last,
  };
}

export function overlap(a: string, b: string): boolean {
  return new Netmask(a).contains(new Netmask(b).base) || new Netmask(b).contains(new Netmask(a).base);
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
