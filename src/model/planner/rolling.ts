import { closed } from '../gate';
import { someOf } from '../lists';
import type { NodeState } from '../node';
import type { PoolView } from './pool-view';
import { mendingStep, newNodes, removal } from './steps';
import type { Plan, Step } from './types';

interface Policy {
  sparesOnly?: boolean;
  inBatches?: boolean;
}

/** Plans a pool whose nodes are independent, within its `maxSurge` and `maxUnavailable`. */
export function planRolling(view: PoolView, accepted: string[], { sparesOnly, inBatches }: Policy): Plan {
  const { goal, nodes, debris, keep, surplus, heldBack } = view;
  const isIdle = (node: NodeState): boolean => !view.isBusy(node);
  const isStanding = (node: NodeState): boolean => node.stage === 'valid' && !node.retirement && isIdle(node);
  const isAvailable = (node: NodeState): boolean =>
    isStanding(node) && (node.ready || accepted.includes(node.name));

  const room = goal.count + goal.maxSurge - nodes.length;
  const creates = newNodes(view, Math.min(goal.count - keep.length, room));
  const mending: Step[] = [
    ...debris.map((node) => ({ ...removal(view, node), debris: true })),
    ...keep.filter(isIdle).flatMap(mendingStep),
  ];
  if (sparesOnly) return { steps: [...mending, ...creates] };
  if (inBatches && (mending.length > 0 || !nodes.every(isIdle))) return { steps: mending };

  const sparesComing = creates.length > 0 || keep.some((node) => !isStanding(node));
  const awaitSpares =
    sparesComing && keep.filter(isStanding).length < Math.min(goal.maxSurge + heldBack.length, goal.count);
  const floor = goal.count - goal.maxUnavailable;
  // Unready nodes are counted too: when all look unready at once, they must not all be deleted at once.
  let standing = [...keep, ...surplus].filter(isStanding).length;
  let available = [...keep, ...surplus].filter(isAvailable).length;
  const removals: Step[] = [];
  for (const node of surplus.filter(isIdle)) {
    if (isStanding(node)) {
      if (awaitSpares || standing <= floor || (isAvailable(node) && available <= floor)) continue;
      standing -= 1;
      available -= Number(isAvailable(node));
    }
    removals.push(removal(view, node));
  }

  const steps = [...mending, ...(inBatches && removals.length > 0 ? [] : creates), ...removals];
  if (steps.length > 0 || !nodes.every(isIdle) || surplus.length === 0) return { steps };
  const unready = keep.filter((node) => !isAvailable(node)).map(({ name }) => name);
  return {
    steps,
    obstacle: closed(
      `Pool ${goal.name} has no node to spare while ${someOf(unready) || 'its replacement'} is not ready.`,
      'Mend that node, or stop its VM so that it is replaced.',
    ),
  };
}
