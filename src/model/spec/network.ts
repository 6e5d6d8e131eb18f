import { dotted, prefixLength, rangeOf } from '../common/cidr';
import { GATEWAY_POOL, isSame, MASTER_POOL } from '../common/names';
import type { Problem } from '../common/parse';
import type { ClusterSpec } from './cluster-spec';
import { flagsOf } from './kubeadm-flags';
import { FIRST_PRIORITY, NO_POD_CIDR } from './network-schema';
import type { NetworkSpec, SubnetSpec } from './network-schema';
import { azureOf } from './provider-section';

/**
 * Azure reserves the first four addresses of a subnet, and the last.
 * @see https://learn.microsoft.com/en-us/azure/virtual-network/ip-services/private-ip-addresses
 */
const RESERVED_ADDRESSES = 5;
const NODE_POD_PREFIX = 24;
const SMALL_SUBNET_PREFIX = 27;
const BASTION_PREFIX = 26;

export const MAX_ROUTES = 400;

/** The default subnets of a network that Slipway creates. */
export function addressPlan(
  networkCidr: string,
): Record<'masters' | 'gateways' | 'bastion' | 'agents', string> {
  const { first, prefix } = rangeOf(networkCidr);
  const block = (length: number, index: number): string =>
    `${dotted(first + index * 2 ** (32 - length))}/${length}`;
  return {
    masters: block(SMALL_SUBNET_PREFIX, 0),
    gateways: block(SMALL_SUBNET_PREFIX, 1),
    bastion: block(BASTION_PREFIX, 1),
    agents: block(prefix + 1, 1),
  };
}

export function subnetCapacity(cidr: string): number {
  return rangeOf(cidr).size - RESERVED_ADDRESSES;
}

export function podRangeCapacity(spec: ClusterSpec): number {
  const range = podCidrOf(spec);
  // An existing pod network may ignore the nodes' ranges.
  return range && !hasExistingPodNetwork(spec)
    ? Math.floor(2 ** (nodePodPrefix(spec) - prefixLength(range)))
    : Infinity;
}

export function podCidrOf({ network: { podCidr } }: Pick<ClusterSpec, 'network'>): string | undefined {
  return podCidr === NO_POD_CIDR ? undefined : podCidr;
}

/** The balancer or the name that the spec gives for the API. */
export function givenEndpoint({
  network,
}: Pick<ClusterSpec, 'network'>): { host: string; port: number } | undefined {
  return network.controlPlaneEndpoint || undefined;
}

/** Whether nodes know the API only by the address of the one master, as after `kubeadm init` without an endpoint. */
export function lacksEndpoint({ network }: Pick<ClusterSpec, 'network'>): boolean {
  return network.controlPlaneEndpoint === false;
}

/** Whether the pod network is one that the cluster had before Slipway, and that Slipway leaves alone. */
export function hasExistingPodNetwork({ network }: Pick<ClusterSpec, 'network'>): boolean {
  return network.podNetwork === 'existing';
}

/** The prefix length of each node's range for pods. */
export function nodePodPrefix({ kubernetes }: ClusterSpec): number {
  const flags = kubernetes ? flagsOf(kubernetes.kubeadm.clusterConfiguration, 'controllerManager') : [];
  const given = flags.findLast(({ name }) => /^node-cidr-mask-size(-ipv4)?$/.test(name));
  return Number(given?.value) || NODE_POD_PREFIX;
}

export type NetworkPolicyMode = NonNullable<NetworkSpec['policy']>;

export function policyFor({ policy, podNetwork }: NetworkSpec): NetworkPolicyMode {
  return policy ?? (podNetwork === 'addon' || podNetwork === 'existing' ? 'addon' : 'built-in');
}

/** The add-ons that carry out `network.policy`. */
export const POLICY_ADDONS = {
  'built-in': 'slipway-network-policies',
  none: 'slipway-no-network-policies',
} as const;

export function isPolicyAddon(name: string): boolean {
  return Object.values<string>(POLICY_ADDONS).includes(name);
}

/**
 * Azure requires this name for a bastion's subnet.
 * @see https://learn.microsoft.com/en-us/azure/bastion/configuration-settings#subnet
 */
export const BASTION_SUBNET = 'AzureBastionSubnet';

/** One of a spec's subnets. An existing subnet has a `name`, and one that Slipway creates has a `cidr`. */
export interface SubnetPlan extends SubnetSpec {
  key: string;
  path: Problem['path'];
  pools: string[];
}

/** Lists each subnet once, however many roles and pools use it. */
export function subnetsOf({ network, pools }: ClusterSpec): SubnetPlan[] {
  const { subnets, bastion, vnet } = network;
  const roles = {
    gateways: [GATEWAY_POOL],
    masters: [MASTER_POOL],
    agents: pools.filter(({ subnet }) => !subnet).map(({ name }) => name),
  };
  const named: SubnetPlan[] = [
    ...(['gateways', 'masters', 'agents'] as const).flatMap((key) =>
      subnets[key] ? { ...subnets[key], key, path: ['network', 'subnets', key], pools: roles[key] } : [],
    ),
    ...pools.flatMap(({ name, subnet }, index) =>
      subnet ? { ...subnet, key: `pool-${name}`, path: ['pools', index, 'subnet'], pools: [name] } : [],
    ),
  ];
  if (bastion) {
    const place = vnet ? { name: BASTION_SUBNET } : { cidr: bastion.cidr };
    named.push({ ...place, key: BASTION_SUBNET, path: ['network', 'bastion'], pools: [] });
  }
  const plans: SubnetPlan[] = [];
  for (const plan of named) {
    const shared = plans.find(({ name }) => name !== undefined && isSame(name, plan.name));
    if (shared) shared.pools = [...shared.pools, ...plan.pools];
    else plans.push(plan);
  }
  return plans;
}

export function subnetFor(spec: ClusterSpec, pool: string): SubnetPlan | undefined {
  return subnetsOf(spec).find(({ pools }) => pools.includes(pool));
}

/** Whether the subnet holds masters or agents, or may hold them later. */
export function holdsNodes({ key, pools }: SubnetPlan): boolean {
  return key === 'agents' || pools.some((pool) => pool !== GATEWAY_POOL);
}

/** Whether Slipway gives each node an Azure route for its pods. */
export function routesPods({ kubernetes, network }: ClusterSpec): boolean {
  return kubernetes !== undefined && network.podNetwork === 'routes';
}

export function tunnelsPods({ kubernetes, network }: ClusterSpec): boolean {
  return kubernetes !== undefined && network.podNetwork === 'vxlan';
}

/** Whether the pod network is Slipway's, and not an add-on. */
export function hasOwnPodNetwork(spec: ClusterSpec): boolean {
  return routesPods(spec) || tunnelsPods(spec);
}

/** Whether pods send and receive with their own addresses, which a node's NIC must then let through. */
export function forwardsPods(spec: ClusterSpec): boolean {
  return routesPods(spec) || spec.network.ipForwarding === true;
}

/** The priorities of Slipway's inbound rules for SSH, the API and pods, whether the spec needs those rules or not. */
export function ownPriorities({ network }: ClusterSpec): [number, number, number] {
  const first = network.securityGroup?.priority ?? FIRST_PRIORITY;
  return [first, first + 1, first + 2];
}

const NAME_PART = 35;

/** The name for a peering with, or a DNS link to, another network. */
export function peerName(
  record: { spec: ClusterSpec },
  peering: { name: string; resourceGroup?: string },
): string {
  const { resourceGroup = azureOf(record.spec).resourceGroup } = peering;
  const part = (name: string): string => name.slice(-NAME_PART).replace(/\W/g, '_').toLowerCase();
  return `to-${part(resourceGroup)}-${part(peering.name)}`;
}
