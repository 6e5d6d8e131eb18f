import { stringify as toml } from 'smol-toml';
import { SlipwayError } from '../../../model/errors';
import {
  containerdConfiguration,
  downloadsFor,
  kubernetesDownload,
  POD_NETWORK,
} from '../../../model/kubernetes/host-setup';
import { clusterDocuments } from '../../../model/kubernetes/kubeadm';
import { MASTER_POOL } from '../../../model/names';
import type { Machine } from '../../../model/node';
import type { Cluster, HeldCluster } from '../../cluster';
import { unless } from '../../kubernetes/nodes';
import { kubernetesApi, yamlDocuments } from './control-plane';

export async function prepareHost({ hosts, record }: HeldCluster, machine: Machine): Promise<void> {
  await hosts.runJob(machine, 'prepare', {
    downloads: downloadsFor(record, machine.pool),
    files: [
      { path: '/etc/containerd/config.toml', content: toml(containerdConfiguration(record, machine.pool)) },
      {
        path: '/etc/containerd/certs.d/registry.k8s.io/hosts.toml',
        content: toml({ server: record.spec.mirrors.images }),
      },
      { path: POD_NETWORK.path, content: JSON.stringify(POD_NETWORK.template) },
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
      namespace: 'kube-system',
      body: { metadata: { name: 'coredns' }, spec },
    }),
  );
}

/** Only a clear 404 refuses: the hosts may reach a mirror that the worker cannot. */
export async function checkVersionExists(
  { record: { spec }, services }: Cluster,
  version: string,
): Promise<void> {
  const { checksumUrl } = kubernetesDownload(
    services.releasesUrl ?? spec.mirrors.kubernetes,
    'kubeadm',
    version,
  );
  const response = await fetch(checksumUrl, { method: 'HEAD', signal: AbortSignal.timeout(10_000) }).catch(
    () => undefined,
  );
  if (response?.status !== 404) return;
  throw new SlipwayError(
    'InvalidInput',
    `Cluster ${spec.name} cannot run Kubernetes ${version}: ${checksumUrl} does not exist. Choose a released version that the mirror holds.`,
  );
}
