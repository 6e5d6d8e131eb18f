import type {
  V1PersistentVolumeClaimSpec,
  V1PodSpec,
  V1ServiceAccount,
  V1ServiceSpec,
  V1StatefulSetSpec,
  V1StorageClass,
} from '@kubernetes/client-node';
import cloneDeep from 'lodash/cloneDeep';
import get from 'lodash/get';
import mapValues from 'lodash/mapValues';
import omit from 'lodash/omit';
import omitBy from 'lodash/omitBy';
import type { Origin } from '../cluster/origin';
import { CLOUD_VOLUME_FIELDS, namesCloudResource } from '../providers/cloud-traces';
import { CLAIMS, DEFINITIONS, titleOf } from './objects';
import type { ApiObject, Resource } from './objects';
import { sourceOf } from './origin';
import type { Note } from './report';

// How an object is changed on its way from a backup, so that it cannot reach what belongs to the original.

/** Tells the copy's own objects from those that the new cluster had, also in a second attempt. */
export const COPIED_FROM = 'slipway/copied-from';
export const ORIGINAL_VOLUME = 'slipway/original-volume';
export const STORAGE_GATE = 'slipway/outside-storage';

export interface CopyContext {
  origin: Origin;
  /** The new cluster's ID. */
  clusterId: string;
  /** Where the data of each of the original's PersistentVolumes is, by its name. */
  volumes: ReadonlyMap<string, string>;
  /** The claims that the new cluster has refused, as `NAMESPACE/NAME`. */
  refusedClaims: ReadonlySet<string>;
}

export interface Copy {
  /** It has no owners yet, because those have other UIDs in the new cluster. */
  object: ApiObject;
  notes: Note[];
}

/** The marks of a binding, with which a claim would count as Lost, and of a deploy that was under way. */
const OF_THE_PAST =
  /^((pv|volume|volume\.beta)\.kubernetes\.io\/(bind-completed|bound-by-controller|selected-node|storage-provisioner)|slipway\/new-in)$/;

export function copyOf(resource: Resource, original: ApiObject, context: CopyContext): Copy {
  const { apiVersion, kind, isCustom } = resource;
  const { name, namespace, labels, annotations } = original.metadata;
  const object: ApiObject = cloneDeep({
    // A custom resource may keep its status in the object itself. Where it does not, the API server ignores it.
    ...(isCustom ? original : omit(original, 'status')),
    apiVersion,
    kind,
    // Finalizers are dropped, since nothing here has yet made what they would clean up.
    metadata: {
      name,
      namespace,
      labels,
      annotations: {
        ...omitBy(annotations, (_value, key) => OF_THE_PAST.test(key)),
        [COPIED_FROM]: sourceOf(context.origin),
      },
    },
  });
  const title = titleOf(resource, object);
  const notes = [
    ...(REWRITES[resource.name]?.(object, title, context) ?? []),
    ...(resource.name === DEFINITIONS ? [] : gateOutsideStorage(object, title)),
  ];
  return { object, notes };
}

/** Each changes the object that it is given. */
const REWRITES: Record<string, (object: ApiObject, title: string, context: CopyContext) => Note[]> = {
  services: releaseAddresses,
  [CLAIMS]: holdClaim,
  'cronjobs.batch': suspend,
  'statefulsets.apps': gateWithoutClaims,
  serviceaccounts(account) {
    // These name the tokens, which are left out.
    delete account.secrets;
    return [];
  },
  // A disk that is tagged with the original's ID would be deleted with the original.
  'storageclasses.storage.k8s.io'(storageClass, _title, { origin, clusterId }) {
    const { parameters } = storageClass as Partial<V1StorageClass>;
    if (parameters)
      storageClass.parameters = mapValues(parameters, (value) =>
        value.replaceAll(origin.clusterId, clusterId),
      );
    return [];
  },
};

function releaseAddresses(service: ApiObject, title: string): Note[] {
  const spec = (service.spec ?? {}) as V1ServiceSpec;
  const { annotations = {} } = service.metadata;
  const named = Object.keys(annotations).filter(namesCloudResource);
  const fixed = (['externalIPs', 'loadBalancerIP'] as const).filter((field) => spec[field]?.length);
  service.metadata.annotations = omitBy(annotations, (_value, key) => named.includes(key));
  service.spec = omit(
    spec,
    ...fixed,
    'clusterIPs',
    'ipFamilies',
    ...(spec.clusterIP === 'None' ? [] : ['clusterIP']),
  );
  const lost = [...fixed, ...named];
  if (lost.length === 0) return [];
  return [
    {
      topic: 'addresses',
      text: `${title} without its ${lost.join(', ')}. Set what it needs again, once the original no longer uses that.`,
    },
  ];
}

/** A claim that names a missing volume stays Pending. Without the name, it would get an empty disk. */
function holdClaim(claim: ApiObject, title: string, { volumes }: CopyContext): Note[] {
  const { volumeName } = (claim.spec ?? {}) as V1PersistentVolumeClaimSpec;
  if (!volumeName) return [];
  // The original may itself have been created from a backup, and not have had the volume yet.
  const place =
    volumes.get(volumeName) ?? claim.metadata.annotations?.[ORIGINAL_VOLUME] ?? 'not in the backup';
  claim.metadata.annotations = { ...claim.metadata.annotations, [ORIGINAL_VOLUME]: place };
  const text = `${title} Pending. Its volume was ${volumeName} (${place}). Create a PersistentVolume of that name with its data, or delete the claim and create an empty one.`;
  return [{ topic: 'claims', text }];
}

const VOLUME_FIELDS = [
  'csi.volumeHandle',
  ...CLOUD_VOLUME_FIELDS,
  'nfs.server',
  'nfs.path',
  'iscsi.iqn',
  'local.path',
  'hostPath.path',
];

export function whereDataIs({ spec }: ApiObject): string {
  const parts = VOLUME_FIELDS.map((field): unknown => get(spec, field)).filter(
    (part) => typeof part === 'string',
  );
  return parts.join(':') || 'of another kind of storage';
}

function suspend(cronJob: ApiObject, title: string): Note[] {
  const spec = cronJob.spec as { suspend?: boolean };
  if (spec.suspend) return [];
  spec.suspend = true;
  return [
    {
      topic: 'suspended',
      text: `${title} suspended. Set its spec.suspend to false once the original no longer runs it.`,
    },
  ];
}

/** A StatefulSet would make an empty claim in place of one that is missing. */
function gateWithoutClaims(set: ApiObject, title: string, { refusedClaims }: CopyContext): Note[] {
  const { namespace, name } = set.metadata;
  const { volumeClaimTemplates = [], template } = set.spec as V1StatefulSetSpec;
  const prefixes = volumeClaimTemplates.map(({ metadata }) => `${namespace}/${metadata?.name}-${name}-`);
  const missing = [...refusedClaims].find((claim) => prefixes.some((prefix) => claim.startsWith(prefix)));
  if (!missing || !template.spec) return [];
  addGate(template.spec);
  return [
    {
      topic: 'gated',
      text: `${title} without running pods, because its claim ${missing} was refused. Give it its data, and ${UNGATE}`,
    },
  ];
}

const UNGATE = `then remove the scheduling gate ${STORAGE_GATE} from its template and its pods.`;

/** The sources of a volume that stay inside the cluster. Any other, also one that is added later, counts as outside. */
const INSIDE = [
  'name',
  'configMap',
  'secret',
  'projected',
  'downwardAPI',
  'emptyDir',
  'hostPath',
  'persistentVolumeClaim',
  'ephemeral',
  'image',
];

function gateOutsideStorage(object: ApiObject, title: string): Note[] {
  const outside = podSpecsIn(object).flatMap((pod) => {
    const volumes = (pod.volumes ?? []).filter((volume) =>
      Object.keys(volume ?? {}).some((source) => !INSIDE.includes(source)),
    );
    if (volumes.length > 0) addGate(pod);
    return volumes.map(({ name }) => name);
  });
  if (outside.length === 0) return [];
  const text = `${title} without running pods, because its volume ${outside.join(', ')} reaches storage that the original may use. Check that, and ${UNGATE}`;
  return [{ topic: 'gated', text }];
}

/** Searches the whole object, because a custom resource can have a pod's template anywhere. */
function podSpecsIn(value: unknown): V1PodSpec[] {
  if (typeof value !== 'object' || value === null) return [];
  const { containers, volumes } = value as Partial<V1PodSpec>;
  return Array.isArray(containers) && Array.isArray(volumes)
    ? [value as V1PodSpec]
    : Object.values(value).flatMap(podSpecsIn);
}

function addGate(pod: V1PodSpec): void {
  const others = (pod.schedulingGates ?? []).filter(({ name }) => name !== STORAGE_GATE);
  pod.schedulingGates = [...others, { name: STORAGE_GATE }];
}

/**
 * A merge patch for the object that the new cluster has, or undefined if it needs none. A create makes its sender the
 * manager of every field, and a later server-side apply could then remove none. And a controller makes each namespace's
 * default account before the copy can, without the settings that its pods need.
 */
export function followUpOf(
  { name: resource }: Resource,
  original: ApiObject,
  live: ApiObject,
  isCopy: boolean,
): object | undefined {
  const wasApplied = ({ metadata }: ApiObject): boolean =>
    metadata.managedFields?.some(({ operation }) => operation === 'Apply') ?? false;
  if (isCopy)
    return wasApplied(original) && !wasApplied(live)
      ? { metadata: { managedFields: original.metadata.managedFields } }
      : undefined;
  if (resource !== 'serviceaccounts' || original.metadata.name !== 'default') return undefined;
  const settings: (keyof V1ServiceAccount)[] = ['imagePullSecrets', 'automountServiceAccountToken'];
  const lacking = settings.filter((field) => original[field] !== undefined && live[field] === undefined);
  return lacking.length > 0
    ? Object.fromEntries(lacking.map((field) => [field, original[field]]))
    : undefined;
}
