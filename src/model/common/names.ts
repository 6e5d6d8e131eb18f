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

// Kept short, so that a node's name, with its epoch and serial, fits a host name's 63 characters.
export const clusterName = dnsLabel(30);
export const poolName = dnsLabel(20);

export function roleOf(pool: string): Role {
  return pool === GATEWAY_POOL || pool === MASTER_POOL ? pool : 'agent';
}

/** Each operation has a lease epoch of its own, so no name is ever used twice. */
export function nodeName(cluster: string, pool: string, epoch: number, serial: number): string {
  return `${cluster}-${pool}-${epoch}-${serial}`;
}

/** The pool in a node's name, or undefined if `nodeName` could not have produced that name. */
export function poolOf(cluster: string, name: string): string | undefined {
  return new RegExp(`^${cluster}-([a-z][a-z0-9-]*)-\\d+-\\d+$`).exec(name)?.[1];
}

export interface Age {
  /** The lease epoch of the operation that made the node. */
  epoch: number;
  /** The node's number among the nodes that this operation made. */
  serial: number;
}

/** Parses the age from a name that `nodeName` has made. Code that has a `Machine` reads its fields instead. */
export function ageOf(name: string): Age {
  const [epoch = 0, serial = 0] = /-(\d+)-(\d+)$/.exec(name)?.slice(1).map(Number) ?? [];
  return { epoch, serial };
}

export function oldestFirst(a: Age, b: Age): number {
  return a.epoch - b.epoch || a.serial - b.serial;
}

export function recordId(cluster: string): string {
  return `cluster/${cluster}`;
}

/** Compares without regard to case, because the provider varies the case of IDs and names. */
export function isSame(a?: string, b?: string): boolean {
  return a?.toLowerCase() === b?.toLowerCase();
}
