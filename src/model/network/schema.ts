import { z } from 'zod';
import { azureName, switchable, textual } from '../fields';
import { poolName } from '../names';
import { numeric } from '../parse';
import { API_PORT, normalCidr, prefixLength } from './addresses';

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

/** Someone else's resource, in the cluster's subscription. */
const existing = z.strictObject({ name: azureName, resourceGroup: azureName.optional() });
const elsewhere = { resourceGroup: azureName.optional(), subscriptionId: z.guid().optional() };

export const subnet = z
  .strictObject({ name: azureName.optional(), cidr: cidrBetween(8, 29).optional() })
  .refine(
    ({ name, cidr }) => (name === undefined) !== (cidr === undefined),
    'give either the name of a subnet that exists, or the cidr of one for Slipway to make',
  );

const dnsName = z
  .string()
  .toLowerCase()
  .overwrite((name) => name.replace(/\.$/, ''))
  .pipe(z.hostname('must be a DNS name or an IPv4 address, with no scheme or port').max(200));

const priority = z.int().min(100);
const port = z.int().min(1).max(65_535);

const ports = textual(
  z.string().refine((text) => {
    const [, low = '', high = low] = /^(\d+)(?:-(\d+))?$/.exec(text) ?? [];
    return text === '*' || (low !== '' && Number(low) <= Number(high) && Number(high) <= 65_535);
  }, 'must be a port, a range such as 30000-32767, or "*"'),
);

const parties = z.union(
  [
    z
      .array(z.union([z.ipv4(), cidr]))
      .min(1)
      .max(1000),
    z.tuple([z.string().regex(/^(\*|[A-Za-z][\w.]*)$/)]),
  ],
  'must be a list of IPv4 ranges, or of just one service tag or "*"',
);

const securityRule = z.strictObject({
  name: poolName,
  priority: numeric(priority.max(4096)),
  direction: z.enum(['Inbound', 'Outbound']).default('Inbound'),
  access: z.enum(['Allow', 'Deny']).default('Allow'),
  protocol: z.enum(['Tcp', 'Udp', 'Icmp', '*']).default('Tcp'),
  sources: parties,
  destinations: parties.optional(),
  ports: z
    .array(ports)
    .min(1)
    .max(100)
    .refine((all) => all.length === 1 || !all.includes('*'), '"*" must stand alone'),
});

const peering = z.strictObject({
  name: azureName,
  ...elsewhere,
  reverse: z.boolean().default(true),
  allowForwardedTraffic: z.boolean().default(false),
  useRemoteGateways: z.boolean().default(false),
});

const bastion = z.strictObject({
  sku: z.enum(['Basic', 'Standard']).default('Basic'),
  cidr: cidrBetween(8, 26).optional(),
});

export const FIRST_PRIORITY = 200;

export const network = z.strictObject({
  allowedCidrs: z.array(cidr).max(1000),
  apiServer: z.enum(['private', 'public']).default('private'),
  vnet: existing.optional(),
  cidr: cidrBetween(8, 24).optional(),
  subnets: z
    .strictObject({ gateways: subnet.optional(), masters: subnet.optional(), agents: subnet.optional() })
    .prefault({}),
  podCidr: cidrBetween(8, 22).default('10.128.0.0/15'),
  serviceCidr: cidrBetween(12, 24).default('10.96.0.0/16'),
  podNetwork: z.enum(['routes', 'addon']).default('routes'),
  egress: z.enum(['nat', 'own']).default('nat'),
  routeTable: existing.optional(),
  securityGroup: existing
    .extend({ priority: numeric(priority.max(4094)).default(FIRST_PRIORITY) })
    .optional(),
  securityRules: z.array(securityRule).max(50).default([]),
  serviceEndpoints: z
    .array(z.string().regex(/^Microsoft(\.\w+)+$/, 'must be a service, such as Microsoft.Storage'))
    .max(20)
    .default([]),
  peerings: z.array(peering).max(20).default([]),
  privateDnsZone: z
    .strictObject({
      name: dnsName.refine((name) => /\.[a-z]/.test(name), 'must have two labels or more'),
      ...elsewhere,
    })
    .optional(),
  controlPlaneEndpoint: z.strictObject({ host: dnsName, port: numeric(port).default(API_PORT) }).optional(),
  bastion: switchable(bastion),
});

export type NetworkSpec = z.output<typeof network>;
export type SubnetSpec = z.output<typeof subnet>;
export type PeeringSpec = z.output<typeof peering>;
export type SecurityRuleSpec = z.output<typeof securityRule>;
