import { PatchStrategy, setHeaderOptions } from '@kubernetes/client-node';
import type { V1Container, V1DaemonSet } from '@kubernetes/client-node';
import { kubernetesVersion } from '../../../model/common/versions';
import { yamlDocuments } from '../../../model/kubernetes/kubeadm';
import { ANNOTATIONS } from '../../../model/kubernetes/nodes';
import type { ClusterContext } from '../../context/cluster';
import { onNode, SYSTEM, unless } from '../../kubernetes/nodes';
import { kubernetesApi } from './control-plane';

export const PROXY = { namespace: SYSTEM, name: 'kube-proxy' };
const PROXY_MAX_UNAVAILABLE = '25%';

export async function readProxy(cluster: ClusterContext): Promise<V1DaemonSet | undefined> {
  const { apps } = await kubernetesApi(cluster);
  return unless(404, apps.readNamespacedDaemonSet(PROXY));
}

export async function writeProxySettings(cluster: ClusterContext, document: object): Promise<void> {
  const { core } = await kubernetesApi(cluster);
  await core.patchNamespacedConfigMap(
    { ...PROXY, body: { data: { 'config.conf': yamlDocuments([document]) } } },
    setHeaderOptions('Content-Type', PatchStrategy.MergePatch),
  );
}

export function containerOf(proxy?: V1DaemonSet): V1Container | undefined {
  return proxy?.spec?.template.spec?.containers[0];
}

/**
 * Raises kube-proxy's `maxUnavailable`. kubeadm's DaemonSet restarts one node at a time, which would take an hour
 * on 1,000 nodes. This is safe: a node's rules stay in place during the restart, and no drain begins until every
 * kube-proxy pod is back.
 * @see https://github.com/kubernetes/kubernetes/blob/master/cmd/kubeadm/app/phases/addons/proxy/manifests.go
 */
export async function hastenProxy(cluster: ClusterContext): Promise<void> {
  const { apps } = await kubernetesApi(cluster);
  const proxy = await readProxy(cluster);
  const { type, rollingUpdate } = proxy?.spec?.updateStrategy ?? {};
  if (type === 'OnDelete' || rollingUpdate?.maxUnavailable !== 1) return;
  const body = { spec: { updateStrategy: { rollingUpdate: { maxUnavailable: PROXY_MAX_UNAVAILABLE } } } };
  await apps.patchNamespacedDaemonSet(
    { ...PROXY, body },
    setHeaderOptions('Content-Type', PatchStrategy.MergePatch),
  );
}

/**
 * Gives kube-proxy its new image, but restarts no pod: only new nodes get it, until `releaseProxy`. kube-proxy answers
 * the probes for Services with `externalTrafficPolicy: Local`, so a restart takes its node out of their balancers.
 * kubeadm's own phase is left out, because it would begin the rollout.
 */
export async function holdProxy(cluster: ClusterContext, image: string): Promise<void> {
  const { apps } = await kubernetesApi(cluster);
  const body = await apps.readNamespacedDaemonSet(PROXY);
  const container = containerOf(body);
  if (!container || !body.spec) return;
  container.image = image;
  body.spec.updateStrategy = { type: 'OnDelete' };
  body.metadata = {
    ...body.metadata,
    annotations: { ...body.metadata?.annotations, [ANNOTATIONS.held]: 'true' },
  };
  await apps.replaceNamespacedDaemonSet({ ...PROXY, body });
}

/**
 * Gives a drained node the kube-proxy that `holdProxy` has kept from it, and the settings of an apply. A running
 * kube-proxy does not notice that its ConfigMap has changed.
 */
export async function restartOutdatedProxy(cluster: ClusterContext, node: string): Promise<void> {
  const proxy = await readProxy(cluster);
  const mayHaveNewSettings = cluster.record.upgrade?.aim.kubeadm !== undefined;
  if (!proxy?.metadata?.annotations?.[ANNOTATIONS.held] && !mayHaveNewSettings) return;
  const { core } = await kubernetesApi(cluster);
  const selection = { namespace: SYSTEM, labelSelector: 'k8s-app=kube-proxy', fieldSelector: onNode(node) };
  for (const { metadata, spec } of (await core.listNamespacedPod(selection)).items)
    if (mayHaveNewSettings || spec?.containers[0]?.image !== containerOf(proxy)?.image)
      await unless(404, core.deleteNamespacedPod({ namespace: SYSTEM, name: metadata?.name ?? '' }));
}

export async function releaseProxy(cluster: ClusterContext): Promise<void> {
  const { apps } = await kubernetesApi(cluster);
  const proxy = await readProxy(cluster);
  if (!proxy?.metadata?.annotations?.[ANNOTATIONS.held]) return;
  const body = {
    metadata: { annotations: { [ANNOTATIONS.held]: null } },
    spec: {
      updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: PROXY_MAX_UNAVAILABLE } },
    },
  };
  await apps.patchNamespacedDaemonSet(
    { ...PROXY, body },
    setHeaderOptions('Content-Type', PatchStrategy.MergePatch),
  );
}

export async function addonVersion(cluster: ClusterContext): Promise<string | undefined> {
  const image = containerOf(await readProxy(cluster))?.image;
  return kubernetesVersion.safeParse(image?.split(':').at(-1)).data;
}
