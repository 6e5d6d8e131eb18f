import type { Observation } from '../cluster/node';
import { viewPool } from './pool-view';
import { isOutdated } from './staleness';
import type { Goal, NodeUpdates, Work } from './types';

/** The taints and preserved node metadata that no longer fit the goal. `reached` means that no other work is left. */
export function nodeUpdatesOf(
  { intent, pools }: Goal,
  observation: Observation,
  work: Work,
  reached: boolean,
): NodeUpdates | undefined {
  const { nodes, vacancies = [], unreachable, alarms = [] } = observation;
  if (unreachable || alarms.length > 0 || (intent.kind === 'reconcile' && intent.later)) return undefined;
  // Nodes are removed a few at a time, so the pods of the first must not land on the later ones.
  const trimmed = new Set(
    pools
      .filter(
        ({ trimFrom = 0, count, maxRemovals }) =>
          intent.kind === 'reconcile' && trimFrom - count > maxRemovals,
      )
      .flatMap((pool) => viewPool(pool, intent, observation, work).surplus),
  );
  const isOver = reached && !(intent.kind === 'reconcile' && intent.sparesOnly);
  const nodeUpdates: NodeUpdates = {
    taint: [],
    untaint: [],
    dropMetadata: isOver ? vacancies.map(({ name }) => name) : [],
  };
  for (const node of nodes) {
    const goal = pools.find(({ name }) => name === node.pool);
    const isDue =
      goal?.role === 'agent' &&
      goal.version !== undefined &&
      (trimmed.has(node) || isOutdated(node, goal, intent));
    if (isDue && !node.hasStaleTaint && node.joinStage === 'valid') nodeUpdates.taint.push(node.name);
    if (!isDue && node.hasStaleTaint) nodeUpdates.untaint.push(node.name);
  }
  return nodeUpdates.taint.length + nodeUpdates.untaint.length + nodeUpdates.dropMetadata.length > 0
    ? nodeUpdates
    : undefined;
}
