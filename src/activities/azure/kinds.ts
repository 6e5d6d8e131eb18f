import type { Bodies, Kind, Tagged } from '../../model/graph';
import type { Clients } from './clients';

export type Found<K extends Kind> = (K extends 'disks' ? unknown : Bodies[K]) &
  Tagged & { provisioningState?: string; etag?: string };

export interface CallOptions {
  abortSignal: AbortSignal;
  updateIntervalInMs: number;
}

/** The same three calls for every kind of resource. Writes resolve when Azure has finished. */
export interface KindApi<K extends Kind> {
  get(name: string, options: CallOptions): Promise<Found<K>>;
  put(name: string, body: Bodies[K], options: CallOptions): PromiseLike<unknown>;
  delete(name: string, options: CallOptions): PromiseLike<unknown>;
}

interface NetworkOperations<Body> {
  get(group: string, name: string, options: CallOptions): Promise<Body>;
  beginCreateOrUpdateAndWait(group: string, name: string, body: Body, options: CallOptions): Promise<unknown>;
  beginDeleteAndWait(group: string, name: string, options: CallOptions): Promise<unknown>;
}

export type KindApis = { [K in Kind]: KindApi<K> };

export function kindApis(
  { compute, network, resources }: Clients,
  group: string,
  routeTable: string,
): KindApis {
  const inGroup = <Body>(operations: NetworkOperations<Body>) =>
    ({
      get: (name: string, options: CallOptions) => operations.get(group, name, options),
      put: (name: string, body: Body, options: CallOptions) =>
        operations.beginCreateOrUpdateAndWait(group, name, body, options),
      delete: (name: string, options: CallOptions) => operations.beginDeleteAndWait(group, name, options),
    }) as const;
  return {
    resourceGroups: {
      get: async (name, options) => {
        const found = await resources.resourceGroups.get(name, options);
        return { ...found, provisioningState: found.properties?.provisioningState };
      },
      put: (name, body, options) => resources.resourceGroups.createOrUpdate(name, body, options),
      delete: (name, options) => resources.resourceGroups.beginDeleteAndWait(name, options),
    },
    networkSecurityGroups: inGroup(network.networkSecurityGroups),
    routeTables: inGroup(network.routeTables),
    publicIPAddresses: inGroup(network.publicIPAddresses),
    natGateways: inGroup(network.natGateways),
    virtualNetworks: inGroup(network.virtualNetworks),
    loadBalancers: inGroup(network.loadBalancers),
    networkInterfaces: inGroup(network.networkInterfaces),
    routes: {
      get: async (name, options) => {
        const route = await network.routes.get(group, routeTable, name, options);
        // A route has no tags: it is as much the cluster's as its table is.
        const { tags } = await network.routeTables.get(group, routeTable, options);
        return { ...route, tags };
      },
      put: (name, body, options) =>
        network.routes.beginCreateOrUpdateAndWait(group, routeTable, name, body, options),
      delete: (name, options) => network.routes.beginDeleteAndWait(group, routeTable, name, options),
    },
    virtualMachines: {
      get: (name, options) =>
        compute.virtualMachines.get(group, name, { ...options, expand: 'instanceView' }),
      put: (name, body, options) => compute.virtualMachines.createOrUpdate(group, name, body, options),
      delete: (name, options) => compute.virtualMachines.delete(group, name, options),
    },
    disks: {
      get: (name, options) => compute.disks.get(group, name, options),
      put: (name, body, options) => compute.disks.createOrUpdate(group, name, body, options),
      delete: (name, options) => compute.disks.delete(group, name, options),
    },
  };
}

/** Only Azure sets these. The SDK leaves out the other read-only properties by itself. */
const READ_ONLY = new Set(['type', 'virtualMachine', 'ipConfiguration']);

/** A resource as it was read, with its subnets, rules and the like, made fit to be written back. */
export function writable<Body extends object>(body: Body): Body {
  const isChild = (item: unknown): item is object => typeof item === 'object' && item !== null;
  const entries = Object.entries<unknown>(body as Record<string, unknown>)
    .filter(([key]) => !READ_ONLY.has(key))
    .map(([key, value]) => [
      key,
      Array.isArray(value)
        ? value.map((item: unknown) => (isChild(item) && 'id' in item ? writable(item) : item))
        : value,
    ]);
  return Object.fromEntries(entries) as Body;
}
