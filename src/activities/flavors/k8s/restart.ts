import type { Machine } from '../../../model/cluster/node';
import { passed, warning } from '../../../model/common/checks';
import type { Finding } from '../../../model/common/checks';
import { someOf } from '../../../model/common/errors';
import type { Verdict } from '../../../model/common/obstacle';
import { restartBlockers } from '../../../model/kubernetes/webhooks';
import type { ClusterContext } from '../../context/cluster';
import { kubernetesApi } from './control-plane';
import { validateNode } from './health';

export async function restartHazards(cluster: ClusterContext): Promise<Finding> {
  const { admission } = await kubernetesApi(cluster);
  const lists = await Promise.all([
    admission.listValidatingWebhookConfiguration(),
    admission.listMutatingWebhookConfiguration(),
  ]);
  const blockers = restartBlockers(lists.flatMap(({ items }) => items));
  return blockers.length > 0
    ? warning(
        `Webhook ${someOf(blockers)} fails closed and covers what nodes write as they start, so it can keep them from becoming Ready.`,
        'Set its failurePolicy to Ignore, or narrow its rules. That can be done during the start too.',
      )
    : passed('No webhook that fails closed covers what nodes write as they start.');
}

export function validateRestarted(cluster: ClusterContext, machine: Machine): Promise<Verdict> {
  return validateNode(cluster, machine, { isNew: false });
}
