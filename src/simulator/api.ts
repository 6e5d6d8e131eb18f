import type { Cloud } from './arm/cloud';
import { ArmError } from './arm/errors';
import { groupRoutes } from './arm/groups';
import type { ArmRequest, Reply } from './arm/http';
import { sameId } from './arm/ids';
import { operationRoutes } from './arm/polling';
import { resourceRoutes } from './arm/resource-routes';
import { checkBearerToken } from './authority';
import { imageRoutes } from './compute/images';
import { sizeRoutes } from './compute/sizes';
import { vmActionRoutes } from './compute/vm-actions';
import { RESOURCE_TYPES } from './resource-types';

export interface LoggedRequest {
  method: string;
  /** Without the query. */
  path: string;
  status: number;
  /** The body of the request. */
  body?: unknown;
}

const ROUTES = [
  ...operationRoutes,
  ...groupRoutes,
  ...sizeRoutes,
  ...imageRoutes,
  ...vmActionRoutes,
  ...RESOURCE_TYPES.flatMap(resourceRoutes),
];

/** Every ARM request passes through here. */
export async function answerAsArm(
  cloud: Cloud,
  head: Omit<ArmRequest, 'body'>,
  rawBody: string,
  log: LoggedRequest[],
): Promise<Reply> {
  let body: unknown;
  let reply: Reply;
  try {
    checkBearerToken(cloud, head.headers.authorization);
    body = parseJson(rawBody);
    reply = await dispatch(cloud, { ...head, body: structuredClone(body) });
  } catch (error) {
    const { status, body } = ArmError.from(error);
    reply = { status, body: { error: body } };
  }
  log.push({ method: head.method, path: head.url.pathname, status: reply.status, body });
  return reply;
}

function parseJson(text: string): unknown {
  try {
    return text ? JSON.parse(text) : undefined;
  } catch {
    throw new ArmError(400, 'InvalidRequestContent', 'The request content is not valid JSON.');
  }
}

function dispatch(cloud: Cloud, request: ArmRequest): Reply | Promise<Reply> {
  const { method, url } = request;
  if (!url.searchParams.get('api-version')) {
    throw new ArmError(400, 'MissingApiVersionParameter', 'The api-version query parameter is required.');
  }
  const [, subscription = '', path = ''] = /^\/subscriptions\/([^/]+)(.*?)\/?$/i.exec(url.pathname) ?? [];
  if (!sameId(subscription, cloud.store.state.account.subscriptionId)) {
    throw new ArmError(404, 'SubscriptionNotFound', `The subscription '${subscription}' could not be found.`);
  }
  for (const route of ROUTES) {
    const match = route.method === method && route.pattern.exec(path);
    if (match) return route.handle(cloud, request, ...match.slice(1).map(decodeURIComponent));
  }
  throw ArmError.notSimulated(`${method} ${path}`);
}
