import { z } from 'zod';
import type { Cloud } from './cloud';
import { checkUnused, destroy } from './deletion';
import { ArmError, parseBody } from './errors';
import { type ArmRequest, type Reply, route } from './http';
import { keyOf, lastSegment } from './ids';
import { checkNotDeleting, groupId, requireGroup } from './lookup';
import { page, refuseFilter } from './paging';
import { pollingUrl } from './polling';
import { knownRegion } from './regions';
import type { Group, Operation } from './store';
import { tagsSchema } from './tags';
import { summaryOf, type View } from './view';

const GROUP_NAME = /^[\p{L}\d_().-]{1,90}(?<!\.)$/u;
const groupSchema = z.object({ location: z.string().optional(), tags: tagsSchema.optional() });

export const groupRoutes = [
  route('PUT', '/resourceGroups/*', putGroup),
  route('DELETE', '/resourceGroups/*', deleteGroup),
  route('GET', '/resourceGroups/*', (cloud, _request, name) => ({
    status: 200,
    body: groupView(requireGroup(cloud, name)),
  })),
  route('HEAD', '/resourceGroups/*', (cloud, _request, name) => ({
    status: keyOf(groupId(cloud, name)) in cloud.store.state.groups ? 204 : 404,
  })),
  route('GET', '/resourceGroups', (cloud, request) => {
    refuseFilter(request);
    return page(cloud, request, Object.values(cloud.store.state.groups), groupView);
  }),
  route('GET', '/resourceGroups/*/resources', (cloud, request, name) => {
    refuseFilter(request);
    const contents = cloud.store.topLevel(requireGroup(cloud, name).id);
    return page(cloud, request, contents, (resource) => summaryOf(cloud, resource));
  }),
];

export function groupView({ id, location, tags, deletion }: Group): View {
  const properties = { provisioningState: deletion ? 'Deleting' : 'Succeeded' };
  return {
    id,
    name: lastSegment(id),
    type: 'Microsoft.Resources/resourceGroups',
    location,
    tags,
    properties,
  };
}

function putGroup(cloud: Cloud, request: ArmRequest, name: string): Reply {
  if (!GROUP_NAME.test(name)) {
    throw new ArmError(400, 'InvalidResourceGroup', `The resource group name '${name}' is invalid.`);
  }
  const { groups } = cloud.store.state;
  const id = groupId(cloud, name);
  const sent = parseBody(groupSchema, request.body);
  const location = knownRegion(sent.location, 'LocationNotAvailableForResourceGroup');
  const previous = groups[keyOf(id)];
  checkNotDeleting(cloud, id);
  if (previous && previous.location !== location) {
    const message = `The resource group already exists in location '${previous.location}'.`;
    throw new ArmError(409, 'InvalidResourceGroupLocation', message);
  }
  const group = { id: previous?.id ?? id, location, tags: sent.tags };
  groups[keyOf(id)] = group;
  return { status: previous ? 200 : 201, body: groupView(group) };
}

function deleteGroup(cloud: Cloud, request: ArmRequest, name: string): Reply {
  const group = requireGroup(cloud, name);
  group.deletion ??= cloud.operations.start({
    work: (operation) => destroyGroup(cloud, operation, group).finally(() => delete group.deletion),
  }).operation.id;
  return {
    status: 202,
    headers: { location: pollingUrl(cloud, request, `/operationresults/${group.deletion}`) },
  };
}

async function destroyGroup(cloud: Cloud, operation: Operation, { id }: Group): Promise<void> {
  await cloud.operations.drain(id);
  try {
    checkUnused(cloud, cloud.store.within(id));
  } catch (error) {
    const message = `Deletion of resource group '${lastSegment(id)}' failed, as a resource in it is in use.`;
    throw new ArmError(409, 'ResourceGroupDeletionBlocked', message, {
      details: [ArmError.from(error).body],
    });
  }
  await destroy(cloud, operation, cloud.store.topLevel(id));
  delete cloud.store.state.groups[keyOf(id)];
}
