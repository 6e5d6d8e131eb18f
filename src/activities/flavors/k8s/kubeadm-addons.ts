import type { V1Deployment } from '@kubernetes/client-node';
import type { Machine } from '../../../model/cluster/node';
import { kubernetesOf } from '../../../model/cluster/record';
import { traitsOf } from '../../../model/common/versions';
import {
  clusterDocuments,
  keepingTuning,
  upgradeDocuments,
  yamlDocuments,
} from '../../../model/kubernetes/kubeadm';
import type { LeasedContext } from '../../context/cluster';
import { SYSTEM, unless } from '../../kubernetes/nodes';
import { kubernetesApi } from './control-plane';
import { containerOf, holdProxy, PROXY, readProxy } from './kube-proxy';
import { storedVersion, storeVersion } from './stored-configuration';
import { hasLocalServices } from './traffic';

const DNS = { namespace: SYSTEM, name: 'coredns' };

async function readClusterDns(cluster: LeasedContext): Promise<V1Deployment | undefined> {
  return unless(404, (await kubernetesApi(cluster)).apps.readNamespacedDeployment(DNS));
}

/**
 * What keeps the add-ons as they are through a `kubeadm upgrade` that cannot skip them. CoreDNS takes a minute to see a
 * new Corefile, and by then that has been put back.
 */
export async function addonsToKeep(
  cluster: LeasedContext,
): Promise<{ patches: Record<string, object[]>; putBack: Record<string, object> }> {
  const { wasTakenOver = false } = cluster.record;
  const deployment = await readClusterDns(cluster);
  const configMap = await unless(404, (await kubernetesApi(cluster)).core.readNamespacedConfigMap(DNS));
  const proxy = wasTakenOver ? await readProxy(cluster) : undefined;
  return {
    patches: deployment
      ? { 'corednsdeployment+json.json': keepingTuning(deployment, { keepsImage: wasTakenOver }) }
      : {},
    putBack: {
      ...(configMap && { 'configmap/coredns': { data: configMap.data } }),
      ...(proxy && { 'daemonset/kube-proxy': { spec: proxy.spec } }),
    },
  };
}

/**
 * Upgrades kube-proxy and CoreDNS, but does not install one that is absent. CoreDNS keeps the user's tuning, which
 * kubeadm would otherwise reset, and so does the kube-proxy of a cluster that was taken over.
 * @see https://kubernetes.io/docs/tasks/administer-cluster/kubeadm/kubeadm-reconfigure/
 */
export async function upgradeAddons(
  cluster: LeasedContext,
  master: Machine,
  replacesAllAgents: boolean,
): Promise<void> {
  const { version } = kubernetesOf(cluster.record);
  // kubeadm takes kube-proxy's version from its ConfigMap, where a terminated hop may have stored a later one.
  // https://github.com/kubernetes/kubernetes/blob/master/cmd/kubeadm/app/phases/addons/proxy/proxy.go
  if ((await storedVersion(cluster)) !== version) await storeVersion(cluster, master);
  const { apps } = await kubernetesApi(cluster);
  const [proxy, dns] = await Promise.all([readProxy(cluster), readClusterDns(cluster)]);

  const container = containerOf(proxy);
  const newImage = container?.image?.replace(/:[^:/]+(@.*)?$/, `:v${version}`);
  const holdsProxy = newImage !== undefined && replacesAllAgents && (await hasLocalServices(cluster));
  if (holdsProxy) await holdProxy(cluster, newImage);
  // Only the oldest supported minor lacks the phases, so that is a patch upgrade, and a new image tag is enough.
  const { lacksUpgradePhases } = traitsOf(version);
  const setsOnlyImage = lacksUpgradePhases ?? cluster.record.wasTakenOver;
  if (setsOnlyImage && !holdsProxy && proxy && container) {
    container.image = newImage;
    await apps.replaceNamespacedDaemonSet({ ...PROXY, body: proxy });
  }
  if (lacksUpgradePhases) return;

  await cluster.hosts.runJob(master, 'upgrade-addons', {
    config: yamlDocuments(upgradeDocuments(cluster.record)),
    addons: [...(dns ? [DNS.name] : []), ...(proxy && !holdsProxy && !setsOnlyImage ? [PROXY.name] : [])],
    clusterConfig: yamlDocuments(clusterDocuments(cluster.record)),
    keepsOwnImage: cluster.record.wasTakenOver ?? false,
  });
  // While an old API server's pod is still listed, kubeadm skips the add-ons and reports success.
  // https://github.com/kubernetes/kubernetes/blob/master/cmd/kubeadm/app/cmd/phases/upgrade/apply/addons.go
  const image = containerOf(await readProxy(cluster))?.image;
  if (image !== undefined && !image.endsWith(`:v${version}`))
    throw new Error(`kubeadm left kube-proxy at ${image}.`);
}
