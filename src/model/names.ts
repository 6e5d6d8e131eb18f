import { z } from 'zod';

export type Role = 'gateway' | 'master' | 'agent';

/** Gateways and masters are pools too, under these reserved names. */
export const GATEWAY_POOL = 'gateway';
export const MASTER_POOL = 'master';

function dnsLabel(maxLength: number): z.ZodString {
  return z
    .string()
    .max(maxLength, `must be at most ${maxLength} characters`)
    .regex(
      /^[a-z]([a-z0-9-]*[a-z0-9])?$/,
      'must be lower-case letters, digits and hyphens, start with a letter and not end with a hyphen',
    );
}

// Together with its numbers, a node's name must fit a host name's 63 characters.
export const clusterName = dnsLabel(30);
export const poolName = dnsLabel(20);

export function roleOf(pool: string): Role {
  return pool === GATEWAY_POOL || pool === MASTER_POOL ? pool : 'agent';
}

/** Each operation has a lease epoch of its own, so no name is ever used twice. */
export function nodeName(cluster: string, pool: string, epoch: number, serial: number): string {
  return `${cluster}-${pool}-${epoch}-${serial}`;
}

/** The pool in a node's name, or nothing when `nodeName` could not have made that name. */
export function poolOf(cluster: string, name: string): string | undefined {
  return new RegExp(`^${cluster}-([a-z][a-z0-9-]*)-\\d+-\\d+$`).exec(name)?.[1];
}

export function oldestFirst(a: string, b: string): number {
  const serialOf = (name: string): number => Number(name.split('-').at(-1));
  return epochOf(a) - epochOf(b) || serialOf(a) - serialOf(b);
}

/** The epoch of the operation that made a node. */
export function epochOf(name: string): number {
  return Number(name.split('-').at(-2));
}

export function recordId(cluster: string): string {
  return `cluster/${cluster}`;
}
