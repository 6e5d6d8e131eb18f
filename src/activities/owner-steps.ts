import { broughtUpToDate } from '../model/adoption';
import { infrastructureGraph } from '../model/infrastructure';
import { partOf } from '../model/network/parts';
import { assertMayAdopt, hasNodesAfter, markBearerOf, whyNotWriter } from '../model/owner';
import type { WrittenSpec } from '../model/spec-schema';
import { changesFrom, readAdoption } from './adoption';
import type { Adoption } from './adoption';
import { listMachines } from './azure/machines';
import type { HeldCluster } from './cluster';

/** Refuses to go on with a record that may not change its cluster, and marks a cluster that has no mark yet. */
export async function claimCluster(cluster: HeldCluster, isHandOver: boolean): Promise<void> {
  const { record, resources, services, lease } = cluster;
  if (!(await services.azure.marks.read(resources)) && record.lifecycle === 'created') {
    // An operation that has only just begun cannot have made a node of its own epoch.
    const lastKnown = isHandOver ? record.epoch : lease.epoch - 1;
    if (hasNodesAfter(lastKnown, await listMachines(resources)))
      await cluster.amendOffline({ isBehind: true });
    await cluster.assertMayChange();
    const bearer = markBearerOf(record.spec);
    if (bearer.name === partOf(record.spec, bearer.kind, 'owner').name)
      await resources.create(infrastructureGraph(record).filter(({ name }) => name === bearer.name));
  }
  await cluster.assertMayChange();
  await cluster.publishMark();
}

/** Makes this namespace the cluster's owner. A record that may be out of date is rebuilt from the cluster first. */
export async function takeOwnership(
  cluster: HeldCluster,
  written: WrittenSpec,
  takeOver: boolean,
): Promise<Omit<Adoption, 'record'>> {
  const { services, resources, record, name } = cluster;
  const mark = await services.azure.marks.read(resources);
  const owner = await services.records.owner();
  assertMayAdopt(name, owner, mark, takeOver);
  const isBehind = !mark && hasNodesAfter(cluster.lease.epoch - 1, await listMachines(resources));
  if (!isBehind && !whyNotWriter(record, owner, mark)) {
    await claimCluster(cluster, false);
    return { checks: [], changes: changesFrom(record, written) };
  }
  const { record: rebuilt, ...found } = await readAdoption(services, written);
  await cluster.takeOver(broughtUpToDate(record, rebuilt, mark));
  return found;
}
