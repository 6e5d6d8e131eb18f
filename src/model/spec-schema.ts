import { z } from 'zod';
import { addons, cloudProvider, helm } from './addons/schema';
import { azureName, labelKey, labelValue, overrides, switchable, textual, webUrl as mirror } from './fields';
import { clusterName, poolName, roleOf } from './names';
import { network, subnet } from './network/schema';
import { numeric } from './parse';
import { masterRollout, poolRollout } from './rollout';
import { sizingProblem } from './sizing';
import { exactVersion, kubernetesVersion } from './versions';

/** Azure takes 50, and Slipway and Kubernetes need some. */
const MAX_TAGS = 30;

const taint = z.strictObject({
  key: labelKey,
  value: labelValue.optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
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
  .superRefine((text, context) => {
    const message = sizingProblem(text);
    if (message) context.addIssue({ code: 'custom', message, continue: false });
  });

const machine = {
  size: machineSize.optional(),
  diskGb: numeric(z.int().min(30).max(4095)).optional(),
  zones,
};

const spotTerms = z.strictObject({
  evictionPolicy: z.enum(['Deallocate', 'Delete']).default('Deallocate'),
  maxPrice: z
    .number()
    .refine((price) => price === -1 || price > 0, 'must be US dollars an hour, or -1 for no limit')
    .default(-1),
});

const script = z
  .string()
  .max(65_536)
  .overwrite((text) => text.replaceAll('\r\n', '\n'))
  .optional();

export const publicKey = z
  .string()
  .trim()
  .regex(/^ssh-(ed25519|rsa) [\w+/=]+( .*)?$/, 'must be an OpenSSH public key');

export const nodeCount = numeric(z.int().min(0).max(5000));

export const pool = z.strictObject({
  name: poolName.refine((name) => roleOf(name) === 'agent', 'is reserved; choose another name'),
  count: nodeCount.optional(),
  ...machine,
  spot: switchable(spotTerms),
  subnet: subnet.optional(),
  version: kubernetesVersion.optional(),
  labels: z.record(labelKey, labelValue).default({}),
  taints: z.array(taint).default([]),
  rollout: poolRollout,
});

export const writtenSpec = z.strictObject({
  apiVersion: z.literal('slipway/v1'),
  name: clusterName,
  flavor: clusterName.default('k8s'),
  protected: z.boolean().default(false),
  complexity: z.enum(['small', 'normal', 'large']).optional(),
  taskQueue: z.string().min(1).max(200).optional(),
  kubernetes: z
    .strictObject({
      version: kubernetesVersion,
      components: z
        .strictObject({
          containerd: exactVersion.optional(),
          runc: exactVersion.optional(),
          cniPlugins: exactVersion.optional(),
        })
        .prefault({}),
      kubeadm: z
        .strictObject({
          clusterConfiguration: overrides,
          kubeletConfiguration: overrides,
          kubeProxyConfiguration: overrides,
          ignorePreflightErrors: z.array(z.string()).default([]),
        })
        .prefault({}),
      containerdConfiguration: overrides,
    })
    .optional(),
  scripts: z.strictObject({ configure: script, unconfigure: script }).optional(),
  settings: z.record(z.string(), z.json()).optional(),
  azure: z.strictObject({
    location: z
      .string()
      .overwrite((name) => name.toLowerCase().replaceAll(' ', ''))
      .regex(/^[a-z0-9]+$/, 'must be an Azure region, such as eastus'),
    subscriptionId: z.guid().optional(),
    resourceGroup: azureName.optional(),
    zones,
    tags: tags.default({}),
    identity: identity.optional(),
    image: z
      .strictObject({
        publisher: azureName,
        offer: azureName,
        sku: azureName,
        version: azureName.default('latest'),
      })
      .optional(),
  }),
  network,
  addons,
  helm,
  cloudProvider: cloudProvider.optional(),
  mirrors: z
    .strictObject({
      kubernetes: mirror.default('https://dl.k8s.io/release'),
      containerd: mirror.default('https://github.com/containerd/containerd/releases/download'),
      runc: mirror.default('https://github.com/opencontainers/runc/releases/download'),
      cniPlugins: mirror.default('https://github.com/containernetworking/plugins/releases/download'),
      helm: mirror.default('https://get.helm.sh'),
      images: mirror.default('https://registry.k8s.io'),
    })
    .prefault({}),
  ssh: z
    .strictObject({
      authorizedKeys: z.array(publicKey).default([]),
    })
    .prefault({}),
  gateways: z
    .strictObject({ count: numeric(z.literal([0, 1, 2], 'must be 0, 1 or 2')).default(1), ...machine })
    .prefault({}),
  masters: z
    .strictObject({
      count: nodeCount.optional(),
      ...machine,
      rollout: masterRollout,
    })
    .prefault({}),
  pools: z.array(pool).max(100).optional(),
});

/** A cluster as users write it. */
export type ClusterSpecInput = z.input<typeof writtenSpec>;

/** The same once its fields are checked, without the defaults that its flavor or an existing cluster gives. */
export type WrittenSpec = z.output<typeof writtenSpec>;

export type WrittenPool = z.output<typeof pool>;
export type Taint = z.output<typeof taint>;
export type Image = NonNullable<WrittenSpec['azure']['image']>;
export type Spot = NonNullable<WrittenPool['spot']>;
