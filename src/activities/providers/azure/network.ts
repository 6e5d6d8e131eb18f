import { knownApiAddress } from '../../../model/cluster/api-endpoint';
import type { Amendment } from '../../../model/cluster/record';
import { Blocked } from '../../../model/common/errors';
import { isSame } from '../../../model/common/names';
import { closed } from '../../../model/common/obstacle';
import type { Resource } from '../../../model/providers/azure/graph';
import {
  apiBackendPools,
  internalBalancerOf,
  publicApiAddressOf,
} from '../../../model/providers/azure/network/api-balancers';
import { isServicePool, withBackendPools } from '../../../model/providers/azure/network/backend-pools';
import { egressAddressOf } from '../../../model/providers/azure/network/nat-gateway';
import { routeTableOf, securityGroupOf, vnetOf } from '../../../model/providers/azure/network/parts';
import { peerOf } from '../../../model/providers/azure/network/peerings';
import { formerHoldersOf, podRoute } from '../../../model/providers/azure/network/pod-routes';
import { dnsZoneOf } from '../../../model/providers/azure/network/private-dns';
import { borrowedRangesOf } from '../../../model/providers/azure/network/subnets';
import { nicOf } from '../../../model/providers/azure/node-graph';
import { conflicts } from '../../../model/providers/azure/preflight/conflicts';
import type { ExistingNetwork } from '../../../model/providers/azure/preflight/conflicts';
import { listMachines } from './machines';
import type { Resources } from './resources';

/** Reconciles these network resources. A conflict with the existing network blocks, and cannot be overridden. */
export async function buildNetwork(resources: Resources, graph: Resource[]): Promise<void> {
  const { record } = resources;
  if (record.spec.network.vnet ?? record.spec.network.securityGroup) {
    const [conflict] = conflicts(record, await readExistingNetwork(resources));
    if (conflict) throw new Blocked(closed(conflict.evidence, conflict.remedy ?? ''));
  }
  // A peering is Disconnected once its other side is deleted, and must then be deleted and recreated.
  // https://learn.microsoft.com/troubleshoot/azure/virtual-network/virtual-network-troubleshoot-peering-issues
  for (const side of graph.filter((each) => each.kind === 'virtualNetworkPeerings'))
    if ((await resources.get(side))?.peeringState === 'Disconnected') await resources.delete([side]);
  await resources.create(graph);
}

export async function readRanges(resources: Resources): Promise<Amendment> {
  const { record } = resources;
  const vnet = record.spec.network.vnet && (await resources.get(vnetOf(record.spec)));
  return vnet ? { borrowedRanges: borrowedRangesOf(record, vnet) } : {};
}

/** Reads the API addresses that Azure allocates. */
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

/** Reads the existing network resources that the spec describes or refers to. */
export async function readExistingNetwork(resources: Resources): Promise<ExistingNetwork> {
  const { spec } = resources.record;
  const [tableRef, zoneRef] = [routeTableOf(spec), dnsZoneOf(spec)];
  const [egressAddress, vnet, securityGroup, table, zone, peers, machines] = await Promise.all([
    spec.network.natGateway?.address && resources.get(egressAddressOf(spec)),
    resources.get(vnetOf(spec)),
    resources.get(securityGroupOf(spec)),
    tableRef && resources.get(tableRef),
    zoneRef && resources.get(zoneRef),
    // Read a peer only if Slipway creates its side of the peering. Otherwise the worker may lack permission.
    Promise.all(
      spec.network.peerings.map(async (peering) =>
        peering.reverse ? resources.get(peerOf(peering)) : undefined,
      ),
    ),
    spec.network.vnet && listMachines(resources),
  ]);
  return {
    vnet,
    securityGroup,
    table,
    zone,
    egressAddress,
    peers,
    nodes: machines?.map(({ name }) => name) ?? [],
  };
}

export async function addPodRoute(
  resources: Resources,
  node: string,
  to: { podCidr: string; address: string },
): Promise<void> {
  const { record } = resources;
  const table = routeTableOf(record.spec);
  const former = formerHoldersOf(record, table && (await resources.get(table)), node, to.podCidr);
  await resources.delete(former.flatMap((name) => podRoute(record, name)));
  await resources.create(podRoute(record, node, to));
}

/**
 * Adds a master to the API load balancers' backend pools, or removes it. Pools that others added are kept. A NIC can
 * be behind only one balancer of each type, so a master that the cloud controller has taken for Services leaves those.
 */
export async function setServing(resources: Resources, master: string, serving: boolean): Promise<void> {
  const { record } = resources;
  const ours = apiBackendPools(record);
  await resources.update(nicOf(master), (nic) =>
    withBackendPools(nic, (pools) => {
      const others = pools.filter(({ id }) => !ours.some((pool) => isSame(pool.id, id)));
      return serving ? [...others.filter((pool) => !isServicePool(record, pool)), ...ours] : others;
    }),
  );
}
