import type { HostFile } from '../../../model/cluster/host-files';
import type { AddressedMachine } from '../../../model/cluster/node';
import { RBAC } from '../../../model/kubernetes/access';
import { LABELS } from '../../../model/kubernetes/nodes';
import { usesApiProxy } from '../../../model/spec/inventory';
import { tunnelsPods } from '../../../model/spec/network';
import type { ClusterContext } from '../../context/cluster';
import { patchNode, unless } from '../../kubernetes/nodes';
import { readHostFile } from '../../ssh/verbs';
import { kubernetesApi } from './control-plane';

// With `network.podNetwork: vxlan`, a service on each node follows the Nodes, and keeps a tunnel to each.

const PROGRAM = '/usr/local/lib/slipway/vxlan.sh';
const SCRIPT = readHostFile('vxlan.sh');

export function vxlanFiles({ record }: ClusterContext, node: string): HostFile[] {
  if (!tunnelsPods(record.spec)) return [];
  return [
    { path: PROGRAM, content: SCRIPT, mode: '0700' },
    {
      path: '/etc/systemd/system/slipway-vxlan.service',
      content: `[Service]\nExecStart=${PROGRAM} ${node}\nRestart=always\nRestartSec=3\n[Install]\nWantedBy=multi-user.target\n`,
    },
    // A boot takes the tunnels away. Without this file, the node is not Ready until they are back.
    { path: '/etc/tmpfiles.d/slipway-vxlan.conf', content: 'r! /etc/cni/net.d/10-slipway.conflist\n' },
  ];
}

/**
 * Makes a node known to the others' tunnels and proxies, and them to its own. By default a kubelet may read only its own Node, so the kubelets
 * get kube-proxy's role. That opens nothing new to a node, which already holds kube-proxy's token.
 * @see https://kubernetes.io/docs/reference/access-authn-authz/node/
 */
export async function introduceToPeers(
  cluster: ClusterContext,
  { name, address }: AddressedMachine,
): Promise<void> {
  const { spec } = cluster.record;
  if (!tunnelsPods(spec) && !usesApiProxy(spec)) return;
  const kubernetes = await kubernetesApi(cluster);
  const body = {
    metadata: { name: 'slipway:vxlan' },
    roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'system:node-proxier' },
    subjects: [{ apiGroup: RBAC, kind: 'Group', name: 'system:nodes' }],
  };
  await unless(409, kubernetes.rbac.createClusterRoleBinding({ body }));
  await patchNode(kubernetes, name, () => ({ metadata: { labels: { [LABELS.address]: address } } }));
}
