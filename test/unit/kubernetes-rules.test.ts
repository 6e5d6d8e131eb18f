import { parseAllDocuments } from 'yaml';
import { yamlDocuments } from '../../src/activities/flavors/k8s/control-plane';
import { evictionRefused, mustLeave } from '../../src/model/kubernetes/drain';
import { initDocuments } from '../../src/model/kubernetes/kubeadm';
import { nodeHealth } from '../../src/model/kubernetes/nodes';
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
  it('leaves DaemonSet, static and finished pods alone', () => {
    const pods = [
      pod('bare'),
      pod('daemon', OF_DAEMON_SET),
      pod('static', { annotations: { 'kubernetes.io/config.mirror': 'x' } }),
      pod('done', {}, { phase: 'Succeeded' }),
    ];
    expect(pods.filter(mustLeave)).toEqual([pods[0]]);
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
  expect(cluster.apiServer.extraArgs.map(({ value }) => value)).toEqual(['2s', ...awkward]);
});
