import pLimit from 'p-limit';
import { stringify as toml } from 'smol-toml';
import { CLOUD_CONFIG_PATH, cloudConfig, hasCloudProvider } from '../../../model/addons/cloud-provider';
import { containerdConfiguration, downloadsFor, POD_NETWORK } from '../../../model/kubernetes/host-setup';
import { clusterDocuments } from '../../../model/kubernetes/kubeadm';
import { LABELS } from '../../../model/kubernetes/nodes';
import { relabelling } from '../../../model/kubernetes/relabel';
import { yamlDocuments } from '../../../model/kubernetes/yaml';
import { MASTER_POOL } from '../../../model/names';
import { routesPods } from '../../../model/network/parts';
import type { Machine } from '../../../model/node';
import type { ClusterSpec } from '../../../model/spec';
import type { HeldCluster } from '../../cluster';
import { CONCURRENT_WRITES, patchNode, SYSTEM, unless } from '../../kubernetes/nodes';
import { kubernetesApi } from './control-plane';

export async function prepareHost({ hosts, record, services }: HeldCluster, machine: Machine): Promise<void> {
  const armHost = new URL(services.azure.settings.endpoint).hostname;
  await hosts.runJob(machine, 'prepare', {
    downloads: downloadsFor(record, machine.pool),
    files: [
      { path: '/etc/containerd/config.toml', content: toml(containerdConfiguration(record, machine.pool)) },
      {
        path: '/etc/containerd/certs.d/registry.k8s.io/hosts.toml',
        content: toml({ server: record.spec.mirrors.images }),
      },
      ...(routesPods(record.spec)
        ? [{ path: POD_NETWORK.path, content: JSON.stringify(POD_NETWORK.template) }]
        : []),
      ...(hasCloudProvider(record.spec)
        ? [{ path: CLOUD_CONFIG_PATH, content: JSON.stringify(cloudConfig(record, machine.pool, armHost)) }]
        : []),
    ],
    kubeadmConfig: yamlDocuments(clusterDocuments(record)),
    podCidr: record.spec.network.podCidr,
    controlPlane: machine.pool === MASTER_POOL,
  });
}

/** kubeadm gives CoreDNS no budget, so one drain could take all of its pods at once. */
export async function protectClusterDns(cluster: HeldCluster): Promise<void> {
  const { policy } = await kubernetesApi(cluster);
  const spec = {
    maxUnavailable: 1,
    unhealthyPodEvictionPolicy: 'AlwaysAllow',
    selector: { matchLabels: { 'k8s-app': 'kube-dns' } },
  };
  await unless(
    409,
    policy.createNamespacedPodDisruptionBudget({
      namespace: SYSTEM,
      body: { metadata: { name: 'coredns' }, spec },
    }),
  );
}

export async function relabel(cluster: HeldCluster, { pools }: ClusterSpec): Promise<void> {
  const { id, spec } = cluster.record;
  const kubernetes = await kubernetesApi(cluster);
  const { items } = await kubernetes.core.listNode({ labelSelector: `${LABELS.clusterId}=${id}` });
  const limit = pLimit(CONCURRENT_WRITES);
  await Promise.all(
    items.map(async (listed) => {
      const { name = '', labels = {} } = listed.metadata ?? {};
      const [before, after] = [spec.pools, pools].map((each) =>
        each.find((pool) => pool.name === labels[LABELS.pool]),
      );
      if (!before || !after || !relabelling(listed, before, after)) return;
      await limit(patchNode, kubernetes, name, (node) => {
        const change = relabelling(node, before, after);
        return change && { metadata: { labels: change.labels }, spec: { taints: change.taints } };
      });
    }),
  );
}
