import { workloadRemains } from '../model/deletion';
import { infrastructureGraph } from '../model/infrastructure';
import { whyCreateStays } from '../model/owner';
import { assertDeletable } from '../model/record';
import { listMachines } from './azure/machines';
import type { HeldCluster } from './cluster';

export async function beginDelete(cluster: HeldCluster): Promise<void> {
  assertDeletable(cluster.record);
  await cluster.amend({ lifecycle: 'deleting' });
}

/** Resolves to why a create that has ended early must not be undone, if it must not. */
export async function checkUndo(cluster: HeldCluster, wasHandedOver: boolean): Promise<string | undefined> {
  const { record, resources, services } = cluster;
  await cluster.assertMayChange();
  // A mark that was first written after a hand-over says nothing of what came before.
  const mark = wasHandedOver ? undefined : await services.azure.marks.read(resources);
  return whyCreateStays(record, mark, await listMachines(resources));
}

/** A cluster can be deleted by a worker that lacks its flavor. */
export async function unconfigureCluster(cluster: HeldCluster): Promise<string[]> {
  return (await cluster.services.flavors.get(cluster.record.spec.flavor)?.unconfigure?.(cluster)) ?? [];
}

export async function deleteInfrastructure(cluster: HeldCluster, deleteDisks: boolean): Promise<string[]> {
  const { record, resources } = cluster;
  const { graph, kept } = workloadRemains(record, await resources.listGroup(), deleteDisks);
  const left = [
    ...kept,
    ...(await resources.delete(graph)),
    ...(await resources.delete(infrastructureGraph(record))),
  ];
  await cluster.amend({ lifecycle: 'deleted' });
  return left;
}
