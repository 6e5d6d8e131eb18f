import deepmerge from 'deepmerge';
import { placeOf } from '../graph';
import { securityGroupOf, vnetOf } from '../network/parts';
import { subnetRef } from '../network/subnets';
import { cloudName, TAGS } from '../ownership';
import { poolRecord } from '../record';
import type { ClusterRecord } from '../record';
import type { WrittenSpec } from '../spec';
import { minorOf, traitsOf } from '../versions';
import type { Addon } from './schema';

export const CLOUD_CONFIG_PATH = '/etc/kubernetes/azure.json';

export const CLOUD_ADDONS = {
  controller: 'cloud-provider-azure',
  diskDriver: 'azuredisk-csi-driver',
  storageClass: 'azure-storage-class',
} as const;

const REPOSITORIES = {
  controller: 'https://raw.githubusercontent.com/kubernetes-sigs/cloud-provider-azure/master/helm/repo',
  diskDriver: 'https://raw.githubusercontent.com/kubernetes-sigs/azuredisk-csi-driver/master/charts',
};

const CLOUDS = new Map([
  ['management.usgovcloudapi.net', 'AzureUSGovernment'],
  ['management.chinacloudapi.cn', 'AzureChinaCloud'],
]);

export function hasCloudProvider({ kubernetes, azure }: Pick<WrittenSpec, 'kubernetes' | 'azure'>): boolean {
  return kubernetes !== undefined && azure.identity !== undefined;
}

export function isCloudAddon(spec: Pick<WrittenSpec, 'kubernetes' | 'azure'>, { name }: Addon): boolean {
  return hasCloudProvider(spec) && Object.values<string>(CLOUD_ADDONS).includes(name);
}

/** azure.json. It holds no secret, and names no route table, so that the cloud controller has none to write to. */
export function cloudConfig(record: ClusterRecord, pool: string, armHost: string): object {
  const { spec, subscriptionId } = record;
  const [vnet, securityGroup] = [vnetOf(spec), securityGroupOf(spec)];
  const agents = { ...spec.network.subnets.agents, key: 'agents' };
  return {
    cloud: CLOUDS.get(armHost) ?? 'AzurePublicCloud',
    subscriptionId,
    resourceGroup: spec.azure.resourceGroup,
    location: spec.azure.location,
    vmType: 'standard',
    vnetName: vnet.name,
    vnetResourceGroup: placeOf(record, vnet).resourceGroup,
    subnetName: subnetRef(record, agents).name,
    securityGroupName: securityGroup.name,
    securityGroupResourceGroup: placeOf(record, securityGroup).resourceGroup,
    loadBalancerSku: 'standard',
    // Nodes have their own way out.
    disableOutboundSNAT: true,
    useInstanceMetadata: true,
    useManagedIdentityExtension: true,
    userAssignedIdentityID: spec.azure.identity,
    ...poolRecord(record, pool).template.cloudConfig,
  };
}

/** For a control plane that runs `version`. */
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
        version: given?.version ?? traitsOf(version).charts[part],
      },
      values: deepmerge.all([defaults, given?.values ?? {}, fixed], {
        arrayMerge: (_ours, theirs: unknown[]) => theirs,
      }) as Addon['values'],
    };
  };

  const controller = chart(
    'controller',
    {
      cloudControllerManager: {
        clusterCIDR: spec.network.podCidr,
        // It must run before the first master is ready, or initialised.
        tolerations: [{ operator: 'Exists', effect: 'NoSchedule' }],
      },
    },
    {
      infra: { clusterName: cloudName(record) },
      cloudControllerManager: { configureCloudRoutes: 'false', allocateNodeCidrs: 'false' },
      // The chart picks its images by the API server's minor when it is applied, so each minor must apply it again.
      slipway: { kubernetesMinor: minorOf(version) },
    },
  );
  const diskDriver = chart('diskDriver', {
    // Two could not share a lone master's port.
    controller: { runOnControlPlane: true, replicas: 1 },
    windows: { enabled: false },
  });
  return [
    { ...controller, early: true },
    { ...diskDriver, early: false },
    { name: CLOUD_ADDONS.storageClass, early: false, manifest: JSON.stringify(storageClass(record)) },
  ];
}

function storageClass({ id }: ClusterRecord): object {
  return {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: 'azure-disk', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
    provisioner: 'disk.csi.azure.com',
    parameters: { skuName: 'StandardSSD_LRS', tags: `${TAGS.workloadsOf}=${id}` },
    // A disk is in one zone, so it is made where its pod has been placed.
    volumeBindingMode: 'WaitForFirstConsumer',
    allowVolumeExpansion: true,
  };
}
