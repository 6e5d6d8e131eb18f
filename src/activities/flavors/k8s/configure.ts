import pLimit from 'p-limit';
import type { Machine } from '../../../model/cluster/node';
import { MASTER_POOL } from '../../../model/common/names';
import { relabelling } from '../../../model/kubernetes/node-metadata';
import { LABELS } from '../../../model/kubernetes/nodes';
import { spreading } from '../../../model/kubernetes/placement';
import type { ClusterSpec } from '../../../model/spec/cluster-spec';
import type { ClusterContext, LeasedContext } from '../../context/cluster';
import { hostSetup } from '../../context/host-configuration';
import { patchNode, SYSTEM, unless } from '../../kubernetes/nodes';
import { patchDeployment } from '../../kubernetes/workloads';
import { CONCURRENT_WRITES } from '../../runtime/concurrency';
import { kubernetesApi } from './control-plane';

/** Gives the masters the cloud controller's present configuration, and restarts it, as it reads that only once. */
export async function reconfigureCloudController(cluster: ClusterContext, masters: Machine[]): Promise<void> {
  const { cloudProvider } = cluster.provider;
  if (!cloudProvider) return;
  const own = cloudProvider.hostFiles(MASTER_POOL);
  const files = hostSetup(cluster, MASTER_POOL, own).files.filter(({ path }) =>
    own.some((file) => file.path === path),
  );
  await Promise.all(masters.map((master) => cluster.hosts.call(master, 'write-files', { files })));
  const { core } = await kubernetesApi(cluster);
  const { items } = await core.listNamespacedPod({
    namespace: SYSTEM,
    labelSelector: cloudProvider.controllerPods,
  });
  for (const { metadata } of items)
    await unless(404, core.deleteNamespacedPod({ namespace: SYSTEM, name: metadata?.name ?? '' }));
}

export async function spreadClusterDns(cluster: LeasedContext): Promise<void> {
  await patchDeployment(await kubernetesApi(cluster), { namespace: SYSTEM, name: 'coredns' }, spreading);
}

/**
 * kubeadm creates no PodDisruptionBudget for CoreDNS, so one drain could evict all of its pods at once.
 * @see https://github.com/kubernetes/kubernetes/blob/master/cmd/kubeadm/app/phases/addons/dns/manifests.go
 */
export async function protectClusterDns(cluster: LeasedContext): Promise<void> {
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

export async function relabel(cluster: LeasedContext, { pools }: ClusterSpec): Promise<void> {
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
