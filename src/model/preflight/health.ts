import { alarmObstacle, describeSpace, fullest, isNearlyFull } from '../cluster/etcd-space';
import type { EtcdSpace } from '../cluster/etcd-space';
import { isInService } from '../cluster/node';
import type { NodeState, Observation } from '../cluster/node';
import { failed, passed, warning, worstOf } from '../common/checks';
import type { Finding } from '../common/checks';
import { someOf } from '../common/errors';
import { OR_CONFIRM_DEAD } from '../common/obstacle';

const names = (nodes: NodeState[]): string => someOf(nodes.map(({ name }) => name));

export function etcdHealth(
  cluster: string,
  { nodes, unreachable, alarms }: Observation,
  spaces: EtcdSpace[],
): Finding {
  if (unreachable) return failed(unreachable.reason, unreachable.remedy);
  const space = fullest(spaces);
  const size = space ? ` ${describeSpace(space)}` : '';
  const alarm = alarmObstacle(cluster, alarms);
  if (alarm) return failed(`${alarm.reason}${size}`, alarm.remedy);
  const members = nodes.filter(({ member }) => member);
  const unhealthy = members.filter(({ member }) => !member?.healthy);
  const sick = unhealthy.filter(isInService);
  if (sick.length > 0) {
    return failed(
      `The etcd member of ${names(sick)} is not healthy.`,
      `Fix it or, if the other masters hold a majority without it, stop its VM so that it is replaced. ${OR_CONFIRM_DEAD}`,
    );
  }
  if (space && isNearlyFull(space))
    return warning(describeSpace(space), `Run slipway etcd defrag ${cluster}.`);
  return unhealthy.length > 0
    ? warning(
        `The etcd member of ${names(unhealthy)} is dead or has not joined.`,
        'Slipway repairs or replaces it first.',
      )
    : passed(`etcd has ${members.length} members, all healthy.${size}`);
}

/** `tolerated` selects the nodes whose poor health may be the very reason for the operation. */
export function nodeHealth(
  { nodes, unreachable }: Observation,
  tolerated: (node: NodeState) => boolean,
): Finding {
  if (unreachable) return warning('The nodes cannot be asked.', 'See the check etcd-health.');
  const unready = nodes.filter((node) => isInService(node) && !node.ready);
  const unfinished = nodes.filter((node) => !isInService(node));
  const blocking = unready.filter((node) => !tolerated(node));
  const remedy = `Fix it, or stop its VM so that it is replaced. ${OR_CONFIRM_DEAD}`;
  return worstOf(
    [
      ...(blocking.length > 0 ? [failed(`Node ${names(blocking)} is not Ready.`, remedy)] : []),
      ...(unready.length > 0 ? [warning(`Node ${names(unready)} is not Ready.`, remedy)] : []),
      ...(unfinished.length > 0
        ? [
            warning(
              `Node ${names(unfinished)} is off, half made or half removed.`,
              'Slipway repairs or replaces it first.',
            ),
          ]
        : []),
    ],
    passed(`All ${nodes.length} nodes that this concerns are ready.`),
  );
}
