import { Blocked } from '../../model/errors';
import { closed } from '../../model/gate';
import type { Resource } from '../../model/graph';
import { internalBalancerOf, knownApiAddress, publicApiAddressOf } from '../../model/network/api-endpoint';
import { routeTableOf, securityGroupOf, vnetOf } from '../../model/network/parts';
import { peerOf } from '../../model/network/peerings';
import { dnsZoneOf } from '../../model/network/private-dns';
import { borrowedRangesOf } from '../../model/network/subnets';
import { intrusions } from '../../model/preflight/intrusions';
import type { Surroundings } from '../../model/preflight/network';
import type { Amendment } from '../../model/record';
import { listMachines } from './machines';
import type { Resources } from './resources';

/** Makes and mends these parts of the network, unless that would affect others. No flag or signal overrides that. */
export async function buildNetwork(resources: Resources, graph: Resource[]): Promise<void> {
  const { record } = resources;
  if (record.spec.network.vnet ?? record.spec.network.securityGroup) {
    const [intrusion] = intrusions(record, await readSurroundings(resources));
    if (intrusion) throw new Blocked(closed(intrusion.evidence, intrusion.remedy ?? ''));
  }
  // Once one side of a peering has been deleted, the other can only be made again.
  for (const side of graph.filter((each) => each.kind === 'virtualNetworkPeerings'))
    if ((await resources.get(side))?.peeringState === 'Disconnected') await resources.delete([side]);
  await resources.create(graph);
}

export async function readRanges(resources: Resources): Promise<Amendment> {
  const { record } = resources;
  const vnet = record.spec.network.vnet && (await resources.get(vnetOf(record.spec)));
  return vnet ? { borrowedRanges: borrowedRangesOf(record, vnet) } : {};
}

/** Those of the API that Azure picks. */
export async function readAddresses(resources: Resources): Promise<Amendment> {
  const { record } = resources;
  const { spec } = record;
  const given = (address?: string): string => {
    if (!address) throw new Error("The API's address has not been allocated yet.");
    return address;
  };
  const amendment: Amendment = {};
  if (spec.network.apiServer === 'public')
    amendment.publicApiAddress = given((await resources.get(publicApiAddressOf(spec)))?.ipAddress);
  if (spec.kubernetes && !knownApiAddress(record)) {
    const balancer = await resources.get(internalBalancerOf(spec));
    amendment.privateApiAddress = given(balancer?.frontendIPConfigurations?.[0]?.privateIPAddress);
  }
  return amendment;
}

/** What is in Azure of the network that a spec describes, and around it. */
export async function readSurroundings(resources: Resources): Promise<Surroundings> {
  const { spec } = resources.record;
  const [tableRef, zoneRef] = [routeTableOf(spec), dnsZoneOf(spec)];
  const [vnet, securityGroup, table, zone, peers, machines] = await Promise.all([
    resources.get(vnetOf(spec)),
    resources.get(securityGroupOf(spec)),
    tableRef && resources.get(tableRef),
    zoneRef && resources.get(zoneRef),
    // Whoever makes the peer's side of a peering may not let the worker read that network.
    Promise.all(
      spec.network.peerings.map(async (peering) =>
        peering.reverse ? resources.get(peerOf(peering)) : undefined,
      ),
    ),
    spec.network.vnet && listMachines(resources),
  ]);
  return { vnet, securityGroup, table, zone, peers, nodes: machines?.map(({ name }) => name) ?? [] };
}
