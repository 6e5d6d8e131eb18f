import { hasCloudProvider } from '../model/addons/cloud-provider';
import { workloadRemains } from '../model/deletion';
import { infrastructureGraph } from '../model/infrastructure';
import { assertDeletable } from '../model/record';
import type { HeldCluster } from './cluster';

export async function beginDelete(cluster: HeldCluster): Promise<void> {
  assertDeletable(cluster.record);
  await cluster.amend({ lifecycle: 'deleting' });
}

/** A cluster can be deleted by a worker that lacks its flavor. */
export async function unconfigureCluster(cluster: HeldCluster): Promise<string[]> {
  return (await cluster.services.flavors.get(cluster.record.spec.flavor)?.unconfigure?.(cluster)) ?? [];
}

export async function deleteInfrastructure(cluster: HeldCluster, deleteDisks: boolean): Promise<string[]> {
  const { record, resources } = cluster;
  const listed = hasCloudProvider(record.spec) ? await resources.listGroup() : [];
  const { graph, kept } = workloadRemains(record, listed, deleteDisks);
  const left = [
    ...kept,
    ...(await resources.delete(graph)),
    ...(await resources.delete(infrastructureGraph(record))),
  ];
  await cluster.amend({ lifecycle: 'deleted' });
  return left;
}
