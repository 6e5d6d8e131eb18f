import { NOT_JOINED } from '../cluster/node';
import type { NodeRef, NodeState, Observation } from '../cluster/node';
import type { RemovalCause } from '../cluster/removal';
import { ageOf, oldestFirst } from '../common/names';
import type { Obstacle } from '../common/obstacle';
import {
  excessCause,
  isOwn,
  isRolled,
  maxExpectedNodes,
  seemsAlive,
  unexplainedSurplus,
  unusableCause,
} from './causes';
import type { PoolWork } from './causes';
import type { Intent, RebootPolicy } from './intent';
import { dueInPlace, isOutdated, isStale } from './staleness';
import { STEP_TRAITS } from './traits';
import type { Action, InPlaceAction, PoolGoal, Work } from './types';

/** A pool's nodes, each in exactly one of `deleting`, `unusable`, `keep` and `surplus`. */
export interface PoolView {
  goal: PoolGoal;
  /** Includes nodes whose create has begun, but that the provider does not list yet. */
  nodes: NodeState[];
  deleting: NodeState[];
  /** Nodes that are dead, half deleted, or half made from another template. */
  unusable: NodeState[];
  /** The nodes that stay. Any beyond `count` are another operation's spares, or `unexplained`. */
  keep: NodeState[];
  /** The nodes to remove, in order. */
  surplus: NodeState[];
  /** Why each node in `unusable` and `surplus` is to be removed, by node name. */
  causes: Map<string, RemovalCause>;
  /** The nodes in `unusable` that the provider reports as dead, but that the cluster still hears from. */
  deadButReporting: NodeState[];
  /** Set if the pool has more nodes than any request explains. The extra nodes are all in `keep`. */
  unexplained?: Obstacle;
  /** The nodes in `keep` that are to be changed in place, in order, each with what is to be done. */
  inPlace: Map<NodeState, InPlaceAction>;
  /** For the patches among those. Only a patch reboots: whatever else finishes one leaves that to the next. */
  reboot: RebootPolicy;
  /** The nodes in `keep` that are to be replaced or changed once the canary has passed. */
  heldBack: NodeState[];
  /** The nodes that are gone or going, and that no live node replaces yet. */
  vacancies: NodeRef[];
  /** The new nodes that failed during a wind-down. After one such failure, no more nodes are created. */
  givenUp: Set<string>;
  /** The nodes that are being provisioned ahead of their turn. */
  provisioning: Set<string>;
  /** The masters that have left etcd, and whose machines are being deleted. */
  destroying: Set<string>;
  isBusy(node: NodeState): boolean;
  /** The live node that replaces this one. */
  replacementOf(node: NodeRef): NodeState | undefined;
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
  const whyUnusable = (node: NodeState): RemovalCause | undefined => {
    if (busy.has(node.name)) return undefined;
    const cause = unusableCause(node, goal, beingCreated.has(node.name));
    // A voter that failed its validation is still better than one voter too few.
    const isFailed = givenUp.has(node.name) && (!node.member?.voting || voters > goal.count);
    return cause ?? (isFailed ? 'unfinished' : undefined);
  };

  const remaining = nodes.filter(({ name }) => !beingDeleted.has(name));
  const causes = new Map<string, RemovalCause>();
  const blame = (some: NodeState[], why: (node: NodeState) => RemovalCause | undefined): NodeState[] =>
    some.filter((node) => {
      const cause = why(node);
      if (cause) causes.set(node.name, cause);
      return cause;
    });
  const unusable = blame(remaining, whyUnusable);
  const live = remaining.filter(({ name }) => !causes.has(name));
  const liveNames = new Set(live.map(({ name }) => name));
  const replacements = new Map(live.map((node) => [node.replaces, node]));
  const replacementOf = ({ name }: NodeRef): NodeState | undefined => replacements.get(name);
  const isSpare = ({ replaces = '' }: NodeState): boolean => liveNames.has(replaces);

  const poolWork = { goal, intent };
  const undoSpares = undoesSpares(poolWork, live);
  const worth = (node: NodeState): boolean[] =>
    undoSpares
      ? [
          !isSpare(node),
          node.joinStage === 'valid',
          !isOwn(node, goal),
          node.retirement !== undefined,
          isStale(node, goal),
        ]
      : [
          node.joinStage !== 'unjoined' || node.member?.voting === true,
          node.joinStage !== 'valid' || node.ready,
          !replacementOf(node),
          !isStale(node, goal),
          node.retirement === undefined,
          node.joinStage === 'valid',
        ];

  // Order of removal: nodes already draining come first, then nodes whose replacement is there to take their pods.
  const turn = (node: NodeState): number =>
    [
      node.retirement !== undefined,
      replacementOf(node)?.joinStage === 'valid',
      replacementOf(node) !== undefined,
      true,
    ].indexOf(true);
  const unwanted = new Set(live.filter(({ name }) => goal.unwanted?.includes(name)));
  // Look for a surplus first: replacing all of these with `count` new nodes would shrink the pool as well.
  const inherited = live.filter(
    (node) => node.joinStage === 'valid' && !isSpare(node) && !isOwn(node, goal) && !unwanted.has(node),
  );
  const isOverfull = inherited.length > maxExpectedNodes(poolWork, inherited);
  const visited = new Set(work.visited);
  const inPlaceFor = (node: NodeState): InPlaceAction | undefined => dueInPlace(node, goal, intent, visited);
  const due = live.filter(
    (node) => !isOverfull && !unwanted.has(node) && (isOutdated(node, goal, intent) || inPlaceFor(node)),
  );
  const queue = leastWorth(due, due.length, worth, live).sort((a, b) => turn(a) - turn(b));
  const hasCanary = goal.canary > 0 && !work.canariesPassed.includes(goal.name);
  const heldBack = queue
    .filter(
      (node) =>
        hasCanary && !node.retirement && !replacementOf(node) && !(busy.has(node.name) && inPlaceFor(node)),
    )
    .reverse()
    .slice(0, Math.max(0, goal.count - Math.max(goal.canary, live.length - due.length)));
  const held = new Set(heldBack);
  const outdated = new Set(unwanted);
  const inPlace = new Map<NodeState, InPlaceAction>();
  for (const node of queue.filter((each) => !held.has(each))) {
    // A node that has been given a spare is replaced, even if its pool's strategy has changed since.
    const action = isOutdated(node, goal, intent) && replacementOf(node) ? undefined : inPlaceFor(node);
    if (action) inPlace.set(node, action);
    else outdated.add(node);
  }

  const eligible = live.filter((node) => !outdated.has(node));
  blame([...outdated], (node) => (unwanted.has(node) ? 'named' : 'outdated'));
  const excess = blame(leastWorth(eligible, eligible.length - goal.count, worth, eligible), (node) => {
    const cause = excessCause(node, poolWork, {
      hasReplacement: replacementOf(node) !== undefined,
      isSpare: isSpare(node),
    });
    return cause === 'scaled-in' && isOverfull ? undefined : cause;
  });
  const keep = eligible.filter(({ name }) => !causes.has(name));
  for (const node of excess) inPlace.delete(node);
  const going = nodes.filter(
    (node) => !liveNames.has(node.name) && node.joinStage === 'valid' && !isSpare(node),
  );
  const gone = (observation.vacancies ?? []).filter(
    ({ name, pool }) => pool === goal.name && !liveNames.has(name),
  );
  return {
    goal,
    nodes,
    deleting: nodes.filter(({ name }) => beingDeleted.has(name)),
    unusable,
    keep,
    causes,
    deadButReporting: unusable.filter((node) => causes.get(node.name) === 'dead' && seemsAlive(node)),
    // Spares do not count: they belong to an unfinished upgrade, which will resolve them.
    unexplained:
      keep.filter((node) => !isSpare(node)).length > goal.count
        ? unexplainedSurplus(goal, keep.length)
        : undefined,
    surplus: [...outdated, ...excess],
    inPlace,
    reboot: (intent.kind === 'reconcile' && intent.patch?.reboot) || 'never',
    heldBack,
    vacancies: [...new Map([...going, ...gone].map((node) => [node.name, node])).values()].filter(
      (node) => !replacementOf(node),
    ),
    givenUp,
    provisioning: named(work.running, 'provision'),
    destroying: new Set(work.destroying?.filter((name) => beingDeleted.has(name))),
    isBusy: ({ name }) => busy.has(name),
    replacementOf,
    isSpare,
  };
}

/** When only one of a spare and its predecessor can stay, whether the spare is the one to remove. */
function undoesSpares(poolWork: PoolWork, live: NodeState[]): boolean {
  const { goal, intent } = poolWork;
  if (intent.kind !== 'windDown')
    return !goal.quorum && goal.role !== 'gateway' && !isRolled(poolWork) && goal.trimFrom === undefined;
  if (!goal.quorum) return true;
  // A spare master cannot be undone once its API server has run a different version.
  const versions = new Map(
    live.map(({ name, kubeletVersion, version }) => [name, kubeletVersion ?? version]),
  );
  return !live.some(
    ({ name, replaces = '', member }) =>
      member?.voting && versions.has(replaces) && versions.get(replaces) !== versions.get(name),
  );
}

function withUnseenCreates(goal: PoolGoal, observed: NodeState[], work: Work): NodeState[] {
  const nodes = new Map(observed.filter(({ pool }) => pool === goal.name).map((node) => [node.name, node]));
  for (const { action, pool, node: name, zone, replaces } of [...work.running, ...work.retrying]) {
    const seen = nodes.get(name);
    const isNew = STEP_TRAITS[action].machine === 'creates';
    if (!isNew || pool !== goal.name || (seen && seen.vm !== 'absent')) continue;
    const { templateId } = goal;
    nodes.set(name, {
      ...NOT_JOINED,
      ...seen,
      ...(goal.inventory ? { epoch: goal.epoch ?? 0, serial: 0 } : ageOf(name)),
      name,
      pool,
      zone,
      replaces,
      vm: 'absent',
      templateId,
    });
  }
  return [...nodes.values()];
}

export function zoneCounts(nodes: Pick<NodeRef, 'zone'>[]): Map<string | undefined, number> {
  const counts = new Map<string | undefined, number>();
  for (const { zone } of nodes) counts.set(zone, (counts.get(zone) ?? 0) + 1);
  return counts;
}

/** Picks nodes to remove: the lowest `worth` first, then those in the fullest zone, then the newest. */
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
    .sort((a, b) => a.worth - b.worth || oldestFirst(b.node, a.node));
  for (const entry of ranked) {
    entry.depth = fullness.get(entry.node.zone) ?? 0;
    fullness.set(entry.node.zone, entry.depth - 1);
  }
  return ranked
    .sort((a, b) => a.worth - b.worth || b.depth - a.depth)
    .slice(0, howMany)
    .map(({ node }) => node);
}
