import { diskOf, keepingOsDisk, vmOf } from '../../model/node-graph';
import { isOwned, TAGS } from '../../model/ownership';
import type { Resources } from './resources';
import { patchTags } from './tags';

/** Has a node's disk outlive its VM. Tagged as a workload's, it also outlives the cluster unless that is told otherwise. */
export async function keepDisk(resources: Resources, node: string): Promise<void> {
  const { record } = resources;
  await resources.update(vmOf(node), keepingOsDisk);
  const disk = await resources.settled(diskOf(node));
  if (!disk || !isOwned(record, disk)) return;
  await patchTags(resources, diskOf(node), 'Merge', { [TAGS.workloadsOf]: record.id });
  await patchTags(resources, diskOf(node), 'Delete', { [TAGS.clusterId]: record.id, [TAGS.node]: node });
}
