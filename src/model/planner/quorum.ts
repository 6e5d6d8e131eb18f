import partition from 'lodash/partition';
import sortBy from 'lodash/sortBy';
import { hasEvenVoters } from '../cluster/etcd';
import type { NodeState } from '../cluster/node';
import { closed, OR_CONFIRM_DEAD } from '../common/obstacle';
import type { Obstacle } from '../common/obstacle';
import { sparesOf } from './goal';
import type { PoolView } from './pool-view';
import { freeHosts, inPlaceStep, newNodes, pendingStep, removal } from './steps';
import { traitsOfStep } from './traits';
import type { InPlaceAction, Plan, Step } from './types';

/**
 * Plans masters that are etcd members: one change of etcd at a time, and no healthy master is removed while another's
 * health is in doubt.
 */
export function planQuorum(view: PoolView): Plan {
  const { goal, nodes, provisioning, destroying } = view;
  const isOutsideEtcd = ({ name }: NodeState): boolean => provisioning.has(name) || destroying.has(name);
  if (nodes.some((node) => view.isBusy(node) && !isOutsideEtcd(node))) return { steps: [] };
  const settling = hasExtraVoter(view) ? nextMove(onlyRemovingMembers(view)) : undefined;
  const plan = settling?.steps.length ? settling : nextMove(view);
  // A machine that is being deleted still takes up its place. Meanwhile, a master that has a machine may join, and
  // the one that it replaces may leave, since the voters are then even.
  const mayRunBesideDeletion = (step: Step): boolean =>
    traitsOfStep(step).disruptsWorkloads
      ? plan === settling && step.cause !== 'scaled-in'
      : nodes.some(({ name }) => name === step.node);
  const steps = plan.steps
    .slice(0, 1)
    .filter((step) => !provisioning.has(step.node ?? ''))
    .filter((step) => destroying.size === 0 || mayRunBesideDeletion(step));
  const voters = votersOf(view);
  // A change in place does nothing to end an even number of voters.
  const urgent =
    hasEvenVoters(voters) && !steps.some(({ action }) => action === 'update' || action === 'patch');
  // With two voters, the loss of either stops etcd, so no time is spent on a soak there or on the way there.
  const isGrowingFromOne = voters.length === 1 && nodes.length > 1 && goal.count > 1;
  const skipsSoak = voters.length === 2 || isGrowingFromOne;
  const options = { urgent, ...(skipsSoak && { skipsSoak }) };
  return { ...plan, steps: steps.map((step) => ({ ...step, ...options })) };
}

/** Whether etcd's voters are even, and more than there should be. */
export function hasExtraVoter(view: PoolView): boolean {
  const voters = votersOf(view);
  return view.goal.quorum && hasEvenVoters(voters) && voters.length > view.goal.count;
}

function votersOf({ nodes }: PoolView): NonNullable<NodeState['member']>[] {
  return nodes.flatMap(({ member }) => (member?.voting ? member : []));
}

/** The deletion of a machine outside etcd can be slow or fail, and must not keep the voters even. */
function onlyRemovingMembers(view: PoolView): PoolView {
  const isMember = ({ member }: NodeState): boolean => member !== undefined;
  return { ...view, unusable: view.unusable.filter(isMember), surplus: view.surplus.filter(isMember) };
}

/**
 * The masters that may be provisioned in parallel with these steps. Each then waits for its turn to join etcd. The
 * missing ones always have room, and `extra` says how many have room beyond the pool's spare.
 */
export function mastersToProvision(view: PoolView, steps: Step[], extra: number): Step[] {
  const { goal, nodes, unusable, deleting, keep } = view;
  if (!goal.quorum || unusable.length + deleting.length > 0) return [];
  const mostNodes = goal.count + (extra > 0 && sparesOf(goal) > 0 ? sparesOf(goal) + extra : 0);
  const begun = steps.filter(
    (step) => step.action === 'create' && !nodes.some(({ name }) => name === step.node),
  );
  return newNodes(view, Math.min(goal.count - keep.length, mostNodes - nodes.length)).slice(begun.length);
}

export function noSpareHost(cluster: string): Obstacle {
  return closed(
    `The only master of cluster ${cluster} cannot be replaced on its own host, which has etcd's only copy.`,
    'Update it in place, or list another host in its stead and apply that.',
  );
}

function nextMove(view: PoolView): Plan {
  const { goal, unusable, surplus } = view;
  // The first to join is one that has begun to, then one whose host is ready, and then one that takes an empty place.
  const waiting = sortBy(
    view.keep.filter(({ joinStage, member }) => joinStage === 'unjoined' && !member),
    ({ name }) => name !== goal.joining,
    ({ name }) => view.provisioning.has(name),
    (node) => view.isSpare(node),
  );
  const keep = view.keep.filter((node) => !waiting.includes(node));
  const live = [...keep, ...surplus];
  const votes = ({ member }: NodeState): boolean => member?.voting === true;
  const isHealthy = (node: NodeState): boolean => votes(node) && node.member?.healthy === true;
  const remove = (nodes: NodeState[]): Plan => ({ steps: nodes.map((node) => removal(view, node)) });

  // Remove dead members first: adding a member while one is dead risks the quorum, and etcd may refuse it. Also
  // remove a spare that never became valid and is already outdated, before the master that it was to replace.
  // https://etcd.io/docs/v3.6/faq/#should-i-add-a-member-before-removing-an-unhealthy-member
  const isFailedSpare = (node: NodeState): boolean => node.joinStage !== 'valid' && view.isSpare(node);
  const useless = [...unusable, ...surplus.filter((node) => !votes(node) || isFailedSpare(node))];
  if (useless.length > 0) return remove(useless.sort((a, b) => Number(isHealthy(a)) - Number(isHealthy(b))));

  const expelled = keep.filter((node) => node.joinStage === 'valid' && !node.member);
  if (expelled.length > 0) return { steps: expelled.map((node) => removal(view, node, 'half-removed')) };

  // No master is restarted while another is missing. But one that is half changed may stay down until that is finished.
  const isWhole =
    keep.filter(({ joinStage }) => joinStage === 'valid').length === goal.count && surplus.length === 0;
  const [halfChanged, settled] = partition(keep, ({ retirement = 'draining' }) => retirement !== 'draining');
  const toFinish = halfChanged.filter((node) => isWhole || !isHealthy(node));
  if (toFinish.length > 0) return { steps: toFinish.flatMap((node) => pendingStep(view, node)) };

  // One failed health check is no reason to remove a voter. Only a VM that is off or gone counts as dead.
  const sick =
    settled.find((node) => node.joinStage === 'valid' && !(isHealthy(node) && node.ready)) ??
    surplus.find((node) => !isHealthy(node));
  if (sick) {
    const remedy =
      live.filter(votes).length > 2
        ? `Fix it or, if the other masters are healthy, stop its VM so that it is replaced. ${OR_CONFIRM_DEAD}`
        : 'Fix it, and do not stop its VM: etcd cannot spare it.';
    return { steps: [], obstacle: closed(`Master ${sick.name} is not healthy.`, remedy) };
  }

  const due = live.length <= goal.count ? [...settled, ...waiting] : settled;
  const allowed = isWhole ? view : { ...view, inPlace: new Map<NodeState, InPlaceAction>() };
  const pending = due
    .filter(({ name }) => !view.givenUp.has(name))
    .flatMap((node) => pendingStep(allowed, node));
  if (pending.length > 0) return { steps: pending };
  if (live.length < goal.count) return { steps: newNodes(view, 1) };
  if (surplus.length === 0)
    return { steps: [...allowed.inPlace].map(([node, action]) => inPlaceStep(view, node, action)) };
  const spareFirst = sparesOf(goal) > 0 && surplus.every(({ retirement }) => !retirement || goal.count === 1);
  if (live.length === 1 && goal.inventory && freeHosts(view).length === 0)
    return { steps: [], obstacle: noSpareHost(goal.cluster) };
  return live.length === goal.count && spareFirst
    ? { steps: newNodes(view, 1) }
    : remove(surplus.toSorted((a, b) => Number(a.joinStage === 'valid') - Number(b.joinStage === 'valid')));
}
