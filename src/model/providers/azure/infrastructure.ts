import type { ClusterRecord } from '../../cluster/record';
import { subnetsOf } from '../../spec/network';
import { azureOf } from '../../spec/provider-section';
import { idOf } from './graph';
import type { Resource } from './graph';
import { apiResources } from './network/api-balancers';
import { bastionResources } from './network/bastion';
import { natResources } from './network/nat-gateway';
import type { NatSku } from './network/nat-gateway';
import { routeTableOf, securityGroupOf, vnetOf } from './network/parts';
import { peeringResources } from './network/peerings';
import { dnsResources } from './network/private-dns';
import { ruleResources } from './network/security-rules';
import { subnetResource, withoutEndpoints } from './network/subnets';
import { ownerGroupOf } from './owner-mark';
import { ownedBy, traitTags } from './tags';

/** What must be read from Azure before a missing resource can be made. Nothing but those bodies depends on it. */
export interface Placement {
  /** All of the region's zones. */
  zones: string[];
  natSku: NatSku;
}

/** The cluster's shared Azure resources, both owned and borrowed. Each node's own are in `nodeGraph`. */
export function infrastructureGraph(
  record: ClusterRecord,
  { zones, natSku }: Placement = { zones: [], natSku: 'Standard' },
): Resource[] {
  const { spec } = record;
  const owner = ownedBy(record, traitTags(spec));
  const name = azureOf(spec).resourceGroup;
  const group: Resource = { kind: 'resourceGroups', name, body: owner, needs: [], mayBorrow: true };

  const securityGroup: Resource = { ...securityGroupOf(spec), body: owner, needs: [group] };
  const table = routeTableOf(spec);
  const attached: Resource[] = [
    securityGroup,
    ...(table ? [{ ...table, body: owner, needs: [group] }] : []),
    ...natResources(record, group, natSku),
  ];
  const rules = ruleResources(record, securityGroup);
  const addressSpace = { addressPrefixes: spec.network.cidr ? [spec.network.cidr] : [] };
  const vnet: Resource = { ...vnetOf(spec), body: { ...owner, addressSpace }, needs: [group] };
  // Subnets wait for the rules: writing a rule puts its security group in the state `Updating`, and Azure refuses
  // new references to a resource in that state.
  // https://github.com/hashicorp/terraform/issues/7153
  const subnets = subnetsOf(spec).map((plan) => subnetResource(record, plan, [vnet, ...attached, ...rules]));
  const network = [vnet, ...subnets];

  return [
    group,
    ...ownerGroupOf(record, [group]),
    ...attached,
    ...rules,
    ...network,
    ...peeringResources(record, network),
    ...apiResources(record, group, subnets, zones),
    ...dnsResources(record, group, network),
    ...bastionResources(record, group, subnets),
  ];
}

/** The graph of what to delete because the next record no longer describes it. */
export function obsoleteGraph(record: ClusterRecord, next: ClusterRecord): Resource[] {
  const keyOf = (resource: Resource): string => idOf(record, resource).toLowerCase();
  const staying = new Set(infrastructureGraph(next).map(keyOf));
  const dropped = record.spec.network.serviceEndpoints.filter(
    (service) => !next.spec.network.serviceEndpoints.includes(service),
  );
  return infrastructureGraph(record).flatMap((resource) => {
    if (!staying.has(keyOf(resource))) return resource;
    const losesEndpoints = resource.kind === 'subnets' && !resource.borrowed && dropped.length > 0;
    return losesEndpoints ? withoutEndpoints(resource, dropped) : [];
  });
}
