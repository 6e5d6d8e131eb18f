import { z } from 'zod';
import { numeric } from '../common/parse';
import { choice, duration, flag, labelKey, labelValue, milliseconds, textual } from '../common/schema-fields';
import { amountOf } from '../kubernetes/quantity';
import { bytes, cores } from './quantity';

/** Kubernetes parses even JSON as YAML 1.1, which rejects these characters or treats them as line breaks. */
const UNSAFE = /[\0\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\p{Surrogate}]/u;

const plainText = z
  .string({ error: ({ input }) => (input === undefined ? undefined : 'must be text: put it in quotes') })
  .refine((value) => !UNSAFE.test(value), {
    error: ({ input }) =>
      `holds the invisible character U+${UNSAFE.exec(String(input))?.[0].charCodeAt(0).toString(16).padStart(4, '0')}, which Kubernetes would not keep`,
  });
const text = textual(plainText);

function oneOrMore<T, I>(item: z.ZodType<T, I>): z.ZodType<T[], I | I[]> {
  const asList = (given: I | I[]): unknown => (given === undefined || Array.isArray(given) ? given : [given]);
  return z.preprocess(asList, z.array(item).min(1)).meta({ type: ['array', 'string'] });
}

const NAME = 'must be up to 63 lower-case letters, digits and "-", with no "-" at either end';
export const objectName = textual(z.string().regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, NAME));
export const workloadName = objectName.refine((name) => !/^\d/.test(name), 'must begin with a letter');

const reference = textual(
  z
    .string({ error: ({ input }) => (input === undefined ? undefined : 'must be the name of an object') })
    .max(253)
    .regex(/^[a-z0-9]+(?:(?:-+|\.)[a-z0-9]+)*$/, 'must be lower-case letters, digits, "-" and "."'),
);
const dataKey = textual(
  z.string().regex(/^(?!\.\.|\.$)[\w.-]{1,253}$/, 'must be letters, digits, "-", "_" and "."'),
);
const innerPath = textual(
  plainText.regex(/^(?!\/|\.\.|\.$|.*\/\.\.(\/|$)).+$/s, 'must be a relative path without ".."'),
);
const port = numeric(z.int().min(1).max(65_535));
const shortTime = duration.refine((time) => milliseconds(time) <= milliseconds('1h'), 'must be at most 1h');
const annotations = z.record(labelKey, text).default({});

const resources = z
  .strictObject({ cpu: cores, memory: bytes, 'ephemeral-storage': bytes })
  .partial()
  .default({});

const source = { configMap: reference.optional(), secret: reference.optional() };
const hasOneSource = ({ configMap, secret }: Source): boolean => !configMap !== !secret;
const ONE_SOURCE = 'give the name of either a configMap or a secret';

const variable = z.union(
  [text, z.strictObject({ ...source, key: dataKey }).refine(hasOneSource, ONE_SOURCE)],
  {
    error: 'must be text in quotes, or { secret: NAME, key: KEY }, or the same with configMap',
  },
);

const mount = z.strictObject({
  volume: objectName,
  path: plainText.regex(/^\/./s, 'must be an absolute path, and not / itself'),
  subPath: innerPath.optional(),
  readOnly: flag.optional(),
});

const probe = z
  .strictObject({
    port: port.optional(),
    path: plainText.regex(/^\//, 'must begin with /').optional(),
    command: z.array(text).min(1).optional(),
    initialDelay: shortTime.optional(),
    period: shortTime.optional(),
    timeout: shortTime.optional(),
    failures: numeric(z.int().min(1).max(1000)).optional(),
  })
  .refine(
    ({ port, path, command }) => (command ? !port && !path : port),
    'give a port and a path for HTTP, a port alone for TCP, or a command',
  );

const container = z.strictObject({
  name: objectName,
  image: z.string().regex(/^[\w][\w.:/@-]*$/, 'must be an image, such as nginx:1.27'),
  pullPolicy: choice('Always', 'IfNotPresent', 'Never').optional(),
  command: z.array(text).default([]),
  args: z.array(text).default([]),
  env: z
    .record(
      z.string().regex(/^(?!\.\.|\.$)[A-Za-z_.-][\w.-]*$/, 'is not a valid name for a variable'),
      variable,
      { error: ({ code }) => (code === 'invalid_type' ? 'must be a map of NAME: value' : undefined) },
    )
    .default({}),
  requests: resources,
  limits: resources,
  mounts: z.array(mount).default([]),
  readinessProbe: probe.optional(),
});

const item = z
  .strictObject({ key: dataKey, path: innerPath.optional() })
  .transform(({ key, path = key }) => ({ key, path }));

const volume = z
  .strictObject({ name: objectName, ...source, items: z.array(item).default([]) })
  .refine(hasOneSource, ONE_SOURCE);

const claim = z.strictObject({
  name: objectName,
  size: bytes.refine((size) => amountOf(size) > 0, 'must be more than nothing'),
  storageClass: reference.optional(),
});

const servicePort = z
  .strictObject({
    name: objectName.optional(),
    port,
    targetPort: port.optional(),
    nodePort: port.optional(),
    protocol: choice('TCP', 'UDP', 'SCTP').default('TCP'),
  })
  .transform((given) => ({
    ...given,
    name: given.name ?? `${given.protocol.toLowerCase()}-${given.port}`,
    targetPort: given.targetPort ?? given.port,
  }));

const service = z.strictObject({
  name: workloadName,
  type: choice('ClusterIP', 'NodePort', 'LoadBalancer').default('ClusterIP'),
  annotations,
  ports: z.array(servicePort).min(1),
});

const place = textual(labelValue.min(1, 'must not be empty'));

const group = z.strictObject({
  group: objectName,
  replicas: numeric(z.int().min(0).max(10_000)).default(1),
  zone: oneOrMore(
    place.refine((zone) => !/^[1-9]$/.test(zone), "must be as in the nodes' label, such as eastus-1"),
  ),
  rack: oneOrMore(place).optional(),
  host: oneOrMore(place).optional(),
});

export const workloadFields = z.strictObject({
  apiVersion: z.literal('slipway/v1'),
  name: workloadName,
  namespace: objectName.default('default'),
  labels: z.record(labelKey, textual(labelValue)).default({}),
  annotations,
  containers: z.array(container).min(1),
  volumes: z.array(volume).default([]),
  claims: z.array(claim).default([]),
  pullSecrets: z.array(reference).default([]),
  services: z.array(service).default([]),
  coordinates: z.array(group).min(1).max(50),
  rackLabel: labelKey.default('topology.kubernetes.io/rack'),
  rollout: z
    .strictObject({
      readyTimeout: duration.default('10m'),
      soak: shortTime.default('10s'),
      stopDelay: shortTime.default('5s'),
    })
    .prefault({}),
});

/** A workload as users write it. */
export type WorkloadSpecInput = z.input<typeof workloadFields>;

/** A workload with its defaults filled in. It is valid input too. */
export type WorkloadSpec = z.output<typeof workloadFields>;

export type Container = z.output<typeof container>;
export type Group = z.output<typeof group>;

export interface Source {
  configMap?: string;
  secret?: string;
}
