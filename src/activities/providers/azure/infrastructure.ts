import isEqual from 'lodash/isEqual';
import partition from 'lodash/partition';
import pLimit from 'p-limit';
import type { ConditionReading } from '../../../model/cluster/conditions';
import type { Amendment, ClusterRecord } from '../../../model/cluster/record';
import { Blocked } from '../../../model/common/errors';
import { closed } from '../../../model/common/obstacle';
import { infrastructureReadings } from '../../../model/providers/azure/conditions';
import { infrastructureGraph } from '../../../model/providers/azure/infrastructure';
import type { Placement } from '../../../model/providers/azure/infrastructure';
import { isOfBastion } from '../../../model/providers/azure/network/bastion';
import { egressAddressOf, natSkuFor } from '../../../model/providers/azure/network/nat-gateway';
import { natGatewayOf } from '../../../model/providers/azure/network/parts';
import { nodeGraph } from '../../../model/providers/azure/node-graph';
import { regionZones } from '../../../model/providers/azure/sizes';
import { hasTags } from '../../../model/providers/azure/tags';
import type { ClusterSpec } from '../../../model/spec/cluster-spec';
import { azureOf } from '../../../model/spec/provider-section';
import { CONCURRENT_READS } from '../../runtime/concurrency';
import { listAvailabilitySets } from './availability-sets';
import { rememberedSizes } from './catalogue';
import { AzureError } from './errors';
import { listMachines } from './machines';
import { buildNetwork, readAddresses, readRanges } from './network';
import type { Resources } from './resources';
import { retagResource } from './tags';

export async function assertNamesFree(resources: Resources): Promise<void> {
  const own = infrastructureGraph(resources.record).filter(
    (each) => hasTags(each) && !each.borrowed && !each.mayBorrow,
  );
  for (const resource of own) {
    const found = await resources.get(resource);
    if (found) await resources.assertOwned(resource, found);
  }
}

/**
 * Reconciles everything except the bastion, which takes about ten minutes and is only started here.
 * @see https://learn.microsoft.com/en-us/azure/bastion/create-host-cli
 */
export async function ensureInfrastructure(
  resources: Resources,
  learn: (facts: Amendment) => Promise<ClusterRecord>,
): Promise<void> {
  const record = await learn(await readRanges(resources));
  const [bastion, network] = partition(
    infrastructureGraph(record, await readPlacement(resources)),
    (resource) => isOfBastion(record, resource),
  );
  await buildNetwork(resources, network);
  // The DNS record needs the API's address, which Azure may have allocated only in the step above.
  const addressed = await learn(await readAddresses(resources));
  await resources.create(infrastructureGraph(addressed).filter(({ kind }) => kind === 'A'));

  const host = bastion.at(-1);
  try {
    if (host && !(await resources.get(host))) await resources.create(bastion);
  } catch (error) {
    // `finishBastion` will hit the same error and report it, after the nodes are created.
    if (!(error instanceof AzureError || error instanceof Blocked)) throw error;
  }
}

async function readPlacement(resources: Resources): Promise<Placement> {
  const { azure, record } = resources;
  const [skus, address] = await Promise.all([
    rememberedSizes(azure, record),
    natGatewayOf(record.spec) && resources.get(egressAddressOf(record.spec)),
  ]);
  const zones = regionZones(skus);
  return { zones, natSku: natSkuFor(record.spec, zones, address?.sku?.name) };
}

/** Waits for the bastion. An error blocks the operation without failing it, and `force` skips the bastion. */
export async function finishBastion(resources: Resources): Promise<void> {
  const { record } = resources;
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

export function ensureAccess(resources: Resources): Promise<void> {
  const ways = infrastructureGraph(resources.record).filter(
    ({ kind }) => kind === 'securityRules' || kind === 'virtualNetworkPeerings',
  );
  return buildNetwork(resources, ways);
}

export async function retagResources(resources: Resources, wanted: ClusterSpec): Promise<void> {
  const { record } = resources;
  const [before, after] = [azureOf(record.spec).tags, azureOf(wanted).tags];
  if (isEqual(before, after)) return;
  const nodes = (await listMachines(resources)).flatMap((machine) => nodeGraph(record, machine));
  const limit = pLimit(CONCURRENT_READS);
  await Promise.all(
    [...infrastructureGraph(record), ...(await listAvailabilitySets(resources)), ...nodes].map((resource) =>
      limit(retagResource, resources, resource, before, after),
    ),
  );
}

export async function readConditions(resources: Resources): Promise<ConditionReading[]> {
  const graph = infrastructureGraph(resources.record);
  const limit = pLimit(CONCURRENT_READS);
  const read = await Promise.all(graph.map((resource) => limit(() => resources.get(resource))));
  return infrastructureReadings(resources.record, graph, read);
}
