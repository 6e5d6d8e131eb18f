import { z } from 'zod';
import { normalCidr, prefixLength } from './addresses';
import { clusterName, poolName, roleOf } from './names';
import { numeric } from './parse';
import { masterRollout, poolRollout } from './rollout';
import { sizingProblem } from './sizing';
import { exactVersion, kubernetesVersion } from './versions';

const cidr = z
  .cidrv4({ error: 'must be an IPv4 range, such as 203.0.113.0/24', abort: true })
  .refine((range) => normalCidr(range) === range, {
    error: ({ input }) => `must start at the range's first address: ${normalCidr(String(input))}`,
  });

function cidrBetween(widest: number, narrowest: number): z.ZodCIDRv4 {
  return cidr.refine(
    (range) => prefixLength(range) >= widest && prefixLength(range) <= narrowest,
    `must be between a /${widest} and a /${narrowest}`,
  );
}

const mirror = z
  .url({ protocol: /^https?$/, error: 'must be an http or https URL' })
  .regex(/^[^@?#\s]*$/, 'must hold no credentials, query or spaces: the spec is not secret')
  .overwrite((url) => url.replace(/\/+$/, ''));

const labelKey = z
  .string()
  .regex(
    /^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/,
    'is not a valid key',
  )
  .refine((key) => !key.startsWith('slipway/'), 'the prefix slipway/ is reserved');
const labelValue = z
  .string()
  .regex(/^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$/, 'must be up to 63 letters, digits, "-", "_" and "."');

const taint = z.strictObject({
  key: labelKey,
  value: labelValue.optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
});

const azureName = z.string().regex(/^[\w.()-]{0,89}[\w()-]$/, 'must be letters, digits and _ - . ( )');
const overrides = z.record(z.string(), z.json()).default({});

export const machineSize = z
  .string()
  .trim()
  .max(200)
  .superRefine((text, context) => {
    const message = sizingProblem(text);
    if (message) context.addIssue({ code: 'custom', message, continue: false });
  });

const machine = { size: machineSize.optional(), diskGb: numeric(z.int().min(30).max(4095)).optional() };

const spotTerms = z.strictObject({
  evictionPolicy: z.enum(['Deallocate', 'Delete']).default('Deallocate'),
  maxPrice: z
    .number()
    .refine((price) => price === -1 || price > 0, 'must be US dollars an hour, or -1 for no limit')
    .default(-1),
});

const spot = z
  .preprocess(
    (terms: boolean | z.input<typeof spotTerms>) =>
      terms === true ? {} : terms === false ? undefined : terms,
    spotTerms.optional(),
  )
  .optional();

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
  spot,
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
    image: z
      .strictObject({
        publisher: azureName,
        offer: azureName,
        sku: azureName,
        version: azureName.default('latest'),
      })
      .optional(),
  }),
  network: z.strictObject({
    allowedCidrs: z.array(cidr).max(1000),
    apiServer: z.enum(['private', 'public']).default('private'),
    cidr: cidrBetween(8, 24).default('10.0.0.0/16'),
    podCidr: cidrBetween(8, 22).default('10.128.0.0/15'),
    serviceCidr: cidrBetween(12, 24).default('10.96.0.0/16'),
  }),
  mirrors: z
    .strictObject({
      kubernetes: mirror.default('https://dl.k8s.io/release'),
      containerd: mirror.default('https://github.com/containerd/containerd/releases/download'),
      runc: mirror.default('https://github.com/opencontainers/runc/releases/download'),
      cniPlugins: mirror.default('https://github.com/containernetworking/plugins/releases/download'),
      images: mirror.default('https://registry.k8s.io'),
    })
    .prefault({}),
  ssh: z
    .strictObject({
      authorizedKeys: z.array(publicKey).default([]),
    })
    .prefault({}),
  gateways: z
    .strictObject({ count: numeric(z.literal([0, 1], 'must be 0 or 1')).default(1), ...machine })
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
