import minor from 'semver/functions/minor';
import type { UpdateDownload } from '../../activities/ssh/verbs';
import { NO_SPACE } from '../site/etcd-space';
import { apiServersFor } from '../site/network';
import { releaseAt } from '../site/releases';
import { clusterOf, HostError } from '../site/site';
import type { Site } from '../site/site';
import type { Cluster, Host, Setup } from '../site/state';

// What the jobs that set up a node and those that update it have in common.

export function programsIn(downloads: UpdateDownload['downloads']): NonNullable<Host['programs']> {
  const versionOf = (program: string): string => {
    const url = downloads.find(({ to }) => to.endsWith(`/${program}`))?.url ?? program;
    const version = releaseAt(url);
    if (!version) throw new HostError(`Downloading ${url}\ncurl: (22) The requested URL returned error: 404`);
    return version;
  };
  return { kubeadm: versionOf('kubeadm'), kubelet: versionOf('kubelet') };
}

/** A job that Slipway 0.1.0 began has `content` in place of `base64`. */
export function writeFiles(
  host: Host,
  files: { path: string; base64?: string; content?: string }[] = [],
): void {
  const written = files.map(
    ({ path, base64 = '', content }) => [path, content ?? Buffer.from(base64, 'base64').toString()] as const,
  );
  host.files = { ...host.files, ...Object.fromEntries(written) };
}

/**
 * kubeadm supports a control plane of its own minor version or the one before.
 * @see https://kubernetes.io/docs/setup/production-environment/tools/kubeadm/create-cluster-kubeadm/
 */
export function checkKubeadm({ programs }: Host, version: string): void {
  if (!programs) throw new HostError('kubeadm: command not found');
  if (![0, 1].includes(minor(programs.kubeadm) - minor(version)))
    throw new HostError(`kubeadm ${programs.kubeadm} does not support a control plane at ${version}`);
}

export function reach(site: Site, host: Host, endpoint: string): Cluster {
  const [server] = apiServersFor(site, host, endpoint);
  const cluster = server && clusterOf(site, server);
  if (!cluster) throw new HostError(`dial tcp ${endpoint}:6443: i/o timeout`);
  if (cluster.space?.hasAlarm) throw new HostError(NO_SPACE);
  return cluster;
}

export function setupOf(site: Site, host: Host): { cluster: Cluster; setup: Setup } {
  const cluster = clusterOf(site, host);
  if (!cluster || !host.setup)
    throw new HostError('open /etc/kubernetes/admin.conf: no such file or directory');
  return { cluster, setup: host.setup };
}
