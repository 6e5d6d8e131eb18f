import get from 'lodash/get';
import type { KubernetesSpec } from '../spec/cluster-spec';
import {
  AUDIT_FOLDER,
  ENCRYPTION_FLAG,
  encryptionFileOf,
  flagsOf,
  mountedFrom,
  pathsIn,
} from '../spec/kubeadm-flags';
import type { Flag } from '../spec/kubeadm-flags';

// The settings that make a control plane secure by default. docs/security.md gives the reasons.

const SETTINGS_FOLDER = '/etc/kubernetes/slipway';
const AUDIT_POLICY_FILE = `${SETTINGS_FOLDER}/audit-policy.json`;
export const ADMISSION_FILE = `${SETTINGS_FOLDER}/admission.json`;
const PLUGINS_FLAG = 'enable-admission-plugins';

/** The file with the encryption keys, which is among the PKI files that masters share. */
export const ENCRYPTION_FILE = 'slipway-encryption.yaml';
export const ENCRYPTION_PATH = `/etc/kubernetes/pki/${ENCRYPTION_FILE}`;

type Component = 'apiServer' | 'controllerManager' | 'scheduler';

function givenFlags({ clusterConfiguration }: KubernetesSpec['kubeadm'], component: Component): string[] {
  return flagsOf(clusterConfiguration, component).map(({ name }) => name);
}

type Settings = Pick<KubernetesSpec, 'kubeadm' | 'secureDefaults'>;

/** A cluster that was taken over goes on without them, until its spec asks for them. */
export function hasSecureDefaults({ secureDefaults = true }: Settings): boolean {
  return secureDefaults;
}

/** Whether kubelets get serving certificates from the cluster's CA. A spec can turn that off, or bring its own. */
export function signsKubelets(kubernetes: Settings): boolean {
  const { serverTLSBootstrap, tlsCertFile, featureGates } = kubernetes.kubeadm.kubeletConfiguration;
  const gate: unknown = get(featureGates, 'RotateKubeletServerCertificate');
  return hasSecureDefaults(kubernetes) && serverTLSBootstrap !== false && gate !== false && !tlsCertFile;
}

/** Whether the spec gives the API server an encryption configuration, in which case Slipway manages no key. */
export function hasOwnEncryption({ kubeadm }: Pick<KubernetesSpec, 'kubeadm'>): boolean {
  return givenFlags(kubeadm, 'apiServer').includes(ENCRYPTION_FLAG);
}

/** The file that a spec's API servers encrypt Secrets with, if any. */
export function encryptionFileFor(kubernetes: Settings): string | undefined {
  const given = encryptionFileOf(kubernetes.kubeadm.clusterConfiguration);
  return given ?? (hasSecureDefaults(kubernetes) ? ENCRYPTION_PATH : undefined);
}

export function unlessSlipways(encryptionFile?: string): string | undefined {
  return encryptionFile === ENCRYPTION_PATH ? undefined : encryptionFile;
}

/** Mounts in each component's pod the masters' `files` that its flags name, unless it would see them anyway. */
export function fileMounts({ clusterConfiguration }: KubernetesSpec['kubeadm'], files: string[]): object {
  const volumesOf = (component: Component): object => {
    const named = files.filter(
      (file) =>
        flagsOf(clusterConfiguration, component).flatMap(pathsIn).includes(file) &&
        !mountedFrom(clusterConfiguration, component, file),
    );
    const extraVolumes = named.map((path, index) => ({
      name: `slipway-file-${index}`,
      hostPath: path,
      mountPath: path,
      pathType: 'File',
      readOnly: true,
    }));
    return named.length > 0 ? { extraVolumes } : {};
  };
  return {
    apiServer: volumesOf('apiServer'),
    controllerManager: volumesOf('controllerManager'),
    scheduler: volumesOf('scheduler'),
  };
}

/** Slipway's part of kubeadm's ClusterConfiguration. It leaves out each flag that the spec sets. */
export function controlPlaneDefaults(
  kubernetes: Settings,
  verifiesKubelets: boolean,
): Partial<Record<Component, object>> {
  const { kubeadm } = kubernetes;
  // A spec's list would replace kubeadm's, and a kubelet could then claim any address. A second flag adds to the first.
  const plugins = givenFlags(kubeadm, 'apiServer').includes(PLUGINS_FLAG)
    ? [{ name: PLUGINS_FLAG, value: 'NodeRestriction' }]
    : [];
  const unlessGiven = (component: Component, flags: Record<string, string>): Flag[] =>
    Object.entries(flags).flatMap(([name, value]) =>
      givenFlags(kubeadm, component).includes(name) ? [] : { name, value },
    );
  const volume = (name: string, path: string, readOnly: boolean): object => ({
    name: `slipway-${name}`,
    hostPath: path,
    mountPath: path,
    pathType: 'DirectoryOrCreate',
    readOnly,
  });
  // Without this, open watches keep a stopping API server alive until it is killed.
  // https://github.com/kubernetes/kubernetes/issues/131052
  const forRestarts = unlessGiven('apiServer', { 'shutdown-watch-termination-grace-period': '2s' });
  if (!hasSecureDefaults(kubernetes)) return { apiServer: { extraArgs: forRestarts } };
  return {
    apiServer: {
      extraArgs: [
        ...plugins,
        ...forRestarts,
        ...unlessGiven('apiServer', {
          profiling: 'false',
          'admission-control-config-file': ADMISSION_FILE,
          'audit-policy-file': AUDIT_POLICY_FILE,
          'audit-log-path': `${AUDIT_FOLDER}/audit.log`,
          'audit-log-maxsize': '100',
          'audit-log-maxbackup': '10',
          'audit-log-maxage': '30',
          ...(!hasOwnEncryption({ kubeadm }) && {
            [ENCRYPTION_FLAG]: ENCRYPTION_PATH,
            [`${ENCRYPTION_FLAG}-automatic-reload`]: 'true',
          }),
          ...(verifiesKubelets && { 'kubelet-certificate-authority': '/etc/kubernetes/pki/ca.crt' }),
        }),
      ],
      extraVolumes: [volume('settings', SETTINGS_FOLDER, true), volume('audit', AUDIT_FOLDER, false)],
    },
    controllerManager: { extraArgs: unlessGiven('controllerManager', { profiling: 'false' }) },
    scheduler: { extraArgs: unlessGiven('scheduler', { profiling: 'false' }) },
  };
}

const READS = ['get', 'list', 'watch'];

/**
 * The first rule that matches applies. Only RBAC's objects are logged with their bodies, as any other can hold a secret.
 * @see https://kubernetes.io/docs/tasks/debug/debug-cluster/audit/#audit-policy
 */
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  omitManagedFields: true,
  rules: [
    { level: 'None', nonResourceURLs: ['/healthz*', '/livez*', '/readyz*', '/version'] },
    { level: 'Metadata', resources: [{ group: '', resources: ['secrets', 'serviceaccounts/token'] }] },
    // Heartbeats, events and the control plane's own reads would push everything else out of the log.
    {
      level: 'None',
      verbs: ['get', 'create', 'update', 'patch'],
      resources: [
        { group: 'coordination.k8s.io', resources: ['leases'] },
        { group: '', resources: ['events'] },
        { group: 'events.k8s.io', resources: ['events'] },
      ],
    },
    { level: 'None', verbs: READS, userGroups: ['system:nodes'] },
    {
      level: 'None',
      verbs: READS,
      users: ['system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler'],
    },
    {
      level: 'Request',
      verbs: ['create', 'update', 'patch'],
      resources: [{ group: 'rbac.authorization.k8s.io' }],
    },
    { level: 'Metadata' },
  ],
};

/**
 * It only warns, because enforcing would refuse workloads that run today. A namespace's labels can enforce.
 * @see https://kubernetes.io/docs/tasks/configure-pod-container/enforce-standards-admission-controller/
 */
const ADMISSION = {
  apiVersion: 'apiserver.config.k8s.io/v1',
  kind: 'AdmissionConfiguration',
  plugins: [
    {
      name: 'PodSecurity',
      configuration: {
        apiVersion: 'pod-security.admission.config.k8s.io/v1',
        kind: 'PodSecurityConfiguration',
        defaults: { warn: 'baseline', audit: 'baseline' },
      },
    },
  ],
};

export const CONTROL_PLANE_FILES = [
  { path: AUDIT_POLICY_FILE, content: JSON.stringify(AUDIT_POLICY) },
  { path: ADMISSION_FILE, content: JSON.stringify(ADMISSION) },
];
