import gt from 'semver/functions/gt';
import { addressPlan, MAX_ROUTES, overlap, podRangeCapacity, subnetCapacity } from './addresses';
import { SECTIONS } from './flavor';
import type { FlavorProfile } from './flavor';
import { nodesIn } from './rollout';
import { isWithin, sizingOf } from './sizing';
import type { ClusterSpec, WrittenSpec } from './spec';
import { MAX_KUBELET_LAG, minorOf } from './versions';

interface Problem {
  path: (string | number)[];
  message: string;
}

/** kubeadm settings that follow from other fields, and that an override would set against them. */
const DERIVED_KUBEADM_FIELDS = [
  'apiVersion',
  'kind',
  'kubernetesVersion',
  'controlPlaneEndpoint',
  'certificatesDir',
];

/** Their subnet is small. */
const MAX_MASTERS = 10;

function unless(holds: unknown, message: string, ...path: Problem['path']): Problem[] {
  return holds ? [] : [{ path, message }];
}

/** What is wrong that filling in the defaults would hide. */
export function writtenProblems(spec: WrittenSpec, { sections }: FlavorProfile): Problem[] {
  const { flavor, complexity, kubernetes, gateways, masters, pools = [] } = spec;
  return [
    ...unless(kubernetes ?? !sections.includes('kubernetes'), 'is required', 'kubernetes'),
    ...SECTIONS.flatMap((section) =>
      unless(!spec[section] || sections.includes(section), `is not for flavor ${flavor}`, section),
    ),
    ...unless(
      complexity === undefined || masters.count === undefined,
      'give either complexity or masters.count, not both',
      'complexity',
    ),
    ...sizingProblems(gateways, 'gateways'),
    ...sizingProblems(masters, 'masters'),
    ...pools.flatMap((pool, index) => [
      ...sizingProblems(pool, 'pools', index),
      ...unless(
        pool.count !== undefined || (pool.size && sizingOf(pool.size).count),
        'is required',
        'pools',
        index,
        'count',
      ),
    ]),
  ];
}

/** A sizing can say what `count` and `diskGb` say too. */
function sizingProblems(
  { size, count, diskGb }: { size?: string; count?: number; diskGb?: number },
  ...path: Problem['path']
): Problem[] {
  const sizing = size === undefined ? {} : sizingOf(size);
  const message = `does not agree with the size, ${size}`;
  return [
    ...unless(count === undefined || isWithin(count, sizing.count), message, ...path, 'count'),
    ...unless(diskGb === undefined || isWithin(diskGb, sizing.disk), message, ...path, 'diskGb'),
  ];
}

/** What is wrong between the fields of a spec. */
export function specProblems(spec: ClusterSpec, profile: FlavorProfile): Problem[] {
  return [
    ...poolProblems(spec),
    ...rangeProblems(spec),
    ...countProblems(spec, profile),
    ...(profile.sections.includes('kubernetes') ? kubernetesProblems(spec) : plainHostProblems(spec)),
  ];
}

function poolProblems({ pools }: ClusterSpec): Problem[] {
  return pools.flatMap(({ name }, index) =>
    unless(
      pools.findIndex((pool) => pool.name === name) === index,
      `another pool is already named ${name}`,
      'pools',
      index,
      'name',
    ),
  );
}

export function countProblems(spec: ClusterSpec, { quorum }: FlavorProfile): Problem[] {
  const { count } = spec.masters;
  return [
    ...(quorum
      ? unless([1, 3, 5].includes(count), 'must be 1, 3 or 5', 'masters', 'count')
      : unless(count >= 1 && count <= MAX_MASTERS, `must be from 1 to ${MAX_MASTERS}`, 'masters', 'count')),
    ...capacityProblems(spec),
  ];
}

function rangeProblems({ kubernetes, network, gateways }: ClusterSpec): Problem[] {
  const pairs = [
    ['podCidr', 'cidr'],
    ['serviceCidr', 'cidr'],
    ['serviceCidr', 'podCidr'],
  ] as const;
  const problems = pairs
    .filter(([a, b]) => kubernetes && overlap(network[a], network[b]))
    .map(([a, b]) => ({
      path: ['network', a],
      message: `${network[a]} overlaps network.${b}, ${network[b]}`,
    }));
  if (network.allowedCidrs.length === 0 && (gateways.count > 0 || network.apiServer === 'public')) {
    problems.push({
      path: ['network', 'allowedCidrs'],
      message: "must hold at least the worker's public address, or nothing can reach the cluster",
    });
  }
  return problems;
}

function capacityProblems({ kubernetes, network, masters, pools }: ClusterSpec): Problem[] {
  const agents = pools.reduce(
    (sum, { count, rollout }) => sum + count + Math.min(count, nodesIn(rollout.maxSurge, count)),
    0,
  );
  const withPods = kubernetes ? agents + masters.count + 1 : 0;
  const limits = [
    { path: ['pools'], room: MAX_ROUTES, need: withPods, holder: 'an Azure route table' },
    {
      path: ['network', 'podCidr'],
      room: podRangeCapacity(network.podCidr),
      need: withPods,
      holder: network.podCidr,
    },
    {
      path: ['network', 'cidr'],
      room: subnetCapacity(addressPlan(network.cidr).agents),
      need: agents,
      holder: network.cidr,
    },
  ];
  return limits
    .filter(({ room, need }) => need > room)
    .map(({ path, room, need, holder }) => ({
      path,
      message: `${holder} has room for ${room} nodes, and the cluster needs ${need}, spares included`,
    }));
}

function kubernetesProblems({ kubernetes, pools }: ClusterSpec): Problem[] {
  if (!kubernetes) return [];
  const { version: masters, kubeadm } = kubernetes;
  return [
    ...DERIVED_KUBEADM_FIELDS.flatMap((field) =>
      unless(
        !(field in kubeadm.clusterConfiguration),
        'is set by Slipway; remove it',
        'kubernetes',
        'kubeadm',
        'clusterConfiguration',
        field,
      ),
    ),
    ...pools.flatMap(({ version = masters }, index) =>
      unless(
        !gt(version, masters) && minorOf(masters) - minorOf(version) <= MAX_KUBELET_LAG,
        `must not be newer than kubernetes.version, nor more than ${MAX_KUBELET_LAG} minors older`,
        'pools',
        index,
        'version',
      ),
    ),
  ];
}

function plainHostProblems({ flavor, network, masters, pools }: ClusterSpec): Problem[] {
  const message = `needs Kubernetes, which flavor ${flavor} does not have`;
  return [
    ...unless(network.apiServer === 'private', message, 'network', 'apiServer'),
    ...unless(masters.rollout.healthGates.length === 0, message, 'masters', 'rollout', 'healthGates'),
    ...pools.flatMap(({ version, labels, taints, rollout }, index) => [
      ...unless(version === undefined, message, 'pools', index, 'version'),
      ...unless(Object.keys(labels).length === 0, message, 'pools', index, 'labels'),
      ...unless(taints.length === 0, message, 'pools', index, 'taints'),
      ...unless(rollout.healthGates.length === 0, message, 'pools', index, 'rollout', 'healthGates'),
    ]),
  ];
}
