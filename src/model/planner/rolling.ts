import type { NodeState } from '../cluster/node';
import { someOf } from '../common/errors';
import { closed, OR_CONFIRM_DEAD } from '../common/obstacle';
import { poolsWorkedOn } from './intent';
import type { Intent } from './intent';
import type { PoolView } from './pool-view';
import { inPlaceStep, newNodes, pendingStep, removal } from './steps';
import type { Plan, Step } from './types';

interface Policy {
  sparesOnly?: boolean;
  inBatches?: boolean;
}

/** Plans a pool whose nodes are independent, within its `maxSurge` and `maxUnavailable`. */
export function planRolling(view: PoolView, accepted: string[], { sparesOnly, inBatches }: Policy): Plan {
  const { goal, nodes, unusable, keep, surplus, heldBack, inPlace } = view;
  const isIdle = (node: NodeState): boolean => !view.isBusy(node);
  const isStanding = (node: NodeState): boolean =>
    node.joinStage === 'valid' && !node.retirement && isIdle(node);
  const isAvailable = (node: NodeState): boolean =>
    isStanding(node) && (node.ready || accepted.includes(node.name));

  const room = goal.count + goal.maxSurge - nodes.length;
  const creates = newNodes(view, Math.min(goal.count - keep.length, room));
  const pending: Step[] = [
    ...unusable.map((node) => ({ ...removal(view, node), unusable: true })),
    ...keep.filter(isIdle).flatMap((node) => pendingStep(view, node)),
  ];
  if (sparesOnly) return { steps: [...pending, ...creates] };
  if (inBatches && (pending.length > 0 || !nodes.every(isIdle))) return { steps: pending };

  const sparesComing = creates.length > 0 || keep.some((node) => !isStanding(node));
  const awaitSpares =
    sparesComing && keep.filter(isStanding).length < Math.min(goal.maxSurge + heldBack.length, goal.count);
  // `standing` includes unready nodes, so that they are not all deleted at once when they all look unready.
  let standing = [...keep, ...surplus].filter(isStanding).length;
  let available = [...keep, ...surplus].filter(isAvailable).length;
  /** Counts a standing node as out of service, unless more than `mostUnavailable` would then be. */
  const takeOut = (node: NodeState, mostUnavailable: number): boolean => {
    const floor = goal.count - mostUnavailable;
    if (standing <= floor || (isAvailable(node) && available <= floor)) return false;
    standing -= 1;
    available -= Number(isAvailable(node));
    return true;
  };

  const isInUse = ({ vm, joinStage }: NodeState): boolean => vm === 'running' && joinStage === 'valid';
  let going = [...view.deleting, ...surplus.filter(({ retirement }) => retirement)].filter(isInUse).length;
  const removals: Step[] = [];
  for (const node of surplus.filter(isIdle)) {
    if (isStanding(node)) {
      if (awaitSpares || going >= goal.maxRemovals || !takeOut(node, goal.maxUnavailable)) continue;
      going += 1;
    }
    removals.push(removal(view, node));
  }
  // In place there is no spare, so one node is unavailable whatever the policy says.
  const changes = [...inPlace]
    .filter(([node]) => isStanding(node) && takeOut(node, Math.max(1, goal.maxUnavailable)))
    .map(([node, action]) => inPlaceStep(view, node, action));

  const steps = [...pending, ...(inBatches && removals.length > 0 ? [] : creates), ...removals, ...changes];
  if (steps.length > 0 || !nodes.every(isIdle) || surplus.length + inPlace.size === 0) return { steps };
  const unready = keep.filter((node) => !isAvailable(node)).map(({ name }) => name);
  return {
    steps,
    obstacle: closed(
      `Pool ${goal.name} has no node to spare while ${someOf(unready) || 'its replacement'} is not ready.`,
      `Fix that node, or stop its VM so that it is replaced. ${OR_CONFIRM_DEAD}`,
    ),
  };
}

/** The pools that may be worked on. Pools to be rolled beyond `poolConcurrency` wait for their turn. */
export function poolsInTurn(views: PoolView[], intent: Intent): PoolView[] {
  if (intent.kind !== 'reconcile' || intent.poolConcurrency === undefined) return views;
  const isBusy = (view: PoolView): boolean => view.nodes.some((node) => view.isBusy(node));
  const hasBegun = ({ nodes, goal }: PoolView): boolean =>
    nodes.length !== goal.count ||
    nodes.some(({ joinStage, retirement }) => joinStage !== 'valid' || retirement);
  const isDue = ({ unusable, surplus, heldBack, inPlace }: PoolView): boolean =>
    unusable.length + surplus.length + heldBack.length + inPlace.size > 0;

  const rolled = views.filter(({ goal }) => poolsWorkedOn(intent).includes(goal.name));
  const queue = new Set([isBusy, hasBegun, isDue].flatMap((claim) => rolled.filter(claim)));
  const waiting = [...queue].slice(intent.poolConcurrency);
  return views.filter((view) => !waiting.includes(view));
}
