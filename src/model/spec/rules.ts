import gt from 'semver/functions/gt';
import type { Problem } from '../common/parse';
import { repeats, unless } from '../common/schema-fields';
import { MAX_KUBELET_LAG, minorOf } from '../common/versions';
import { withEachPool } from './cluster-spec';
import type { ClusterSpec } from './cluster-spec';
import { SECTIONS } from './flavor-profile';
import type { FlavorProfile } from './flavor-profile';
import { hostProblems } from './host-rules';
import { hasInventory } from './inventory';
import { isPolicyAddon } from './network';
import { capacityProblems, networkProblems, overlapProblems } from './network-rules';
import { CLOUD_ADDONS, imageOf } from './provider-section';
import { isInPlace } from './rollout-policy';
import { MAX_NODES } from './schema';
import type { WrittenSpec } from './schema';
import { isWithin, sizingOf } from './sizing';

/** kubeadm settings that Slipway derives from other fields, and that an override could contradict. */
const DERIVED_KUBEADM_FIELDS = [
  'apiVersion',
  'kind',
  'kubernetesVersion',
  'controlPlaneEndpoint',
  'certificatesDir',
];

/** Limited, because the masters' subnet is small. */
const MAX_MASTERS = 10;

/** The problems that filling in the defaults would hide. */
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
    ...sizingProblems({ ...gateways, count: gateways.count ?? 1 }, 'gateways'),
    ...sizingProblems(masters, 'masters'),
    ...pools.flatMap((pool, index) => [
      ...sizingProblems(pool, 'pools', index),
      ...unless(
        pool.count !== undefined ||
          pool.hosts ||
          pool.autoscaling ||
          (pool.size && sizingOf(pool.size).count),
        'is required',
        'pools',
        index,
        'count',
      ),
    ]),
  ];
}

/** A sizing can also give a count and a disk size, which must agree with `count` and `diskGb`. */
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

/** The problems that involve more than one field of a spec. */
export function specProblems(spec: ClusterSpec, profile: FlavorProfile): Problem[] {
  return [
    ...poolProblems(spec),
    ...(hasInventory(spec) ? overlapProblems(spec) : networkProblems(spec)),
    ...hostProblems(spec),
    ...countProblems(
      withEachPool(spec, ({ count, autoscaling }) => ({ count: autoscaling?.max ?? count })),
      profile,
    ),
    ...upkeepProblems(spec),
    ...(profile.sections.includes('kubernetes') ? kubernetesProblems(spec) : plainHostProblems(spec)),
  ];
}

function upkeepProblems(spec: ClusterSpec): Problem[] {
  const { kubernetes, flavor, pools, autoUpgrade } = spec;
  const needsKubernetes = `needs Kubernetes, which flavor ${flavor} does not have`;
  const followsImages = !hasInventory(spec) && imageOf(spec).version === 'latest';
  return [
    ...pools.flatMap(({ autoscaling, hosts }, index) => [
      ...unless(!autoscaling || kubernetes, needsKubernetes, 'pools', index, 'autoscaling'),
      ...unless(
        !autoscaling || !hosts,
        'needs a provider that makes machines',
        'pools',
        index,
        'autoscaling',
      ),
    ]),
    ...unless(
      kubernetes ?? (autoUpgrade?.kubernetes ?? 'none') === 'none',
      needsKubernetes,
      'autoUpgrade',
      'kubernetes',
    ),
    ...unless(
      autoUpgrade?.os !== 'image' || followsImages,
      'can be image only for VMs whose image has the version latest. Choose packages, or unpin the image',
      'autoUpgrade',
      'os',
    ),
  ];
}

function poolProblems({ pools }: ClusterSpec): Problem[] {
  return repeats(
    pools,
    ({ name }) => name,
    ({ name }, index) => ({
      path: ['pools', index, 'name'],
      message: `another pool is already named ${name}`,
    }),
  );
}

export function countProblems(spec: ClusterSpec, { quorum }: FlavorProfile): Problem[] {
  const { count, hosts } = spec.masters;
  const [must, field] = hosts ? ['must list', 'hosts'] : ['must be', 'count'];
  const nodes = spec.pools.reduce((sum, pool) => sum + pool.count, count);
  return [
    ...unless(nodes <= MAX_NODES, `make ${nodes} nodes, which is over the limit of ${MAX_NODES}`, 'pools'),
    ...(quorum
      ? unless([1, 3, 5].includes(count), `${must} 1, 3 or 5`, 'masters', field)
      : unless(count >= 1 && count <= MAX_MASTERS, `${must} from 1 to ${MAX_MASTERS}`, 'masters', field)),
    ...capacityProblems(spec),
  ];
}

function kubernetesProblems(spec: ClusterSpec): Problem[] {
  const { kubernetes, pools } = spec;
  if (!kubernetes) return [];
  const { version: masters, kubeadm } = kubernetes;
  return [
    ...addonProblems(spec),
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

function plainHostProblems({
  flavor,
  network,
  addons,
  cloudProvider,
  masters,
  pools,
}: ClusterSpec): Problem[] {
  const message = `needs Kubernetes, which flavor ${flavor} does not have`;
  return [
    ...unless(network.apiServer === 'private', message, 'network', 'apiServer'),
    ...unless((network.podNetwork ?? 'routes') === 'routes', message, 'network', 'podNetwork'),
    ...unless(!network.policy, message, 'network', 'policy'),
    ...unless(!network.privateDnsZone, message, 'network', 'privateDnsZone'),
    ...unless(!network.controlPlaneEndpoint, message, 'network', 'controlPlaneEndpoint'),
    ...unless(network.ipForwarding === undefined, message, 'network', 'ipForwarding'),
    ...unless(masters.etcdDiskGb === undefined, message, 'masters', 'etcdDiskGb'),
    ...unless(addons.length === 0, message, 'addons'),
    ...unless(!cloudProvider, message, 'cloudProvider'),
    ...unless(masters.rollout.healthGates.length === 0, message, 'masters', 'rollout', 'healthGates'),
    ...unless(!isInPlace(masters.rollout), message, 'masters', 'rollout', 'strategy'),
    ...pools.flatMap(({ version, labels, taints, rollout }, index) => [
      ...unless(!isInPlace(rollout), message, 'pools', index, 'rollout', 'strategy'),
      ...unless(version === undefined, message, 'pools', index, 'version'),
      ...unless(Object.keys(labels).length === 0, message, 'pools', index, 'labels'),
      ...unless(taints.length === 0, message, 'pools', index, 'taints'),
      ...unless(rollout.healthGates.length === 0, message, 'pools', index, 'rollout', 'healthGates'),
    ]),
  ];
}

export function addonProblems({ addons, azure, cloudProvider, network }: ClusterSpec): Problem[] {
  const reserved: string[] = azure?.identity ? Object.values(CLOUD_ADDONS) : [];
  return [
    ...repeats(
      addons,
      ({ name }) => name,
      ({ name }, index) => ({ path: ['addons', index, 'name'], message: `another add-on is named ${name}` }),
    ),
    ...addons.flatMap(({ name, early }, index) => [
      ...unless(
        !reserved.includes(name),
        'is installed by Slipway; see cloudProvider',
        'addons',
        index,
        'name',
      ),
      ...unless(!isPolicyAddon(name), 'is installed by Slipway; see network.policy', 'addons', index, 'name'),
      ...unless(
        !early || addons[index - 1]?.early !== false,
        'early add-ons must be listed first',
        'addons',
        index,
        'early',
      ),
    ]),
    ...unless(
      network.podNetwork !== 'addon' || addons.some(({ early }) => early),
      'is addon, so an add-on with early: true must bring the pod network',
      'network',
      'podNetwork',
    ),
    ...unless(!cloudProvider || azure?.identity, 'needs azure.identity', 'cloudProvider'),
  ];
}
