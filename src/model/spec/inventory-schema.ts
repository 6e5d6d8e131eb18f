import { z } from 'zod';
import { numeric } from '../common/parse';
import { labelValue, orFalse, textual } from '../common/schema-fields';

/** The record holds each host twice, and every activity reads the record. */
export const MAX_HOSTS = 500;

const HOST_KEY = /(?:^|\s)((?:ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp(?:256|384|521))\s+AAAA[\w+/=]+)(?=\s|$)/;

export function isHostKey(text: string): boolean {
  return HOST_KEY.exec(text)?.[1] === text;
}

/** A line of known_hosts, of ssh-keyscan or of a `.pub` file has more than the key. */
const hostKey = z
  .string()
  .overwrite((line) => HOST_KEY.exec(line)?.[1]?.replace(/\s+/, ' ') ?? line)
  .refine(isHostKey, 'must be a public host key such as ssh-ed25519 AAAA…, and not its fingerprint');

const address = z
  .string()
  .trim()
  .toLowerCase()
  .pipe(z.hostname('must be a DNS name or an IPv4 address, with no user or port').max(200))
  .refine((text) => /[a-z]/.test(text) || z.ipv4().safeParse(text).success, 'is not an IPv4 address');

const user = textual(z.string().regex(/^\w[\w.@-]{0,63}$/, 'must be the name of a user'));
const port = numeric(z.int().min(1).max(65_535));

export const hostName = z
  .string()
  .regex(
    /^(?!.*(\.[.-]|-\.))[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/,
    'must be up to 63 lower-case letters, digits, hyphens and dots',
  );

const jumpHost = z.strictObject({
  address,
  hostKey: hostKey.optional(),
  user: user.optional(),
  port: port.optional(),
});

export const hostsSection = z.strictObject({
  user: user.default('root').describe('Who the worker logs in as: root, or a user with sudo and no password'),
  port: port.default(22).describe("SSH's port"),
  jumpHost: jumpHost
    .optional()
    .describe('`{ address, hostKey, user?, port? }` of a host through which SSH reaches the others'),
});

export const listedHost = z.strictObject({
  address: address.describe('Where SSH reaches it, from the jump host if there is one'),
  privateAddress: z
    .ipv4('must be an IPv4 address')
    .optional()
    .describe('Its own IPv4 address, at which the other hosts reach it. Default: `address`'),
  name: textual(hostName)
    .optional()
    .describe(
      "Its Node's name. Default: the first label of `address`, or the cluster's name and the address",
    ),
  // A workload's file takes a bare digit for a cloud's zone that lacks its region.
  zone: textual(
    labelValue.refine((zone) => !/^[1-9]$/.test(zone), 'must be more than a digit, such as zone-1'),
  )
    .optional()
    .describe('For the label `topology.kubernetes.io/zone`'),
  hostKey: hostKey
    .optional()
    .describe('Its public SSH key. Without it, the preflight stops and shows the key that the host presents'),
  user: user.optional().describe('In place of `hosts.user`'),
  port: port.optional().describe('In place of `hosts.port`'),
  jumpHost: orFalse(jumpHost, 'must be { address, hostKey, user?, port? }, or false')
    .optional()
    .describe('In place of `hosts.jumpHost`, or `false` for none'),
});

export const hostList = z
  .array(listedHost)
  .max(MAX_HOSTS, `is over the limit of ${MAX_HOSTS} hosts`)
  .optional()
  .describe('Machines that exist, in place of `count` and `size`');

export type ListedHost = z.output<typeof listedHost>;
export type HostsSection = z.output<typeof hostsSection>;
