import get from 'lodash/get';

export const ENCRYPTION_FLAG = 'encryption-provider-config';

/** The one folder of its host that Slipway lets an API server write to. */
export const AUDIT_FOLDER = '/var/log/slipway/audit';

/** An entry of `extraArgs` in kubeadm's configuration. */
export interface Flag {
  name: string;
  value: string;
}

/** Where each program of the control plane has its settings in kubeadm's ClusterConfiguration. */
export const PROGRAMS = ['apiServer', 'controllerManager', 'scheduler', 'etcd.local'] as const;
export type Program = (typeof PROGRAMS)[number];

/** The static pod of each of those programs, in the same order. */
export const STATIC_PODS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd'] as const;
export type StaticPod = (typeof STATIC_PODS)[number];

export function programOf(pod: StaticPod): Program {
  return PROGRAMS[STATIC_PODS.indexOf(pod)] as Program;
}

export function flagsOf(clusterConfiguration: object, program: Program): Flag[] {
  const extraArgs: unknown = get(clusterConfiguration, `${program}.extraArgs`);
  return Array.isArray(extraArgs) ? (extraArgs as Flag[]).filter(Boolean) : [];
}

interface Volume {
  hostPath?: unknown;
  mountPath?: unknown;
  pathType?: unknown;
}

export function volumesOf(clusterConfiguration: object, program: Program): Volume[] {
  const extraVolumes: unknown = get(clusterConfiguration, `${program}.extraVolumes`);
  return Array.isArray(extraVolumes) ? (extraVolumes as Volume[]).filter(Boolean) : [];
}

/** Whether a path is a folder itself, or inside it. */
export function isUnder(path: string, folder: string): boolean {
  return `${path}/`.startsWith(folder.replace(/\/*$/, '/'));
}

/** kubeadm mounts these in the pods of the API server and the controller manager. */
const MOUNTED_BY_KUBEADM = [
  '/etc/kubernetes/pki',
  '/etc/ssl/certs',
  '/etc/ca-certificates',
  '/usr/share/ca-certificates',
  '/usr/local/share/ca-certificates',
];

/** The file on the host that a program's pod sees at this path, if kubeadm or the spec mounts one there. */
export function mountedFrom(
  clusterConfiguration: object,
  program: Program,
  path: string,
): string | undefined {
  const { hostPath, mountPath } =
    volumesOf(clusterConfiguration, program).find((each) => isUnder(path, String(each.mountPath))) ?? {};
  if (typeof hostPath === 'string' && typeof mountPath === 'string')
    return hostPath.replace(/\/$/, '') + path.slice(mountPath.replace(/\/$/, '').length);
  const folders = { scheduler: [], 'etcd.local': ['/etc/kubernetes/pki/etcd'] }[program as string];
  return (folders ?? MOUNTED_BY_KUBEADM).some((folder) => isUnder(path, folder)) ? path : undefined;
}

/** The paths in a flag's value. `tls-sni-cert-key` has two, and then names after a colon. */
export function pathsIn({ name, value }: Flag): string[] {
  const words = name === 'tls-sni-cert-key' ? String(value).replace(/:.*/, '').split(',') : [String(value)];
  return words.filter((word) => word.startsWith('/'));
}

/** The file that the API server's flags name for encrypting Secrets, if they name one. */
export function encryptionFileOf(clusterConfiguration: object): string | undefined {
  return flagsOf(clusterConfiguration, 'apiServer').findLast(({ name }) => name === ENCRYPTION_FLAG)?.value;
}
