import { ANNOTATIONS } from '../../model/kubernetes/nodes';
import { EXCLUDED_LABEL, isExcluded } from '../../model/kubernetes/service-balancers';
import type { Kubernetes } from './connections';
import { patchNode } from './nodes';

/** Stops new pods from being scheduled on a node and, with `exclude`, takes it out of the load balancers of Services. */
export async function cordon(
  kubernetes: Kubernetes,
  name: string,
  { exclude }: { exclude: boolean },
): Promise<void> {
  await patchNode(kubernetes, name, (node) => {
    const excludes = exclude && !isExcluded(node);
    return {
      metadata: {
        annotations: {
          [ANNOTATIONS.retirement]: node.metadata?.annotations?.[ANNOTATIONS.retirement] ?? 'draining',
          ...(!node.spec?.unschedulable && { [ANNOTATIONS.cordoned]: 'true' }),
          ...(excludes && { [ANNOTATIONS.excluded]: new Date().toISOString() }),
        },
        ...(excludes && { labels: { [EXCLUDED_LABEL]: 'true' } }),
      },
      spec: { unschedulable: true },
    };
  });
}

/** Undoes `cordon`. A node that someone else had cordoned or excluded stays so. */
export async function uncordon(kubernetes: Kubernetes, name: string): Promise<void> {
  await patchNode(kubernetes, name, ({ metadata }) => ({
    metadata: {
      annotations: {
        [ANNOTATIONS.retirement]: null,
        [ANNOTATIONS.cordoned]: null,
        [ANNOTATIONS.excluded]: null,
      },
      ...(metadata?.annotations?.[ANNOTATIONS.excluded] && { labels: { [EXCLUDED_LABEL]: null } }),
    },
    spec: metadata?.annotations?.[ANNOTATIONS.cordoned] ? { unschedulable: false } : {},
  }));
}
