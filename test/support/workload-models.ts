import fc from 'fast-check';

/** What a shell, a template or some YAML reader would take for more than text. */
const TRICKY = [
  ...[
    '"',
    "'",
    '\\',
    '`',
    '\n',
    '\r\n',
    '\t',
    ' ',
    '${HOME}',
    '{{ .Name }}',
    '$(id)',
    '%s',
    '\n---\n',
    '\u00a0',
  ],
  ...[
    ': ',
    ' #',
    '- ',
    '&a',
    '*a',
    '!!str',
    '|',
    '>',
    '[',
    '{',
    '<<',
    '~',
    '\u001b',
    'null',
    'no',
    'On',
    'y',
  ],
  ...['007', '1.10', '0x1F', '1_0', '1e3', '12:30', '2026-01-01', '.inf', 'Привет', '日本語', 'שלום', '🚢'],
];
const text = fc
  .array(fc.oneof({ weight: 3, arbitrary: fc.constantFrom(...TRICKY) }, fc.string()), { maxLength: 5 })
  .map((parts) => parts.join(''));

const some = (arbitrary, maxLength = 3) => fc.array(arbitrary, { maxLength });
const keyed = (key, arbitrary, minLength = 0) =>
  fc.uniqueArray(arbitrary, { selector: (item) => item[key], minLength, maxLength: 3 });
const mapOf = (keys, values) => fc.dictionary(keys, values, { maxKeys: 3, noNullPrototype: true });
const record = (required, optional = {}) =>
  fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required), noNullPrototype: true });

const word = fc.oneof(
  fc.constantFrom('no', 'y', 'on', 'null', 'true'),
  fc.stringMatching(/^[a-z][a-z0-9]{0,8}$/),
);
const name = fc.oneof(word, fc.constantFrom('007', '1e3', '0x1f', '2026-01-01'));
const key = fc.oneof(word, fc.constantFrom('NO', 'Y', 'a.b', 'A_b-c', 'e1'));
const labelKey = fc.oneof(
  key,
  name,
  word.map((each) => `example.com/${each}`),
);
const labelValue = fc.oneof(name, fc.constantFrom('1.10', '1_0', 'Off'));
const port = fc.integer({ min: 1, max: 65_535 });
const source = (rest, optional = {}) =>
  fc.oneof(record({ secret: name, ...rest }, optional), record({ configMap: name, ...rest }, optional));
const places = fc.oneof(labelValue, fc.array(labelValue, { minLength: 1, maxLength: 3 }));
const relativePath = text.map((each) => `f${each.replaceAll('/', '')}`);

const container = (volumes) =>
  record(
    { name, image: fc.constantFrom('nginx', 'example.com:5000/a/b:1.10') },
    {
      pullPolicy: fc.constantFrom('Always', 'IfNotPresent', 'Never'),
      command: some(text),
      args: some(text),
      env: mapOf(key, fc.oneof(text, source({ key }))),
      requests: record(
        {},
        { cpu: fc.constantFrom('250m', '.5', '1'), memory: fc.constantFrom('64Mi', '1e6') },
      ),
      limits: record({}, { cpu: fc.constant('1.5'), memory: fc.constantFrom('1Gi', '2G') }),
      mounts:
        volumes.length === 0
          ? fc.constant([])
          : keyed(
              'path',
              record(
                { volume: fc.constantFrom(...volumes), path: relativePath.map((each) => `/${each}`) },
                { subPath: relativePath, readOnly: fc.boolean() },
              ),
            ),
      readinessProbe: fc.oneof(
        record({ port }, { path: text.map((each) => `/${each}`), period: fc.constant('2s') }),
        record({ command: fc.array(text, { minLength: 1, maxLength: 3 }) }),
      ),
    },
  );

const volume = source({ name }, { items: keyed('path', record({ key, path: relativePath })) });
const claim = record(
  { name: word.map((each) => `claim-${each}`), size: fc.constantFrom('1Gi', '1.5G') },
  { storageClass: name },
);
const service = record(
  {
    name: word,
    ports: keyed('port', record({ port }, { targetPort: port, protocol: fc.constant('UDP') }), 1),
  },
  { type: fc.constantFrom('ClusterIP', 'NodePort', 'LoadBalancer'), annotations: mapOf(labelKey, text) },
);
const group = record({ group: name, zone: places }, { replicas: fc.nat(5), rack: places, host: places });

/** Valid workloads, as users write them. */
export const workloadModels = fc
  .tuple(keyed('name', volume), fc.oneof(fc.constant([]), keyed('name', claim)))
  .chain(([volumes, claims]) =>
    record(
      {
        apiVersion: fc.constant('slipway/v1'),
        name: word,
        volumes: fc.constant(volumes),
        claims: fc.constant(claims),
        containers: keyed('name', container([...volumes, ...claims].map((each) => each.name)), 1),
        coordinates: keyed('group', group, 1),
      },
      {
        labels: mapOf(labelKey, labelValue),
        annotations: mapOf(labelKey, text),
        pullSecrets: some(name),
        rollout: record({ readyTimeout: fc.constant('2h') }, { soak: fc.constantFrom('0s', '1h') }),
        services: keyed('name', service),
      },
    ),
  );
