import { oldestFirst } from '../names';
import { NOT_JOINED } from '../node';
import type { NodeState } from '../node';
import type { Action, Intent, PoolGoal, Step, Work } from './types';

/** A pool's nodes, each in exactly one of `deleting`, `debris`, `keep` and `surplus`. */
export interface PoolView {
  goal: PoolGoal;
  /** Includes nodes whose create has begun but does not show in Azure yet. */
  nodes: NodeState[];
  deleting: NodeState[];
  /** Of no further use: dead, half deleted, or half made for another template. */
  debris: NodeState[];
  /** At most `count` nodes that belong in the pool. */
  keep: NodeState[];
  /** To be removed, first to go first. */
  surplus: NodeState[];
  /** The new nodes that failed during wind-down. No more are made after one. */
  givenUp: Set<string>;
  isBusy(node: NodeState): boolean;
}

export function viewPool(goal: PoolGoal, intent: Intent, observed: NodeState[], work: Work): PoolView {
  const named = (steps: Work['running'], ...actions: Action[]): Set<string> =>
    new Set(
      steps
        .filter(({ pool, action }) => pool === goal.name && actions.includes(action))
        .map(({ node }) => node),
    );
  const beingDeleted = named(work.running, 'delete');
  const givenUp = named(work.abandoned, 'create', 'validate');
  const busy = new Set(work.running.map(({ node }) => node));
  const beingCreated = named([...work.running, ...work.retrying], 'create');
  const nodes = withUnseenCreates(goal, observed, work);

  const voters = nodes.filter(({ member }) => member?.voting).length;
  const isStale = ({ templateId, kubeletVersion }: NodeState): boolean =>
    templateId !== goal.templateId || (kubeletVersion !== undefined && kubeletVersion !== goal.version);
  const isDebris = (node: NodeState): boolean => {
    if (busy.has(node.name)) return false;
    if (node.retirement === 'leaving' || node.vm === 'stopped') return true;
    // A voter that failed its validation is still better than one voter too few.
    if (givenUp.has(node.name)) return !node.member?.voting || voters > goal.count;
    if (node.stage !== 'unjoined' || node.member?.voting)
      return node.vm === 'absent' || node.vm === 'deleting';
    if (beingCreated.has(node.name)) return false;
    return (node.vm !== 'running' && node.vm !== 'creating') || isStale(node);
  };

  const remaining = nodes.filter(({ name }) => !beingDeleted.has(name));
  const live = remaining.filter((node) => !isDebris(node));
  const replacing = intent.kind === 'converge' && intent.replace.includes(goal.role);
  // Winding down undoes a spare agent, but finishes with a spare master that already votes.
  const undoSpares = intent.kind === 'windDown' && !goal.quorum;
  const worth = (node: NodeState): number[] =>
    undoSpares
      ? [node.stage === 'valid', node.retirement !== undefined, isStale(node)].map(Number)
      : [
          node.stage !== 'unjoined' || node.member?.voting === true,
          node.stage !== 'valid' || node.ready,
          !isStale(node),
          node.retirement === undefined,
          node.stage === 'valid',
        ].map(Number);

  const eligible = live.filter((node) => !replacing || !isStale(node));
  const outdated = live.filter((node) => replacing && isStale(node));
  const excess = leastWorth(eligible, eligible.length - goal.count, worth, eligible);
  const spent = new Set(excess);
  return {
    goal,
    nodes,
    deleting: nodes.filter(({ name }) => beingDeleted.has(name)),
    debris: remaining.filter(isDebris),
    keep: eligible.filter((node) => !spent.has(node)),
    surplus: [...leastWorth(outdated, outdated.length, worth, live), ...excess],
    givenUp,
    isBusy: ({ name }) => busy.has(name),
  };
}

function withUnseenCreates(goal: PoolGoal, observed: NodeState[], work: Work): NodeState[] {
  const nodes = new Map(observed.filter(({ pool }) => pool === goal.name).map((node) => [node.name, node]));
  for (const { action, pool, node: name, zone } of [...work.running, ...work.retrying]) {
    const seen = nodes.get(name);
    if (action !== 'create' || pool !== goal.name || (seen && seen.vm !== 'absent')) continue;
    nodes.set(name, { ...NOT_JOINED, ...seen, name, pool, zone, vm: 'absent', templateId: goal.templateId });
  }
  return [...nodes.values()];
}

function zoneCounts(nodes: Pick<NodeState, 'zone'>[]): Map<string | undefined, number> {
  const counts = new Map<string | undefined, number>();
  for (const { zone } of nodes) counts.set(zone, (counts.get(zone) ?? 0) + 1);
  return counts;
}

/** Picks nodes to remove: the least worth, then from the fullest zone, then the newest. */
function leastWorth(
  candidates: NodeState[],
  howMany: number,
  worth: (node: NodeState) => number[],
  pool: NodeState[],
): NodeState[] {
  // A node's depth is how full its zone is when its turn comes, so sorting by it keeps zones even.
  const fullness = zoneCounts(pool);
  const ranked = candidates
    .map((node) => ({ node, worth: parseInt(worth(node).join(''), 2), depth: 0 }))
    .sort((a, b) => a.worth - b.worth || oldestFirst(b.node.name, a.node.name));
  for (const entry of ranked) {
    entry.depth = fullness.get(entry.node.zone) ?? 0;
    fullness.set(entry.node.zone, entry.depth - 1);
  }
  return ranked
    .sort((a, b) => a.worth - b.worth || b.depth - a.depth)
    .slice(0, Math.max(0, howMany))
    .map(({ node }) => node);
}

/** Steps for new nodes, each in the zone with the fewest nodes to keep; on a tie, where one is to go. */
export function newNodes({ goal, keep, surplus, givenUp }: PoolView, howMany: number): Step[] {
  const kept = zoneCounts(keep);
  const going = zoneCounts(surplus);
  return Array.from({ length: givenUp.size === 0 ? Math.max(0, howMany) : 0 }, () => {
    const [zone] = [...goal.zones].sort(
      (a, b) => (kept.get(a) ?? 0) - (kept.get(b) ?? 0) || (going.get(b) ?? 0) - (going.get(a) ?? 0),
    );
    kept.set(zone, (kept.get(zone) ?? 0) + 1);
    return { action: 'create', pool: goal.name, zone };
  });
}

export function stepFor(action: Action, { name, pool, zone }: NodeState): Step {
  return { action, node: name, pool, zone };
}

/** What a node that stays still needs, if anything. */
export function mendingStep(node: NodeState): Step[] {
  if (node.retirement) return [stepFor('restore', node)];
  if (node.stage === 'valid') return [];
  return [stepFor(node.stage === 'unjoined' ? 'create' : 'validate', node)];
}
