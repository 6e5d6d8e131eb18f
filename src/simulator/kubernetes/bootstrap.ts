import { parse, stringify } from 'yaml';
import type { Document } from '../site/kubeadm-config';
import { hasLabels, SYSTEM } from '../site/objects';
import type { PodSpec, Workload } from '../site/objects';
import { all, find, remove, save, type Storage } from '../site/storage';

export const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';

type Configuration = Document<'ClusterConfiguration'>;

export function storeConfiguration(storage: Storage, configuration: Configuration): void {
  const metadata = { name: 'kubeadm-config', namespace: SYSTEM };
  save(storage, 'configmaps', { metadata, data: { ClusterConfiguration: stringify(configuration) } });
}

export function storedConfiguration(storage: Storage): Configuration {
  return parse(
    find(storage, 'configmaps', 'kubeadm-config', SYSTEM)?.data?.ClusterConfiguration ?? '{}',
  ) as Configuration;
}

/**
 * Stores the kubelet's configuration, of which only `maxPods` is modelled. A kubelet reads it when it joins, and
 * reports it on its Node.
 */
export function storeKubeletConfiguration(
  storage: Storage,
  configuration: Document<'KubeletConfiguration'>,
): void {
  const metadata = { name: 'kubelet-config', namespace: SYSTEM };
  save(storage, 'configmaps', { metadata, data: { kubelet: JSON.stringify(configuration) } });
}

export function storedMaxPods(storage: Storage): number | undefined {
  const stored = find(storage, 'configmaps', 'kubelet-config', SYSTEM)?.data?.kubelet ?? '{}';
  return (JSON.parse(stored) as { maxPods?: number }).maxPods;
}

export function storeToken(storage: Storage, token: string): void {
  const [id = '', secret = ''] = token.split('.');
  save(storage, 'secrets', {
    metadata: { name: `bootstrap-token-${id}`, namespace: SYSTEM },
    type: 'bootstrap.kubernetes.io/token',
    data: { 'token-id': btoa(id), 'token-secret': btoa(secret) },
  });
}

export function isTokenValid(storage: Storage, token: string): boolean {
  const [id, secret = ''] = token.split('.');
  const data = find(storage, 'secrets', `bootstrap-token-${id}`, SYSTEM)?.data;
  return data?.['token-secret'] === btoa(secret) && !hasExpired(data);
}

function hasExpired({ expiration }: Record<string, string> = {}): boolean {
  return expiration !== undefined && Date.parse(atob(expiration)) < Date.now();
}

/**
 * The controller that kubeadm enables to delete expired tokens.
 * @see https://kubernetes.io/docs/reference/access-authn-authz/bootstrap-tokens/
 */
export function runTokenCleaner(storage: Storage): void {
  for (const secret of all(storage, 'secrets'))
    if (secret.type === 'bootstrap.kubernetes.io/token' && hasExpired(secret.data))
      remove(storage, 'secrets', secret);
}

function addon(
  name: string,
  app: string,
  image: string,
  tolerations: PodSpec['tolerations'],
  replicas?: number,
): Workload {
  const labels = { 'k8s-app': app };
  const spec = { tolerations, containers: [{ name, image: `registry.k8s.io/${image}` }] };
  return {
    metadata: { name, namespace: SYSTEM, labels },
    spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

function kubeProxy(version: string): Workload {
  const { metadata, spec } = addon('kube-proxy', 'kube-proxy', `kube-proxy:${version}`, [
    { operator: 'Exists' },
  ]);
  return {
    metadata,
    spec: { ...spec, updateStrategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 1 } } },
  };
}

export function installAddons(storage: Storage, names = ['kube-proxy', 'coredns']): void {
  const onMasters = [{ key: CONTROL_PLANE, effect: 'NoSchedule' }];
  if (names.includes('kube-proxy')) {
    save(storage, 'configmaps', { metadata: { name: 'kube-proxy', namespace: SYSTEM }, data: {} });
    save(storage, 'daemonsets', kubeProxy(storedConfiguration(storage).kubernetesVersion));
  }
  if (names.includes('coredns'))
    save(storage, 'deployments', addon('coredns', 'kube-dns', 'coredns/coredns', onMasters, 2));
}

/**
 * Like kubeadm, skips the add-ons without failing while any API server's pod still has another version.
 * @see https://github.com/kubernetes/kubernetes/blob/595482d2649a8418050231846f91e2cab13aa38f/cmd/kubeadm/app/cmd/phases/upgrade/apply/addons.go
 */
export function upgradeAddons(storage: Storage, version: string, names: string[]): void {
  const apiServers = all(storage, 'pods').filter((pod) => hasLabels(pod, { component: 'kube-apiserver' }));
  if (apiServers.every(({ spec }) => spec.containers[0]?.image.endsWith(`:${version}`)))
    installAddons(storage, names);
}
