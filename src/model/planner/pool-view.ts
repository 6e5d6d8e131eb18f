import { epochOf, oldestFirst } from '../names';
import { isAlive, NOT_JOINED } from '../node';
import type { NodeRef, NodeState, Observation } from '../node';
import { isOutdated, isStale } from './staleness';
import type { Action, Intent, PoolGoal, Work } from './types';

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
  /** Those of `keep` that are to be replaced once the canary has passed. */
  heldBack: NodeState[];
  /** The nodes that are gone or going, and that no live node replaces yet. */
  vacancies: NodeRef[];
  /** The new nodes that failed during wind-down. No more are made after one. */
  givenUp: Set<string>;
  /** Those that are being provisioned ahead of their turn. */
  provisioning: Set<string>;
  isBusy(node: NodeState): boolean;
  /** The live node that replaces this one. */
  heirOf(node: NodeRef): NodeState | undefined;
  /** Whether the node that this one replaces is still live. */
  isSpare(node: NodeState): boolean;
}

export function viewPool(goal: PoolGoal, intent: Intent, observation: Observation, work: Work): PoolView {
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
  const nodes = withUnseenCreates(goal, observation.nodes, work);

  const voters = nodes.filter(({ member }) => member?.voting).length;
  const isDebris = (node: NodeState): boolean => {
    if (busy.has(node.name)) return false;
    if (node.retirement === 'leaving' || node.vm === 'stopped') return true;
    // A voter that failed its validation is still better than one voter too few.
    if (givenUp.has(node.name)) return !node.member?.voting || voters > goal.count;
    if (node.stage !== 'unjoined' || node.member?.voting)
      return node.vm === 'absent' || node.vm === 'deleting';
    if (beingCreated.has(node.name)) return false;
    return !isAlive(node) || isStale(node, goal) || epochOf(node.name) < (goal.restoredIn ?? 0);
  };

  const remaining = nodes.filter(({ name }) => !beingDeleted.has(name));
  const live = remaining.filter((node) => !isDebris(node));
  const liveNames = new Set(live.map(({ name }) => name));
  const heirs = new Map(live.map((node) => [node.replaces, node]));
  const heirOf = ({ name }: NodeRef): NodeState | undefined => heirs.get(name);
  const isSpare = ({ replaces = '' }: NodeState): boolean => liveNames.has(replaces);

  // Winding down undoes a spare agent, but finishes with a spare master that already votes.
  const undoSpares = intent.kind === 'windDown' && !goal.quorum;
  const worth = (node: NodeState): boolean[] =>
    undoSpares
      ? [!isSpare(node), node.stage === 'valid', node.retirement !== undefined, isStale(node, goal)]
      : [
          node.stage !== 'unjoined' || node.member?.voting === true,
          node.stage !== 'valid' || node.ready,
          !heirOf(node),
          !isStale(node, goal),
          node.retirement === undefined,
          node.stage === 'valid',
        ];

  // A drain that has begun goes on. Otherwise a node goes when its own replacement is there to take its pods.
  const turn = (node: NodeState): number =>
    [
      node.retirement !== undefined,
      heirOf(node)?.stage === 'valid',
      heirOf(node) !== undefined,
      true,
    ].indexOf(true);
  const unwanted = new Set(live.filter(({ name }) => goal.unwanted?.includes(name)));
  const due = live.filter((node) => !unwanted.has(node) && isOutdated(node, goal, intent));
  const queue = leastWorth(due, due.length, worth, live).sort((a, b) => turn(a) - turn(b));
  const hasCanary = goal.canary > 0 && !work.canariesPassed.includes(goal.name);
  const heldBack = queue
    .filter((node) => hasCanary && !node.retirement && !heirOf(node))
    .reverse()
    .slice(0, Math.max(0, goal.count - Math.max(goal.canary, live.length - due.length)));
  const held = new Set(heldBack);
  const outdated = new Set([...unwanted, ...queue.filter((node) => !held.has(node))]);

  const eligible = live.filter((node) => !outdated.has(node));
  const excess = leastWorth(eligible, eligible.length - goal.count, worth, eligible);
  const spent = new Set(excess);
  const going = nodes.filter((node) => !liveNames.has(node.name) && node.stage === 'valid' && !isSpare(node));
  const gone = (observation.vacancies ?? []).filter(
    ({ name, pool }) => pool === goal.name && !liveNames.has(name),
  );
  return {
    goal,
    nodes,
    deleting: nodes.filter(({ name }) => beingDeleted.has(name)),
    debris: remaining.filter(isDebris),
    keep: eligible.filter((node) => !spent.has(node)),
    surplus: [...outdated, ...excess],
    heldBack,
    vacancies: [...new Map([...going, ...gone].map((node) => [node.name, node])).values()].filter(
      (node) => !heirOf(node),
    ),
    givenUp,
    provisioning: named(work.running, 'provision'),
    isBusy: ({ name }) => busy.has(name),
    heirOf,
    isSpare,
  };
}

function withUnseenCreates(goal: PoolGoal, observed: NodeState[], work: Work): NodeState[] {
  const nodes = new Map(observed.filter(({ pool }) => pool === goal.name).map((node) => [node.name, node]));
  for (const { action, pool, node: name, zone, replaces } of [...work.running, ...work.retrying]) {
    const seen = nodes.get(name);
    const isNew = action === 'create' || action === 'provision';
    if (!isNew || pool !== goal.name || (seen && seen.vm !== 'absent')) continue;
    const { templateId } = goal;
    nodes.set(name, { ...NOT_JOINED, ...seen, name, pool, zone, replaces, vm: 'absent', templateId });
  }
  return [...nodes.values()];
}

export function zoneCounts(nodes: Pick<NodeRef, 'zone'>[]): Map<string | undefined, number> {
  const counts = new Map<string | undefined, number>();
  for (const { zone } of nodes) counts.set(zone, (counts.get(zone) ?? 0) + 1);
  return counts;
}

/** Picks nodes to remove: the least worth, then from the fullest zone, then the newest. */
function leastWorth(
  candidates: NodeState[],
  howMany: number,
  worth: (node: NodeState) => boolean[],
  pool: NodeState[],
): NodeState[] {
  if (howMany <= 0) return [];
  // A node's depth is how full its zone is when its turn comes, so sorting by it keeps zones even.
  const fullness = zoneCounts(pool);
  const ranked = candidates
    .map((node) => ({ node, worth: worth(node).reduce((sum, bit) => 2 * sum + Number(bit), 0), depth: 0 }))
    .sort((a, b) => a.worth - b.worth || oldestFirst(b.node.name, a.node.name));
  for (const entry of ranked) {
    entry.depth = fullness.get(entry.node.zone) ?? 0;
    fullness.set(entry.node.zone, entry.depth - 1);
  }
  return ranked
    .sort((a, b) => a.worth - b.worth || b.depth - a.depth)
    .slice(0, howMany)
    .map(({ node }) => node);
}
