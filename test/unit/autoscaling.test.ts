import fc from 'fast-check';
import { growthFor } from '../../src/model/autoscaling/growth';
import { sceneOf } from '../../src/model/autoscaling/scene';
import { unneededNodes } from '../../src/model/autoscaling/shrinking';
import { requestsOf } from '../../src/model/kubernetes/scheduling';
import { poolRollout } from '../../src/model/spec/rollout-policy';

const ZONE = 'topology.kubernetes.io/zone';
const HOSTNAME = 'kubernetes.io/hostname';
const UNSCHEDULABLE = { conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }] };

function pod(name, cpu, spec = {}, metadata = {}) {
  const ownerReferences = [{ controller: true, kind: 'ReplicaSet', uid: name.replace(/-\d+$/, '') }];
  return {
    metadata: { name, uid: name, namespace: 'default', labels: { app: 'a' }, ownerReferences, ...metadata },
    spec: { containers: [{ resources: { requests: { cpu } } }], ...spec },
    status: spec.nodeName ? { phase: 'Running' } : UNSCHEDULABLE,
  };
}
const node = (name, zone = '1') => ({
  metadata: {
    name,
    labels: { 'slipway/pool': 'p', [HOSTNAME]: name, [ZONE]: zone },
    annotations: { 'slipway/stage': 'valid' },
  },
  status: { allocatable: { cpu: '4', pods: '110' }, conditions: [{ type: 'Ready', status: 'True' }] },
});
const scene = (nodes, pods, rest = {}) =>
  sceneOf({ nodes, pods, volumes: [], daemonSets: [], budgets: [], ...rest });
const candidate = (fields = {}) => ({
  pool: 'p',
  coming: 0,
  room: 100,
  newNodes: ['1', '2'].map((zone) => ({
    zone,
    place: { name: '', labels: { [ZONE]: zone }, taints: [], free: { cpu: 4, pods: 110 }, pods: [] },
  })),
  ...fields,
});
const grow = (given, { attempts = {}, now = 1e6, ...fields } = {}) =>
  growthFor(given, [candidate(fields)], attempts, { now, settleMs: 60_000 });
const several = (count, make) => Array.from({ length: count }, (_, index) => make(`a-${index}`));
const APART = {
  podAntiAffinity: {
    requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: HOSTNAME, labelSelector: {} }],
  },
};

it('a pod requests its containers and sidecars, or its largest init container, and its overhead', () => {
  const of = (cpu, rest = {}) => ({ resources: { requests: { cpu } }, ...rest });
  const initContainers = [of('1', { restartPolicy: 'Always' }), of('3')];
  expect(requestsOf({ containers: [of('500m')], initContainers, overhead: { cpu: '250m' } })).toEqual({
    cpu: 4.25,
    pods: 1,
  });
});

describe('growth', () => {
  it('adds nodes that hold all pending pods, within the room, and at most twice as many as could', () =>
    fc.assert(
      fc.property(
        fc.array(fc.integer({ min: 1, max: 4000 }), { minLength: 1, maxLength: 60 }),
        fc.nat(40),
        (sizes, room) => {
          const { add, holds } = grow(
            scene(
              [],
              sizes.map((size, index) => pod(`a-${index}`, `${size}m`)),
            ),
            { room },
          );
          const least = Math.ceil(sizes.reduce((a, b) => a + b) / 4000);
          expect(add?.nodes ?? 0).toBeLessThanOrEqual(Math.min(room, 2 * least));
          expect(holds.length > 0 ? room : add.nodes).toBeGreaterThanOrEqual(
            holds.length > 0 ? (add?.nodes ?? 0) : least,
          );
        },
      ),
      { seed: 1 },
    ));

  it.each([
    ['keep apart', { affinity: APART }],
    ['need the same port of the host', { containers: [{ ports: [{ hostPort: 80 }] }] }],
  ])('gives a node each to pods that %s', (_what, spec) =>
    expect(
      grow(
        scene(
          [],
          several(3, (name) => pod(name, '1m', spec)),
        ),
      ).add.nodes,
    ).toBe(3),
  );

  it("follows a pod's disk to its zone", () => {
    const terms = [
      { matchExpressions: [{ key: 'topology.disk.csi.azure.com/zone', operator: 'In', values: ['2'] }] },
    ];
    const volumes = [
      {
        spec: {
          claimRef: { namespace: 'default', name: 'data' },
          nodeAffinity: { required: { nodeSelectorTerms: terms } },
        },
      },
    ];
    const pods = [pod('a-0', '1', { volumes: [{ persistentVolumeClaim: { claimName: 'data' } }] })];
    expect(grow(scene([], pods, { volumes })).add.zones).toEqual(['2']);
  });

  it('counts the nodes that are coming, and ignores pods of low priority, gated ones and those that preempt', () => {
    expect(
      grow(
        scene(
          [],
          several(3, (name) => pod(name, '3')),
        ),
        { coming: 2 },
      ).add.nodes,
    ).toBe(1);
    const gated = {
      ...pod('b-0', '1'),
      status: { conditions: [{ type: 'PodScheduled', reason: 'SchedulingGated' }] },
    };
    const preempting = { ...pod('c-0', '1'), status: { ...UNSCHEDULABLE, nominatedNodeName: 'n' } };
    expect(grow(scene([], [pod('a-0', '1', { priority: -11 }), gated, preempting])).add).toBeUndefined();
  });

  it('goes on for a controller whose pods the last node did help, although it has room for more', () => {
    const pods = several(3, (name) => pod(name, '1'));
    const { attempts } = grow(scene([], pods));
    const later = { attempts, now: 2e6 };
    expect(grow(scene([node('n')], pods), later)).toMatchObject({
      add: undefined,
      holds: [expect.stringContaining('did not help')],
    });
    expect(
      grow(scene([node('n')], [pod('a-0', '1', { nodeName: 'n' }), ...pods.slice(1)]), later).add.nodes,
    ).toBe(1);
  });
});

describe('shrinking', () => {
  const shrink = (given, withData = []) =>
    unneededNodes(given, [{ pool: 'p', spare: 9, policy: poolRollout.parse({}) }], withData);
  const busy = pod('b-0', '2500m', { nodeName: 'busy' });
  const withPod = (spec, metadata, rest) =>
    shrink(
      scene(
        [node('idle'), node('busy', '2')],
        [pod('a-0', '1', { nodeName: 'idle', ...spec }, metadata), busy],
        rest,
      ),
    );
  const annotated = (key, value) => ({ annotations: { [`cluster-autoscaler.kubernetes.io/${key}`]: value } });
  const SCRATCH = { volumes: [{ name: 'scratch', emptyDir: {} }] };
  const SPREAD = { topologySpreadConstraints: [{ topologyKey: ZONE, whenUnsatisfiable: 'DoNotSchedule' }] };
  const STRICT = {
    budgets: [
      { metadata: { namespace: 'default' }, spec: { selector: {} }, status: { disruptionsAllowed: 0 } },
    ],
  };

  it.each([
    ['is ordinary', {}, {}],
    ['has emptyDir, and is safe to evict', SCRATCH, annotated('safe-to-evict', 'true')],
    ['names its emptyDir as safe', SCRATCH, annotated('safe-to-evict-local-volumes', 'other,scratch')],
  ])('takes a node whose pod %s', (_what, spec, metadata) =>
    expect(withPod(spec, metadata).unneeded).toEqual([{ node: 'idle', pool: 'p', isEmpty: false }]),
  );

  it.each([
    ['local volume scratch', SCRATCH, {}],
    ['not safe to evict', {}, annotated('safe-to-evict', 'false')],
    ['barePods: block', {}, { ownerReferences: [], ...annotated('safe-to-evict', 'true') }],
    ['system pod', {}, { namespace: 'kube-system' }],
    ['disruption budget', {}, {}, STRICT],
    ['no other node', { affinity: APART }, {}],
    ['no other node', SPREAD, {}],
  ])('keeps a node for: %s', (why, spec, metadata, rest = {}) =>
    expect(withPod(spec, metadata, rest)).toEqual({ unneeded: [], holds: [expect.stringContaining(why)] }),
  );

  it('keeps an empty node that holds local data', () =>
    expect(shrink(scene([node('n')], []), ['n']).unneeded).toEqual([]));

  it('never takes more nodes than leave room for every pod', () =>
    fc.assert(
      fc.property(fc.array(fc.integer({ min: 0, max: 3999 }), { maxLength: 20 }), (loads) => {
        const nodes = loads.map((_, index) => node(`n${index}`));
        const pods = loads.map((load, index) => pod(`a-${index}`, `${load}m`, { nodeName: `n${index}` }));
        const left = loads.length - shrink(scene(nodes, pods)).unneeded.length;
        expect(4000 * left).toBeGreaterThanOrEqual(loads.reduce((a, b) => a + b, loads.length > 0 ? 1 : 0));
      }),
      { seed: 1 },
    ));
});
