import type { Cloud } from './cloud';
import { ArmError } from './errors';
import { type ArmRequest, type Reply, route } from './http';
import { isNetwork } from './resource-type';
import type { Operation, Resource } from './store';

export const operationRoutes = [
  route('GET', '/operationresults/*', (cloud, request, id) => result(request, find(cloud, id))),
  route('GET', '/providers/*/locations/*/operationResults/*', (cloud, request, _provider, _region, id) =>
    result(request, find(cloud, id)),
  ),
  route('GET', '/providers/Microsoft.Network/locations/*/operations/*', (cloud, _request, _region, id) => {
    const { status, failure } = find(cloud, id);
    return { status: 200, body: { status, error: failure?.body } };
  }),
  route('GET', '/providers/Microsoft.Compute/locations/*/operations/*', (cloud, request, _region, id) => {
    const operation = find(cloud, id);
    if (request.url.searchParams.has('monitor')) return result(request, operation);
    const { startTime, endTime, status, failure, output } = operation;
    const properties = output === undefined ? undefined : { output };
    return { status: 200, body: { startTime, endTime, status, error: failure?.body, properties, name: id } };
  }),
];

/** Where to follow an operation on a resource. */
export function pollingHeaders(
  cloud: Cloud,
  request: ArmRequest,
  resource: Resource,
  operationId: string,
): { 'azure-asyncoperation': string; location: string } {
  const region = `/providers/${resource.type.split('/')[0]}/locations/${cloud.store.rootOf(resource).location}`;
  const status = pollingUrl(cloud, request, `${region}/operations/${operationId}`);
  const location = isNetwork(resource.type)
    ? pollingUrl(cloud, request, `${region}/operationResults/${operationId}`)
    : `${status}&monitor=true`;
  return { 'azure-asyncoperation': status, location };
}

export function pollingUrl(cloud: Cloud, request: ArmRequest, path: string): string {
  const query = new URLSearchParams({ 'api-version': request.url.searchParams.get('api-version') ?? '' });
  return `${cloud.url}/subscriptions/${cloud.store.state.account.subscriptionId}${path}?${query.toString()}`;
}

function find(cloud: Cloud, id: string): Operation {
  const { operations } = cloud.store.state;
  const operation = Object.hasOwn(operations, id) && operations[id];
  if (!operation) throw new ArmError(404, 'NotFound', `The operation '${id}' was not found.`);
  return operation;
}

/** A Location URL answers 202 while the operation runs, then as a synchronous call would have. */
function result(request: ArmRequest, { status, failure, output }: Operation): Reply {
  if (status === 'InProgress') return { status: 202, headers: { location: request.url.href } };
  return failure ? { status: failure.status, body: { error: failure.body } } : { status: 200, body: output };
}
