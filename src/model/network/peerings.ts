import type { VirtualNetworkPeering } from '@azure/arm-network';
import { linkTo } from '../graph';
import type { Ref, Resource } from '../graph';
import { entryName } from '../ownership';
import type { ClusterRecord } from '../record';
import { borrowing, vnetOf } from './parts';
import type { PeeringSpec } from './schema';

const NAME_PART = 35;

export function peerOf(peering: PeeringSpec): Ref<'virtualNetworks'> {
  return borrowing('virtualNetworks', peering);
}

/** For the entries that are about a peer. */
export function peerName(
  record: Pick<ClusterRecord, 'spec'>,
  peering: Pick<Ref, 'name' | 'resourceGroup'>,
): string {
  const { resourceGroup = record.spec.azure.resourceGroup } = peering;
  const part = (name: string): string => name.slice(-NAME_PART).replace(/\W/g, '_').toLowerCase();
  return `to-${part(resourceGroup)}-${part(peering.name)}`;
}

/** The peer's side comes first, since it must offer its gateways before ours may use them. */
export function peeringResources(record: ClusterRecord, network: Resource[]): Resource[] {
  const own = vnetOf(record.spec);
  const side = (parent: Ref, name: string, needs: Resource[], terms: VirtualNetworkPeering): Resource => ({
    kind: 'virtualNetworkPeerings',
    name: entryName(record, parent, name),
    parent,
    needs,
    body: terms,
    mend: (found) =>
      (['allowForwardedTraffic', 'allowGatewayTransit', 'useRemoteGateways'] as const).some(
        (term) => term in terms && Boolean(found[term]) !== terms[term],
      )
        ? { ...found, ...terms }
        : undefined,
  });
  return record.spec.network.peerings.flatMap((peering) => {
    const { reverse, allowForwardedTraffic, useRemoteGateways } = peering;
    const peer = peerOf(peering);
    const shared = { allowVirtualNetworkAccess: true, allowForwardedTraffic };
    const back = side(peer, `to-${record.spec.name}`, network, {
      ...shared,
      remoteVirtualNetwork: linkTo(record, own),
      allowGatewayTransit: useRemoteGateways,
    });
    const theirs = reverse ? [back] : [];
    const terms = { ...shared, remoteVirtualNetwork: linkTo(record, peer), useRemoteGateways };
    return [...theirs, side(own, peerName(record, peering), [...network, ...theirs], terms)];
  });
}
