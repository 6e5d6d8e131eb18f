import { stringify as toml } from 'smol-toml';
import { hasApiRoot, KUBELET_LOGINS_FILE, KUBERNETES_REGISTRY, registryFile } from '../spec/host-rules';
import type { HostConfiguration } from '../spec/host-schema';
import { kubernetesRanges } from '../spec/network-rules';
import { kubernetesOf, poolRecord } from './record';
import type { ClusterRecord } from './record';

export interface HostFile {
  path: string;
  content: string;
  /** In octal. Default: 0644. */
  mode?: string;
  /** The file may reach a host only through SSH. */
  isSecret?: boolean;
}

const PRIVATE = '0600';
const PROXY_FILE = '/etc/slipway/proxy.env';

/** The files that carry out a pool's `hostConfiguration`. They hold the values of the secrets that it names. */
export function configuredFiles(
  record: ClusterRecord,
  pool: string,
  secrets: Map<string, string>,
  base64Of: (text: string) => string,
): HostFile[] {
  const { hostConfiguration = {}, kubernetes } = poolRecord(record, pool).template;
  const { files = [], sysctls, proxy, certificateAuthorities = [], registries } = hostConfiguration;
  return [
    ...files.map(({ path, content = '', secret, mode }) =>
      secret
        ? { path, content: secrets.get(secret) ?? '', mode: mode ?? PRIVATE, isSecret: true }
        : { path, content, mode, ...(!isWorldReadable(mode) && { isSecret: true }) },
    ),
    ...(sysctls ? [{ path: '/etc/sysctl.d/99-slipway-spec.conf', content: asAssignments(sysctls) }] : []),
    ...(proxy ? proxyFiles(record, proxy) : []),
    ...certificateAuthorities.map((pem, index) => ({
      path: `/usr/local/share/ca-certificates/slipway-${index}.crt`,
      content: `${pem}\n`,
    })),
    ...(kubernetes ? registryFiles(record, registries, secrets, base64Of) : []),
  ];
}

function isWorldReadable(mode = '0644'): boolean {
  return (parseInt(mode, 8) & 0o004) !== 0;
}

function asAssignments(values: Record<string, string>): string {
  return Object.entries(values)
    .map(([name, value]) => `${name}=${value}\n`)
    .join('');
}

function proxyFiles(
  { spec, borrowedRanges }: ClusterRecord,
  { url, noProxy = [] }: NonNullable<HostConfiguration['proxy']>,
): HostFile[] {
  const { network } = spec;
  const direct = [
    'localhost',
    '127.0.0.1',
    ...(network.cidr ? [network.cidr] : (borrowedRanges?.vnet ?? [])),
    ...kubernetesRanges(spec).map(({ cidr }) => cidr),
    ...noProxy,
  ].join();
  return [
    // curl, apt and Go's programs all read the names in lower case.
    { path: PROXY_FILE, content: asAssignments({ http_proxy: url, https_proxy: url, no_proxy: direct }) },
    {
      path: '/etc/systemd/system/containerd.service.d/slipway-proxy.conf',
      content: `[Service]\nEnvironmentFile=${PROXY_FILE}\n`,
    },
  ];
}

/**
 * The kubelet has each login. containerd also gets it as a header for a mirror and for the registry of kubeadm's images,
 * which it pulls without the kubelet. Elsewhere that header would get in the way of a pod's own pull secret.
 * @see https://github.com/containerd/containerd/blob/main/docs/hosts.md
 */
function registryFiles(
  record: ClusterRecord,
  given: HostConfiguration['registries'],
  secrets: Map<string, string>,
  base64Of: (text: string) => string,
): HostFile[] {
  const registries = Object.entries({
    ...given,
    [KUBERNETES_REGISTRY]: { ...given?.[KUBERNETES_REGISTRY], mirror: record.spec.mirrors.images },
  }).map(([host, { mirror, username, passwordSecret = '' }]) => ({
    host,
    mirror,
    auth: username && base64Of(`${username}:${secrets.get(passwordSecret)?.trimEnd()}`),
  }));
  const { imageRepository } = kubernetesOf(record).kubeadm.clusterConfiguration;
  const [kubeadmRegistry] = typeof imageRepository === 'string' ? imageRepository.split('/') : [];
  const forContainerd = registries.flatMap(({ host, mirror, auth }) => {
    const settings = {
      ...(mirror && { server: mirror }),
      ...(mirror && hasApiRoot(mirror) && { override_path: true }),
      ...(auth && { header: { Authorization: `Basic ${auth}` } }),
    };
    return mirror !== undefined || host === kubeadmRegistry
      ? { path: registryFile(host), content: toml(settings), mode: PRIVATE, isSecret: Boolean(auth) }
      : [];
  });
  const logins = registries.flatMap(({ host, auth }) => (auth ? [[host, { auth }] as const] : []));
  const content = JSON.stringify({ auths: Object.fromEntries(logins) });
  return [
    ...forContainerd,
    ...(logins.length > 0 ? [{ path: KUBELET_LOGINS_FILE, content, mode: PRIVATE, isSecret: true }] : []),
  ];
}

/** What a new machine is to run as root, once, when it first boots. */
export interface BootJob {
  files: { path: string; gzipBase64: string }[];
  command: string;
}
