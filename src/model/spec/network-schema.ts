import { z } from 'zod';
import { normalCidr, prefixLength } from '../common/cidr';
import { poolName } from '../common/names';
import { numeric } from '../common/parse';
import { choice, flag, orFalse, switchable, textual } from '../common/schema-fields';

/** For a pod network that hands out addresses by itself, in a cluster whose nodes get no ranges. */
export const NO_POD_CIDR = 'none';

export const azureName = z.string().regex(/^[\w.()-]{0,89}[\w()-]$/, 'must be letters, digits and _ - . ( )');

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
  direction: choice('Inbound', 'Outbound').default('Inbound'),
  access: choice('Allow', 'Deny').default('Allow'),
  protocol: choice('Tcp', 'Udp', 'Icmp', '*').default('Tcp'),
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
  reverse: flag.default(true),
  allowForwardedTraffic: flag.default(false),
  useRemoteGateways: flag.default(false),
});

const bastion = z.strictObject({
  sku: choice('Basic', 'Standard').default('Basic'),
  cidr: cidrBetween(8, 26).optional(),
});

export const API_PORT = 6443;
export const FIRST_PRIORITY = 200;
export const DEFAULT_CIDR = '10.0.0.0/16';
export const DEFAULT_POD_CIDR = '10.128.0.0/15';
export const DEFAULT_SERVICE_CIDR = '10.96.0.0/16';

export const network = z.strictObject({
  allowedCidrs: z
    .array(cidr)
    .max(1000)
    .default([])
    .describe("Who may reach the gateways' SSH and a public API. On Azure, it must include the workers"),
  apiServer: choice('private', 'public')
    .default('private')
    .describe('`public` adds a public balancer for people'),
  vnet: existing
    .optional()
    .describe('`{ name, resourceGroup? }` of a network that exists, in place of `cidr`'),
  cidr: cidrBetween(8, 24)
    .optional()
    .meta({ description: 'A /24 or wider, for a network that Slipway makes', default: DEFAULT_CIDR }),
  subnets: z
    .strictObject({ gateways: subnet.optional(), masters: subnet.optional(), agents: subnet.optional() })
    .prefault({})
    .describe(
      '`gateways`, `masters` and `agents`. Each has the `name` of a subnet that exists or the `cidr` of one to make. Default: parts of `cidr`',
    ),
  podCidr: z
    .union([z.literal(NO_POD_CIDR), cidrBetween(8, 22)], 'must be an IPv4 range, such as 10.244.0.0/16')
    .default(DEFAULT_POD_CIDR)
    .describe('Each node takes a /24 of it. A cluster that was taken over may have `none`'),
  serviceCidr: cidrBetween(12, 24).default(DEFAULT_SERVICE_CIDR).describe("For Services' addresses"),
  podNetwork: choice('routes', 'vxlan', 'addon', 'existing')
    .optional()
    .describe(
      "An Azure route for each node, a tunnel by the kernel's VXLAN, an add-on of yours, or what a cluster had when it was taken over. Default: `routes` on Azure, and `vxlan` on your own hosts",
    ),
  policy: choice('built-in', 'addon', 'none')
    .optional()
    .describe(
      'Who enforces NetworkPolicy. With `none`, the API server refuses such objects. Default: `built-in`, and `addon` with a pod network of yours',
    ),
  egress: choice('nat', 'own')
    .default('nat')
    .describe(
      'With `own`, Slipway makes no NAT gateway: each subnet has one, or a default route in `routeTable`',
    ),
  natGateway: z
    .strictObject({ sku: choice('Standard', 'StandardV2').optional(), address: existing.optional() })
    .refine(
      ({ sku, address }) => !(sku && address),
      "give either sku or address: a gateway has its address's SKU",
    )
    .optional()
    .describe(
      '`{ address: { name, resourceGroup? } }` of a public address that exists, for egress that outlasts the cluster. Or `{ sku }`, whose default is `StandardV2` where the region has it',
    ),
  ipForwarding: flag
    .optional()
    .describe("`true` lets new nodes' NICs forward, for a pod network of yours that does not encapsulate"),
  routeTable: existing
    .optional()
    .describe('`{ name, resourceGroup? }` of one that exists. Slipway adds its routes'),
  securityGroup: existing
    .extend({ priority: numeric(priority.max(4094)).default(FIRST_PRIORITY) })
    .optional()
    .describe(
      `\`{ name, resourceGroup?, priority? }\` of one that exists. Slipway's rules take that priority (${FIRST_PRIORITY}) and the next two`,
    ),
  securityRules: z
    .array(securityRule)
    .max(50)
    .default([])
    .describe(
      'Up to 50 more: `{ name, priority, sources, ports, destinations?, direction?, access?, protocol? }`. The default is to allow inbound TCP',
    ),
  serviceEndpoints: z
    .array(z.string().regex(/^Microsoft(\.\w+)+$/, 'must be a service, such as Microsoft.Storage'))
    .max(20)
    .default([])
    .describe("Such as `Microsoft.Storage`, for the masters' and agents' subnets that Slipway makes"),
  peerings: z
    .array(peering)
    .max(20)
    .default([])
    .describe(
      "Up to 20 networks to peer Slipway's own with: `{ name, resourceGroup?, subscriptionId?, allowForwardedTraffic?, useRemoteGateways?, reverse? }`. With `reverse: false`, the peer's owner makes its side",
    ),
  privateDnsZone: z
    .strictObject({
      name: dnsName.refine((name) => /\.[a-z]/.test(name), 'must have two labels or more'),
      ...elsewhere,
    })
    .optional()
    .describe(
      '`{ name }` makes a zone with the record `NAME-api`, linked to the network and its peers. With `resourceGroup` and perhaps `subscriptionId`, the zone exists and only gets the record',
    ),
  controlPlaneEndpoint: orFalse(
    z.strictObject({ host: dnsName, port: numeric(port).default(API_PORT) }),
    'must be { host, port? }',
  )
    .optional()
    .describe(
      '`{ host, port? }` by which people reach the API, and on your own hosts the nodes too. You make it lead there. `false` is for a cluster that had none when it was taken over',
    ),
  bastion: switchable(bastion).describe(
    '`true`, or `{ sku, cidr }`: an Azure Bastion for people. The `sku` `Standard` allows tunnels. In `vnet`, the subnet `AzureBastionSubnet` must exist',
  ),
});

export type NetworkSpec = z.output<typeof network>;
export type SubnetSpec = z.output<typeof subnet>;
export type PeeringSpec = z.output<typeof peering>;
export type SecurityRuleSpec = z.output<typeof securityRule>;
