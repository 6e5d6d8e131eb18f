import { warning } from '../common/checks';
import type { Finding } from '../common/checks';
import { contains, overlap } from '../common/cidr';
import { someOf } from '../common/errors';
import { GATEWAY_POOL, MASTER_POOL } from '../common/names';
import type { Problem } from '../common/parse';
import { repeats, unless } from '../common/schema-fields';
import { poolsOf } from './cluster-spec';
import type { ClusterSpec } from './cluster-spec';
import {
  addressPlan,
  hasExistingPodNetwork,
  holdsNodes,
  MAX_ROUTES,
  nodePodPrefix,
  ownPriorities,
  peerName,
  podRangeCapacity,
  routesPods,
  subnetCapacity,
  subnetsOf,
} from './network';
import type { SubnetPlan } from './network';
import { DEFAULT_CIDR, NO_POD_CIDR } from './network-schema';
import type { NetworkSpec } from './network-schema';
import { tagsOf } from './provider-section';
import { nodesIn } from './rollout-policy';

/**
 * Azure allows 15 tags on a private DNS zone, and Slipway uses two.
 * @see https://learn.microsoft.com/en-us/azure/azure-resource-manager/management/tag-resources#limitations
 */
const MAX_ZONE_TAGS = 13;

export function withNetworkDefaults(network: NetworkSpec): NetworkSpec {
  if (network.vnet) return network;
  const { cidr = DEFAULT_CIDR, subnets, bastion } = network;
  const plan = addressPlan(cidr);
  return {
    ...network,
    cidr,
    subnets: {
      gateways: subnets.gateways ?? { cidr: plan.gateways },
      masters: subnets.masters ?? { cidr: plan.masters },
      agents: subnets.agents ?? { cidr: plan.agents },
    },
    ...(bastion && { bastion: { ...bastion, cidr: bastion.cidr ?? plan.bastion } }),
  };
}

/** The problems that show in the spec alone. The preflight check `network` compares the spec with Azure. */
export function networkProblems(spec: ClusterSpec): Problem[] {
  const { network, gateways } = spec;
  const isExposed = gateways.count > 0 || network.apiServer === 'public';
  const { privateDnsZone: zone } = network;
  return [
    ...(network.vnet ? borrowedProblems(spec) : managedProblems(spec)),
    ...overlapProblems(spec),
    ...ruleProblems(spec),
    ...unless(
      !network.natGateway || network.egress === 'nat',
      'is not for network.egress: own',
      'network',
      'natGateway',
    ),
    ...unless(
      network.ipForwarding !== false || !routesPods(spec),
      'must be on for the default pod network. To do without, set network.podNetwork: vxlan',
      'network',
      'ipForwarding',
    ),
    ...unless(
      network.allowedCidrs.length > 0 || !isExposed,
      "is required, and must hold at least the worker's public address, or nothing can reach the cluster",
      'network',
      'allowedCidrs',
    ),
    ...unless(
      !zone?.subscriptionId || zone.resourceGroup,
      'is required with subscriptionId',
      'network',
      'privateDnsZone',
      'resourceGroup',
    ),
    ...unless(
      !zone || zone.resourceGroup || Object.keys(tagsOf(spec)).length <= MAX_ZONE_TAGS,
      `must be at most ${MAX_ZONE_TAGS} with a private DNS zone that Slipway makes, as Azure allows only 15 tags on it`,
      'azure',
      'tags',
    ),
  ];
}

function managedProblems(spec: ClusterSpec): Problem[] {
  const { cidr: whole = DEFAULT_CIDR, peerings } = spec.network;
  return [
    ...subnetsOf(spec).flatMap(({ name, cidr, path }) => [
      ...unless(name === undefined, 'names a subnet that exists, which needs network.vnet', ...path),
      ...unless(
        cidr === undefined || contains(whole, cidr),
        `${cidr} is not inside network.cidr, ${whole}`,
        ...path,
      ),
    ]),
    ...repeats(
      peerings,
      (peering) => peerName({ spec }, peering),
      ({ name }, index) => ({
        path: ['network', 'peerings', index],
        message: `another peering is to ${name}`,
      }),
    ),
  ];
}

function borrowedProblems(spec: ClusterSpec): Problem[] {
  const { cidr, subnets, peerings, bastion, serviceEndpoints } = spec.network;
  const needed = ['masters', 'agents', ...(spec.gateways.count > 0 ? (['gateways'] as const) : [])] as const;
  return [
    ...unless(cidr === undefined, 'give either network.cidr or network.vnet, not both', 'network', 'cidr'),
    ...needed.flatMap((key) =>
      unless(subnets[key], 'is required with network.vnet', 'network', 'subnets', key),
    ),
    ...unless(peerings.length === 0, 'are for the owner of network.vnet to make', 'network', 'peerings'),
    ...unless(
      bastion?.cidr === undefined,
      'is not for network.vnet, which must have a subnet AzureBastionSubnet already',
      'network',
      'bastion',
      'cidr',
    ),
    ...unless(
      serviceEndpoints.length === 0 || subnetsOf(spec).some((plan) => plan.cidr && holdsNodes(plan)),
      'go only on the subnets that Slipway makes, and it makes none for masters or agents',
      'network',
      'serviceEndpoints',
    ),
  ];
}

/** The pod and Service ranges. Nothing else that a node can reach may use them. */
export function kubernetesRanges({
  kubernetes,
  network,
}: Pick<ClusterSpec, 'kubernetes' | 'network'>): { cidr: string; path: Problem['path'] }[] {
  const fields = kubernetes ? (['podCidr', 'serviceCidr'] as const) : [];
  return fields.flatMap((field) =>
    network[field] === NO_POD_CIDR ? [] : { cidr: network[field], path: ['network', field] },
  );
}

export function overlapProblems(spec: ClusterSpec): Problem[] {
  // A running cluster cannot choose other ranges.
  if (hasExistingPodNetwork(spec)) return [];
  const subnets = subnetsOf(spec).flatMap(({ cidr, path }) => (cidr ? { cidr, path } : []));
  const { cidr: whole } = spec.network;
  const among = (ranges: typeof subnets): Problem[] =>
    ranges.flatMap(({ cidr, path }, index) =>
      ranges
        .slice(0, index)
        .filter((other) => overlap(cidr, other.cidr))
        .map((other) => ({ path, message: `${cidr} overlaps ${other.path.join('.')}, ${other.cidr}` })),
    );
  return whole === undefined
    ? among([...subnets, ...kubernetesRanges(spec)])
    : [...among(subnets), ...among([{ cidr: whole, path: ['network', 'cidr'] }, ...kubernetesRanges(spec)])];
}

function ruleProblems(spec: ClusterSpec): Problem[] {
  const { securityRules: rules, securityGroup } = spec.network;
  const taken = ownPriorities(spec);
  const at = (index: number, field: string): Problem['path'] => ['network', 'securityRules', index, field];
  return [
    ...repeats(
      rules,
      ({ direction, priority }) => `${direction} ${priority}`,
      ({ priority }, index) => ({ path: at(index, 'priority'), message: `another rule has ${priority}` }),
    ),
    ...rules.flatMap(({ direction, priority, sources, destinations = ['*'] }, index) => {
      const ours = direction === 'Inbound' ? 'destinations' : 'sources';
      return [
        ...unless(
          direction === 'Outbound' || !taken.includes(priority),
          `Slipway's own rules have ${taken.join(', ')}`,
          ...at(index, 'priority'),
        ),
        ...unless(
          !securityGroup || { sources, destinations }[ours].every((party) => /^\d/.test(party)),
          "must be the cluster's own ranges, since network.securityGroup may guard others too",
          ...at(index, ours),
        ),
      ];
    }),
  ];
}

/** The most VMs that these pools have at one time. */
function peakOf(spec: ClusterSpec, isCounted: (pool: string) => boolean): number {
  return poolsOf(spec)
    .filter(({ name }) => isCounted(name))
    .reduce((sum, { role, count, rollout }) => {
      const spares = role === 'agent' ? nodesIn(rollout.maxSurge, count) : 1;
      return sum + count + Math.min(count, spares);
    }, 0);
}

/** How many addresses a subnet needs, including spares and the API's load balancer. */
export function addressesNeeded(spec: ClusterSpec, { pools }: SubnetPlan): number {
  const balancers = Number(spec.kubernetes !== undefined && pools.includes(MASTER_POOL));
  return balancers + peakOf(spec, (pool) => pools.includes(pool));
}

export function capacityProblems(spec: ClusterSpec): Problem[] {
  const { podCidr } = spec.network;
  const withPods = spec.kubernetes ? peakOf(spec, (pool) => pool !== GATEWAY_POOL) : 0;
  const limits = [
    {
      path: ['pools'],
      room: MAX_ROUTES,
      need: routesPods(spec) ? withPods : 0,
      holder: 'an Azure route table',
    },
    {
      path: ['network', 'podCidr'],
      room: podRangeCapacity(spec),
      need: withPods,
      holder: `${podCidr}, with a /${nodePodPrefix(spec)} for each,`,
    },
    ...subnetsOf(spec).flatMap((plan) =>
      plan.cidr
        ? {
            path: plan.path,
            room: subnetCapacity(plan.cidr),
            need: addressesNeeded(spec, plan),
            holder: plan.cidr,
          }
        : [],
    ),
  ];
  return limits
    .filter(({ room, need }) => need > room)
    .map(({ path, room, need, holder }) => ({
      path,
      message: `${holder} has room for ${room} nodes, and the cluster needs ${need}, spares included`,
    }));
}

/** @see https://www.rfc-editor.org/rfc/rfc5737 */
const FOR_DOCUMENTATION = ['192.0.2.0/24', '198.51.100.0/24', '203.0.113.0/24'];

/** Warns of a spec that admits only an example's addresses, from which nobody can connect. */
export function placeholderWarning({ network, gateways }: ClusterSpec): Finding | undefined {
  const { allowedCidrs, apiServer } = network;
  const isExample = (range: string): boolean => FOR_DOCUMENTATION.some((example) => contains(example, range));
  return (gateways.count > 0 || apiServer === 'public') && allowedCidrs.every(isExample)
    ? warning(
        `network.allowedCidrs has only ${someOf(allowedCidrs)}, which is for examples. On Azure, nobody could reach the cluster.`,
        "Put the worker's public address there, as ADDRESS/32.",
      )
    : undefined;
}
