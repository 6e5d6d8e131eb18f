import { IPv4 } from 'ipaddr.js';
import { z } from 'zod';

export interface Range {
  first: number;
  last: number;
}

export const cidrSchema = z
  .cidrv4({ abort: true })
  .refine((cidr) => cidr.startsWith(`${toAddress(rangeOf(cidr).first)}/`), 'The prefix has host bits set');

export function toNumber(address: string): number {
  return Buffer.from(IPv4.parse(address).octets).readUInt32BE();
}

export function toAddress(value: number): string {
  return `${value >>> 24}.${(value >>> 16) & 255}.${(value >>> 8) & 255}.${value & 255}`;
}

export function rangeOf(cidr: string): Range {
  return {
    first: toNumber(IPv4.networkAddressFromCIDR(cidr).toString()),
    last: toNumber(IPv4.broadcastAddressFromCIDR(cidr).toString()),
  };
}

export function holds({ first, last }: Range, value: number): boolean {
  return first <= value && value <= last;
}

export function overlap(some: string[], others: string[]): boolean {
  return some
    .map(rangeOf)
    .some((a) => others.map(rangeOf).some((b) => holds(a, b.first) || holds(b, a.first)));
}

export function lowestFree({ first, last }: Range, taken: (string | undefined)[]): string | undefined {
  const used = new Set(taken);
  for (let value = first; value <= last; value++) {
    if (!used.has(toAddress(value))) return toAddress(value);
  }
  return undefined;
}
