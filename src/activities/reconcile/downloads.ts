import pLimit from 'p-limit';
import { cancellationSignal } from '@temporalio/activity';
import { rolloutsAhead } from '../../model/changes/upgrade/amendments';
import { type RolloutPlan, untilNextHop, intentOf } from '../../model/changes/upgrade/plan';
import { isInService, type Machine } from '../../model/cluster/node';
import { Blocked, messageOf } from '../../model/common/errors';
import { closed, type Obstacle } from '../../model/common/obstacle';
import { allEnded } from '../../model/common/promises';
import { goalOf } from '../../model/planner/goal';
import { dueInPlace } from '../../model/planner/staleness';
import type { InPlaceAction } from '../../model/planner/types';
import { withoutSecrets } from '../runtime/redact';
import { templateId } from '../runtime/template-id';
import type { Cluster, HeldCluster } from './cluster';
import { observeReachable } from './observe';

// Lets the nodes that are changed in place fetch what they need while all are still in service.

const NODES_AT_ONCE = 50;

/** Covers the rollouts from `index` until the next hop. A node that is not ready is left for its own turn. */
export async function downloadAhead(
  cluster: HeldCluster,
  rolloutPlan: RolloutPlan,
  index: number,
): Promise<void> {
  const nodes = (await observeReachable(cluster)).filter((node) => isInService(node) && node.ready);
  const due = untilNextHop(rolloutPlan, index);
  const downloads = rolloutsAhead(cluster.record, rolloutPlan)
    .filter(({ rollout }) => due.includes(rollout))
    .flatMap(({ rollout, ahead }) => {
      const intent = intentOf(rolloutPlan, rollout);
      return goalOf(ahead, intent, templateId)
        .pools.filter(({ name }) => Object.hasOwn(rollout.templates, name))
        .flatMap((goal) =>
          nodes.flatMap((node) => {
            const action = node.pool === goal.name && dueInPlace(node, goal, intent);
            return action ? () => downloadFor(action, cluster.with(ahead), node) : [];
          }),
        );
    });
  const limit = pLimit(NODES_AT_ONCE);
  let hasFailed = false;
  await allEnded(
    downloads.map((download) =>
      limit(async () => {
        if (hasFailed) return;
        await download().catch((error: unknown) => {
          hasFailed = true;
          throw cancellationSignal().aborted ? error : new Blocked(notDownloaded(error));
        });
      }),
    ),
  );
}

function notDownloaded(error: unknown): Obstacle {
  const { reason, remedy } =
    error instanceof Blocked
      ? error.obstacle
      : closed(withoutSecrets(messageOf(error)), 'Look at that host.');
  return closed(reason, `${remedy} Or send force, and each node downloads at its own turn.`, {
    forcible: true,
  });
}

export async function downloadFor(action: InPlaceAction, cluster: Cluster, machine: Machine): Promise<void> {
  await (action === 'patch'
    ? cluster.hosts.runJob(machine, 'download-patches', {}, 'The download of packages')
    : cluster.hooksFor(machine).inPlace?.download?.(cluster, machine));
}
