import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';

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

/** Objects are replaced, never edited. */
export type Objects = { [P in Plural]: Record<string, Types[P]> };

/** What a cluster keeps in etcd. */
export interface Storage {
  revision: number;
  objects: Objects;
}

export function emptyObjects(): Objects {
  return Object.fromEntries(Object.keys(RESOURCES).map((plural) => [plural, {}])) as Objects;
}

function keyOf({ name, namespace = '' }: Metadata): string {
  return `${namespace}/${name}`;
}

export function all<P extends Plural>({ objects }: Storage, plural: P): Types[P][] {
  return Object.values<Types[P]>(objects[plural]);
}

/** An index of pod keys by node, so that requests to a large cluster do not have to scan all pods. */
const podIndexes = new WeakMap<Objects['pods'], Map<string | undefined, Set<string>>>();

function podKeysOn({ objects: { pods } }: Storage, node?: string): Set<string> {
  let index = podIndexes.get(pods);
  if (!index) {
    podIndexes.set(pods, (index = new Map<string | undefined, Set<string>>()));
    for (const [key, { spec }] of Object.entries(pods))
      index.set(spec.nodeName, (index.get(spec.nodeName) ?? new Set<string>()).add(key));
  }
  const keys = index.get(node) ?? new Set();
  index.set(node, keys);
  return keys;
}

export function podsOn(storage: Storage, node: string): Pod[] {
  return [...podKeysOn(storage, node)]
    .flatMap((key) => storage.objects.pods[key] ?? [])
    .filter(({ spec }) => spec.nodeName === node);
}

export function find<P extends Plural>(
  { objects }: Storage,
  plural: P,
  name: string,
  namespace?: string,
): Types[P] | undefined {
  return objects[plural][keyOf({ name, namespace })];
}

/** Stores an object, unless that would change nothing. */
export function save<P extends Plural>(storage: Storage, plural: P, object: Types[P]): Types[P] {
  const before = find(storage, plural, object.metadata.name, object.metadata.namespace);
  // A fast path, because controllers save most objects unchanged on each turn.
  if (before?.metadata === object.metadata && isSameAs(before, object)) return before;
  const {
    uid = randomUUID(),
    // In whole seconds, as the API server gives it and its own time.
    creationTimestamp = new Date().toISOString().replace(/\.\d+/, ''),
    generation = 0,
    resourceVersion,
  } = before?.metadata ?? ({} as Metadata);
  const { apiVersion, kind } = RESOURCES[plural];
  const metadata = { ...object.metadata, uid, creationTimestamp, generation, resourceVersion };
  const next = JSON.parse(JSON.stringify({ apiVersion, kind, ...object, metadata })) as Types[P];
  if (before && isDeepStrictEqual(before, next)) return before;
  next.metadata.resourceVersion = String(++storage.revision);
  if (!before || !isDeepStrictEqual(before.spec, next.spec)) next.metadata.generation = generation + 1;
  const collection: Record<string, Types[P]> = storage.objects[plural];
  collection[keyOf(metadata)] = next;
  const { nodeName } = plural === 'pods' ? (next as Pod).spec : {};
  if (nodeName) podKeysOn(storage, nodeName).add(keyOf(metadata));
  return next;
}

function isSameAs(before: object, object: object): boolean {
  const earlier = before as Record<string, unknown>;
  const entries = Object.entries(object);
  return (
    entries.length === Object.keys(before).length &&
    entries.every(
      ([key, value]) => value === earlier[key] || JSON.stringify(value) === JSON.stringify(earlier[key]),
    )
  );
}

export function remove(storage: Storage, plural: Plural, { metadata }: KubeObject): void {
  delete storage.objects[plural][keyOf(metadata)];
  storage.revision += 1;
}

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
