import type { NetworkSecurityGroup, VirtualNetwork } from '@azure/arm-network';
import type { GenericResourceExpanded } from '@azure/arm-resources';
import type { Machine } from '../../cluster/node';
import type { ClusterRecord } from '../../cluster/record';
import { contains } from '../../common/cidr';
import { SlipwayError, someOf } from '../../common/errors';
import { isSame } from '../../common/names';
import type { ClusterSpec } from '../../spec/cluster-spec';
import { subnetFor } from '../../spec/network';
import { azureOf } from '../../spec/provider-section';
import { idOf } from './graph';
import type { Ref } from './graph';
import { infrastructureGraph } from './infrastructure';
import { publicApiAddressOf } from './network/api-balancers';
import { partOf, securityGroupOf, vnetOf } from './network/parts';
import { prefixesOf, subnetIn, subnetRef } from './network/subnets';
import { isOwned, tagOf, TAGS, traitTags, unmarked } from './tags';

/** Finds the ID of the named cluster in the tags of the resources in its resource group. */
export function idToAdopt(spec: ClusterSpec, listed: GenericResourceExpanded[]): string {
  const { name } = spec;
  const [id] = listed.flatMap(
    (each) => (tagOf(each, TAGS.cluster) === name && tagOf(each, TAGS.clusterId)) || [],
  );
  if (id !== undefined) return id;
  throw new SlipwayError(
    'ClusterNotFound',
    `Resource group ${azureOf(spec).resourceGroup} holds nothing that Slipway made for a cluster ${name}. Check name, azure.resourceGroup and azure.subscriptionId.`,
  );
}

const TRAITS = {
  [TAGS.flavor]: 'flavor',
  [TAGS.podCidr]: 'network.podCidr',
  [TAGS.serviceCidr]: 'network.serviceCidr',
  [TAGS.podNetwork]: 'network.podNetwork',
  [TAGS.endpoint]: 'network.controlPlaneEndpoint',
  [TAGS.vnet]: 'network.vnet',
  [TAGS.routeTable]: 'network.routeTable',
  [TAGS.securityGroup]: 'network.securityGroup',
  [TAGS.dnsZone]: 'network.privateDnsZone',
  [TAGS.egressAddress]: 'network.natGateway.address',
};

interface Findings {
  listed: GenericResourceExpanded[];
  vnet?: VirtualNetwork;
  securityGroup?: NetworkSecurityGroup;
  machines: Machine[];
}

/**
 * Refuses a spec whose immutable fields differ from what Azure shows. Also refuses one that omits some of the
 * cluster's resources, because a delete finds only what the spec describes.
 */
export function assertDescribed(record: ClusterRecord, found: Findings): void {
  const { listed, vnet, machines } = found;
  const { spec } = record;
  const { network } = spec;
  const own = listed.filter((each) => isOwned(record, each));
  const has = (ref: Ref): boolean => own.some(({ id }) => isSame(id, idOf(record, ref)));
  const tagged = own.find((each) => tagOf(each, TAGS.flavor)) ?? {};
  const masters = own.filter(
    (each) =>
      tagOf(each, TAGS.role) === 'master' &&
      tagOf(each, TAGS.templateId) &&
      /machines$/i.test(each.type ?? ''),
  );
  // While the identity is being added, only the new masters have it.
  const node = masters.find(({ identity }) => identity?.userAssignedIdentities) ?? masters[0];
  const azure = azureOf(spec);
  const facts: [field: string, written?: string, found?: string][] = [
    ...Object.entries(TRAITS).map(([tag, field]): (typeof facts)[number] => [
      field,
      traitTags(spec)[tag],
      tagOf(tagged, tag),
    ]),
    ['azure.location', azure.location, tagged.location],
    [
      'azure.identity',
      azure.identity,
      node
        ? Object.keys(node.identity?.userAssignedIdentities ?? {}).find((id) =>
            isSame(id, azure.identity ?? id),
          )
        : azure.identity,
    ],
    ['network.cidr', network.cidr, network.cidr && vnet?.addressSpace?.addressPrefixes?.[0]],
    ['network.apiServer', network.apiServer, has(publicApiAddressOf(spec)) ? 'public' : 'private'],
    ['network.egress', network.egress, has(partOf(spec, 'natGateways', 'nat')) ? 'nat' : 'own'],
  ];
  const wrong = [
    ...facts.flatMap(([field, written = 'absent', found = 'absent']) =>
      isSame(written, found) ? [] : `${field} is ${found}, not ${written}`,
    ),
    ...machines.flatMap((machine) => misplacement(record, machine, vnet)).slice(0, 1),
  ];
  const extra = undescribed(record, found);
  if (wrong.length === 0 && extra.length > 0) wrong.push(`network also has ${someOf(extra)}`);
  if (wrong.length === 0) return;
  throw new SlipwayError(
    'InvalidInput',
    `The spec does not describe cluster ${spec.name}, whose ${wrong.join('; ')}. Correct the spec.`,
  );
}

function misplacement(
  record: ClusterRecord,
  { name, pool, address }: Machine,
  vnet?: VirtualNetwork,
): string[] {
  const ref = subnetRef(
    record,
    subnetFor(record.spec, pool) ?? { ...record.spec.network.subnets.agents, key: 'agents' },
  );
  const { cidr } = subnetFor(record.spec, pool) ?? {};
  const ranges = prefixesOf(subnetIn(vnet, ref)).filter((range) => range === (cidr ?? range));
  return !address || ranges.some((range) => contains(range, address))
    ? []
    : [`node ${name} is not in the subnet that it gives pool ${pool}`];
}

/** The cluster's own resources and child resources that its spec would not create. */
function undescribed(record: ClusterRecord, { listed, vnet, securityGroup }: Findings): string[] {
  const described = new Set(
    infrastructureGraph(record).map((resource) => idOf(record, resource).toLowerCase()),
  );
  const entries = (parent: Ref, own: RegExp, all: { id?: string; name?: string }[] = []): typeof all =>
    all.filter(({ name = '' }) =>
      parent.borrowed ? unmarked(record, parent, name) !== undefined : own.test(name),
    );
  return [
    ...listed.filter((each) => isOwned(record, each) && !tagOf(each, TAGS.pool)),
    ...entries(vnetOf(record.spec), /^pool-/, vnet?.subnets),
    ...entries(vnetOf(record.spec), /^to-\w+-\w+$/, vnet?.virtualNetworkPeerings),
    ...entries(securityGroupOf(record.spec), /^slipway-/, securityGroup?.securityRules),
  ].flatMap(({ id = '' }) => (described.has(id.toLowerCase()) ? [] : id.split('/').slice(-2).join('/')));
}
