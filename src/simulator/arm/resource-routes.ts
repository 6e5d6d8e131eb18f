import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { isNetwork } from './cloud';
import type { Cloud, ResourceType } from './cloud';
import { checkUnused } from './deletion';
import { ArmError, parseBody } from './errors';
import { route } from './http';
import type { ArmRequest, Reply, Route } from './http';
import { lastSegment, withUpperCaseGroup } from './ids';
import {
  checkNotBusy,
  checkNotDeleting,
  checkPreconditions,
  idOf,
  requireResource,
  scopeIdOf,
} from './lookup';
import { asListed, page, refuseFilter } from './paging';
import { pollingHeaders } from './polling';
import type { Resource } from './state';
import { timingOf } from './step-times';
import { tagsSchema } from './tags';
import { viewOf } from './view';
import { writeResource } from './write';

type Verb = (cloud: Cloud, request: ArmRequest, type: ResourceType, id: string) => Reply | Promise<Reply>;

const patchSchema = z.looseObject({ tags: tagsSchema.optional() });

export function collectionPath(type: ResourceType): string {
  const [provider, parent, child] = type.name.split('/');
  return `/resourceGroups/*/providers/${provider}/${parent}${child ? `/*/${child}` : ''}`;
}

export function resourceRoutes(type: ResourceType): Route[] {
  const [, , child] = type.name.split('/');
  const collection = collectionPath(type);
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
  if (!child || type.tracked) routes.push(one('PATCH', patchTags));
  if (!child)
    routes.push(route('GET', `/providers/${type.name}`, (cloud, request) => list(cloud, request, type)));
  return routes;
}

function show(cloud: Cloud, id: string, withInstanceView = false): Reply {
  const view = viewOf(cloud, requireResource(cloud, id), withInstanceView);
  return { status: 200, headers: view.etag ? { etag: view.etag } : {}, body: view };
}

function get(cloud: Cloud, { url }: ArmRequest, _type: ResourceType, id: string): Reply {
  return show(cloud, id, url.searchParams.get('$expand')?.toLowerCase() === 'instanceview');
}

function list(cloud: Cloud, request: ArmRequest, type: ResourceType, scopeId?: string): Reply {
  const query = request.url.searchParams;
  refuseFilter(request);
  // Compute accepts `$expand` on a list of VMs only together with a scale set filter.
  // https://learn.microsoft.com/en-us/javascript/api/@azure/arm-compute/virtualmachineslistoptionalparams
  if (query.has('$expand')) throw ArmError.notSimulated('$expand on a list');
  const listed = asListed(cloud);
  const next = (after: string, most: number): Resource[] =>
    listed.store.listAfter(type, scopeId, after, most);
  return page(cloud, request, next, (resource) => {
    const view = viewOf(listed, resource, query.get('statusOnly') === 'true');
    return isNetwork(type.name) ? view : { ...view, id: withUpperCaseGroup(view.id) };
  });
}

function put(cloud: Cloud, request: ArmRequest, type: ResourceType, id: string): Reply | Promise<Reply> {
  const { store, operations } = cloud;
  checkNotDeleting(cloud, id);
  checkNotBusy(cloud, type, id);
  checkPreconditions(cloud, request, id);
  const previous = store.get(id);
  const withBody = (each: Resource): Resource[] => (type.detached ? [each] : store.withChildren(each));
  const before = previous && withBody(previous);
  writeResource(cloud, type, id, request.body);
  if (type.instant) return { ...show(cloud, id), status: previous ? 200 : (type.createdStatus ?? 201) };

  const resource = requireResource(cloud, id);
  const written = withBody(resource);
  const style = putStyle(type, before, written);
  const immediate = style === 'settled' || style === 'synchronous';
  const { operation, done } = operations.start(
    id,
    { kind: 'provision', fault: type.strike?.('PUT', resource, cloud) },
    immediate
      ? { ms: 0 }
      : timingOf(cloud.pace, resource.provisioned ? 'update' : 'create', type.name, lastSegment(id)),
  );
  const creating = !previous && style === 'pending' && !isNetwork(type.name);
  operations.claim(operation, written, creating ? 'Creating' : 'Updating');
  const { location, ...polling } = pollingHeaders(cloud, request, resource, operation);

  const reply = (): Reply => {
    const { failure } = operation;
    if (failure && style === 'synchronous') return { status: failure.status, body: { error: failure.body } };
    if (style === 'bare') return { status: 202, headers: { ...polling, location }, body: {} };
    const { headers, body } = show(cloud, id);
    if (style === 'accepted') return { status: 202, headers: { ...polling, location }, body };
    return {
      status: previous ? 200 : 201,
      headers: { ...(!isNetwork(type.name) && headers), ...(style !== 'synchronous' && polling) },
      body,
    };
  };
  return immediate ? done.then(reply) : reply();
}

/** Chooses how to answer a PUT. Microsoft.Network finishes one at once if it changes only tags, or nothing. */
function putStyle(
  type: ResourceType,
  before: Resource[] | undefined,
  after: Resource[],
): ResourceType['putReply'] {
  if (type.putReply) return type.putReply;
  const essence = (resources: Resource[] = []): unknown =>
    JSON.parse(
      JSON.stringify(resources.map(({ id, sku, properties }) => [lastSegment(id), sku, properties])),
    );
  const wasReady = isNetwork(type.name) && before?.[0]?.provisioningState === 'Succeeded';
  return wasReady && isDeepStrictEqual(essence(before), essence(after)) ? 'settled' : 'pending';
}

function patchTags(cloud: Cloud, request: ArmRequest, type: ResourceType, id: string): Reply {
  requireResource(cloud, id);
  checkNotDeleting(cloud, id);
  checkNotBusy(cloud, type, id);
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
  if (type.instant) {
    checkUnused(cloud, [resource]);
    store.remove(id);
    return { status: 200 };
  }

  let operation =
    resource.provisioningState === 'Deleting' && store.state.operations[resource.operation ?? ''];
  if (!operation) {
    const doomed = store.withChildren(resource);
    checkNotBusy(cloud, type, id);
    checkUnused(cloud, doomed);
    type.checkDeletable?.(resource, cloud);
    ({ operation } = operations.start(
      id,
      { kind: 'delete', fault: type.strike?.('DELETE', resource, cloud) },
      timingOf(cloud.pace, 'delete', type.name, lastSegment(id)),
    ));
    operations.claim(operation, doomed, 'Deleting');
  }
  return { status: type.deleteStatus ?? 202, headers: pollingHeaders(cloud, request, resource, operation) };
}
