import { ofWorkloads, remainsOf, unseenGroup, workloadRemains } from '../model/deletion';
import type { Deletion, Fate } from '../model/deletion';
import { titleOf } from '../model/graph';
import { infrastructureGraph } from '../model/infrastructure';
import { oldestFirst } from '../model/names';
import { isOwned } from '../model/ownership';
import { assertDeletable } from '../model/record';
import { whyZoneStays } from './azure/dns';
import { listMachines } from './azure/machines';
import { seesWholeGroup } from './azure/permissions';
import type { Cluster } from './cluster';

/** What a delete would do. It changes nothing. */
export async function previewDelete(cluster: Cluster, deleteDisks: boolean): Promise<Deletion> {
  const { record, resources } = cluster;
  await cluster.assertWriter();
  assertDeletable(record);
  const [machines, listed] = await Promise.all([listMachines(resources), resources.listGroup()]);
  const { graph, kept } = workloadRemains(record, listed, deleteDisks);
  const infrastructure = infrastructureGraph(record).reverse();
  const zone = infrastructure.find(({ kind, borrowed }) => kind === 'privateDnsZones' && !borrowed);
  const zoneRemains = zone ? await whyZoneStays(resources, zone) : [];
  const staying = listed.filter((each) =>
    isOwned(record, each)
      ? zoneRemains.length > 0 && each.name === zone?.name
      : !(ofWorkloads(record, each) && graph.some(({ name }) => name === each.name)),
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
  const nodes = machines.map(({ name }) => name).sort(oldestFirst);
  return {
    deletes: [...nodes.map((name) => `node ${name}`), ...those('delete')],
    releases: those('release'),
    keeps: [...kept, ...those('keep', 'foreign')],
  };
}
