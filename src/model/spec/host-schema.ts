import { z } from 'zod';
import { secretName, textual, webUrl, withUnixLines } from '../common/schema-fields';

const MAX_KB = 128;

export const filePath = z
  .string()
  .max(255)
  .regex(/^(\/(?!\.\.?(\/|$))[\w.@+:=,-]+)+$/, 'must be the absolute path of a file, without spaces or ..');

const file = z
  .strictObject({
    path: filePath,
    content: z.string().overwrite(withUnixLines).optional(),
    secret: secretName.optional(),
    // Only root may write. That also refuses a decimal such as 420, which is how some programs write 0644.
    mode: textual(
      z
        .string()
        .regex(
          /^0?[4-7][0145]{2}$/,
          'must be an octal mode in quotes that lets only root write, such as "0644"',
        )
        .overwrite((mode) => mode.padStart(4, '0')),
    ).optional(),
  })
  .refine(({ content, secret }) => (content === undefined) !== (secret === undefined), {
    message: 'give one of content and secret',
  })
  .refine(({ content = '' }) => !content.includes('PRIVATE KEY-----'), {
    path: ['content'],
    message: "holds a private key, and the spec is not secret. Name a worker's secret in its place",
  });

const POOL_FIELDS = {
  files: z
    .array(file)
    .max(100)
    .optional()
    .describe(
      "`{ path, content, mode? }`, or with `secret: NAME` in place of `content` for the worker's `SLIPWAY_SECRET_NAME`",
    ),
  sysctls: z
    .record(
      z.string().regex(/^[a-z][\w-]*(\.[\w-]+)+$/, 'must be the name of a sysctl, such as vm.max_map_count'),
      textual(z.string().regex(/^[ -~\t]{1,1000}$/, 'must be one line')),
    )
    .optional()
    .describe('Such as `vm.max_map_count: 262144`'),
  packages: z
    .array(
      // apt would remove a package whose name is followed by a dash.
      z
        .string()
        .regex(
          /^[a-z0-9][a-z0-9+.-]*[a-z0-9+](=[\w.+:~-]*\w)?$/,
          'must be NAME or NAME=VERSION of a package',
        ),
    )
    .max(100)
    .optional()
    .describe('For apt, as `NAME` or `NAME=VERSION`'),
};

const proxy = z.strictObject({
  url: webUrl
    .regex(/^http:\/\/[\w.-]+(:\d+)?$/, 'must be http://HOST:PORT')
    .describe('`http://HOST:PORT`, with no login'),
  noProxy: z
    .array(
      z.string().regex(/^[\w.:/-]+$/, 'must be one name, address or range, or a domain such as .example.com'),
    )
    .max(100)
    .optional()
    .describe("What hosts reach directly, besides the cluster's own ranges"),
});

const authority = z
  .string()
  .trim()
  .overwrite(withUnixLines)
  .regex(
    /^(-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----\s*)+$/,
    'must be certificates in PEM, and nothing else',
  );

const registry = z
  .strictObject({
    mirror: webUrl.optional(),
    username: textual(z.string().regex(/^[^:\s]+$/, 'must have no colon or space')).optional(),
    passwordSecret: secretName.optional(),
  })
  .refine(({ username, passwordSecret }) => (username === undefined) === (passwordSecret === undefined), {
    message: 'give both username and passwordSecret, or neither',
  });

const isSmall = (section: object): boolean => JSON.stringify(section).length <= MAX_KB * 1024;
const TOO_LARGE = `must be at most ${MAX_KB} KB in all`;

export const poolHostConfiguration = z.strictObject(POOL_FIELDS).refine(isSmall, TOO_LARGE).optional();

export const hostConfiguration = z
  .strictObject({
    ...POOL_FIELDS,
    proxy: proxy.optional(),
    certificateAuthorities: z.array(authority).max(50).optional().describe('More that hosts trust, in PEM'),
    registries: z
      .record(
        z
          .string()
          .regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:\d+)?$/, "must be a registry's host, such as docker.io"),
        registry,
      )
      .optional()
      .describe(
        "By host, such as `docker.io`: `{ mirror?, username?, passwordSecret? }`. The last names a worker's secret",
      ),
  })
  .refine(isSmall, TOO_LARGE)
  .optional();

export type HostConfiguration = NonNullable<z.output<typeof hostConfiguration>>;

export function packageName(entry: string): string {
  return entry.replace(/=.*/, '');
}

/** The names of the worker's secrets that these settings need. */
export function secretsIn({ files = [], registries = {} }: HostConfiguration = {}): string[] {
  return [
    ...files.flatMap(({ secret }) => secret ?? []),
    ...Object.values(registries).flatMap(({ passwordSecret }) => passwordSecret ?? []),
  ];
}
