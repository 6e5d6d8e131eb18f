import type { NodeRef, NodeState } from '../cluster/node';
import { zoneCounts } from './pool-view';
import type { PoolView } from './pool-view';
import { isMisplaced } from './staleness';
import type { Action, InPlaceAction, PoolGoal, Step } from './types';

export function stepFor(action: Action, { name, pool, zone, replaces }: NodeState): Step {
  return { action, node: name, pool, zone, replaces };
}

/** Steps that create nodes. Each new node takes the zone of the node that it replaces, or else the emptiest zone. */
export function newNodes(view: PoolView, howMany: number): Step[] {
  const { goal, keep, surplus, vacancies, givenUp } = view;
  if (givenUp.size > 0 || howMany <= 0) return [];
  const due = surplus.filter((node) => !view.replacementOf(node));
  const unclaimed = Math.max(0, goal.count - keep.length - vacancies.length - due.length);
  const places: (NodeRef | undefined)[] = [...vacancies, ...Array<undefined>(unclaimed), ...due];
  if (goal.inventory) return onFreeHosts(view, places).slice(0, howMany);
  const taken = zoneCounts([...keep, ...vacancies, ...due].filter((node) => !isMisplaced(node, goal)));
  return Array.from({ length: howMany }, (_, index) => {
    const place = places[index];
    const { name: replaces, zone: inherited } = place ?? {};
    if (place && inherited !== undefined && goal.zones.length > 0 && !isMisplaced(place, goal))
      return { action: 'create', pool: goal.name, zone: inherited, replaces };
    const [zone] = [...((!place && goal.growIn) || goal.zones)].sort(
      (a, b) => (taken.get(a) ?? 0) - (taken.get(b) ?? 0),
    );
    taken.set(zone, (taken.get(zone) ?? 0) + 1);
    return { action: 'create', pool: goal.name, zone, replaces };
  });
}

export function freeHosts({
  goal,
  nodes,
}: Pick<PoolView, 'goal' | 'nodes'>): NonNullable<PoolGoal['inventory']> {
  const taken = new Set(nodes.map(({ name }) => name));
  return (goal.inventory ?? []).filter(({ name }) => !taken.has(name));
}

/** A host that has been reset takes its own place again, and so replaces no other node. */
function onFreeHosts(view: PoolView, places: (NodeRef | undefined)[]): Step[] {
  const listed = new Set(view.goal.inventory?.map(({ name }) => name));
  const vacated = new Set(view.vacancies.map(({ name }) => name));
  const ofDropped = places.filter((place) => !place || !listed.has(place.name));
  return freeHosts(view).map(({ name, zone }) => ({
    action: 'create',
    node: name,
    pool: view.goal.name,
    zone,
    replaces: vacated.has(name) ? undefined : ofDropped.shift()?.name,
  }));
}

export function removal(view: PoolView, node: NodeState, cause = view.causes.get(node.name)): Step {
  if (!cause) throw new Error(`The planner has no cause to remove ${node.name}.`);
  const isFollowed = view.replacementOf(node) !== undefined || view.keep.length < view.goal.count;
  const vacates = node.joinStage === 'valid' && !view.isSpare(node) && isFollowed;
  return { ...stepFor('delete', node), cause, ...(vacates && { vacates }) };
}

export function inPlaceStep({ reboot }: PoolView, node: NodeState, action: InPlaceAction): Step {
  const patch = { reboot, hasBegun: node.retirement === 'patching' };
  return { ...stepFor(action, node), ...(action === 'patch' && { patch }) };
}

/** The step that a node which stays still needs before it is in service, if any. */
export function pendingStep(view: PoolView, node: NodeState): Step[] {
  const { retirement } = node;
  // A host that is half changed is finished by whichever operation finds it.
  if (retirement === 'updating') return [inPlaceStep(view, node, 'update')];
  if (retirement === 'patching') return [inPlaceStep(view, node, 'patch')];
  const due = view.inPlace.get(node);
  // An update may be the very fix for a node that fails its validation. A patch can wait for that.
  if (retirement === 'restarted' && due !== 'update') return [stepFor('revalidate', node)];
  if (retirement) return [due ? inPlaceStep(view, node, due) : stepFor('reinstate', node)];
  if (node.joinStage === 'valid') return [];
  return [stepFor(node.joinStage === 'unjoined' ? 'create' : 'validate', node)];
}
