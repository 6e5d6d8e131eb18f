import { randomBytes, randomUUID } from 'node:crypto';
import type { Caller } from '../changes';
import type { Fault } from '../faults';
import type { ErrorBody } from './errors';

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

/** What only a top-level resource or a tracked child has. */
export interface Envelope {
  location?: string;
  tags?: Tags;
  zones?: string[];
  sku?: { name: string; tier?: string };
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
  /** Why that operation failed. */
  failure?: ErrorBody;
  /** A PUT of it has succeeded at some time. */
  provisioned?: boolean;
  /** A peering that has met its other side. No property, since the other side's owner causes it. */
  paired?: boolean;
  properties: Properties;
  /** The keys of the resources that it uses. */
  uses: string[];
}

export type SteadyPower = 'running' | 'stopped' | 'deallocated';

export type Action = { kind: 'power'; goal: SteadyPower } | { kind: 'command'; script: string };

/** An operation's work, as data, so that a restored simulator can do it. `fault` struck when it was accepted. */
export type Job =
  { kind: 'provision'; fault?: Fault } | { kind: 'delete'; fault?: Fault } | { kind: 'deleteGroup' } | Action;

export interface Operation {
  id: string;
  /** The ID of what it is about. */
  subject: string;
  job: Job;
  /** When its work may begin, as `Date.now()`. */
  dueAt: number;
  /** The keys of the resources whose provisioning state it has set. */
  claims: string[];
  /** In seconds, for its first reply and for polls. */
  retryAfter?: number;
  pollRetryAfter?: number;
  /** Each poll moves the next of these into `pollRetryAfter`. */
  backOff?: number[];
  status: 'InProgress' | 'Succeeded' | 'Failed';
  startTime: string;
  endTime?: string;
  output?: unknown;
  failure?: { status: number; body: ErrorBody };
}

export interface Guest {
  /** Absent until the guest has first started. */
  power?: SteadyPower | 'starting' | 'stopping' | 'deallocating';
  /** While `power` changes: the state that the datacenter still has. */
  leaving?: Guest['power'];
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
  /** By the NIC's `guid`. */
  nicReservations: Record<string, { vmId: string; until: number }>;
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
    nicReservations: {},
  };
}
