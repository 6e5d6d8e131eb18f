import type { ClusterRecord } from '../../../cluster/record';
import { isSame } from '../../../common/names';
import type { ClusterSpec } from '../../../spec/cluster-spec';
import { azureOf } from '../../../spec/provider-section';
import { linkTo } from '../graph';
import type { Ref, Resource } from '../graph';
import { ownedBy } from '../tags';
import { borrowing, natGatewayOf, partOf, publicAddress } from './parts';

export type NatSku = 'Standard' | 'StandardV2';

/**
 * The regions that lacked StandardV2 in July 2026.
 * @see https://learn.microsoft.com/en-us/azure/nat-gateway/nat-sku
 */
const WITHOUT_V2 = [
  'canadaeast',
  'indonesiacentral',
  'israelnorthwest',
  'qatarcentral',
  'swedensouth',
  'westindia',
];

export function egressAddressOf(spec: ClusterSpec): Ref<'publicIPAddresses'> {
  const given = spec.network.natGateway?.address;
  return given ? borrowing('publicIPAddresses', given) : partOf(spec, 'publicIPAddresses', 'nat-ip');
}

/**
 * StandardV2 spans the zones, and Standard is in one. A gateway must have the SKU of its address, which can never
 * change, so an address that exists decides.
 */
export function natSkuFor(spec: ClusterSpec, zones: string[], addressSku?: string): NatSku {
  if (addressSku) return isSame(addressSku, 'StandardV2') ? 'StandardV2' : 'Standard';
  const spansZones = zones.length > 0 && !WITHOUT_V2.includes(azureOf(spec).location);
  return spec.network.natGateway?.sku ?? (spansZones ? 'StandardV2' : 'Standard');
}

export function natResources(record: ClusterRecord, group: Resource, sku: NatSku): Resource[] {
  const nat = natGatewayOf(record.spec);
  if (!nat) return [];
  const owner = ownedBy(record);
  const address = publicAddress(egressAddressOf(record.spec), owner, [group], sku);
  const body = { ...owner, sku: { name: sku }, publicIpAddresses: [linkTo(record, address)] };
  return [address, { ...nat, body, needs: [address] }];
}
