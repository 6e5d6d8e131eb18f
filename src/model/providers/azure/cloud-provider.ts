import type { HostFile } from '../../cluster/host-files';
import type { NodeRef } from '../../cluster/node';
import { poolRecord } from '../../cluster/record';
import type { ClusterRecord } from '../../cluster/record';
import { mergedDeeply } from '../../common/merge';
import { minorOf } from '../../common/versions';
import { STARTUP_TAINT, UNINITIALISED, ZONE_LABEL } from '../../kubernetes/nodes';
import type { Addon } from '../../spec/addons-schema';
import type { ClusterSpec } from '../../spec/cluster-spec';
import { azureOf, CLOUD_ADDONS, hasCloudProvider } from '../../spec/provider-section';
import { placeOf } from './graph';
import { securityGroupOf, vnetOf } from './network/parts';
import { subnetRef } from './network/subnets';
import { cloudName, TAGS } from './tags';

const CLOUD_CONFIG_PATH = '/etc/kubernetes/azure.json';

export const CLOUD_NAMES = {
  controllerPods: 'component=cloud-controller-manager',
  internalBalancerAnnotations: { 'service.beta.kubernetes.io/azure-load-balancer-internal': 'true' },
  storageClass: 'azure-disk',
};

const REPOSITORIES = {
  controller: 'https://raw.githubusercontent.com/kubernetes-sigs/cloud-provider-azure/master/helm/repo',
  diskDriver: 'https://raw.githubusercontent.com/kubernetes-sigs/azuredisk-csi-driver/master/charts',
};

/**
 * The cloud controller must run before the first master is Ready or initialised. It does not tolerate a cordon, or it
 * would return to a master that is being drained.
 */
const CONTROLLER_TOLERATES = [
  'node-role.kubernetes.io/control-plane',
  'node.kubernetes.io/not-ready',
  'node.kubernetes.io/network-unavailable',
  UNINITIALISED,
  STARTUP_TAINT.key,
];

const CLOUDS = new Map([
  ['management.usgovcloudapi.net', 'AzureUSGovernment'],
  ['management.chinacloudapi.cn', 'AzureChinaCloud'],
]);

/** The charts' versions, by the minor of Kubernetes. A newer minor takes the last row. */
const CHARTS = [
  { minor: 31, controller: '1.31.1', diskDriver: '1.31.12' },
  { minor: 32, controller: '1.32.4', diskDriver: '1.32.12' },
  // The disk driver's 1.33 chart turns on the VolumeAttributesClass v1 API, which needs Kubernetes 1.34.
  // https://github.com/gardener/gardener-extension-provider-azure/pull/1401
  { minor: 33, controller: '1.33.3', diskDriver: '1.32.12' },
  { minor: 34, controller: '1.34.5', diskDriver: '1.34.5' },
  { minor: 35, controller: '1.35.3', diskDriver: '1.35.0' },
  { minor: 36, controller: '1.36.0', diskDriver: '1.36.0' },
  { minor: 37, controller: '1.37.5', diskDriver: '1.36.0' },
] as const;

export function cloudConfigFile(record: ClusterRecord, pool: string, armHost: string): HostFile {
  const config = cloudConfig(record, pool, armHost);
  // Slipway's own settings hold no secret, but the spec's can, as in `aadClientSecret`.
  const isSecret = Object.keys(config).some((key) => /secret|password/i.test(key));
  return { path: CLOUD_CONFIG_PATH, content: JSON.stringify(config), ...(isSecret && { isSecret }) };
}

/**
 * The cloud controller's load balancers and addresses can be traced to the cluster. Its security rules cannot be
 * told apart from other people's.
 */
export function untraceableRules({ network: { securityGroup } }: ClusterSpec): string[] {
  return securityGroup
    ? [`any rules for Services that Kubernetes has put in security group ${securityGroup.name}`]
    : [];
}

/**
 * The topology labels as the cloud provider writes them. Without zones, it uses the fault domain as the zone.
 * @see https://github.com/kubernetes-sigs/cloud-provider-azure/blob/master/pkg/provider/azure_zones.go
 */
export function topologyLabels(record: ClusterRecord, { pool, zone }: NodeRef): Record<string, string> {
  const { location } = azureOf(record.spec);
  return {
    'topology.kubernetes.io/region': location,
    [ZONE_LABEL]: zone === undefined ? '0' : `${location}-${zone}`,
    'node.kubernetes.io/instance-type': poolRecord(record, pool).template.size,
  };
}

/**
 * The contents of azure.json. It holds no secret, and names no route table, so the cloud
 * controller writes no routes.
 */
export function cloudConfig(record: ClusterRecord, pool: string, armHost: string): object {
  const { spec, subscriptionId } = record;
  const [vnet, securityGroup] = [vnetOf(spec), securityGroupOf(spec)];
  const agents = { ...spec.network.subnets.agents, key: 'agents' };
  return {
    cloud: CLOUDS.get(armHost) ?? 'AzurePublicCloud',
    subscriptionId,
    resourceGroup: azureOf(spec).resourceGroup,
    location: azureOf(spec).location,
    vmType: 'standard',
    vnetName: vnet.name,
    vnetResourceGroup: placeOf(record, vnet).resourceGroup,
    subnetName: subnetRef(record, agents).name,
    securityGroupName: securityGroup.name,
    securityGroupResourceGroup: placeOf(record, securityGroup).resourceGroup,
    loadBalancerSku: 'standard',
    // Nodes have their own egress, and do not need the load balancer's.
    disableOutboundSNAT: true,
    useInstanceMetadata: true,
    useManagedIdentityExtension: true,
    userAssignedIdentityID: azureOf(spec).identity,
    // The controller also writes these on the security group, whoever owns that.
    // https://github.com/kubernetes-sigs/cloud-provider-azure/blob/master/pkg/provider/azure_loadbalancer.go
    ...(!securityGroup.borrowed && { tagsMap: azureOf(spec).tags }),
    ...poolRecord(record, pool).template.cloudConfig,
  };
}

/** The cloud provider's add-ons, for a control plane that runs `version`. */
export function cloudAddons(record: ClusterRecord, version: string): Addon[] {
  const { spec } = record;
  if (!hasCloudProvider(spec)) return [];
  const chart = (
    part: keyof typeof REPOSITORIES,
    defaults: object,
    fixed: object = {},
  ): Omit<Addon, 'early'> => {
    const given = spec.cloudProvider?.[part];
    return {
      name: CLOUD_ADDONS[part],
      namespace: 'kube-system',
      chart: {
        name: CLOUD_ADDONS[part],
        repository: given?.repository ?? REPOSITORIES[part],
        version:
          given?.version ?? (CHARTS.findLast(({ minor }) => minor <= minorOf(version)) ?? CHARTS[0])[part],
      },
      values: mergedDeeply([defaults, given?.values ?? {}, fixed], 'replace') as Addon['values'],
    };
  };

  const controller = chart(
    'controller',
    {
      cloudControllerManager: {
        clusterCIDR: spec.network.podCidr,
        tolerations: CONTROLLER_TOLERATES.map((key) => ({ key, operator: 'Exists', effect: 'NoSchedule' })),
      },
    },
    {
      infra: { clusterName: cloudName(record) },
      cloudControllerManager: { configureCloudRoutes: 'false', allocateNodeCidrs: 'false' },
      // The chart picks its images by the API server's minor at install time. This value makes
      // each minor reapply it.
      // https://github.com/kubernetes-sigs/cloud-provider-azure/tree/master/helm/cloud-provider-azure
      slipway: { kubernetesMinor: minorOf(version) },
    },
  );
  const diskDriver = chart('diskDriver', {
    // One replica: the controller uses the host's network, so two on a lone master would need the same port.
    controller: { runOnControlPlane: true, replicas: 1 },
    windows: { enabled: false },
  });
  return [
    { ...controller, early: true },
    { ...diskDriver, early: false },
    {
      name: CLOUD_ADDONS.storageClass,
      early: false,
      manifest: JSON.stringify(storageClass(record, diskDriver.chart?.version ?? '')),
      isImmutable: true,
    },
  ];
}

/**
 * The StorageClass parameters that tag each disk. The driver splits them at a delimiter and then at the first `=`,
 * and before 1.34 it refuses a dot in a name.
 * @see https://github.com/kubernetes-sigs/azuredisk-csi-driver/blob/master/pkg/util/util.go
 */
function diskTags({ id, spec }: ClusterRecord, driverVersion: string): Record<string, string> {
  const unusable = /^v?1\.3[0-3]\./.test(driverVersion) ? /[=.]/ : /=/;
  const pairs = Object.entries({ [TAGS.workloadsOf]: id, ...azureOf(spec).tags })
    .filter(([name]) => !unusable.test(name))
    .map(([name, value]) => `${name}=${value}`);
  let delimiter = ',';
  while (pairs.some((pair) => pair.includes(delimiter))) delimiter += '|';
  return { tags: pairs.join(delimiter), ...(delimiter !== ',' && { tagValueDelimiter: delimiter }) };
}

function storageClass(record: ClusterRecord, driverVersion: string): object {
  return {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: {
      name: CLOUD_NAMES.storageClass,
      annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' },
    },
    provisioner: 'disk.csi.azure.com',
    parameters: { skuName: 'StandardSSD_LRS', ...diskTags(record, driverVersion) },
    // A disk belongs to one zone, so it is created only once its pod has been scheduled.
    // https://kubernetes.io/docs/concepts/storage/storage-classes/#volume-binding-mode
    volumeBindingMode: 'WaitForFirstConsumer',
    allowVolumeExpansion: true,
  };
}
