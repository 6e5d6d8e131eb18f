type Labels = Record<string, string>;

export interface Metadata {
  name: string;
  namespace?: string;
  generateName?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Labels;
  annotations?: Labels;
  finalizers?: string[];
  ownerReferences?: { apiVersion: string; kind: string; name: string; uid: string; controller: boolean }[];
}

export interface KubeObject {
  metadata: Metadata;
  spec?: object;
  status?: object;
}

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

export interface Node extends KubeObject {
  spec: { podCIDR?: string; unschedulable?: boolean; taints?: Taint[] };
  status?: {
    conditions?: Condition[];
    addresses?: object[];
    capacity?: Labels;
    nodeInfo?: Record<string, string>;
  };
}

/** A node selector term. Only the operators `In` and `DoesNotExist` are modelled. */
export interface NodeTerm {
  matchExpressions?: { key: string; operator?: string; values?: string[] }[];
}

export interface PodSpec {
  nodeName?: string;
  nodeSelector?: Labels;
  hostNetwork?: boolean;
  affinity?: {
    nodeAffinity?: {
      requiredDuringSchedulingIgnoredDuringExecution?: { nodeSelectorTerms: NodeTerm[] };
      preferredDuringSchedulingIgnoredDuringExecution?: { weight: number; preference: NodeTerm }[];
    };
  };
  tolerations?: { key?: string; operator?: string; value?: string; effect?: string }[];
  terminationGracePeriodSeconds?: number;
  restartPolicy?: string;
  volumes?: { name: string; hostPath?: { path: string }; persistentVolumeClaim?: { claimName: string } }[];
  containers: {
    name: string;
    image: string;
    command?: string[];
    ports?: { containerPort: number }[];
    readinessProbe?: { initialDelaySeconds?: number };
    volumeMounts?: { name: string; readOnly?: boolean }[];
  }[];
}

export interface Pod extends KubeObject {
  spec: PodSpec;
  status?: { phase: string; conditions?: Condition[]; containerStatuses?: object[] };
}

/** A Deployment, a StatefulSet or a DaemonSet. */
export interface Workload extends KubeObject {
  spec: {
    replicas?: number;
    selector: { matchLabels: Labels };
    template: { metadata: { labels: Labels; annotations?: Labels; finalizers?: string[] }; spec: PodSpec };
    volumeClaimTemplates?: KubeObject[];
    strategy?: { rollingUpdate?: { maxUnavailable?: number | string } };
    updateStrategy?: { type: string; rollingUpdate?: { maxUnavailable?: number | string } };
  };
}

export interface Budget extends KubeObject {
  spec: {
    selector?: { matchLabels?: Labels };
    minAvailable?: number | string;
    maxUnavailable?: number | string;
    unhealthyPodEvictionPolicy?: string;
  };
}

export interface Webhooks extends KubeObject {
  webhooks?: {
    name: string;
    failurePolicy?: string;
    rules?: { resources?: string[] }[];
    namespaceSelector?: { matchLabels?: Labels };
  }[];
}

/** A ConfigMap or a Secret. */
export interface Data extends KubeObject {
  type?: string;
  data?: Labels;
}

export interface SigningRequest extends KubeObject {
  spec: { request: string; expirationSeconds?: number };
  status?: { conditions?: Condition[]; certificate?: string };
}

export interface AdmissionPolicy extends KubeObject {
  spec: {
    matchConstraints: { resourceRules: { resources: string[] }[] };
    validations: { message: string }[];
  };
}

export interface Binding extends KubeObject {
  roleRef: { name: string };
  subjects?: { kind: string; name: string }[];
}

export interface Types {
  nodes: Node;
  pods: Pod;
  secrets: Data;
  configmaps: Data;
  services: KubeObject;
  deployments: Workload;
  daemonsets: Workload;
  statefulsets: Workload;
  namespaces: KubeObject;
  persistentvolumes: KubeObject;
  persistentvolumeclaims: KubeObject;
  poddisruptionbudgets: Budget;
  certificatesigningrequests: SigningRequest;
  validatingwebhookconfigurations: Webhooks;
  mutatingwebhookconfigurations: Webhooks;
  validatingadmissionpolicies: AdmissionPolicy;
  validatingadmissionpolicybindings: KubeObject;
  networkpolicies: KubeObject;
  serviceaccounts: KubeObject;
  clusterroles: KubeObject;
  clusterrolebindings: Binding;
}
export type Plural = keyof Types;

export const RESOURCES: Record<Plural, { apiVersion: string; kind: string; namespaced: boolean }> = {
  nodes: { apiVersion: 'v1', kind: 'Node', namespaced: false },
  pods: { apiVersion: 'v1', kind: 'Pod', namespaced: true },
  secrets: { apiVersion: 'v1', kind: 'Secret', namespaced: true },
  configmaps: { apiVersion: 'v1', kind: 'ConfigMap', namespaced: true },
  services: { apiVersion: 'v1', kind: 'Service', namespaced: true },
  namespaces: { apiVersion: 'v1', kind: 'Namespace', namespaced: false },
  persistentvolumes: { apiVersion: 'v1', kind: 'PersistentVolume', namespaced: false },
  persistentvolumeclaims: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespaced: true },
  deployments: { apiVersion: 'apps/v1', kind: 'Deployment', namespaced: true },
  daemonsets: { apiVersion: 'apps/v1', kind: 'DaemonSet', namespaced: true },
  statefulsets: { apiVersion: 'apps/v1', kind: 'StatefulSet', namespaced: true },
  poddisruptionbudgets: { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', namespaced: true },
  certificatesigningrequests: {
    apiVersion: 'certificates.k8s.io/v1',
    kind: 'CertificateSigningRequest',
    namespaced: false,
  },
  validatingwebhookconfigurations: {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    namespaced: false,
  },
  mutatingwebhookconfigurations: {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    namespaced: false,
  },
  validatingadmissionpolicies: {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingAdmissionPolicy',
    namespaced: false,
  },
  validatingadmissionpolicybindings: {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingAdmissionPolicyBinding',
    namespaced: false,
  },
  networkpolicies: { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', namespaced: true },
  serviceaccounts: { apiVersion: 'v1', kind: 'ServiceAccount', namespaced: true },
  clusterroles: { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', namespaced: false },
  clusterrolebindings: {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRoleBinding',
    namespaced: false,
  },
};

export const SYSTEM = 'kube-system';
export const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';

export function isReady({ status }: Node | Pod): boolean {
  return status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false;
}

export function hasLabels({ metadata }: KubeObject, wanted: Labels = {}): boolean {
  return Object.entries(wanted).every(([key, value]) => metadata.labels?.[key] === value);
}

export function isFinished({ status }: Pod): boolean {
  return status?.phase === 'Succeeded';
}

export function isMirror({ metadata }: Pod): boolean {
  return metadata.annotations?.[MIRROR_ANNOTATION] !== undefined;
}

export function isDaemon({ metadata }: Pod): boolean {
  return metadata.ownerReferences?.[0]?.kind === 'DaemonSet';
}

export function ownerOf({ metadata }: Pod): string | undefined {
  return metadata.ownerReferences?.[0]?.uid;
}

export const UNINITIALISED = 'node.cloudprovider.kubernetes.io/uninitialized';
