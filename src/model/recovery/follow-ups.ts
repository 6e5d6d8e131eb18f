import type { V1OwnerReference, V1ServiceAccount } from '@kubernetes/client-node';
import type { ApiObject, Resource } from './objects';

// What a copy can be given only once it, or its owner, exists in the new cluster.

/**
 * The references to those owners that the new cluster has, with their new UIDs. The garbage collector would delete an
 * object that named a missing one.
 */
export function remappedOwners(
  owners: V1OwnerReference[],
  newUids: ReadonlyMap<string, string>,
): V1OwnerReference[] {
  return owners.flatMap((owner) => {
    const uid = newUids.get(owner.uid);
    return uid === undefined ? [] : { ...owner, uid };
  });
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
