import type { NetworkSecurityGroup, Subnet } from '@azure/arm-network';
import type { ClusterRecord } from '../../../cluster/record';
import { passed, refused, warning, worstOf } from '../../../common/checks';
import type { Finding } from '../../../common/checks';
import { contains, ipv4Only, overlap, prefixLength } from '../../../common/cidr';
import { isSame } from '../../../common/names';
import { BASTION_SUBNET, routesPods, subnetCapacity, subnetsOf } from '../../../spec/network';
import type { SubnetPlan } from '../../../spec/network';
import { addressesNeeded, kubernetesRanges } from '../../../spec/network-rules';
import { azureOf } from '../../../spec/provider-section';
import { idOf, placeOf, titleOf } from '../graph';
import type { Ref, Tagged } from '../graph';
import { egressAddressOf } from '../network/nat-gateway';
import { natGatewayOf, routeTableOf, securityGroupOf, vnetOf } from '../network/parts';
import { peerOf } from '../network/peerings';
import { dnsZoneOf } from '../network/private-dns';
import { securityRulesOf } from '../network/security-rules';
import { linksOf, prefixesOf, subnetIn, subnetRef } from '../network/subnets';
import { tagOf, TAGS, unmarked } from '../tags';
import { ALTERNATIVES, conflicts, othersIn } from './conflicts';
import type { ExistingNetwork } from './conflicts';

const BASTION_PREFIX = 26;

const nameIn = (id = ''): string => id.slice(id.lastIndexOf('/') + 1);

/** Whether a spec is compatible with the existing network resources that it borrows. */
export function networkFit(record: ClusterRecord, found: ExistingNetwork): Finding {
  const absent = existence(record, found);
  return worstOf(
    absent.length > 0
      ? absent
      : [
          ...subnetsOf(record.spec).flatMap((plan) => subnetFit(record, plan, found)),
          ...conflicts(record, found),
          ...rangeFit(record, found),
          ...egressAddressFit(record, found),
          ...priorityFit(record, found.securityGroup),
        ],
    passed('All that the spec borrows is there, and its ranges overlap none of it.'),
  );
}

function existence(
  record: ClusterRecord,
  { vnet, securityGroup, table, zone, egressAddress, peers }: ExistingNetwork,
): Finding[] {
  const { spec } = record;
  type Entry = [ref: Ref | undefined, found: (Tagged & { location?: string }) | undefined, isLocal?: boolean];
  const entries: Entry[] = [
    [vnetOf(spec), vnet, true],
    [securityGroupOf(spec), securityGroup, true],
    [routeTableOf(spec), table, true],
    [egressAddressOf(spec), egressAddress, true],
    [dnsZoneOf(spec), zone],
    ...spec.network.peerings.map((each, index): Entry => [
      each.reverse ? peerOf(each) : undefined,
      peers[index],
    ]),
  ];
  return entries.flatMap(([ref, resource, isLocal]) => {
    if (!ref?.borrowed) return [];
    const title = titleOf({ ...ref, ...placeOf(record, ref) });
    if (!resource) return refused(`${title} does not exist.`, 'Check its name and its resourceGroup.');
    if (!isLocal) return [];
    if (!isSame(resource.location, azureOf(spec).location))
      return refused(`${title} is in ${resource.location}.`, 'Set azure.location to that.');
    const cluster = tagOf(resource, TAGS.cluster);
    return cluster
      ? refused(`${title} belongs to cluster ${cluster}, and is deleted with it.`, 'Name one that does not.')
      : [];
  });
}

function egressAddressFit(record: ClusterRecord, { egressAddress }: ExistingNetwork): Finding[] {
  const nat = natGatewayOf(record.spec);
  if (!egressAddress || !nat) return [];
  const { name, sku, natGateway, ipConfiguration } = egressAddress;
  const user = (natGateway ?? ipConfiguration)?.id;
  if (user && !isSame(user, idOf(record, nat)))
    return [refused(`The public address ${name} is in use by ${user}.`, 'Name one that is free.')];
  return sku?.name?.startsWith('Standard')
    ? []
    : [
        refused(
          `The public address ${name} has the SKU ${sku?.name}.`,
          'Name one of the SKU StandardV2 or Standard.',
        ),
      ];
}

function subnetFit(record: ClusterRecord, plan: SubnetPlan, { vnet, nodes }: ExistingNetwork): Finding[] {
  if (!vnet || !record.spec.network.vnet) return [];
  const field = plan.path.join('.');
  const ref = subnetRef(record, plan);
  const found = subnetIn(vnet, ref);
  const { cidr } = plan;
  if (cidr === undefined)
    return found
      ? existingFit(record, plan, found, othersIn(record, found, nodes))
      : [refused(`Network ${vnet.name} has no subnet ${ref.name}.`, `Make it, or correct ${field}.`)];

  const space = ipv4Only(vnet.addressSpace?.addressPrefixes);
  if (!space.some((range) => contains(range, cidr)))
    return [
      refused(
        `${field}, ${cidr}, is not inside network ${vnet.name}.`,
        `Choose a range within ${space.join(' or ')}.`,
      ),
    ];
  return (vnet.subnets ?? [])
    .filter((other) => other !== found && prefixesOf(other).some((range) => overlap(range, cidr)))
    .map((other) =>
      refused(
        `${field}, ${cidr}, overlaps subnet ${other.name}, ${prefixesOf(other).join(', ')}.`,
        'Choose a free range.',
      ),
    );
}

function existingFit(record: ClusterRecord, plan: SubnetPlan, subnet: Subnet, others: number): Finding[] {
  const { name } = subnet;
  const prefixes = prefixesOf(subnet);
  if (plan.key === BASTION_SUBNET)
    return prefixes.some((range) => prefixLength(range) <= BASTION_PREFIX)
      ? []
      : [
          refused(
            `Subnet ${name} is smaller than a /${BASTION_PREFIX}.`,
            'Widen it, or do without the bastion.',
          ),
        ];

  const [room, need] = [
    prefixes.reduce((sum, range) => sum + subnetCapacity(range), -others),
    addressesNeeded(record.spec, plan),
  ];

  const links = linksOf(record.spec, plan).flatMap(([link, target]) => {
    const { id } = subnet[link] ?? {};
    if (isSame(id, idOf(record, target))) return [];
    const has = `Subnet ${name} has ${id ? `the ${link} ${nameIn(id)}` : `no ${link}`}`;
    if (target.borrowed) return refused(`${has}, and not ${target.name}.`, 'Have its owner associate them.');
    if (id && link === 'networkSecurityGroup')
      return warning(
        `${has}, so Slipway's rules do not apply there.`,
        `Admit the cluster's traffic in it, or name it as ${ALTERNATIVES[link]}.`,
      );
    return id ? refused(`${has}.`, `To use that, set ${ALTERNATIVES[link]}.`) : [];
  });
  return [
    ...links,
    ...(subnet.delegations?.length
      ? [refused(`Subnet ${name} is delegated to a service.`, 'Name one that takes VMs.')]
      : []),
    ...(need > room
      ? [
          refused(
            `Subnet ${name} has room for ${room} of the cluster's addresses, which needs ${need}, spares included.`,
            'Name a wider one, or fewer nodes.',
          ),
        ]
      : []),
  ];
}

function rangeFit(record: ClusterRecord, { vnet, table, peers }: ExistingNetwork): Finding[] {
  const { spec } = record;
  const spaceOf = (what: string, prefixes?: string[]): { what: string; range: string }[] =>
    ipv4Only(prefixes).map((range) => ({ what, range }));
  const peered = [
    ...peers.flatMap((peer) =>
      spaceOf(`the peered network ${peer?.name}`, peer?.addressSpace?.addressPrefixes),
    ),
    ...(spec.network.vnet ? (vnet?.virtualNetworkPeerings ?? []) : []).flatMap((each) =>
      spaceOf(
        `the peered network ${nameIn(each.remoteVirtualNetwork?.id)}`,
        each.remoteAddressSpace?.addressPrefixes,
      ),
    ),
  ];
  const around = [
    ...peered,
    ...(spec.network.vnet ? spaceOf(`network ${vnet?.name}`, vnet?.addressSpace?.addressPrefixes) : []),
  ];
  const own = [
    ...kubernetesRanges(spec),
    ...(spec.network.cidr ? [{ cidr: spec.network.cidr, path: ['network', 'cidr'] }] : []),
  ];

  const tableRef = routeTableOf(spec);
  const rivals = (tableRef?.borrowed && routesPods(spec) ? (table?.routes ?? []) : []).filter(
    ({ name = '', addressPrefix }) =>
      tableRef &&
      unmarked(record, tableRef, name) === undefined &&
      ipv4Only([addressPrefix]).some((range) => contains(spec.network.podCidr, range)),
  );
  return [
    ...own.flatMap(({ cidr, path }) =>
      around
        .filter(({ range }) => overlap(cidr, range))
        .map(({ what, range }) =>
          refused(`${path.join('.')}, ${cidr}, overlaps ${what}, ${range}.`, 'Choose a free range.'),
        ),
    ),
    ...rivals.map(({ name, addressPrefix }) =>
      refused(
        `Route ${name} of table ${table?.name} leads to ${addressPrefix}, inside network.podCidr.`,
        'Choose a free range.',
      ),
    ),
  ];
}

function priorityFit(record: ClusterRecord, group?: NetworkSecurityGroup): Finding[] {
  const ref = securityGroupOf(record.spec);
  const theirs = (group?.securityRules ?? []).filter(({ name = '' }) =>
    ref.borrowed ? unmarked(record, ref, name) === undefined : !name.startsWith('slipway-'),
  );
  return securityRulesOf(record).flatMap(({ direction, priority }) =>
    theirs
      .filter((rule) => rule.direction === direction && rule.priority === priority)
      .map(({ name }) =>
        refused(
          `Rule ${name} of security group ${ref.name} has priority ${priority}.`,
          "Choose another in the spec: for Slipway's own rules, as network.securityGroup.priority.",
        ),
      ),
  );
}
