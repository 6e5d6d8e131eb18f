import get from 'lodash/get';
import { MASTER_POOL } from '../common/names';
import type { Problem } from '../common/parse';
import { poolNamed } from './cluster-spec';
import type { ClusterSpec, KubernetesSpec } from './cluster-spec';
import { hostConfigurationOf } from './host-layers';
import { CONTROL_PLANE_FILE } from './host-rules';
import type { HostConfiguration } from './host-schema';
import {
  AUDIT_FOLDER,
  encryptionFileOf,
  flagsOf,
  isUnder,
  mountedFrom,
  pathsIn,
  PROGRAMS,
  volumesOf,
} from './kubeadm-flags';
import type { Flag, Program } from './kubeadm-flags';
import { hasExistingPodNetwork } from './network';
import { CLUSTER, CRI, inProgram, KUBELET } from './passed-on-paths';

// The rules for the files that passed-on settings name.

export function namedFileProblems(spec: ClusterSpec, kubernetes: KubernetesSpec): Problem[] {
  return [
    ...filesOfFlags(spec, kubernetes),
    ...filesOfVolumes(spec, kubernetes),
    ...unmountedAuditLog(kubernetes),
    // The nodes of a cluster that was taken over have their files already.
    ...(hasExistingPodNetwork(spec) ? [] : filesOfNodes(spec, kubernetes)),
    ...keysInTheSpec(spec),
  ];
}

const NAMES_A_FILE = /(file|config|certificate|authority|key)$/;
const WRITTEN_BY_THE_PROGRAM = /^log-file$/;
const FROM_THE_SYSTEM = /^\/(usr|run|dev|etc\/ssl)\/|^\/etc\/(resolv\.conf|localtime|timezone|hosts)$/;

const NODE_FILES = [
  [...KUBELET, 'tlsCertFile'],
  [...KUBELET, 'tlsPrivateKeyFile'],
  [...KUBELET, 'resolvConf'],
  [...KUBELET, 'authentication', 'x509', 'clientCAFile'],
  [...CRI, 'cni', 'conf_template'],
  [...CRI, 'containerd', 'runtimes', 'runc', 'base_runtime_spec'],
];

type SpecFile = NonNullable<HostConfiguration['files']>[number];

function fileOn(spec: ClusterSpec, pool: string, path?: string): SpecFile | undefined {
  const { files } =
    hostConfigurationOf(spec.hostConfiguration, poolNamed(spec, pool).hostConfiguration) ?? {};
  return files?.find((file) => file.path === path);
}

function isOnMasters(spec: ClusterSpec, path: string): boolean {
  return fileOn(spec, MASTER_POOL, path) !== undefined || (spec.masters.sharedFiles?.includes(path) ?? false);
}

export const isThereAnyway = (path: string): boolean =>
  FROM_THE_SYSTEM.test(path) || CONTROL_PLANE_FILE.test(path);

/** The files that a flag has its program read. */
export function filesReadBy(flag: Flag): string[] {
  return NAMES_A_FILE.test(flag.name) && !WRITTEN_BY_THE_PROGRAM.test(flag.name) ? pathsIn(flag) : [];
}

function filesOfFlags(spec: ClusterSpec, { kubeadm: { clusterConfiguration } }: KubernetesSpec): Problem[] {
  const problemWith = (program: Program, path: string): string | undefined => {
    const mounted = mountedFrom(clusterConfiguration, program, path);
    if (program === 'etcd.local' && !mounted) return `${path}, and etcd sees only /etc/kubernetes/pki/etcd`;
    if (
      isOnMasters(spec, mounted ?? path) ||
      (mounted ? isThereAnyway(mounted) : CONTROL_PLANE_FILE.test(path))
    )
      return undefined;
    return isThereAnyway(path) && !mounted
      ? `${path}, which its pod does not mount. Add it to extraVolumes, or to masters.hostConfiguration.files`
      : `${mounted ?? path}, which nothing writes. Add it to masters.hostConfiguration.files`;
  };
  return PROGRAMS.flatMap((program) =>
    flagsOf(clusterConfiguration, program).flatMap((flag, index) => {
      const problems = filesReadBy(flag).flatMap((path) => problemWith(program, path) ?? []);
      return problems.map((problem) => ({
        path: inProgram(program, 'extraArgs', index),
        message: `${flag.name} names ${problem}`,
      }));
    }),
  );
}

function filesOfVolumes(spec: ClusterSpec, { kubeadm }: KubernetesSpec): Problem[] {
  return PROGRAMS.flatMap((program) =>
    volumesOf(kubeadm.clusterConfiguration, program).flatMap(({ hostPath, pathType }, index) => {
      if (pathType !== 'File' || typeof hostPath !== 'string') return [];
      if (isOnMasters(spec, hostPath) || isThereAnyway(hostPath)) return [];
      const message = `hostPath names ${hostPath}, which nothing writes. Add it to masters.hostConfiguration.files`;
      return { path: inProgram(program, 'extraVolumes', index), message };
    }),
  );
}

function unmountedAuditLog({ kubeadm: { clusterConfiguration } }: KubernetesSpec): Problem[] {
  const isOnHost = (path: string): boolean =>
    isUnder(path, AUDIT_FOLDER) || mountedFrom(clusterConfiguration, 'apiServer', path) !== undefined;
  return flagsOf(clusterConfiguration, 'apiServer').flatMap((flag, index) => {
    if (flag.name !== 'audit-log-path' || pathsIn(flag).every(isOnHost)) return [];
    const message = `audit-log-path names ${flag.value}, which would be lost with its container. Add its folder to extraVolumes, or use ${AUDIT_FOLDER}`;
    return { path: inProgram('apiServer', 'extraArgs', index), message };
  });
}

function filesOfNodes(spec: ClusterSpec, kubernetes: KubernetesSpec): Problem[] {
  const pools = [MASTER_POOL, ...spec.pools.map(({ name }) => name)];
  return NODE_FILES.flatMap((path) => {
    const file: unknown = get(kubernetes, path);
    if (typeof file !== 'string' || !file.startsWith('/') || isThereAnyway(file)) return [];
    const message = `${path.at(-1)} names ${file}, which nothing writes on some hosts. Add it to hostConfiguration.files`;
    return pools.every((pool) => fileOn(spec, pool, file)) ? [] : { path, message };
  });
}

/** The masters' file with the user's own configuration for encrypting Secrets, if the spec writes one. */
export function ownKeysFile(spec: ClusterSpec): SpecFile | undefined {
  const { clusterConfiguration = {} } = spec.kubernetes?.kubeadm ?? {};
  const path = encryptionFileOf(clusterConfiguration);
  return path
    ? fileOn(spec, MASTER_POOL, mountedFrom(clusterConfiguration, 'apiServer', path) ?? path)
    : undefined;
}

function keysInTheSpec(spec: ClusterSpec): Problem[] {
  const { path, content = '' } = ownKeysFile(spec) ?? {};
  const message = `${path} holds encryption keys, and the spec is not secret. Give that file as a worker's secret`;
  return /\bsecret["']?\s*:/.test(content) ? [{ path: [...CLUSTER, 'apiServer', 'extraArgs'], message }] : [];
}
