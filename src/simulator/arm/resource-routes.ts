import { z } from 'zod';
import type { Cloud } from './cloud';
import { checkUnused, destroy } from './deletion';
import { ArmError, parseBody } from './errors';
import { type ArmRequest, type Reply, type Route, route } from './http';
import { withUpperCaseGroup } from './ids';
import { checkNotDeleting, checkPreconditions, idOf, requireResource, scopeIdOf } from './lookup';
import { page, refuseFilter } from './paging';
import { pollingHeaders } from './polling';
import { isNetwork, type ResourceType } from './resource-type';
import { tagsSchema } from './tags';
import { etagOf, viewOf } from './view';
import { writeResource } from './write';

type Verb = (cloud: Cloud, request: ArmRequest, type: ResourceType, id: string) => Reply | Promise<Reply>;

const patchSchema = z.looseObject({ tags: tagsSchema.optional() });

export function resourceRoutes(type: ResourceType): Route[] {
  const [provider, parent, child] = type.name.split('/');
  const collection = `/resourceGroups/*/providers/${provider}/${parent}${child ? `/*/${child}` : ''}`;
  const one = (method: string, verb: Verb): Route =>
    route(method, `${collection}/*`, (cloud, request, ...names) =>
      verb(cloud, request, type, idOf(cloud, type, names)),
    );

  const routes = [
    one('GET', get),
    route('GET', collection, (cloud, request, ...names) =>
      list(cloud, request, type, scopeIdOf(cloud, type, names)),
    ),
  ];
  if (!type.embedded) routes.push(one('PUT', put), one('DELETE', remove));
  if (!child) {
    routes.push(
      one('PATCH', patchTags),
      route('GET', `/providers/${type.name}`, (cloud, request) => list(cloud, request, type)),
    );
  }
  return routes;
}

function show(cloud: Cloud, id: string, withInstanceView = false): Reply {
  const resource = requireResource(cloud, id);
  const headers = { etag: etagOf(cloud.store, resource) };
  return { status: 200, headers, body: viewOf(cloud, resource, withInstanceView) };
}

function get(cloud: Cloud, { url }: ArmRequest, _type: ResourceType, id: string): Reply {
  return show(cloud, id, url.searchParams.get('$expand')?.toLowerCase() === 'instanceview');
}

function list(cloud: Cloud, request: ArmRequest, type: ResourceType, scopeId?: string): Reply {
  const query = request.url.searchParams;
  refuseFilter(request);
  // Compute expands a list only together with a scale set filter.
  if (query.has('$expand')) throw ArmError.notSimulated('$expand on a list');
  return page(cloud, request, cloud.store.list(type, scopeId), (resource) => {
    const view = viewOf(cloud, resource, query.get('statusOnly') === 'true');
    return isNetwork(type.name) ? view : { ...view, id: withUpperCaseGroup(view.id) };
  });
}

async function put(cloud: Cloud, request: ArmRequest, type: ResourceType, id: string): Promise<Reply> {
  const { store, operations } = cloud;
  const { putReply = 'pending' } = type;
  checkNotDeleting(cloud, id);
  checkPreconditions(cloud, request, id);
  const isNew = !store.get(id);
  writeResource(cloud, type, id, request.body);

  const resource = requireResource(cloud, id);
  const immediate = putReply === 'settled' || putReply === 'synchronous';
  const { operation, done } = operations.start({
    subject: id,
    immediate,
    async work() {
      await (type.provision ? type.provision(resource, cloud) : cloud.applyNetwork());
      if (putReply !== 'accepted') return undefined;
      return viewOf(cloud, { ...resource, provisioningState: 'Succeeded' });
    },
  });
  const creating = isNew && putReply === 'pending' && !isNetwork(type.name);
  operations.claim(operation, store.withChildren(resource), creating ? 'Creating' : 'Updating');
  const { location, ...statusHeader } = pollingHeaders(cloud, request, resource, operation.id);

  if (immediate) await done;
  const { failure } = operation;
  if (failure && putReply === 'synchronous') return { status: failure.status, body: { error: failure.body } };
  const { headers, body } = show(cloud, id);
  if (putReply === 'accepted') return { status: 202, headers: { ...statusHeader, location }, body };
  const status = isNew ? 201 : 200;
  return { status, headers: putReply === 'synchronous' ? headers : { ...headers, ...statusHeader }, body };
}

function patchTags(cloud: Cloud, request: ArmRequest, _type: ResourceType, id: string): Reply {
  requireResource(cloud, id);
  checkNotDeleting(cloud, id);
  checkPreconditions(cloud, request, id);
  const { tags, ...others } = parseBody(patchSchema, request.body);
  if (Object.keys(others).length) throw ArmError.notSimulated('a PATCH of anything but tags');
  if (tags) cloud.store.update(id, { tags });
  return show(cloud, id);
}

function remove(cloud: Cloud, request: ArmRequest, type: ResourceType, id: string): Reply {
  const { store, operations } = cloud;
  const resource = store.get(id);
  if (!resource) return { status: 204 };
  checkPreconditions(cloud, request, id);

  let operationId = resource.provisioningState === 'Deleting' ? resource.operation : undefined;
  if (!operationId) {
    const doomed = store.withChildren(resource);
    checkUnused(cloud, doomed);
    const { operation } = operations.start({
      subject: id,
      // A PUT of its parent may have brought a child back meanwhile.
      work: (self) => destroy(cloud, self, store.get(id)?.operation === self.id ? [resource] : []),
    });
    operations.claim(operation, doomed, 'Deleting');
    operationId = operation.id;
  }
  return { status: type.deleteStatus ?? 202, headers: pollingHeaders(cloud, request, resource, operationId) };
}
