import { assertDeletable } from '../../model/cluster/guards';
import type { Deletion } from '../../model/operation/progress';
import type { Cluster, HeldCluster } from '../reconcile/cluster';

export async function beginDelete(cluster: HeldCluster, deleteTakenOver: boolean): Promise<void> {
  assertDeletable(cluster.record, deleteTakenOver);
  await cluster.amend({ lifecycle: 'deleting' });
}

/** The flavor is optional here, so that a worker that lacks it can still delete the cluster. */
export async function unconfigureCluster(cluster: HeldCluster): Promise<string[]> {
  return (await cluster.services.flavors.get(cluster.record.spec.flavor)?.unconfigure?.(cluster)) ?? [];
}

export async function deleteInfrastructure(cluster: HeldCluster, deleteDisks: boolean): Promise<string[]> {
  const left = await cluster.provider.deleteInfrastructure({ deleteDisks });
  await cluster.amend({ lifecycle: 'deleted' });
  return left;
}

export async function previewDelete(cluster: Cluster, deleteDisks: boolean): Promise<Deletion> {
  await cluster.assertWriter();
  assertDeletable(cluster.record, true);
  return cluster.provider.previewDelete({ deleteDisks });
}

export const deleteSteps = { beginDelete, unconfigureCluster, deleteInfrastructure };
