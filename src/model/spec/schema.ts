import { z } from 'zod';
import { COMPONENTS } from '../common/components';
import { clusterName, poolName, roleOf } from '../common/names';
import { numeric } from '../common/parse';
import type { Problem } from '../common/parse';
import {
  choice,
  flag,
  labelKey,
  labelValue,
  webUrl as mirror,
  overrides,
  switchable,
  textual,
  withUnixLines,
} from '../common/schema-fields';
import { exactVersion, kubernetesVersion } from '../common/versions';
import { addons, cloudProvider, helm } from './addons-schema';
import { filePath, hostConfiguration, poolHostConfiguration } from './host-schema';
import { hostList, hostsSection } from './inventory-schema';
import { STATIC_PODS } from './kubeadm-flags';
import { azureName, network, subnet } from './network-schema';
import { masterRollout, poolRollout } from './rollout-policy';
import { sizingProblem, spelt } from './sizing';
import {
  autoRepair,
  autoscaling,
  autoUpgrade,
  backups,
  maintenanceWindows,
  notifications,
} from './upkeep-schema';

/**
 * Azure allows 50 tags on a resource, and Slipway and Kubernetes need some of them.
 * @see https://learn.microsoft.com/en-us/azure/azure-resource-manager/management/tag-resources#limitations
 */
const MAX_TAGS = 30;

export const MAX_POOLS = 100;

export const MAX_SHARED_FILES = 100;

export const DISK_GB = 128;

/** A Premium SSD's speed goes by its size. This one has 1,100 IOPS. */
export const ETCD_DISK_GB = 256;

/**
 * The most nodes that Kubernetes supports.
 * @see https://kubernetes.io/docs/setup/best-practices/cluster-large/
 */
export const MAX_NODES = 5000;

const taint = z.strictObject({
  key: labelKey,
  value: textual(labelValue).optional(),
  effect: choice('NoSchedule', 'PreferNoSchedule', 'NoExecute'),
});

const tags = z
  .record(
    z
      .string()
      .regex(
        /^[^<>%&\\?/\s]([^<>%&\\?/\n]{0,126}[^<>%&\\?/\s])?$/,
        'must be up to 128 characters, without < > % & \\ ? /',
      )
      .refine((name) => !/^slipway-/i.test(name), 'the prefix slipway- is reserved'),
    textual(z.string().max(256)),
  )
  .refine((all) => Object.keys(all).length <= MAX_TAGS, `must be at most ${MAX_TAGS}`)
  .refine(
    (all) => new Set(Object.keys(all).map((name) => name.toLowerCase())).size === Object.keys(all).length,
    'two names differ only in case, which Azure ignores',
  );

const identity = z
  .string()
  .regex(
    /^\/subscriptions\/[0-9a-f-]{36}\/resourceGroups\/[\w.()-]+\/providers\/Microsoft\.ManagedIdentity\/userAssignedIdentities\/[\w-]+$/i,
    'must be the resource ID of a user-assigned identity',
  );

const zones = z
  .array(textual(z.string().regex(/^\d$/, 'must be the number of a zone')))
  .min(1)
  .max(9)
  .overwrite((all) => [...new Set(all)].sort())
  .optional();

export const machineSize = z
  .string()
  .trim()
  .max(200)
  .overwrite(spelt)
  .superRefine((text, context) => {
    const message = sizingProblem(text);
    if (message) context.addIssue({ code: 'custom', message, continue: false });
  });

const machine = {
  size: machineSize
    .optional()
    .describe(
      'An Azure size, or a sizing such as `cpu~4,ram>=8`. Default: `cpu~4,ram>=16`, and `cpu~2,ram>=4` for gateways',
    ),
  diskGb: numeric(z.int().min(30).max(4095))
    .optional()
    .meta({ description: 'The size of its Premium SSD, in GB', default: DISK_GB }),
  zones: zones.describe('In place of `azure.zones`'),
};

const spotTerms = z.strictObject({
  evictionPolicy: choice('Deallocate', 'Delete')
    .default('Deallocate')
    .describe('What Azure does with an evicted VM'),
  maxPrice: numeric(
    z.number().refine((price) => price === -1 || price > 0, 'must be US dollars an hour, or -1 for no limit'),
  )
    .default(-1)
    .describe('US dollars an hour, or -1 for no limit'),
});

const script = z.string().max(65_536).overwrite(withUnixLines).optional();

export const publicKey = z
  .string()
  .trim()
  .regex(/^ssh-(ed25519|rsa) [\w+/=]+( .*)?$/, 'must be an OpenSSH public key');

export const nodeCount = numeric(z.int().min(0).max(MAX_NODES, `is over the limit of ${MAX_NODES} nodes`));

export const pool = z.strictObject({
  name: poolName
    .refine((name) => roleOf(name) === 'agent', 'is reserved; choose another name')
    .describe('A DNS label of up to 20 characters'),
  count: nodeCount
    .optional()
    .describe('Required, unless it has `hosts` or `autoscaling`, or its sizing has one'),
  autoscaling,
  hosts: hostList,
  ...machine,
  spot: switchable(spotTerms).describe('`true`, or the terms, for spot VMs'),
  subnet: subnet.optional().describe('In place of `network.subnets.agents`, and in the same form'),
  version: kubernetesVersion
    .optional()
    .describe('For a pool that is behind the masters. An upgrade moves it all the same'),
  labels: z.record(labelKey, textual(labelValue)).default({}).describe("The labels of the pool's Nodes"),
  taints: z.array(taint).default([]).describe("The taints of the pool's Nodes: `{ key, value?, effect }`"),
  hostConfiguration: poolHostConfiguration,
  rollout: poolRollout,
});

const component = (name: keyof typeof COMPONENTS): z.ZodOptional<z.ZodString> =>
  exactVersion.optional().meta({
    description: 'Pins an exact version. Without it, upgrades raise it to the default',
    default: COMPONENTS[name],
  });
const kubeadmDocument = (kind: string): typeof overrides =>
  overrides.describe(`Merged over Slipway's ${kind}. Lists are appended`);

const jsonPatchStep = z.strictObject({
  op: choice('add', 'replace', 'remove'),
  path: z.string().regex(/^\/\S+$/, 'must be a JSON pointer, such as /spec/hostAliases'),
  value: z.json().optional(),
});

const kubernetes = z.strictObject({
  version: kubernetesVersion.describe('Exact, such as `1.36.4`'),
  components: z
    .strictObject({
      containerd: component('containerd'),
      runc: component('runc'),
      cniPlugins: component('cniPlugins'),
    })
    .prefault({}),
  kubeadm: z
    .strictObject({
      clusterConfiguration: kubeadmDocument('ClusterConfiguration (v1beta4)'),
      kubeletConfiguration: kubeadmDocument('KubeletConfiguration'),
      kubeProxyConfiguration: kubeadmDocument('KubeProxyConfiguration'),
      patches: z
        .partialRecord(z.enum(STATIC_PODS), z.array(jsonPatchStep).max(100))
        .optional()
        .describe("A JSON patch for each of kubeadm's static pods, by its name, such as `kube-apiserver`"),
      ignorePreflightErrors: z
        .array(z.string())
        .default([])
        .describe("kubeadm's checks whose failure is only a warning"),
    })
    .prefault({}),
  containerdConfiguration: overrides.describe("Merged over Slipway's, in containerd's version 2 layout"),
  secureDefaults: flag.optional().meta({
    description:
      "With `false`, a cluster on your own hosts gets none of Slipway's [secure defaults](security.md). It can become `true`, and not the reverse",
    default: true,
  }),
});

export const location = z
  .string()
  .overwrite((name) => name.toLowerCase().replaceAll(' ', ''))
  .regex(/^[a-z0-9]+$/, 'must be an Azure region, such as eastus');

const GALLERY_IMAGE =
  /^\/(subscriptions\/[0-9a-f-]{36}\/resourceGroups\/[\w.()-]+\/providers\/Microsoft\.Compute\/|shared|community)galleries\/\w[\w.-]*\/images\/\w[\w.-]*$/i;

type MarketplaceImage = Record<'publisher' | 'offer' | 'sku', string>;
export type Image = (MarketplaceImage | { gallery: string }) & { version: string };

// One object in place of a union, so that an error names the field that is wrong.
const image = z
  .strictObject({
    publisher: azureName.optional(),
    offer: azureName.optional(),
    sku: azureName.optional(),
    gallery: z
      .string()
      .regex(GALLERY_IMAGE, "must be the ID of a gallery's image, without a version")
      .optional(),
    version: azureName.default('latest'),
  })
  .refine(
    ({ gallery, publisher, offer, sku }) =>
      [publisher, offer, sku].every((part) => !part === Boolean(gallery)),
    'give either publisher, offer and sku, or gallery',
  ) as z.ZodType<Image, Partial<MarketplaceImage & { gallery: string; version: string }>>;

const azure = z.strictObject({
  location: location.describe('A region, as `eastus` or `East US`'),
  subscriptionId: z.guid().optional().describe("Default: the worker's"),
  resourceGroup: azureName
    .optional()
    .describe("Default: the cluster's name. One that exists is used, and never changed or deleted"),
  zones: zones.describe('Default: all that offer a size'),
  tags: tags
    .default({})
    .describe(`Up to ${MAX_TAGS}, for all that Slipway makes; 13 if that includes a DNS zone`),
  identity: identity
    .optional()
    .describe('The resource ID of a managed identity for the masters. It turns on the cloud provider'),
  image: image
    .optional()
    .describe(
      '`{ publisher, offer, sku, version? }` or `{ gallery, version? }` of one with apt, cloud-init and systemd. Default: the latest Ubuntu 24.04',
    ),
  acceleratedNetworking: flag.optional().describe('Default: on, where the size and the image allow'),
  trustedLaunch: flag.optional().describe('Default: on, where the size and the image allow'),
  secureBoot: flag.optional().describe('With Trusted Launch. Default: on, except for sizes with a GPU'),
  encryptionAtHost: flag.optional().describe("`true` also encrypts temporary disks and the disks' caches"),
});

const site = (url: string): z.ZodDefault<z.ZodURL> =>
  mirror.default(url).describe('A base URL, laid out as the default is');

export const writtenSpec = z.strictObject({
  apiVersion: z.literal('slipway/v1').describe('`slipway/v1`'),
  name: clusterName.describe('A DNS label of up to 30 characters'),
  flavor: clusterName.default('k8s').describe("`k8s`, `boh`, or a worker's own"),
  protected: flag.default(false).describe('`true` refuses delete'),
  complexity: choice('small', 'normal', 'large').optional().meta({
    description: "Chooses the flavor's default counts. Give this or `masters.count`",
    default: 'small',
  }),
  taskQueue: z
    .string()
    .min(1)
    .max(200)
    .optional()
    .describe(
      "Where the cluster's activities run, to reach workers that have its network and credential. Default: the operation's",
    ),
  kubernetes: kubernetes.optional().describe('Required for the flavor `k8s`'),
  scripts: z
    .strictObject({
      configure: script.describe('For the flavor `boh`: runs on each new master and agent'),
      unconfigure: script.describe('For the flavor `boh`: runs before a host is removed'),
    })
    .optional(),
  settings: z.record(z.string(), z.json()).optional().describe("For a worker's own flavor"),
  azure: azure.optional().describe('For VMs that Slipway makes'),
  hosts: hostsSection.optional().describe('In place of `azure`: how to log in to machines that exist'),
  network: network.prefault({}),
  hostConfiguration,
  addons,
  helm,
  cloudProvider: cloudProvider.optional(),
  backups,
  autoRepair,
  autoUpgrade,
  maintenanceWindows,
  notifications,
  mirrors: z
    .strictObject({
      kubernetes: site('https://dl.k8s.io/release'),
      containerd: site('https://github.com/containerd/containerd/releases/download'),
      runc: site('https://github.com/opencontainers/runc/releases/download'),
      cniPlugins: site('https://github.com/containernetworking/plugins/releases/download'),
      etcd: site('https://github.com/etcd-io/etcd/releases/download'),
      helm: site('https://get.helm.sh'),
      images: site('https://registry.k8s.io'),
    })
    .prefault({}),
  ssh: z
    .strictObject({
      authorizedKeys: z
        .array(publicKey)
        .default([])
        .describe('Public keys of people who may log in as `slipway`'),
    })
    .prefault({}),
  gateways: z
    .strictObject({
      count: numeric(z.literal([0, 1, 2], 'must be 0, 1 or 2'))
        .optional()
        .meta({ description: '0, 1 or 2. With none, workers must be inside the network', default: 1 }),
      ...machine,
    })
    .prefault({}),
  masters: z
    .strictObject({
      count: nodeCount.optional().describe('For the flavor `k8s`: 1, 3 or 5'),
      hosts: hostList,
      ...machine,
      etcdDiskGb: numeric(
        z
          .int()
          .min(0)
          .max(4095)
          .refine((gb) => gb === 0 || gb >= 16, 'must be 0, or 16 or more'),
      )
        .optional()
        .meta({
          description: "The size of etcd's own Premium SSD, in GB. With 0, etcd is on the OS disk",
          default: ETCD_DISK_GB,
        }),
      sharedFiles: z
        .array(filePath)
        .max(MAX_SHARED_FILES)
        .optional()
        .describe(
          'Files that masters on your own hosts already have, and that go into backups and to new masters. They may be secret',
        ),
      hostConfiguration: poolHostConfiguration,
      rollout: masterRollout,
    })
    .prefault({}),
  pools: z
    .array(pool)
    .max(MAX_POOLS, `is over the limit of ${MAX_POOLS} pools`)
    .optional()
    .describe(`Up to ${MAX_POOLS} pools of agents. Default on Azure: one, named \`default\``),
});

const PASSED_ON =
  /^(kubernetes\.(kubeadm|containerdConfiguration)|settings|addons\.\d+\.values|cloudProvider\.(config|\w+\.values))\./;

/** Whether a field is inside a section that Slipway passes to another program without interpreting it. */
export function isPassedOn(path: Problem['path']): boolean {
  return PASSED_ON.test(path.join('.'));
}

/** A cluster as users write it. */
export type ClusterSpecInput = z.input<typeof writtenSpec>;

/** A spec with its fields validated, but without the defaults from its flavor or from an existing cluster. */
export type WrittenSpec = z.output<typeof writtenSpec>;

export type WrittenPool = z.output<typeof pool>;
export type Taint = z.output<typeof taint>;
export type Spot = NonNullable<WrittenPool['spot']>;
