import type { V1PersistentVolumeClaimSpec, V1ServiceSpec, V1StorageClass } from '@kubernetes/client-node';
import cloneDeep from 'lodash/cloneDeep';
import get from 'lodash/get';
import mapValues from 'lodash/mapValues';
import omit from 'lodash/omit';
import omitBy from 'lodash/omitBy';
import type { Origin } from '../cluster/origin';
import { CLOUD_VOLUME_FIELDS, namesCloudResource } from '../providers/cloud-traces';
import { gateReachingOut, gateWithoutClaims } from './gates';
import { CLAIMS, DEFINITIONS, titleOf } from './objects';
import type { ApiObject, Resource } from './objects';
import { sourceOf } from './origin';
import type { Note } from './report';

// How an object is changed on its way from a backup, so that it cannot reach what belongs to the original.

/** Tells the copy's own objects from those that the new cluster had, also in a second attempt. */
export const COPIED_FROM = 'slipway/copied-from';
export const ORIGINAL_VOLUME = 'slipway/original-volume';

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
    ...(resource.name === DEFINITIONS ? [] : gateReachingOut(object, title)),
  ];
  return { object, notes };
}

/** Each changes the object that it is given. */
const REWRITES: Record<string, (object: ApiObject, title: string, context: CopyContext) => Note[]> = {
  services: releaseAddresses,
  [CLAIMS]: holdClaim,
  'cronjobs.batch': suspend,
  'statefulsets.apps': (set, title, { refusedClaims }) => gateWithoutClaims(set, title, refusedClaims),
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
