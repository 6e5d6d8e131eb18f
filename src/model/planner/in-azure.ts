import { epochOf, MASTER_POOL, roleOf } from '../names';
import type { NodeState, Observation } from '../node';
import { stepFor } from './steps';
import type { Intent, Plan, Work } from './types';

/** A master signs each agent's certificate. */
const AGENTS_RENEWED_AT_ONCE = 20;

type AzureOnlyIntent = Extract<Intent, { kind: 'tearDown' | 'visit' }>;

/** Deleting, stopping, starting and renewing ask nothing of the cluster, which may not be there to answer. */
export function isAzureOnly(intent: Intent): intent is AzureOnlyIntent {
  return intent.kind === 'tearDown' || intent.kind === 'visit';
}

export function planInAzure(
  intent: AzureOnlyIntent,
  { nodes }: Observation,
  { running, abandoned, visited = [] }: Work,
): Plan {
  const done = new Set([...visited, ...abandoned.map(({ node }) => node)]);
  const busy = new Set(running.map(({ node }) => node));
  const pending = nodes.filter((node) => !done.has(node.name) && concerns(intent, node));
  if (intent.kind === 'tearDown') {
    const cause = intent.mastersSince === undefined ? 'cluster-deleted' : 'unfinished';
    const idle = pending.filter(({ name }) => !busy.has(name));
    return { steps: idle.map((node) => ({ ...stepFor('discard', node), cause })) };
  }

  const { action, roles } = intent;
  const role = roles.find((each) => pending.some(({ pool }) => roleOf(pool) === each));
  // Otherwise a whole role at once: no master can be ready before most of them run.
  const atOnce = action !== 'renew' ? Infinity : role === 'master' ? 1 : AGENTS_RENEWED_AT_ONCE;
  const due = pending.filter(({ name, pool }) => roleOf(pool) === role && !busy.has(name));
  return { steps: due.slice(0, Math.max(0, atOnce - busy.size)).map((node) => stepFor(action, node)) };
}

function concerns(intent: AzureOnlyIntent, { name, pool }: NodeState): boolean {
  if (intent.kind === 'visit') return epochOf(name) < (intent.madeBefore ?? Infinity);
  return intent.mastersSince === undefined || (pool === MASTER_POOL && epochOf(name) >= intent.mastersSince);
}
