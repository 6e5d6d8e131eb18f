import get from 'lodash/get';
import type { HostFile } from '../cluster/host-files';
import { kubernetesOf } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { withoutEmptyKeys } from '../common/merge';
import { MASTER_POOL } from '../common/names';
import { CONTROL_PLANE_FILES, hasSecureDefaults } from './control-plane-defaults';

// What every new node gets when it joins. It is no part of a template, so it makes no existing node outdated, and no
// rollback takes it away.

/** The kubelet merges the files in here over the configuration that it shares with the whole cluster. */
export const KUBELET_DROP_INS = '/etc/kubernetes/kubelet.conf.d';

export const KUBELET_DOCUMENT = { apiVersion: 'kubelet.config.k8s.io/v1beta1', kind: 'KubeletConfiguration' };

/** A service of the provider's that hands out credentials, and that pods must not reach. */
export interface HostOnlyEndpoint {
  address: string;
  /** A TCP port. Without one, the whole address is closed. */
  port?: number;
}

export interface Capacity {
  cpus: number;
  memoryMiB: number;
}

/** What pods may not take from the kubelet, containerd and the system. Their needs grow more slowly than the node. */
export function reservedOn({ cpus, memoryMiB }: Capacity): { cpu: string; memory: string } {
  return {
    cpu: `${60 + 10 * cpus}m`,
    memory: `${Math.round(Math.min(memoryMiB / 4, 512 + memoryMiB / 25))}Mi`,
  };
}

/** Each group of settings is left out if the spec sets any field that bears on it. */
function kubeletDefaults(configurations: object[], capacity: Capacity): object {
  const given = configurations.flatMap((each) => Object.keys(withoutEmptyKeys(each)));
  // A kubelet with this gate off does not start if it is given a grace period.
  const hasShutdownGate = configurations.every(
    (each) => (get(each, 'featureGates.GracefulNodeShutdown') as unknown) !== false,
  );
  const unlessGiven = (fields: RegExp, settings: object): object =>
    given.some((field) => fields.test(field)) ? {} : settings;
  return {
    ...KUBELET_DOCUMENT,
    ...unlessGiven(/^enableProfilingHandler$/, { enableProfilingHandler: false }),
    ...unlessGiven(/^(kubeReserved|systemReserved|reservedSystemCPUs|reservedMemory)$/, {
      kubeReserved: reservedOn(capacity),
    }),
    // Ubuntu's unattended-upgrades holds logind's limit for delaying a shutdown at 30 s.
    // https://kubernetes.io/docs/concepts/cluster-administration/node-shutdown/
    ...(hasShutdownGate &&
      unlessGiven(/^shutdownGracePeriod/, {
        shutdownGracePeriod: '30s',
        shutdownGracePeriodCriticalPods: '10s',
      })),
  };
}

const LIMITS: HostFile[] = [
  {
    path: '/etc/systemd/system/containerd.service.d/slipway-limits.conf',
    content: '[Service]\nLimitNOFILE=1048576',
  },
  {
    // The dash lets a host that is itself a container, and cannot set these, go on without.
    path: '/etc/sysctl.d/90-slipway-limits.conf',
    content: '-fs.inotify.max_user_instances = 8192\n-fs.inotify.max_user_watches = 1048576',
  },
];

export function filesForJoin(
  record: ClusterRecord,
  pool: string,
  capacity: Capacity,
  serverTLSBootstrap: boolean,
): HostFile[] {
  // A node downloads the masters' settings, which are ahead of its pool's in the middle of an apply.
  const given = [MASTER_POOL, pool].map((each) => kubernetesOf(record, each).kubeadm.kubeletConfiguration);
  const path = `${KUBELET_DROP_INS}/10-slipway.conf`;
  // A kubelet does not start without the folder.
  if (!hasSecureDefaults(kubernetesOf(record, pool)))
    return [{ path, content: JSON.stringify(KUBELET_DOCUMENT) }];
  return [
    {
      path,
      content: JSON.stringify({
        ...kubeletDefaults(given, capacity),
        ...(serverTLSBootstrap && { serverTLSBootstrap }),
      }),
    },
    ...LIMITS,
    ...(pool === MASTER_POOL ? CONTROL_PLANE_FILES : []),
  ];
}
