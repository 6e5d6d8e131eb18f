import path from 'node:path';

export const LAB_DIR = path.resolve(process.env.SLIPWAY_LAB_DIR || '/var/cache/slipway-lab');
export const CACHE_DIR = path.join(LAB_DIR, 'builds');
export const HOSTS_DIR = path.join(LAB_DIR, 'hosts');

/** Starts the name that a host's folder, namespace and cgroups share. Leftovers are found by it. */
export const HOST_PREFIX = 'slipway-vm-';
export const ROUTER_NAMESPACE = 'slipway-router';

/** The two ends of the link between the machine and the router. */
export const MACHINE_LINK = 'slipway-lab';
export const INTERNET_LINK = 'internet';
