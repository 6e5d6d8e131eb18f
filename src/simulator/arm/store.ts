import { randomBytes, randomUUID } from 'node:crypto';
import type { Caller } from '../changes';
import type { ErrorBody } from './errors';
import { keyOf, rootIdOf } from './ids';
import type { ResourceType } from './resource-type';

export type Tags = Record<string, string>;
export type ProvisioningState = 'Creating' | 'Updating' | 'Deleting' | 'Succeeded' | 'Failed';

export interface Account {
  subscriptionId: string;
  tenantId: string;
  clientId: string;
  /** A second service principal, with the same secret. */
  otherClientId: string;
  clientSecret: string;
}

export interface Group {
  id: string;
  location: string;
  tags?: Tags;
  /** The operation that is deleting it. */
  deletion?: string;
}

/** What only a top-level resource has. */
export interface Envelope {
  location?: string;
  tags?: Tags;
  zones?: string[];
  sku?: { name: string };
  identity?: unknown;
}

/** A child, such as a subnet, is a record of its own, so writes to two children cannot undo each other. */
export interface Resource<Properties = object> extends Envelope {
  id: string;
  type: string;
  guid: string;
  /** Counts changes, its children's included. The etag is made from it. */
  revision: number;
  provisioningState: ProvisioningState;
  /** The latest operation on it. Only that one may settle its state. */
  operation?: string;
  properties: Properties;
  /** The keys of the resources that it uses. */
  uses: string[];
}

export interface Operation {
  id: string;
  status: 'InProgress' | 'Succeeded' | 'Failed';
  startTime: string;
  endTime?: string;
  output?: unknown;
  failure?: { status: number; body: ErrorBody };
}

export interface Guest {
  /** Absent until the guest has first started. */
  power?: 'starting' | 'running' | 'stopping' | 'stopped' | 'deallocating' | 'deallocated';
  runningCommand?: boolean;
}

/** Everything that the simulator knows, as plain JSON. Groups, resources and guests go by lower-cased ID. */
export interface State {
  account: Account;
  certificate: { cert: string; key: string };
  tokens: Record<string, { caller: Caller; expiresAt: number }>;
  groups: Record<string, Group>;
  resources: Record<string, Resource>;
  guests: Record<string, Guest>;
  operations: Record<string, Operation>;
}

export function emptyState(certificate: State['certificate']): State {
  return {
    account: {
      subscriptionId: randomUUID(),
      tenantId: randomUUID(),
      clientId: randomUUID(),
      otherClientId: randomUUID(),
      clientSecret: randomBytes(24).toString('hex'),
    },
    certificate,
    tokens: {},
    groups: {},
    resources: {},
    guests: {},
    operations: {},
  };
}

export class Store {
  constructor(readonly state: State) {}

  get(id: string): Resource | undefined {
    return this.state.resources[keyOf(id)];
  }

  find<P extends object>(type: ResourceType<P>, id: string | undefined): Resource<P> | undefined {
    const resource = id === undefined ? undefined : this.get(id);
    return resource?.type === type.name ? (resource as Resource<P>) : undefined;
  }

  /** The resources of a type, in a group or a parent if one is given. */
  list<P extends object>(type: ResourceType<P>, scopeId = ''): Resource<P>[] {
    return this.within(scopeId).filter((resource) => resource.type === type.name) as Resource<P>[];
  }

  within(scopeId: string): Resource[] {
    const prefix = `${keyOf(scopeId)}/`;
    const { resources } = this.state;
    return Object.keys(resources).flatMap((key) => (key.startsWith(prefix) && resources[key]) || []);
  }

  topLevel(scopeId = ''): Resource[] {
    return this.within(scopeId).filter(({ id }) => id === rootIdOf(id));
  }

  withChildren(resource: Resource): Resource[] {
    return [resource, ...this.within(resource.id)];
  }

  rootOf(resource: Resource): Resource {
    return this.get(rootIdOf(resource.id)) ?? resource;
  }

  usersOf(id: string): Resource[] {
    const key = keyOf(id);
    return Object.values(this.state.resources).filter(({ uses }) => uses.includes(key));
  }

  save(resource: Resource): void {
    this.state.resources[keyOf(resource.id)] = resource;
    this.touchRoot(resource.id);
  }

  update(id: string, change: Partial<Resource>): void {
    const resource = this.get(id);
    if (resource) this.save({ ...resource, ...change });
  }

  remove(id: string): void {
    delete this.state.resources[keyOf(id)];
    delete this.state.guests[keyOf(id)];
    this.touchRoot(id);
  }

  /** Undoes a change to resources that throws. Records are replaced, never edited, so a shallow copy will do. */
  atomically(change: () => void): void {
    const before = { ...this.state.resources };
    try {
      change();
    } catch (error) {
      this.state.resources = before;
      throw error;
    }
  }

  private touchRoot(id: string): void {
    const root = this.get(rootIdOf(id));
    if (root) this.state.resources[keyOf(root.id)] = { ...root, revision: root.revision + 1 };
  }
}
