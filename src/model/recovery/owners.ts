import type { V1OwnerReference } from '@kubernetes/client-node';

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
