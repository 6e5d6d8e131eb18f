import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { readWorkloadFile } from '../../src/client/files';
import { workload } from '../../src/client/workload-builder';
import {
  hazardsOf,
  idleClaims,
  isNewIn,
  lastReadyOf,
  madeIn,
  withRollbackPoint,
  markedReady,
} from '../../src/model/workload/changes';
import { amountOf } from '../../src/model/kubernetes/quantity';
import { delayOf } from '../../src/model/workload/readiness';
import { renderWorkload, validateWorkload } from '../../src/model/workload/spec';

const EXAMPLE = path.join(__dirname, '../../examples/workload.yaml');
const model = (changed = {}, container = {}) => ({
  apiVersion: 'slipway/v1',
  name: 'shop',
  containers: [{ name: 'web', image: 'web:1', ...container }],
  coordinates: [{ group: 'a', zone: 'eastus-1' }],
  ...changed,
});
const CLAIMS = { claims: [{ name: 'data', size: '1Gi' }] };

describe('the builder', () => {
  it('gives what the example file does', async () => {
    const built = workload('shop')
      .namespace('shop')
      .labels({ team: 'checkout' })
      .container('web', 'registry.example.com/shop/web:1.4.2', (web) =>
        web
          .pullPolicy('IfNotPresent')
          .command('/app/server')
          .args('--port', 8080, '--settings', '/etc/shop/shop.toml')
          .env({ GREETING: 'Willkommen', DATABASE_PASSWORD: { secret: 'shop-database', key: 'password' } })
          .requests({ cpu: '250m', memory: '256Mi' })
          .limits({ memory: '512Mi' })
          .mount('settings', '/etc/shop')
          .mount('tls', '/etc/tls')
          .readinessProbe({ port: 8080, path: '/ready', period: '5s' }),
      )
      .configMapVolume('settings', 'shop-settings', [
        { key: 'shop.toml' },
        { key: 'prices', path: 'data/prices.csv' },
      ])
      .secretVolume('tls', 'shop-tls')
      .pullSecret('registry')
      .service('shop', { ports: [{ name: 'http', port: 80, targetPort: 8080 }] })
      .group('first', { zone: 'eastus-1' })
      .group('rest', { replicas: 4, zone: ['eastus-2', 'eastus-3'], rack: 'r1' });
    expect(built.build()).toEqual(await readWorkloadFile(EXAMPLE));
  });

  it('leaves a base as it was', () => {
    const base = workload('shop').container('web', 'web:1').group('a', { zone: 'eastus-1' });
    const more = base
      .claim('data', { size: '1Gi' })
      .annotations({ a: 1 })
      .rackLabel('rack')
      .rollout({ soak: '1s' });
    expect(more.build()).toEqual(
      validateWorkload(
        model({ ...CLAIMS, annotations: { a: '1' }, rackLabel: 'rack', rollout: { soak: '1s' } }),
      ),
    );
    expect(base.build()).toEqual(validateWorkload(model()));
  });
});

describe('a file', () => {
  const folder = mkdtempSync(path.join(tmpdir(), 'slipway-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  const read = (from, to) => {
    writeFileSync(path.join(folder, 'workload'), readFileSync(EXAMPLE, 'utf8').replace(from, to));
    return readWorkloadFile(path.join(folder, 'workload'));
  };

  it.each(['1.10', '007', '0x1F', '1e3', 'no', 'True', '12345678901234567890'])(
    'keeps a bare %s as typed',
    async (value) => {
      expect((await read('Willkommen', value)).containers[0].env.GREETING).toBe(value);
    },
  );

  it('may merge an anchor', async () => {
    const merged = await read(
      /requests: .*\n.*/,
      'requests: &r { cpu: 1 }\n    limits: { <<: *r, memory: 1G }',
    );
    expect(merged.containers[0].limits).toEqual({ cpu: '1', memory: '1G' });
  });

  it('may not leave a value out', () =>
    expect(read('Willkommen', '')).rejects.toThrow('containers[0].env.GREETING: must be text'));
});

describe('a bad workload is refused with the path of', () => {
  const volume = { name: 'v', configMap: 'settings' };
  const mounting = (...mounts) => model({ volumes: [volume] }, { mounts });
  const grouped = (...coordinates) => model({ coordinates });
  const serving = (service) => model({ services: [{ name: 'shop', ports: [{ port: 80 }], ...service }] });

  it.each([
    ['name: must be up to 63 lower-case', model({ name: 'Shop' })],
    ['name: must begin with a letter', model({ name: '1shop' })],
    ['namespace: must be', model({ namespace: 'a.b' })],
    ['containers[0].name: must be', model({}, { name: 'web_1' })],
    ['containers[0].image: must be an image', model({}, { image: 'web 1' })],
    [
      'containers[0].requests.cpu: must be a Kubernetes quantity',
      model({}, { requests: { cpu: '2 cores' } }),
    ],
    [
      'containers[0].limits.memory: must be a Kubernetes quantity',
      model({}, { limits: { memory: '512MB' } }),
    ],
    ['containers[0].limits.memory: ends in m', model({}, { limits: { memory: '512m' } })],
    [
      'containers[0].requests.memory: is over its limit of 1G',
      model({}, { requests: { memory: '1Gi' }, limits: { memory: '1G' } }),
    ],
    ['claims[0].size: must be more than nothing', model({ claims: [{ name: 'data', size: '0Gi' }] })],
    [
      'claims[0].name: is the name of a volume too',
      model({ volumes: [volume], claims: [{ name: 'v', size: '1G' }] }),
    ],
    [
      'containers[0].mounts[0].volume: there is no volume or claim named w',
      mounting({ volume: 'w', path: '/a' }),
    ],
    ['containers[0].mounts[0].path: must be an absolute path', mounting({ volume: 'v', path: 'a' })],
    [
      'containers[0].mounts[0].subPath: must be a relative path',
      mounting({ volume: 'v', path: '/a', subPath: 'a/../..' }),
    ],
    [
      'containers[0].mounts[1].path: /a is there twice',
      mounting({ volume: 'v', path: '/a' }, { volume: 'v', path: '/a' }),
    ],
    ['volumes[0]: give the name of either', model({ volumes: [{ ...volume, secret: 'tls' }] })],
    [
      'volumes[0].secret: must be the name of an object',
      model({ volumes: [{ name: 'v', secret: { password: 'x' } }] }),
    ],
    ['containers[0].env.A: must be text in quotes', model({}, { env: { A: 1.1 } })],
    ['containers[0].env: must be a map', model({}, { env: [{ name: 'A', value: 'b' }] })],
    ['containers[0].args[0]: holds the invisible character U+2028', model({}, { args: ['a\u2028b'] })],
    ['containers[0].readinessProbe: give a port', model({}, { readinessProbe: { path: '/' } })],
    ['labels["slipway/group"]: the prefix slipway/ is reserved', model({ labels: { 'slipway/group': 'b' } })],
    ['coordinates[0].zone: is required', grouped({ group: 'a' })],
    ["coordinates[0].zone[0]: must be as in the nodes' label", grouped({ group: 'a', zone: 1 })],
    ['coordinates[1].group: a is there twice', grouped({ group: 'a', zone: 'z' }, { group: 'a', zone: 'z' })],
    ['coordinates[0].group: makes the name', grouped({ group: 'a'.repeat(48), zone: 'z' })],
    ['services[0].ports[0].nodePort: needs the type', serving({ ports: [{ port: 80, nodePort: 30080 }] })],
    ['services[0].ports[1].port: 80/TCP is there twice', serving({ ports: [{ port: 80 }, { port: 80 }] })],
    ["services[0].name: is the name of a group's own Service", { ...serving({ name: 'shop-a' }), ...CLAIMS }],
    ['is over 50000 bytes', model({}, { args: ['語'.repeat(20_000)] })],
    ['is over 50000 bytes as JSON, with its defaults', model({}, { args: ['a'.repeat(49_800)] })],
    ['rollout.soak: must be shorter than readyTimeout', model({ rollout: { soak: '10m' } })],
    [
      "services[1].ports[0].nodePort: is another Service's too",
      model({
        services: ['a', 'b'].map((name) => ({
          name,
          type: 'NodePort',
          ports: [{ port: 80, nodePort: 30080 }],
        })),
      }),
    ],
  ])('%s', (message, given) => expect(() => validateWorkload(given)).toThrow(`  ${message}`));
});

it.each([
  ['250m', 0.25],
  ['.5', 0.5],
  ['2k', 2000],
  ['1.5Gi', 1_610_612_736],
  ['1G', 1e9],
  ['12e6', 12e6],
])('the quantity %s is %d', (quantity, amount) => expect(amountOf(quantity)).toBe(amount));

describe('rendering', () => {
  const titles = (given) => renderWorkload(given).map(({ kind, metadata }) => `${kind} ${metadata.name}`);

  it('gives Deployments, or with claims StatefulSets and their Services', async () => {
    expect(titles(await readWorkloadFile(EXAMPLE))).toEqual([
      'Service shop',
      'PodDisruptionBudget shop',
      'Deployment shop-first',
      'Deployment shop-rest',
    ]);
    expect(titles(model(CLAIMS))).toEqual([
      'Service shop-a',
      'PodDisruptionBudget shop',
      'StatefulSet shop-a',
    ]);
  });

  it('only prefers a rack and a host', () => {
    const coordinates = [{ group: 'a', zone: 'z', rack: 'r', host: ['h1', 'h2'] }];
    const { nodeAffinity } = renderWorkload(model({ coordinates, rackLabel: 'rack' })).at(-1).spec.template
      .spec.affinity;
    expect(JSON.stringify(nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution)).not.toMatch(
      /rack|hostname/,
    );
    expect(nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution).toMatchObject([
      { preference: { matchExpressions: [{ key: 'rack', values: ['r'] }] } },
      { preference: { matchExpressions: [{ key: 'kubernetes.io/hostname', values: ['h1', 'h2'] }] } },
    ]);
  });
});

describe('a group that is not ready', () => {
  const group = validateWorkload(model()).coordinates[0];
  const live = (status = {}) => ({ ...renderWorkload(model()).at(-1), status });
  const pod = (container, version = 1, second = version) => ({
    metadata: {
      name: 'p',
      labels: { 'pod-template-hash': `${version}` },
      creationTimestamp: new Date(1000 * second),
    },
    status: { containerStatuses: [{ name: 'web', image: 'web:1', ready: false, ...container }] },
  });
  const KILLED = { lastState: { terminated: { exitCode: 137, reason: 'OOMKilled', message: 'hunter2' } } };
  const quota = { conditions: [{ type: 'ReplicaFailure', status: 'True', message: 'exceeded quota' }] };

  it.each([
    ['crashes, with exit code 137 (OOMKilled).', true, [pod(KILLED)]],
    [
      'cannot be made: no key',
      true,
      [pod({ state: { waiting: { reason: 'CreateContainerConfigError', message: 'no key' } } })],
    ],
    ['its pods are refused: exceeded quota', true, [], quota],
    ['has not passed its readiness probe', false, [pod({ state: { running: {} } })]],
    ['has not started', false, [pod(KILLED, 1), pod({}, 2)]],
    ['crashes', true, [pod({}, 1), pod(KILLED, 2, 1)]],
    ['0 of its 1 pods are available', false, []],
  ])('says "%s"', (reason, isTrouble, pods, status = {}) => {
    const delay = delayOf(live(status), group, pods, 0);
    expect(delay).toMatchObject({ isTrouble, obstacle: { reason: expect.stringContaining(reason) } });
    expect(JSON.stringify(delay)).not.toContain('hunter2');
  });

  it.each([
    [1, 1, undefined],
    [2, 1, true],
    [2, 11, undefined],
  ])(
    'with %d crashes, the last %d minutes ago, and available now: %s',
    (restartCount, minutes, isTrouble) => {
      const lastState = { terminated: { exitCode: 1, finishedAt: new Date(0) } };
      const pods = [pod({ ready: true, state: { running: {} }, restartCount, lastState })];
      const available = live({ availableReplicas: 1, updatedReplicas: 1 });
      expect(delayOf(available, group, pods, minutes * 60_000)?.isTrouble).toBe(isTrouble);
    },
  );
});

it('a new target port, and a zone that claims are to leave, are hazards', () => {
  const objects = (targetPort, zone, more = CLAIMS) =>
    renderWorkload(
      model({
        ...more,
        services: [{ name: 'shop', ports: [{ port: 80, targetPort }] }],
        coordinates: [{ group: 'a', zone }],
      }),
    );
  const hazards = (live, wanted) => wanted.flatMap((object, index) => hazardsOf(object, live[index]));
  expect(hazards(objects(80, 'eastus-1'), objects(81, 'eastus-2'))).toEqual([
    expect.stringContaining('sends calls to port 80'),
    expect.stringContaining('is to leave zone eastus-1'),
  ]);
  expect(hazards(objects(80, 'eastus-1'), objects(80, ['eastus-1', 'eastus-2']))).toEqual([]);
  expect(hazards(objects(80, 'eastus-1', {}), objects(80, 'eastus-2', {}))).toEqual([]);
  expect(hazards([], objects(80, 'eastus-1'))).toEqual([]);
});

it('a group is undone to its last ready version, however many were tried since', () => {
  const [one, two, three] = [1, 2, 3].map((tag) => renderWorkload(model({}, { image: `web:${tag}` })).at(-1));
  const tried = withRollbackPoint(two, markedReady(one), false);
  expect(lastReadyOf(withRollbackPoint(three, tried, false))).toEqual(markedReady(one));
  expect(lastReadyOf(withRollbackPoint(three, tried, true)).spec).toEqual(two.spec);
  expect(lastReadyOf(withRollbackPoint(two, one, false))).toBeUndefined();
  expect([7, 8].map((epoch) => isNewIn(epoch, withRollbackPoint(two, madeIn(7, one), false)))).toEqual([
    true,
    false,
  ]);
});

it('a claim is idle once its pod, its group or its template has left the model', () => {
  const claims = ['data-shop-a-0', 'data-shop-a-1', 'data-shop-b-0', 'logs-shop-a-0'].map((name) => ({
    kind: 'PersistentVolumeClaim',
    metadata: { name, namespace: 'default' },
  }));
  expect(idleClaims(claims, validateWorkload(model(CLAIMS)))).toEqual(idleClaims(claims.slice(1)));
  expect(idleClaims(claims)).toHaveLength(4);
});
