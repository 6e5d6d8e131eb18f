import { ANNOTATIONS, membershipOf } from '../../../model/kubernetes/nodes';
import type { LeasedContext } from '../../context/cluster';
import { patchNode } from '../../kubernetes/nodes';
import { kubernetesApi } from './control-plane';

/** A restored Node names its last update before the backup. The provider's marks name the one that it really has. */
export async function forgetRestoredUpdates(cluster: LeasedContext): Promise<void> {
  const kubernetes = await kubernetesApi(cluster);
  const { items } = await kubernetes.core.listNode();
  for (const { metadata } of items.filter((node) => membershipOf(node).templateId))
    await patchNode(kubernetes, metadata?.name ?? '', () => ({
      metadata: { annotations: { [ANNOTATIONS.templateId]: null, [ANNOTATIONS.version]: null } },
    }));
}
