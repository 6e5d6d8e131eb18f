import { localDataObstacle, localDataOn } from '../../src/model/kubernetes/local-data';

const NODES = [
  { name: 'a', labels: { 'kubernetes.io/hostname': 'a', 'topology.kubernetes.io/zone': 'z1', rack: 'r1' } },
  { name: 'b', labels: { 'kubernetes.io/hostname': 'b', 'topology.kubernetes.io/zone': 'z2' } },
];
const where = (key, ...values) => ({ matchExpressions: [{ key, operator: 'In', values }] });

function volume(source, ...nodeSelectorTerms) {
  const nodeAffinity = nodeSelectorTerms.length > 0 ? { required: { nodeSelectorTerms } } : undefined;
  const claimRef = { namespace: 'shop', name: 'data' };
  return { metadata: { name: 'pv' }, spec: { ...source, nodeAffinity, claimRef } };
}

function pod(source, { readOnly = false, owner = 'ReplicaSet', phase = 'Running' } = {}) {
  return {
    metadata: { namespace: 'shop', name: 'db', ownerReferences: [{ kind: owner, controller: true }] },
    spec: {
      nodeName: 'a',
      volumes: [{ name: 'v', ...source }],
      containers: [{ name: 'c', volumeMounts: [{ name: 'v', mountPath: '/v', readOnly }] }],
    },
    status: { phase },
  };
}

const LOCAL = { local: { path: '/mnt/disk' } };
const CSI = { csi: { driver: 'any' } };
const CLAIM = { persistentVolumeClaim: { claimName: 'data' } };

describe('a PersistentVolume', () => {
  it.each([
    ['a local one', volume(LOCAL, where('kubernetes.io/hostname', 'a')), ['a']],
    ['a local one that goes by a label of its owner', volume(LOCAL, where('rack', 'r1')), ['a']],
    [
      'a local one that goes by a field',
      volume(LOCAL, { matchFields: where('metadata.name', 'b').matchExpressions }),
      ['b'],
    ],
    ["a driver's, on one node", volume(CSI, where('topology.topolvm.io/node', 'b')), ['b']],
    [
      'one with two homes',
      volume(LOCAL, where('rack', 'r1'), where('kubernetes.io/hostname', 'b')),
      ['a', 'b'],
    ],
    [
      "a zone's disk, though that zone has one node",
      volume(CSI, where('topology.kubernetes.io/zone', 'z1')),
      [],
    ],
    ['a share', volume({ nfs: { server: 's', path: '/' } }), []],
    ['one on a node that stays', volume(LOCAL, where('kubernetes.io/hostname', 'c')), []],
  ])('holds its nodes with no pod running: %s', (_what, given, nodes) => {
    expect(localDataOn(NODES, [given], []).map(({ node }) => node)).toEqual(nodes);
  });

  it('holds a node whose Node object is gone', () => {
    const given = volume(LOCAL, where('kubernetes.io/hostname', 'a'));
    expect(localDataOn([{ name: 'a' }], [given], [])).toHaveLength(1);
  });

  it('of type hostPath and without an affinity holds the node where its pod runs', () => {
    expect(localDataOn(NODES, [volume({ hostPath: { path: '/data' } })], [pod(CLAIM)])).toEqual([
      { node: 'a', volume: 'PersistentVolume pv', pod: 'shop/db' },
    ]);
  });
});

it.each([
  ['a folder that it writes', pod({ hostPath: { path: '/srv/uploads' } }), true],
  ['a folder whose name only begins like a system one', pod({ hostPath: { path: '/runs' } }), true],
  ['a folder that it reads', pod({ hostPath: { path: '/srv/uploads' } }, { readOnly: true }), false],
  ['a socket', pod({ hostPath: { path: '/srv/x.sock', type: 'Socket' } }), false],
  ["a folder of the kernel's", pod({ hostPath: { path: '/sys/fs' } }), false],
  ["a DaemonSet's folder", pod({ hostPath: { path: '/var/lib/agent' } }, { owner: 'DaemonSet' }), false],
  ['an emptyDir', pod({ emptyDir: {} }), false],
])('a pod with %s holds its node or not', (_what, given, holds) => {
  expect(localDataOn(NODES, [], [given]).length > 0).toBe(holds);
});

it('the block names the data and the command for each node, and no force passes it', () => {
  const data = NODES.map(({ name }) => ({ node: name, volume: `PersistentVolume ${name}`, pod: null }));
  expect(localDataObstacle('prod', data)).toMatchObject({
    reason: expect.stringContaining('Node a holds PersistentVolume a. Node b holds PersistentVolume b.'),
    remedy: expect.stringContaining(
      'slipway force prod --node a --lose-data; slipway force prod --node b --lose-data',
    ),
    forcible: false,
  });
});
