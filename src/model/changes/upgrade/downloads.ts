import { isInService } from '../../cluster/node';
import type { NodeState } from '../../cluster/node';
import type { ClusterRecord } from '../../cluster/record';
import type { Template } from '../../cluster/template';
import { goalOf } from '../../planner/goal';
import { dueInPlace } from '../../planner/staleness';
import type { InPlaceAction } from '../../planner/types';
import { rolloutsAhead } from './amendments';
import { intentOf, untilNextHop } from './plan';
import type { RolloutPlan } from './plan';

export interface Download {
  node: NodeState;
  action: InPlaceAction;
  /** The record as it will be at the node's turn. */
  ahead: ClusterRecord;
}

/**
 * The nodes that the rollouts from `index` until the next hop will change in place. One that is not ready downloads
 * at its own turn.
 */
export function downloadsDue(
  record: ClusterRecord,
  rolloutPlan: RolloutPlan,
  index: number,
  nodes: NodeState[],
  idOf: (template: Template) => string,
): Download[] {
  const ready = nodes.filter((node) => isInService(node) && node.ready);
  const due = untilNextHop(rolloutPlan, index);
  return rolloutsAhead(record, rolloutPlan)
    .filter(({ rollout }) => due.includes(rollout))
    .flatMap(({ rollout, ahead }) => {
      const intent = intentOf(rolloutPlan, rollout);
      const { pools } = goalOf(ahead, intent, idOf);
      return ready.flatMap((node) => {
        const goal = pools.find(({ name }) => name === node.pool && Object.hasOwn(rollout.templates, name));
        const action = goal && dueInPlace(node, goal, intent);
        return action ? { node, action, ahead } : [];
      });
    });
}
