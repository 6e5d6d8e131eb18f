import type { V1Pod } from '@kubernetes/client-node';
import get from 'lodash/get';
import mapValues from 'lodash/mapValues';
import type { Machine } from '../cluster/node';
import { kubernetesOf } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { mergedDeeply, withoutEmptyKeys } from '../common/merge';
import { MASTER_POOL } from '../common/names';
import { hasApiRoot, KUBERNETES_REGISTRY } from '../spec/host-rules';
import { routesPods } from '../spec/network';
import { CRI_PLUGIN } from '../spec/passed-on-paths';

const RUNC = 'io.containerd.runc.v2';
const CNI_TEMPLATE = '/etc/containerd/pod-network.template';

export interface Download {
  url: string;
  checksumUrl: string;
  /** A program's path or, for an archive, the folder to unpack it in. */
  to: string;
}

export function kubernetesDownload(mirror: string, program: string, version: string): Download {
  const url = `${mirror}/v${version}/bin/linux/amd64/${program}`;
  return { url, checksumUrl: `${url}.sha256`, to: `/usr/local/bin/${program}` };
}

/**
 * The kubelet has the pool's version, but kubeadm must match the control plane that the node joins.
 * @see https://kubernetes.io/docs/setup/production-environment/tools/kubeadm/create-cluster-kubeadm/#version-skew-policy
 */
function kubernetesDownloads(record: ClusterRecord, pool: string, mirrors = record.spec.mirrors): Download[] {
  const { version } = kubernetesOf(record, pool);
  return [
    kubernetesDownload(mirrors.kubernetes, 'kubeadm', kubernetesOf(record).version),
    kubernetesDownload(mirrors.kubernetes, 'kubelet', version),
    kubernetesDownload(mirrors.kubernetes, 'kubectl', version),
  ];
}

export function downloadsFor(record: ClusterRecord, pool: string, mirrors = record.spec.mirrors): Download[] {
  const { components } = kubernetesOf(record, pool);
  const containerd = `${mirrors.containerd}/v${components.containerd}/containerd-${components.containerd}-linux-amd64.tar.gz`;
  const runc = `${mirrors.runc}/v${components.runc}`;
  const cni = `${mirrors.cniPlugins}/v${components.cniPlugins}/cni-plugins-linux-amd64-v${components.cniPlugins}.tgz`;
  return [
    { url: containerd, checksumUrl: `${containerd}.sha256sum`, to: '/usr/local' },
    { url: `${runc}/runc.amd64`, checksumUrl: `${runc}/runc.sha256sum`, to: '/usr/local/sbin/runc' },
    { url: cni, checksumUrl: `${cni}.sha256`, to: '/opt/cni/bin' },
    ...kubernetesDownloads(record, pool, mirrors),
  ];
}

/** What a node gets when it is updated in place. A host that was taken over keeps its owner's container runtime. */
export function downloadsForUpdate(record: ClusterRecord, { pool, isInherited }: Machine): Download[] {
  return (isInherited ? kubernetesDownloads : downloadsFor)(record, pool);
}

const CONTROL_PLANE_IMAGES = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

/** The container images of a new node that can be named without running kubeadm. */
export function imagesFor(record: ClusterRecord, pool: string): string[] {
  const { version, kubeadm } = kubernetesOf(record);
  const { imageRepository } = kubeadm.clusterConfiguration;
  const repository = typeof imageRepository === 'string' ? imageRepository : KUBERNETES_REGISTRY;
  const names = ['kube-proxy', ...(pool === MASTER_POOL ? CONTROL_PLANE_IMAGES : [])];
  return names.map((name) => `${repository}/${name}:v${version}`);
}

/** The URL of the manifest of an image such as `registry.k8s.io/coredns/coredns:v1.11.3`. */
export function manifestUrl(image: string, mirror: string): string {
  const [, registry, name, tag] = /^([^/]+)\/(.+):([^:]+)$/.exec(image) ?? [];
  const server = registry === KUBERNETES_REGISTRY ? mirror : `https://${registry}`;
  return `${hasApiRoot(server) ? server : `${server}/v2`}/${name}/manifests/${tag}`;
}

/**
 * Uses version 2 of the configuration format, which containerd 1.7 and 2 both read.
 * @see https://github.com/containerd/containerd/blob/main/RELEASES.md#daemon-configuration
 */
export function containerdConfiguration(record: ClusterRecord, pool: string): object {
  const given = withoutEmptyKeys(kubernetesOf(record, pool).containerdConfiguration);
  const runtimes = get(given, ['plugins', CRI_PLUGIN, 'containerd', 'runtimes'], {}) as object;
  // The kubelet names cgroups in systemd's way for every runtime, such as NVIDIA's wrapper of runc.
  const withSystemd = (runtime: unknown): object =>
    get(runtime, 'runtime_type') === RUNC ? { options: { SystemdCgroup: true } } : {};
  return mergedDeeply([
    {
      version: 2,
      plugins: {
        [CRI_PLUGIN]: {
          // The host script substitutes the pause image that the node's kubeadm expects.
          sandbox_image: '@PAUSE_IMAGE@',
          registry: { config_path: '/etc/containerd/certs.d' },
          ...(routesPods(record.spec) && { cni: { conf_template: CNI_TEMPLATE } }),
          containerd: {
            runtimes: {
              ...mapValues(runtimes, withSystemd),
              runc: { runtime_type: RUNC, options: { SystemdCgroup: true } },
            },
          },
        },
      },
    },
    given,
  ]);
}

/**
 * A CNI configuration template. containerd, or else host/vxlan.sh, fills in the node's pod CIDR once it has one.
 * @see https://github.com/containerd/containerd/blob/main/docs/cri/config.md#cni-config-template
 */
export const POD_NETWORK = {
  path: CNI_TEMPLATE,
  template: {
    cniVersion: '1.0.0',
    name: 'slipway',
    plugins: [
      {
        type: 'ptp',
        ipam: { type: 'host-local', ranges: [[{ subnet: '{{.PodCIDR}}' }]], routes: [{ dst: '0.0.0.0/0' }] },
      },
      { type: 'portmap', capabilities: { portMappings: true } },
    ],
  },
};

/**
 * The images of the DaemonSets among these pods, by their full names. kube-proxy's is about to change, and one that
 * needs a pull secret can only be pulled by the kubelet.
 */
export function daemonImages(pods: V1Pod[]): string[] {
  const images = pods
    .filter(({ metadata }) =>
      metadata?.ownerReferences?.some(({ kind, name }) => kind === 'DaemonSet' && name !== 'kube-proxy'),
    )
    .filter(({ spec }) => !spec?.imagePullSecrets?.length)
    .flatMap(({ status }) => [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])])
    // containerd reports a full name here, where a pod's spec may have a short one.
    .map(({ image }) => image)
    .filter((image) => /^\w[\w.:-]*\//.test(image));
  return [...new Set(images)];
}
