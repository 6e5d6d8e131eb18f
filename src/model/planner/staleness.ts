import type { NodeRef, NodeState } from '../cluster/node';
import { fitsMachine } from '../cluster/template';
import type { Template } from '../cluster/template';
import { oldestFirst } from '../common/names';
import type { Age } from '../common/names';
import { minorOf } from '../common/versions';
import type { Intent, ReconcileIntent } from './intent';
import type { InPlaceAction, PoolGoal } from './types';

export function isMisplaced(
  { name, zone }: Pick<NodeRef, 'name' | 'zone'>,
  { zones, crowded = [] }: Pick<PoolGoal, 'zones' | 'crowded'>,
): boolean {
  return zone !== undefined && zones.length > 0 && (!zones.includes(zone) || crowded.includes(name));
}

/** The newest nodes of the zones that hold more than their share of `count`. */
export function crowdedOf(nodes: (NodeRef & Age)[], zones: string[], count: number): string[] {
  const places = Math.max(count, nodes.length);
  return zones
    .map((zone) =>
      nodes
        .filter((node) => node.zone === zone)
        .sort(oldestFirst)
        .map(({ name }) => name),
    )
    .sort((a, b) => b.length - a.length)
    .flatMap((names, rank) =>
      names.slice(Math.floor(places / zones.length) + Number(rank < places % zones.length)),
    );
}

/** The ID of the template that a node should have. */
export function templateIdFor({ image }: NodeState, { inPlace, templateId }: PoolGoal): string {
  return (image && inPlace?.idWithImage?.(image.version)) ?? templateId;
}

export function isStale(node: NodeState, goal: PoolGoal): boolean {
  const { templateId, ready, retirement } = node;
  // After an update in place, a Node shows the old kubelet's version until the new one has reported.
  const mayLag = retirement === 'restarted' || (goal.inPlace && !ready);
  const kubeletVersion = (mayLag ? node.version : node.kubeletVersion) ?? goal.version;
  return (
    templateId !== templateIdFor(node, goal) || kubeletVersion !== goal.version || isMisplaced(node, goal)
  );
}

/** Whether this operation is to replace a node, or to update it. */
export function isOutdated(node: NodeState, goal: PoolGoal, intent: Intent): boolean {
  if (intent.kind !== 'reconcile' || !intent.replace.includes(goal.name)) return false;
  const { only, namedIn = Infinity, madeBefore = 0 } = intent;
  return only
    ? only.includes(node.name) && node.epoch < namedIn
    : isStale(node, goal) || node.epoch < madeBefore;
}

/** Whether an outdated node can be updated where it is. One that was asked to be replaced is replaced. */
function isUpdatable(node: NodeState, goal: PoolGoal, { only, madeBefore = 0 }: ReconcileIntent): boolean {
  const { inPlace, version = '' } = goal;
  return (
    inPlace !== undefined &&
    !only &&
    node.epoch >= madeBefore &&
    !isMisplaced(node, goal) &&
    fitsMachine(inPlace.machine, node) &&
    (inPlace.idWithImage !== undefined || node.image?.version === inPlace.machine.image.version) &&
    // A kubelet may not be able to read the state that one of a later minor has left on the disk.
    minorOf(version) >= minorOf(node.version ?? version)
  );
}

/** What this operation has yet to do to a node without replacing it, if anything. `visited` have been patched. */
export function dueInPlace(
  node: NodeState,
  goal: PoolGoal,
  intent: Intent,
  visited?: Set<string>,
): InPlaceAction | undefined {
  if (intent.kind !== 'reconcile' || node.joinStage !== 'valid' || node.vm !== 'running') return undefined;
  const { patch } = intent;
  if (!patch) return isOutdated(node, goal, intent) && isUpdatable(node, goal, intent) ? 'update' : undefined;
  const isAsked = patch.pools.includes(goal.name) && (patch.nodes?.includes(node.name) ?? true);
  return isAsked && !visited?.has(node.name) ? 'patch' : undefined;
}

export function whyStale(node: NodeState, goal: PoolGoal, intent: Intent, template: Template): string[] {
  if (!isOutdated(node, goal, intent)) return [];
  if (node.vm === 'absent') return ['its VM is gone'];
  const differences = [
    ['Kubernetes', node.kubeletVersion ?? node.version, goal.version],
    ['image', goal.inPlace?.idWithImage ? undefined : node.image?.version, template.image.version],
    ['size', node.size?.toLowerCase(), template.size.toLowerCase()],
  ].flatMap(([what, has, wanted]) => (has && has !== wanted ? `${what} ${has}, not ${wanted}` : []));
  if (isMisplaced(node, goal)) differences.push(`its pool has too many nodes in zone ${node.zone}`);
  if (differences.length > 0) return differences;
  if (isStale(node, goal)) return ['another configuration'];
  return [intent.kind === 'reconcile' && intent.only ? 'named' : 'all are replaced'];
}
