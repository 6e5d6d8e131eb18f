import pLimit from 'p-limit';
import { cancellationSignal } from '@temporalio/activity';
import { downloadsDue } from '../../model/changes/upgrade/downloads';
import type { Download } from '../../model/changes/upgrade/downloads';
import type { RolloutPlan } from '../../model/changes/upgrade/plan';
import type { Machine } from '../../model/cluster/node';
import { Blocked, messageOf, SlipwayError } from '../../model/common/errors';
import { closed, type Obstacle } from '../../model/common/obstacle';
import { allEnded } from '../../model/common/promises';
import type { InPlaceAction } from '../../model/planner/types';
import { withoutSecrets } from '../runtime/redact';
import { templateId } from '../runtime/template-id';
import type { Cluster, HeldCluster } from './cluster';
import { observeReachable } from './observe';

// Lets the nodes that are changed in place fetch what they need while all are still in service.

const NODES_AT_ONCE = 50;

export async function downloadAhead(
  cluster: HeldCluster,
  rolloutPlan: RolloutPlan,
  index: number,
): Promise<void> {
  const nodes = await observeReachable(cluster);
  const limit = pLimit(NODES_AT_ONCE);
  let hasFailed = false;
  const download = async ({ node, action, ahead }: Download): Promise<void> => {
    if (hasFailed) return;
    try {
      await downloadFor(action, cluster.with(ahead), node);
    } catch (error) {
      hasFailed = true;
      // A lost lease ends the operation, and no `force` may get it past that.
      if (cancellationSignal().aborted || error instanceof SlipwayError) throw error;
      throw new Blocked(notDownloaded(error));
    }
  };
  const due = downloadsDue(cluster.record, rolloutPlan, index, nodes, templateId);
  await allEnded(due.map((each) => limit(() => download(each))));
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
