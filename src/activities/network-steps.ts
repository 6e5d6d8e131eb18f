import pLimit from 'p-limit';
import { Blocked } from '../model/errors';
import { closed } from '../model/gate';
import { infrastructureGraph } from '../model/infrastructure';
import { isOfBastion } from '../model/network/bastion';
import { nodeGraph } from '../model/node-graph';
import type { ClusterSpec } from '../model/spec';
import { AzureError } from './azure/errors';
import { listMachines } from './azure/machines';
import { buildNetwork, readAddresses, readRanges } from './azure/network';
import { retagResource } from './azure/tags';
import type { HeldCluster } from './cluster';
import { CONCURRENT_READS } from './observe';

/** Makes and mends all but the bastion, which it only sets going. */
export async function buildInfrastructure(cluster: HeldCluster): Promise<void> {
  const { resources } = cluster;
  await cluster.learn(await readRanges(resources));
  const graph = infrastructureGraph(cluster.record);
  await buildNetwork(
    resources,
    graph.filter((resource) => !isOfBastion(cluster.record, resource)),
  );
  await cluster.learn(await readAddresses(resources));
  // The API's address may only now be known.
  await resources.create(infrastructureGraph(cluster.record).filter(({ kind }) => kind === 'A'));

  const bastion = graph.filter((resource) => isOfBastion(cluster.record, resource));
  const host = bastion.at(-1);
  try {
    if (host && !(await resources.get(host))) await resources.create(bastion);
  } catch (error) {
    // `finishBastion` meets it again, once the nodes are there.
    if (!(error instanceof AzureError || error instanceof Blocked)) throw error;
  }
}

/** No fault of the bastion's fails an operation, and force goes on without it. */
export async function finishBastion({ record, resources }: HeldCluster): Promise<void> {
  const bastion = infrastructureGraph(record).filter((resource) => isOfBastion(record, resource));
  const remedy = "Look at the bastion's activity log in Azure, or send force to go on without it.";
  const blocked = (reason: string): Blocked => new Blocked(closed(reason, remedy, { forcible: true }));
  try {
    await resources.create(bastion);
    for (const part of bastion)
      if ((await resources.settled(part))?.provisioningState !== 'Succeeded')
        throw blocked(`Azure could not make ${part.name}.`);
  } catch (error) {
    if (error instanceof Blocked) throw blocked(error.obstacle.reason);
    throw error instanceof AzureError ? blocked(error.message) : error;
  }
}

/** Before the spec is stored, while the record still says which tags the old one gave. */
export async function retagResources({ record, resources }: HeldCluster, wanted: ClusterSpec): Promise<void> {
  const nodes = (await listMachines(resources)).flatMap((machine) => nodeGraph(record, machine));
  const limit = pLimit(CONCURRENT_READS);
  await Promise.all(
    [...infrastructureGraph(record), ...nodes].map((resource) =>
      limit(retagResource, resources, resource, record.spec.azure.tags, wanted.azure.tags),
    ),
  );
}
