import { addressPlan, MAX_ROUTES, overlap, podRangeCapacity, subnetCapacity } from './addresses';
import { nodesIn } from './rollout';
import type { ClusterSpec } from './spec';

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

/** What is wrong between the fields of a spec. */
export function specProblems(spec: ClusterSpec): Problem[] {
  return [...poolProblems(spec), ...rangeProblems(spec), ...capacityProblems(spec), ...kubeadmProblems(spec)];
}

function poolProblems({ pools }: ClusterSpec): Problem[] {
  return pools.flatMap(({ name }, index) =>
    pools.findIndex((pool) => pool.name === name) < index
      ? [{ path: ['pools', index, 'name'], message: `another pool is already named ${name}` }]
      : [],
  );
}

function rangeProblems({ network, gateways }: ClusterSpec): Problem[] {
  const pairs = [
    ['podCidr', 'cidr'],
    ['serviceCidr', 'cidr'],
    ['serviceCidr', 'podCidr'],
  ] as const;
  const problems = pairs
    .filter(([a, b]) => overlap(network[a], network[b]))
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

function capacityProblems({ network, masters, pools }: ClusterSpec): Problem[] {
  const agents = pools.reduce(
    (sum, { count, rollout }) => sum + count + Math.min(count, nodesIn(rollout.maxSurge, count)),
    0,
  );
  const nodes = agents + masters.count + 1;
  const limits = [
    { path: ['pools'], room: MAX_ROUTES, need: nodes, holder: 'an Azure route table' },
    {
      path: ['network', 'podCidr'],
      room: podRangeCapacity(network.podCidr),
      need: nodes,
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

function kubeadmProblems({ kubernetes }: ClusterSpec): Problem[] {
  return DERIVED_KUBEADM_FIELDS.filter((field) => field in kubernetes.kubeadm.clusterConfiguration).map(
    (field) => ({
      path: ['kubernetes', 'kubeadm', 'clusterConfiguration', field],
      message: 'is set by Slipway; remove it',
    }),
  );
}
