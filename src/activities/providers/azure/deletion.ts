import sortBy from 'lodash/sortBy';
import type { NodeRef } from '../../../model/cluster/node';
import { isSame, MASTER_POOL, oldestFirst } from '../../../model/common/names';
import type { Deletion } from '../../../model/operation/progress';
import {
  detachedResources,
  keptDisk,
  ofWorkloads,
  remainsOf,
  unseenGroup,
  vmOfExtension,
  workloadRemains,
} from '../../../model/providers/azure/deletion';
import type { Fate } from '../../../model/providers/azure/deletion';
import { titleOf } from '../../../model/providers/azure/graph';
import type { Ref } from '../../../model/providers/azure/graph';
import { infrastructureGraph } from '../../../model/providers/azure/infrastructure';
import {
  diskOf,
  etcdDiskOf,
  keepingOsDisk,
  nodeGraph,
  vmOf,
} from '../../../model/providers/azure/node-graph';
import { isOwned, TAGS } from '../../../model/providers/azure/tags';
import type { KeptDisk } from '../provider';
import { deleteUnusedAvailabilitySets } from './availability-sets';
import { whyZoneStays } from './dns';
import { listMachines } from './machines';
import { seesWholeGroup } from './permissions';
import type { Resources } from './resources';
import { patchTags } from './tags';

export async function releaseMachine(
  resources: Resources,
  node: NodeRef,
  { isKept, withEtcd, contents }: KeptDisk,
): Promise<string[]> {
  const disks = [
    diskOf(node.name),
    ...(withEtcd && node.pool === MASTER_POOL ? [etcdDiskOf(node.name)] : []),
  ];
  if (isKept) {
    await resources.update(vmOf(node.name), keepingOsDisk);
    for (const disk of disks) await keepDisk(resources, disk, node.name);
  }
  const left = await resources.delete(nodeGraph(resources.record, node));
  await deleteUnusedAvailabilitySets(resources);
  // The disks' deletions end in any order.
  return sortBy(left, (entry) => disks.findIndex(({ name }) => entry === keptDisk(name))).map((entry) => {
    const disk = disks.find(({ name }) => entry === keptDisk(name));
    return disk
      ? `${titleOf(disk)}, the disk of node ${node.name}, which ${contents}. Delete it once that is not needed.`
      : entry;
  });
}

/** Retags a node's disk as a workload's, so that it outlives the node, and the cluster unless that is deleted with `deleteDisks`. */
async function keepDisk(resources: Resources, ref: Ref<'disks'>, node: string): Promise<void> {
  const { record } = resources;
  const disk = await resources.settled(ref);
  if (!disk || !isOwned(record, disk)) return;
  await patchTags(resources, ref, 'Merge', { [TAGS.workloadsOf]: record.id });
  await patchTags(resources, ref, 'Delete', { [TAGS.clusterId]: record.id, [TAGS.node]: node });
}

export async function deleteInfrastructure(resources: Resources, deleteDisks: boolean): Promise<string[]> {
  const { record } = resources;
  // The group's list can lack a set that was made a moment ago.
  await deleteUnusedAvailabilitySets(resources);
  const listed = await resources.listGroup();
  const { graph, kept } = workloadRemains(record, listed, deleteDisks);
  return [
    ...kept,
    ...(await resources.delete([...graph, ...detachedResources(record, listed)])),
    ...(await resources.delete(infrastructureGraph(record))),
  ];
}

/** Lists what a delete would remove and keep. Changes nothing. */
export async function previewDeletion(resources: Resources, deleteDisks: boolean): Promise<Deletion> {
  const { record } = resources;
  const [machines, listed] = await Promise.all([listMachines(resources), resources.listGroup()]);
  const { graph, kept } = workloadRemains(record, listed, deleteDisks);
  const nodes = machines.sort(oldestFirst).map(({ name }) => name);
  const infrastructure = [
    ...detachedResources(record, listed, nodes),
    ...infrastructureGraph(record).reverse(),
  ];
  const zone = infrastructure.find(({ kind, borrowed }) => kind === 'privateDnsZones' && !borrowed);
  const zoneRemains = zone ? await whyZoneStays(resources, zone) : [];
  const staying = listed.filter((each) =>
    isOwned(record, each)
      ? zoneRemains.length > 0 && each.name === zone?.name
      : !(ofWorkloads(record, each) && graph.some(({ name }) => name === each.name)) &&
        !machines.some(({ name }) => isSame(name, vmOfExtension(each))),
  );
  const groupRemains = async (): Promise<string[]> =>
    staying.length > 0 || (await seesWholeGroup(resources))
      ? remainsOf(record, staying)
      : [unseenGroup(record)];
  const judged = await Promise.all(
    [...graph, ...infrastructure].map(async (resource) => {
      const fate = await resources.fateOf(resource);
      const [remains] =
        resource === zone
          ? zoneRemains
          : resource.kind === 'resourceGroups' && fate === 'delete'
            ? await groupRemains()
            : [];
      return remains && fate === 'delete'
        ? { fate: 'keep', title: remains }
        : { fate, title: titleOf(resource) };
    }),
  );
  const those = (...fates: Fate[]): string[] =>
    judged.filter(({ fate }) => fates.some((each) => each === fate)).map(({ title }) => title);
  return {
    deletes: [...nodes.map((name) => `node ${name}`), ...those('delete')],
    releases: those('release'),
    keeps: [...kept, ...those('keep', 'foreign')],
  };
}
