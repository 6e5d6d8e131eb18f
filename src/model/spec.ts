import { z } from 'zod';
import { normalCidr, prefixLength } from './addresses';
import { PROFILES } from './flavor';
import type { FlavorName } from './flavor';
import { clusterName, poolName, roleOf } from './names';
import { numeric, parse } from './parse';
import { masterRollout, poolRollout } from './rollout';
import { specProblems } from './spec-rules';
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

const machine = {
  size: z
    .string()
    .regex(/^standard_[\w-]+$/i, 'must be an Azure size, such as Standard_D4s_v3')
    .optional(),
  diskGb: numeric(z.int().min(30).max(4095)).default(128),
};

export const nodeCount = numeric(z.int().min(0).max(5000));

const pool = z.strictObject({
  name: poolName.refine((name) => roleOf(name) === 'agent', 'is reserved; choose another name'),
  count: nodeCount,
  ...machine,
  labels: z.record(labelKey, labelValue).default({}),
  taints: z.array(taint).default([]),
  rollout: poolRollout,
});

const written = z.strictObject({
  apiVersion: z.literal('slipway/v1'),
  name: clusterName,
  flavor: z.enum(Object.keys(PROFILES) as FlavorName[]).default('k8s'),
  complexity: z.enum(['small', 'normal', 'large']).optional(),
  taskQueue: z.string().min(1).max(200).optional(),
  kubernetes: z.strictObject({
    version: kubernetesVersion,
    components: z
      .strictObject({
        containerd: exactVersion.default('2.1.5'),
        runc: exactVersion.default('1.3.3'),
        cniPlugins: exactVersion.default('1.8.0'),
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
  }),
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
      authorizedKeys: z
        .array(
          z
            .string()
            .trim()
            .regex(/^ssh-(ed25519|rsa) [\w+/=]+( .*)?$/, 'must be an OpenSSH public key'),
        )
        .default([]),
    })
    .prefault({}),
  gateways: z
    .strictObject({ count: numeric(z.literal([0, 1], 'must be 0 or 1')).default(1), ...machine })
    .prefault({}),
  masters: z
    .strictObject({
      count: numeric(z.literal([1, 3, 5], 'must be 1, 3 or 5')).optional(),
      ...machine,
      rollout: masterRollout,
    })
    .prefault({}),
  pools: z.array(pool).max(100).optional(),
});

type Written = z.output<typeof written>;
type Sized<T> = T & { size: string; count: number };

export type Taint = z.output<typeof taint>;
export type Image = NonNullable<Written['azure']['image']>;

/** A cluster as users write it. */
export type ClusterSpecInput = z.input<typeof written>;

/** A spec with every default filled in. It is valid input too. */
export interface ClusterSpec extends Omit<Written, 'complexity' | 'masters' | 'pools'> {
  azure: Written['azure'] & { resourceGroup: string; image: Image };
  gateways: Sized<Written['gateways']>;
  masters: Sized<Written['masters']>;
  pools: Sized<z.output<typeof pool>>[];
}

function withDefaults({ complexity = 'small', ...spec }: Written): ClusterSpec {
  const { counts, sizes, image } = PROFILES[spec.flavor];
  const pools = spec.pools ?? [pool.parse({ name: 'default', count: counts[complexity].agents })];
  return {
    ...spec,
    azure: {
      ...spec.azure,
      resourceGroup: spec.azure.resourceGroup ?? spec.name,
      image: spec.azure.image ?? { ...image, version: 'latest' },
    },
    gateways: { ...spec.gateways, size: spec.gateways.size ?? sizes.gateway },
    masters: {
      ...spec.masters,
      count: spec.masters.count ?? (counts[complexity].masters as 1 | 3 | 5),
      size: spec.masters.size ?? sizes.master,
    },
    pools: pools.map((each) => ({ ...each, size: each.size ?? sizes.agent })),
  };
}

export const clusterSpec = written
  .refine((spec) => spec.complexity === undefined || spec.masters.count === undefined, {
    path: ['complexity'],
    message: 'give either complexity or masters.count, not both',
  })
  .transform((input, context) => {
    const spec = withDefaults(input);
    for (const problem of specProblems(spec)) context.issues.push({ code: 'custom', input, ...problem });
    return spec;
  });

/** Checks a spec and fills in its defaults. Throws an `InvalidInput` error that names each wrong field. */
export function validateSpec(spec: unknown, source = 'The cluster spec'): ClusterSpec {
  return parse(clusterSpec, spec, source);
}
