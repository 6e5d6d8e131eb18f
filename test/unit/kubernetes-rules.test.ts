import { parseAllDocuments } from 'yaml';
import { evictionRefused, keptByPolicy, mustLeave, stillTerminating } from '../../src/model/kubernetes/drain';
import { initDocuments, yamlDocuments } from '../../src/model/kubernetes/kubeadm';
import { userMetadataOf } from '../../src/model/kubernetes/node-metadata';
import { nodeHealth } from '../../src/model/kubernetes/nodes';
import { healthGate } from '../../src/model/kubernetes/workloads';
import { detailsOf } from '../../src/model/status/temporal-ui';
import { recordFor } from '../support/fixtures';

const READY = [{ type: 'Ready', status: 'True' }];
const pod = (name, metadata = {}, status = {}) => ({
  metadata: { name, namespace: 'ns', ...metadata },
  status: { phase: 'Running', ...status },
});
const OF_DAEMON_SET = { ownerReferences: [{ kind: 'DaemonSet', controller: true }] };

describe("a node's validation", () => {
  const expected = { name: 'n1', address: '10.0.0.4', version: '1.33.4', master: false };
  const node = (status) => ({
    status: {
      conditions: READY,
      addresses: [{ address: '10.0.0.4' }],
      nodeInfo: { kubeletVersion: 'v1.33.4' },
      ...status,
    },
  });

  it('passes with its system pods ready, whatever other pods do', () => {
    expect(
      nodeHealth(expected, node(), [pod('proxy', OF_DAEMON_SET, { conditions: READY }), pod('other')]),
    ).toBe('open');
  });

  it.each([
    ['is not registered', undefined, []],
    ['is not Ready', node({ conditions: [] }), []],
    ["does not have its VM's address", node({ addresses: [{ address: '10.0.0.9' }] }), []],
    ['runs kubelet 1.32.3', node({ nodeInfo: { kubeletVersion: 'v1.32.3' } }), []],
    ['ns/proxy is not ready', node(), [pod('proxy', OF_DAEMON_SET)]],
  ])('fails with "%s"', (why, found, pods) => {
    expect(nodeHealth(expected, found, pods).reason).toContain(why);
  });

  it('wants all control plane pods on a master', () => {
    expect(nodeHealth({ ...expected, master: true }, node(), []).reason).toContain('has no etcd pod');
  });
});

describe('a drain', () => {
  it('leaves DaemonSet, static and finished pods alone, but for one that is being deleted', () => {
    const pods = [
      pod('bare'),
      pod('daemon', OF_DAEMON_SET),
      pod('static', { annotations: { 'kubernetes.io/config.mirror': 'x' } }),
      pod('done', {}, { phase: 'Succeeded' }),
      pod('held', { deletionTimestamp: new Date() }, { phase: 'Succeeded' }),
    ];
    expect(pods.filter(mustLeave)).toEqual([pods[0], pods[4]]);
  });

  it.each([
    [{ emptyDir: 'delete', barePods: 'delete' }, []],
    [{ emptyDir: 'block', barePods: 'delete' }, ['would lose its emptyDir data']],
    [{ emptyDir: 'delete', barePods: 'block' }, ['has no controller']],
  ])('follows the policies %j for a bare pod with scratch data', (policies, reasons) => {
    const scratch = { ...pod('web'), spec: { volumes: [{ emptyDir: {} }] } };
    expect(keptByPolicy('n1', scratch, policies).map(({ reason }) => reason)).toEqual(
      reasons.map(expect.stringContaining),
    );
  });

  it('blames the kubelet for a pod that stays on a node that is not ready', () => {
    expect(stillTerminating('n1', pod('web'), { nodeIsReady: false }).reason).toContain(
      'kubelet there does not answer',
    );
  });

  it("passes on the words of a refusal that is not a budget's", () => {
    expect(evictionRefused('n1', pod('web'), { message: 'The webhook says no.' }).reason).toBe(
      'Pod ns/web on node n1 cannot be evicted: The webhook says no.',
    );
  });
});

it("adds users' kubeadm settings to Slipway's own, and keeps their text as text", () => {
  const awkward = ['no', '1.30', '0777', 'a: b\n---\n$(reboot) "é"'];
  const extraArgs = awkward.map((value) => ({ name: 'audit-log-path', value }));
  const record = recordFor({
    kubernetes: { version: '1.32.3', kubeadm: { clusterConfiguration: { apiServer: { extraArgs } } } },
  });
  const text = yamlDocuments(
    initDocuments(record, { name: 'n1', pool: 'master', address: '10.0.0.4' }, 'token'),
  );
  const [, cluster] = parseAllDocuments(text, { version: '1.1' }).map((document) => document.toJS());
  expect(cluster.apiServer.extraArgs.filter(({ name }) => name === 'audit-log-path')).toEqual(extraArgs);
});

it("hands on a node's keys that are its users', and none that describe the machine", () => {
  const users = [
    'team',
    'example.com/rack',
    'node-role.kubernetes.io/ingress',
    'a.node-restriction.kubernetes.io/pci',
  ];
  const system = [
    'kubernetes.io/hostname',
    'node.kubernetes.io/unschedulable',
    'node-role.kubernetes.io/control-plane',
    'slipway/stale',
    'projectcalico.org/IPv4Address',
    'topology.disk.csi.azure.com/zone',
    'csi.volume.kubernetes.io/nodeid',
  ];
  const entries = Object.fromEntries([...users, ...system].map((key) => [key, '']));
  const taints = [...users, ...system].map((key) => ({ key, effect: 'NoSchedule' }));
  const legacy = userMetadataOf({ metadata: { labels: entries, annotations: entries }, spec: { taints } });
  expect([
    Object.keys(legacy.labels),
    Object.keys(legacy.annotations),
    legacy.taints.map(({ key }) => key),
  ]).toEqual([users, users, users]);
});

it.each([
  [{ spec: { replicas: 3 }, status: { availableReplicas: 3 } }, 'open'],
  [{ spec: { replicas: 3 }, status: { availableReplicas: 2 } }, '2 of its 3'],
  [{ spec: {}, status: { desiredNumberScheduled: 4, numberAvailable: 3 } }, '3 of its 4'],
  [{ metadata: { generation: 2 }, spec: { replicas: 0 }, status: { observedGeneration: 1 } }, 'has not seen'],
  [undefined, 'no such workload'],
])('a health gate on %j says "%s"', (workload, said) => {
  const verdict = healthGate('gate', workload);
  expect(verdict.reason ?? verdict).toContain(said);
});

it("keeps a webhook's words as text in the UI's Markdown", () => {
  const waitingFor = { reason: 'no\n```\r[click](http://example.com)', remedy: '<b>' };
  const details = detailsOf({ waitingFor, nodes: [], checks: [], left: [], warnings: [] });
  expect(details.split('**Waiting for**\n\n')[1]).toBe(
    '- ` no `\\\n  ```` ``` ````\\\n  ` [click](http://example.com) `\n- ` <b> `',
  );
});

it.each([{ apiServer: null }, { apiServer: { extraArgs: null, extraVolumes: null } }])(
  'keeps the secure defaults under keys that were left empty: %j',
  (clusterConfiguration) => {
    const apiServerWith = (kubeadm) =>
      initDocuments(
        recordFor({ kubernetes: { version: '1.32.3', kubeadm } }),
        { name: 'n1', pool: 'master' },
        'token',
      )[1].apiServer;
    expect(apiServerWith({ clusterConfiguration })).toEqual(apiServerWith({}));
    expect(apiServerWith({}).extraArgs).toContainEqual({ name: 'profiling', value: 'false' });
  },
);
