import pLimit from 'p-limit';
import { ANNOTATIONS, membershipOf } from '../../../model/kubernetes/nodes';
import type { LeasedContext } from '../../context/cluster';
import { patchNode } from '../../kubernetes/nodes';
import { CONCURRENT_WRITES } from '../../runtime/concurrency';
import { kubernetesApi } from './control-plane';

/** A restored Node names its last update before the backup. The provider's marks name the one that it really has. */
export async function forgetRestoredUpdates(cluster: LeasedContext): Promise<void> {
  const kubernetes = await kubernetesApi(cluster);
  const { items } = await kubernetes.core.listNode();
  const limit = pLimit(CONCURRENT_WRITES);
  const change = {
    metadata: { annotations: { [ANNOTATIONS.templateId]: null, [ANNOTATIONS.version]: null } },
  };
  await Promise.all(
    items
      .filter((node) => membershipOf(node).templateId)
      .map(({ metadata }) => limit(() => patchNode(kubernetes, metadata?.name ?? '', () => change))),
  );
}
