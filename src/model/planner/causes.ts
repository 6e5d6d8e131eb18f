import { epochOf, oldestFirst } from '../names';
import { isAlive } from '../node';
import type { NodeState } from '../node';
import type { RemovalCause } from '../removal';
import { sparesOf } from './goal';
import { isStale } from './staleness';
import type { Intent, PoolGoal } from './types';

/** What the operation is doing with a pool's nodes. */
export interface Doings {
  goal: PoolGoal;
  intent: Intent;
}

export function isOwn({ name }: NodeState, { epoch }: PoolGoal): boolean {
  return epochOf(name) === epoch;
}

export function isRolled({ goal, intent }: Doings): boolean {
  return intent.kind === 'converge' ? intent.replace.includes(goal.name) : false;
}

/** Why a node is of no further use, if it is not. `isBeingCreated` means that its create is to be tried again. */
export function debrisCause(
  node: NodeState,
  goal: PoolGoal,
  isBeingCreated: boolean,
): RemovalCause | undefined {
  const hasJoined = node.stage !== 'unjoined' || node.member?.voting === true;
  const isDead = node.vm === 'stopped' || (hasJoined && (node.vm === 'absent' || node.vm === 'deleting'));
  const predatesRestore = epochOf(node.name) < (goal.restoredIn ?? 0);
  // A master from before a restore belongs to the old etcd, whatever its Node says.
  if (predatesRestore && (goal.quorum ? isDead || !node.member : !hasJoined)) return 'restored';
  if (isDead) return 'dead';
  if (node.retirement === 'leaving') return 'half-removed';
  return !hasJoined && !isBeingCreated && (!isAlive(node) || isStale(node, goal)) ? 'unfinished' : undefined;
}

/** Azure's word that a VM is off or gone is not enough while the cluster hears from it, unless its removal had begun. */
export function seemsAlive({ ready, stage, member, retirement }: NodeState): boolean {
  return member?.healthy === true || (ready && stage !== 'unjoined' && !retirement);
}

/** Why a live node above its pool's count may go, if anything explains that. */
export function excessCause(
  node: NodeState,
  doings: Doings,
  { hasHeir, isSpare }: { hasHeir: boolean; isSpare: boolean },
): RemovalCause | undefined {
  const { goal, intent } = doings;
  if (node.stage !== 'valid') return 'unfinished';
  // A gateway runs no work, and a master's spare must not leave etcd with an even number of voters.
  const settlesSpares =
    isRolled(doings) ||
    goal.role === 'gateway' ||
    goal.quorum ||
    (intent.kind === 'windDown' && intent.rolled?.includes(goal.name));
  if (hasHeir && settlesSpares) return 'replaced';
  if (isOwn(node, goal) || (isSpare && settlesSpares)) return 'spare';
  return goal.trimFrom === undefined ? undefined : 'scaled-in';
}

/** How many nodes in service a pool may have had when this operation began, without their being a surplus. */
export function mostExplained(doings: Doings, nodes: NodeState[]): number {
  const { count, trimFrom = 0, wasBeingTrimmed } = doings.goal;
  if (nodes.length <= count) return count;
  // A roll that was cut short can leave a spare whose own predecessor has gone in another node's turn.
  const newest = nodes.reduce((a, b) => (oldestFirst(a.name, b.name) < 0 ? b : a));
  const isAhead = !isStale(newest, doings.goal) && nodes.some((node) => isStale(node, doings.goal));
  const isMidRoll = isRolled(doings) && !wasBeingTrimmed && (newest.replaces !== undefined || isAhead);
  return Math.max(trimFrom, count + (isMidRoll ? sparesOf(doings.goal) : 0));
}
