import { isAlive } from '../cluster/node';
import type { NodeState } from '../cluster/node';
import type { RemovalCause } from '../cluster/removal';
import { someOf } from '../common/errors';
import { oldestFirst } from '../common/names';
import { closed } from '../common/obstacle';
import type { Obstacle } from '../common/obstacle';
import { sparesOf } from './goal';
import type { Intent } from './intent';
import { isStale } from './staleness';
import type { PoolGoal } from './types';

/** What the operation is doing with a pool's nodes. */
export interface PoolWork {
  goal: PoolGoal;
  intent: Intent;
}

export function isOwn(node: NodeState, { epoch }: PoolGoal): boolean {
  return node.epoch === epoch;
}

export function isRolled({ goal, intent }: PoolWork): boolean {
  return intent.kind === 'reconcile' ? intent.replace.includes(goal.name) : false;
}

/** Why a node is unusable, or undefined if it is usable. `isBeingCreated` means that its create will be retried. */
export function unusableCause(
  node: NodeState,
  goal: PoolGoal,
  isBeingCreated: boolean,
): RemovalCause | undefined {
  const hasJoined = node.joinStage !== 'unjoined' || node.member?.voting === true;
  const isDead = node.vm === 'stopped' || (hasJoined && (node.vm === 'absent' || node.vm === 'deleting'));
  const predatesRestore = node.epoch < (goal.restoredIn ?? 0);
  // A master from before a restore belongs to the old etcd, whatever its Node says.
  if (predatesRestore && (goal.quorum ? isDead || !node.member : !hasJoined)) return 'restored';
  if (isDead) return 'dead';
  if (node.retirement === 'leaving') return 'half-removed';
  return !hasJoined && !isBeingCreated && (!isAlive(node) || isStale(node, goal)) ? 'unfinished' : undefined;
}

/**
 * Whether the cluster still hears from a node. If so, the provider's report that the VM is off or gone is not
 * enough to remove it. A Ready Node is ignored once its removal has begun.
 */
export function seemsAlive({ ready, joinStage, member, retirement }: NodeState): boolean {
  return member?.healthy === true || (ready && joinStage !== 'unjoined' && !retirement);
}

/** Why a live node beyond its pool's count may be removed, or undefined if nothing justifies that. */
export function excessCause(
  node: NodeState,
  poolWork: PoolWork,
  { hasReplacement, isSpare }: { hasReplacement: boolean; isSpare: boolean },
): RemovalCause | undefined {
  const { goal, intent } = poolWork;
  if (node.joinStage !== 'valid') return 'unfinished';
  // Any operation resolves these spares: a gateway runs no pods, and a spare master makes etcd's voters even.
  const settlesSpares =
    isRolled(poolWork) ||
    goal.role === 'gateway' ||
    goal.quorum ||
    (intent.kind === 'windDown' && intent.rolled?.includes(goal.name));
  if (hasReplacement && settlesSpares) return 'replaced';
  if (isOwn(node, goal) || (isSpare && settlesSpares)) return 'spare';
  return goal.trimFrom === undefined ? undefined : 'scaled-in';
}

/** The most nodes in service that a pool may have had when this operation began, without an unexplained surplus. */
export function maxExpectedNodes(poolWork: PoolWork, nodes: NodeState[]): number {
  const { count, trimFrom = 0, wasBeingTrimmed } = poolWork.goal;
  if (nodes.length <= count) return count;
  // An interrupted rollout can leave a spare whose own predecessor was removed in another node's turn.
  const newest = nodes.reduce((a, b) => (oldestFirst(a, b) < 0 ? b : a));
  const isAhead = !isStale(newest, poolWork.goal) && nodes.some((node) => isStale(node, poolWork.goal));
  const isMidRoll = isRolled(poolWork) && !wasBeingTrimmed && (newest.replaces !== undefined || isAhead);
  return Math.max(trimFrom, count + (isMidRoll ? sparesOf(poolWork.goal) : 0));
}

/** The obstacle for nodes that the provider reports as off or gone, but that the cluster reports as alive. */
export function stillAlive(nodes: NodeState[]): Obstacle {
  return closed(
    `The provider shows the VM of ${someOf(nodes.map(({ name }) => name))} as off or gone, but its Node is Ready or its etcd member healthy.`,
    'Kubernetes notices a dead node within a minute. If this lasts, find out where that node runs.',
  );
}

export function unexplainedSurplus(
  { cluster, name, role, count, inventory }: PoolGoal,
  nodes: number,
): Obstacle {
  const scale = (to: number): string => `slipway scale ${cluster} --pool ${name} --count ${to}`;
  const removeThem = role === 'master' ? `${scale(count)} --yes` : scale(count);
  return closed(
    `Pool ${name} has ${nodes} nodes and its record says ${count}, but this operation did not ask to remove any. An earlier one may have been left unfinished. Trimming the pool would delete ${nodes - count} running nodes.`,
    `Run slipway cancel ${cluster}. Then ${
      role === 'gateway' || inventory
        ? `apply a spec with the ${inventory ? 'hosts' : 'gateways.count'} that you want.`
        : `keep them with ${scale(role === 'master' ? nodes + 1 - (nodes % 2) : nodes)}, remove them with ${removeThem}, or run the unfinished operation again.`
    }`,
  );
}
