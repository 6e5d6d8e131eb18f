import partition from 'lodash/partition';
import { hasEvenVoters } from '../cluster/etcd';
import type { NodeState } from '../cluster/node';
import { closed, OR_CONFIRM_DEAD } from '../common/obstacle';
import type { Obstacle } from '../common/obstacle';
import { sparesOf } from './goal';
import type { PoolView } from './pool-view';
import { freeHosts, inPlaceStep, newNodes, pendingStep, removal } from './steps';
import type { InPlaceAction, Plan, Step } from './types';

/**
 * Plans masters that are etcd members: one step at a time, and no healthy master is removed while another's
 * health is in doubt.
 */
export function planQuorum(view: PoolView): Plan {
  if (view.nodes.some((node) => view.isBusy(node) && !view.provisioning.has(node.name))) return { steps: [] };
  const plan = nextMove(view);
  const voters = view.nodes.flatMap(({ member }) => (member?.voting ? member : []));
  const steps = plan.steps.slice(0, 1).filter(({ node = '' }) => !view.provisioning.has(node));
  // A change in place does nothing to end an even number of voters.
  const urgent =
    hasEvenVoters(voters) && !steps.some(({ action }) => action === 'update' || action === 'patch');
  const options = { urgent, ...(voters.length === 2 && { skipsSoak: true }) };
  return { ...plan, steps: steps.map((step) => ({ ...step, ...options })) };
}

/** The one master that may be provisioned in parallel with these steps. It then waits for its turn to join etcd. */
export function nextInLine(view: PoolView, steps: Step[]): Step[] {
  const { goal, nodes, unusable, keep } = view;
  const hasRoom = nodes.length < goal.count + 2 * sparesOf(goal);
  const isAnyJoining =
    nodes.some(({ joinStage }) => joinStage === 'unjoined') ||
    steps.some(({ action }) => action === 'create');
  return goal.quorum && hasRoom && !isAnyJoining && unusable.length === 0 && keep.length < goal.count
    ? newNodes(view, 1)
    : [];
}

export function noSpareHost(cluster: string): Obstacle {
  return closed(
    `The only master of cluster ${cluster} cannot be replaced on its own host, which has etcd's only copy.`,
    'Update it in place, or list another host in its stead and apply that.',
  );
}

function nextMove(view: PoolView): Plan {
  const { goal, unusable, surplus } = view;
  const inLine = view.keep.filter(({ joinStage, member }) => joinStage === 'unjoined' && !member);
  const keep = view.keep.filter((node) => !inLine.includes(node));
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

  const due = live.length <= goal.count ? [...settled, ...inLine] : settled;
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
