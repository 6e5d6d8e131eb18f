import { roleOf } from '../common/names';
import type { Role } from '../common/names';

/** Actions whose result cannot be observed, so the workflow tracks them. */
export type Visit = 'stop' | 'start' | 'renew';

export const REBOOT_POLICIES = ['ifNeeded', 'always', 'never'] as const;
export type RebootPolicy = (typeof REBOOT_POLICIES)[number];

/** What an operation wants, beyond the counts and templates in the record. */
export type Intent =
  | {
      kind: 'reconcile';
      /** Every pool is brought to its count. In the pools listed here, stale nodes are replaced or updated too. */
      replace: string[];
      /** These pools were asked for an image, so they replace the nodes of another even if they are updated in place. */
      reimages?: string[];
      /** Each node of these pools has its packages patched once, or just these nodes have. */
      patch?: { pools: string[]; nodes?: string[]; reboot: RebootPolicy };
      /** The Kubernetes version that each of those pools moves to. */
      versions?: Record<string, string | undefined>;
      /** Just these nodes are replaced, stale or not. */
      only?: string[];
      /** The epoch in which they were named. A later node of such a name is its successor, on the same host. */
      namedIn?: number;
      /** The nodes of earlier epochs are replaced, stale or not. */
      madeBefore?: number;
      /** No node of this role or a later one joins or is removed. The order is gateway, master, agent. */
      later?: Role;
      /** While the masters are worked on, the agents' first new nodes are provisioned. */
      ahead?: boolean;
      /** How many new masters are provisioned beyond the spare, and wait for their turn. */
      mastersInLine?: number;
      /** The cluster is new, so all its machines are provisioned while its gateways are. */
      isNew?: boolean;
      /** New agents are created and validated, but no live agent is removed yet. */
      sparesOnly?: boolean;
      /** How many pools of agents are rolled at a time, if not all. */
      poolConcurrency?: number;
      /** A pool starts its next batch of new nodes only when the previous batch is completely done. */
      inBatches?: boolean;
      /** Only the first master is built, for the restore that began in this epoch. */
      bootstrapsSince?: number;
      /** A pool with too many nodes is not an obstacle, because the aim is only to make the cluster reachable. */
      toleratesSurplus?: boolean;
      /** Only the steps that end an even number of etcd voters are taken, and nothing is waited for. */
      onlyUrgent?: boolean;
      /**
       * The pools of agents that the operation is about, if not all. It also fixes what it can in the others, but trouble
       * there only ends up in `left`.
       */
      needs?: string[];
      /** Only the open requests are planned: until there is none, or to `finish` those that are not stuck. */
      onlyRequests?: 'serve' | 'finish';
    }
  /** Finish the replacements that cannot be undone, and undo the others. */
  | {
      kind: 'windDown';
      /**
       * The pools that the operation was rolling. It resolves their spares, including those of a
       * run that it resumed.
       */
      rolled?: string[];
    }
  /** Run `action` once on each node of these roles, one role at a time. `madeBefore` limits it to earlier epochs. */
  | { kind: 'visit'; action: Visit; roles: Role[]; madeBefore?: number }
  /** Discard every node, or only the masters from this epoch on. */
  | { kind: 'tearDown'; mastersSince?: number };

export type ReconcileIntent = Extract<Intent, { kind: 'reconcile' }>;

/** The pools whose nodes are taken out of service in turn. */
export function poolsWorkedOn(intent: Intent): string[] {
  return intent.kind === 'reconcile' ? (intent.patch?.pools ?? intent.replace) : [];
}

/** Whether an operation is only for nodes that the operator has named. */
export function namesNodes(intent: Intent): boolean {
  return intent.kind === 'reconcile' && Boolean(intent.only ?? intent.patch?.nodes);
}

/** The part of an intent that can be pursued again without repeating work, since the cluster shows what is done. */
export function repeatablePartOf(intent: Intent): Intent | undefined {
  if (intent.kind === 'visit' && intent.action === 'renew') return undefined;
  return intent.kind === 'reconcile' && intent.patch ? { ...intent, patch: undefined } : intent;
}

/** Brings every pool to its count, and replaces only what is dead. */
export const RECONCILE_ALL: ReconcileIntent = { kind: 'reconcile', replace: [] };

export function reconciling(needs?: string[]): ReconcileIntent {
  return { ...RECONCILE_ALL, needs };
}

export const SERVE_REQUESTS: Intent = { ...RECONCILE_ALL, onlyRequests: 'serve' };
export const FINISH_REQUESTS: Intent = { ...RECONCILE_ALL, onlyRequests: 'finish' };

/** Each tier needs the one before it: gateways to reach masters, masters to admit agents. */
export const TIERS: Role[] = ['gateway', 'master', 'agent'];

export function isOptional(intent: Intent, pool: string): boolean {
  return intent.kind === 'reconcile' && roleOf(pool) === 'agent' && intent.needs?.includes(pool) === false;
}

/** Whether an intent is not reached until this pool is as it should be. */
export function dependsOn(intent: Intent, pool: string): boolean {
  if (intent.kind !== 'reconcile') return true;
  const isLater = intent.later && TIERS.indexOf(roleOf(pool)) >= TIERS.indexOf(intent.later);
  return !intent.onlyRequests && !isLater && !isOptional(intent, pool);
}

export const BUILD: Intent = { kind: 'reconcile', replace: [], ahead: true, isNew: true };

export const RECONCILE_MASTERS: ReconcileIntent = { kind: 'reconcile', replace: [], later: 'agent' };

export const SETTLE_VOTERS: Intent = { ...RECONCILE_MASTERS, onlyUrgent: true };

export function isOnlyUrgent(intent: Intent): boolean {
  return intent.kind === 'reconcile' && intent.onlyUrgent === true;
}

/** Whether a loop for this intent runs while a stage waits for something else, such as a window. */
export function isBesideAStage(intent: Intent): boolean {
  return intent.kind === 'reconcile' && Boolean(intent.onlyUrgent ?? intent.onlyRequests);
}

export const RECONCILE_GATEWAYS: Intent = {
  kind: 'reconcile',
  replace: [],
  later: 'master',
  toleratesSurplus: true,
};
