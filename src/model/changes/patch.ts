import { assertPoolsExist, noSuchNode } from '../cluster/guards';
import type { NodeState } from '../cluster/node';
import { poolRecord } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { poolsOf } from '../spec/cluster-spec';
import type { PatchRequest } from './requests';
import { rolloutsIn } from './upgrade/plan';
import type { RolloutPlan } from './upgrade/plan';

/** The pools to patch, in the order of an upgrade. Gateways are included, as they face the outside. */
export function patchPlan(
  record: ClusterRecord,
  { pools, nodes: named, reboot }: PatchRequest,
  nodes: NodeState[],
): RolloutPlan {
  const poolsOfNamed = named?.map((name) => {
    const node = nodes.find((each) => each.name === name);
    if (!node) throw noSuchNode(record, name);
    return node.pool;
  });
  const scope =
    pools ?? poolsOfNamed ?? poolsOf(record.spec).flatMap(({ name, count }) => (count > 0 ? name : []));
  assertPoolsExist(record, scope);
  return {
    rollouts: rolloutsIn(['gateway', 'master', 'agent'], scope, (pool) => poolRecord(record, pool).template),
    patch: { nodes: named, reboot },
  };
}
