import { initDocuments, upgradeDocuments } from '../../../model/kubernetes/kubeadm';
import { withAddress } from '../../../model/node';
import type { Machine } from '../../../model/node';
import { kubernetesOf } from '../../../model/record';
import type { HeldCluster } from '../../cluster';
import { unless } from '../../kubernetes/nodes';
import { newToken, revokeToken } from '../../kubernetes/tokens';
import { kubernetesApi, yamlDocuments } from './control-plane';

/**
 * A joining master takes its version and settings from the cluster, and needs its release's RBAC.
 * This stores both, using the kubeadm of the given host.
 */
export async function storeVersion(cluster: HeldCluster, machine: Machine): Promise<void> {
  const kubernetes = await kubernetesApi(cluster);
  await cluster.hosts.runJob(machine, 'store-version', {
    config: yamlDocuments(initDocuments(cluster.record, withAddress(machine), newToken(machine.name))),
    adminKubeconfig: kubernetes.adminKubeconfig,
  });
  // kubeadm cannot write the RBAC without also making a token.
  await revokeToken(kubernetes, machine.name);
}

export async function upgradeAddons(cluster: HeldCluster, master: Machine): Promise<void> {
  await cluster.hosts.runJob(master, 'upgrade-addons', {
    config: yamlDocuments(upgradeDocuments(cluster.record)),
  });

  // While any old API server's pod is listed, kubeadm skips the add-ons and still succeeds.
  const { version } = kubernetesOf(cluster.record);
  const { apps } = await kubernetesApi(cluster);
  const proxy = await unless(
    404,
    apps.readNamespacedDaemonSet({ namespace: 'kube-system', name: 'kube-proxy' }),
  );
  const image = proxy?.spec?.template.spec?.containers[0]?.image;
  if (image !== undefined && !image.endsWith(`:v${version}`))
    throw new Error(`kubeadm left kube-proxy at ${image}.`);
}
