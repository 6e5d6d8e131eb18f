import type { Cloud } from './cloud';
import { ArmError } from './errors';
import type { ArmRequest } from './http';
import { groupIdOf, keyOf, lastSegment, rootIdOf } from './ids';
import { isNetwork, type ResourceType } from './resource-type';
import type { Group, Resource } from './store';
import { etagOf } from './view';

export function groupId(cloud: Cloud, name: string): string {
  return `/subscriptions/${cloud.store.state.account.subscriptionId}/resourceGroups/${name}`;
}

export function requireGroup(cloud: Cloud, name: string): Group {
  const group = cloud.store.state.groups[keyOf(groupId(cloud, name))];
  if (!group)
    throw new ArmError(404, 'ResourceGroupNotFound', `Resource group '${name}' could not be found.`);
  return group;
}

/** The ID of the group or parent that holds resources of a type. It must exist. */
export function scopeIdOf(cloud: Cloud, type: ResourceType, [group = '', parent = '']: string[]): string {
  const { id } = requireGroup(cloud, group);
  const [provider, collection, child] = type.name.split('/');
  return child ? requireResource(cloud, `${id}/providers/${provider}/${collection}/${parent}`).id : id;
}

/** The ID that the names in a path stand for, spelt as it was when the resource was made. */
export function idOf(cloud: Cloud, type: ResourceType, names: string[]): string {
  if (names.some((name) => name.includes('/'))) {
    throw new ArmError(400, 'InvalidResourceName', 'A name may not hold a slash.');
  }
  const collection = names.length > 2 ? lastSegment(type.name) : `providers/${type.name}`;
  const id = `${scopeIdOf(cloud, type, names)}/${collection}/${names.at(-1)}`;
  return cloud.store.get(id)?.id ?? id;
}

export function requireResource(cloud: Cloud, id: string): Resource {
  const resource = cloud.store.get(id);
  if (resource) return resource;
  if (id !== rootIdOf(id)) throw new ArmError(404, 'NotFound', `Resource ${id} not found.`);
  const [name, group] = [id.split('/providers/').at(-1), lastSegment(groupIdOf(id))];
  const message = `The Resource '${name}' under resource group '${group}' was not found.`;
  throw new ArmError(404, 'ResourceNotFound', message);
}

/** Refuses a change to a group or resource that is being deleted, or that is inside one. */
export function checkNotDeleting({ store }: Cloud, id: string): void {
  if (store.state.groups[keyOf(groupIdOf(id))]?.deletion) {
    const message = `The resource group '${lastSegment(groupIdOf(id))}' is in deprovisioning state.`;
    throw new ArmError(409, 'ResourceGroupBeingDeleted', message);
  }
  const doomed = [store.get(id), store.get(rootIdOf(id))].find(
    (each) => each?.provisioningState === 'Deleting',
  );
  if (!doomed) return;
  const code = isNetwork(doomed.type) ? 'AnotherOperationInProgress' : 'OperationNotAllowed';
  throw new ArmError(409, code, `The operation is not allowed, since ${doomed.id} is marked for deletion.`);
}

export function checkPreconditions({ store }: Cloud, { headers }: ArmRequest, id: string): void {
  const resource = store.get(id);
  const etag = resource && etagOf(store, resource);
  const matches = (wanted: string): boolean => etag !== undefined && (wanted === '*' || wanted === etag);
  const { 'if-match': ifMatch, 'if-none-match': ifNoneMatch } = headers;
  if (ifMatch && !matches(ifMatch)) {
    const message = `Etag provided in if-match header ${ifMatch} does not match etag ${etag} of resource ${id}.`;
    throw new ArmError(412, 'PreconditionFailed', message);
  }
  if (ifNoneMatch && matches(ifNoneMatch)) {
    throw new ArmError(
      412,
      'PreconditionFailed',
      `Resource ${id} matches if-none-match header ${ifNoneMatch}.`,
    );
  }
}
