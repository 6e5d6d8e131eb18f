import { z } from 'zod';
import { overrides, publicUrl, textual, webUrl } from '../fields';
import { clusterName } from '../names';
import { exactVersion } from '../versions';

const namespace = z.string().regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, 'must be a DNS label');

const chartVersion = textual(
  z.string().regex(/^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$/, 'must be an exact version, such as 1.2.3'),
);

const repository = publicUrl(/^(https?|oci)$/, 'must be an https, http or oci URL');

const chart = z.strictObject({
  repository,
  name: z.string().regex(/^[a-z0-9][\w.-]{0,99}$/i, "must be a chart's name"),
  version: chartVersion,
});

const secretValues = z
  .record(
    z.string().regex(/^[\w-]+(\.[\w-]+)*$/, 'must be a path in the values, such as auth.password'),
    z.string().regex(/^[A-Z0-9_]{1,100}$/, 'must name a secret of the worker: NAME, for SLIPWAY_SECRET_NAME'),
  )
  .optional();

const addon = z
  .strictObject({
    name: clusterName,
    namespace: namespace.optional(),
    early: z.boolean().default(false),
    chart: chart.optional(),
    values: z.record(z.string(), z.json()).optional(),
    secretValues,
    manifest: z
      .string()
      .trim()
      .min(1)
      .overwrite((text) => text.replaceAll('\r\n', '\n'))
      .optional(),
    url: webUrl.optional(),
    sha256: z
      .string()
      .toLowerCase()
      .regex(/^[0-9a-f]{64}$/, 'must be 64 hexadecimal digits')
      .optional(),
  })
  .refine(({ chart, manifest, url }) => [chart, manifest, url].filter(Boolean).length === 1, {
    message: 'give one of chart, manifest and url',
  })
  .refine(({ url, sha256 }) => (url === undefined) === (sha256 === undefined), {
    path: ['sha256'],
    message: 'goes with url, and pins what that holds',
  })
  .refine(({ chart, values, secretValues }) => chart ?? !(values ?? secretValues), {
    path: ['values'],
    message: 'values and secretValues are for a chart',
  });

/** An apply's input, its changes and the record all hold them, and Temporal takes 2 MB at a time. */
const MAX_ADDON_BYTES = 128 * 1024;

export const addons = z
  .array(addon)
  .max(50)
  .refine(
    (all) => JSON.stringify(all).length <= MAX_ADDON_BYTES,
    `must be at most ${MAX_ADDON_BYTES / 1024} KB in all. Give a large manifest by url`,
  )
  .default([]);

export const helm = z.strictObject({ version: exactVersion.default('3.19.0') }).prefault({});

const chartOverrides = z
  .strictObject({ repository: repository.optional(), version: chartVersion.optional(), values: overrides })
  .prefault({});

export const cloudProvider = z.strictObject({
  config: overrides,
  controller: chartOverrides,
  diskDriver: chartOverrides,
});

export type Addon = z.output<typeof addon>;
