import { randomBytes } from 'node:crypto';
import { apply as mergePatch } from 'json-merge-patch';
import { signRequest } from '../certificate';
import type { Caller } from '../changes';
import { noteWritten, unreadableSecrets } from '../site/encryption';
import { NO_SPACE } from '../site/etcd-space';
import { RESOURCES } from '../site/objects';
import type { Data, KubeObject, Plural, Pod, SigningRequest } from '../site/objects';
import type { Site } from '../site/site';
import type { Cluster } from '../site/state';
import { all, find, remove, save } from '../site/storage';
import { admit, authorize } from './authorization';
import { deletePod, evict } from './eviction';
import { select } from './selectors';
import { StatusError } from './status';
import { checkChange, checkShape } from './validation';

export interface ApiRequest {
  method: string;
  url: URL;
  body: Partial<KubeObject> & DeleteOptions & { deleteOptions?: DeleteOptions };
  caller: Caller;
  /** The group in the caller's certificate. A request that is made in process has none, and may do anything. */
  group?: string;
  isServerSideApply?: boolean;
}

interface DeleteOptions {
  gracePeriodSeconds?: number;
  preconditions?: { uid?: string };
}

const PATH = /^\/apis?\/(?:[\w.]+\/)?v1(?:\/namespaces\/([^/]+))?\/(\w+)(?:\/([^/]+))?(?:\/(\w+))?$/;

/** Reads and changes a cluster's objects. A refusal is thrown as a `StatusError`. */
export async function answer(site: Site, cluster: Cluster, request: ApiRequest): Promise<object> {
  const { method, url, body, caller } = request;
  const [, namespace, collection = '', encodedName, part] = PATH.exec(url.pathname) ?? [];
  const name = encodedName && decodeURIComponent(encodedName);
  if (!Object.hasOwn(RESOURCES, collection) || url.searchParams.has('watch')) throw notModelled(request);
  const plural = collection as Plural;
  if (request.group !== undefined) authorize(cluster, request.group, method, plural);
  if (method === 'POST') admit(cluster, plural);
  const kind = `${method} ${plural}${part ? `/${part}` : ''}`;
  if (cluster.space?.hasAlarm && method !== 'GET' && method !== 'DELETE')
    throw new StatusError(500, '', NO_SPACE);
  const [unreadable] = plural === 'secrets' ? unreadableSecrets(site, cluster) : [];
  if (unreadable)
    throw new StatusError(500, 'InternalError', `Secret ${unreadable}: no matching key was found`);
  const change = (target: string, apply: () => object): Promise<object> =>
    site.tap({ channel: 'kubernetes', kind, target, caller, cluster: cluster.name }, () => {
      const changed = apply();
      if (plural === 'secrets') noteWritten(site, cluster, (changed as KubeObject).metadata);
      return changed;
    });

  if (name === undefined) {
    if (method === 'GET') return list(cluster, plural, namespace, url.searchParams);
    if (method !== 'POST') throw notModelled(request);
    const named = body.metadata?.name ?? `${body.metadata?.generateName}${randomBytes(3).toString('hex')}`;
    return change(named, () =>
      create(cluster, plural, { ...body, metadata: { ...body.metadata, name: named, namespace } }),
    );
  }

  if (request.isServerSideApply) {
    // Field ownership is not modelled, so the applied object replaces everything but the status.
    const applied = (): KubeObject => {
      const before = find(cluster, plural, name, namespace);
      const object = { ...body, metadata: { ...body.metadata, name, namespace }, status: before?.status };
      checkShape(plural, object);
      checkChange(before, object);
      return object;
    };
    return url.searchParams.has('dryRun') ? applied() : change(name, () => store(cluster, plural, applied()));
  }

  const current = (): KubeObject => {
    const found = find(cluster, plural, name, namespace);
    if (!found) throw new StatusError(404, 'NotFound', `${plural} "${name}" not found`);
    const { uid, resourceVersion } = found.metadata;
    const isSame = ((body.deleteOptions ?? body).preconditions?.uid ?? uid) === uid;
    if (isSame && (body.metadata?.resourceVersion ?? resourceVersion) === resourceVersion) return found;
    throw new StatusError(
      409,
      'Conflict',
      `Operation cannot be fulfilled on ${plural} "${name}": it has been modified`,
    );
  };
  const target = (plural === 'pods' && (current() as Pod).spec.nodeName) || name;

  if (kind === 'POST pods/eviction') {
    return change(target, () => {
      evict(site, cluster, current() as Pod);
      return { kind: 'Status', apiVersion: 'v1', status: 'Success', code: 201 };
    });
  }
  if (kind === 'PUT certificatesigningrequests/approval') {
    const { spec } = current() as SigningRequest;
    const certificate = btoa(
      await signRequest(cluster.pki.authority, atob(spec.request), spec.expirationSeconds),
    );
    return change(target, () =>
      save(cluster, plural, { ...current(), status: { ...body.status, certificate } }),
    );
  }
  switch (part === undefined || part === 'status' ? method : part) {
    case 'GET':
      return current();
    case 'PUT':
      return change(target, () =>
        store(cluster, plural, {
          ...body,
          metadata: { ...body.metadata, name: current().metadata.name, namespace },
        }),
      );
    case 'PATCH':
      return change(target, () =>
        store(cluster, plural, mergePatch(structuredClone(current()), body) as KubeObject),
      );
    case 'DELETE':
      return change(target, () => {
        const found = current();
        if (plural === 'pods') deletePod(site, cluster, found as Pod, body.gracePeriodSeconds);
        else
          store(cluster, plural, {
            ...found,
            metadata: { deletionTimestamp: new Date().toISOString(), ...found.metadata },
          });
        return found;
      });
    default:
      throw notModelled(request);
  }
}

function notModelled({ method, url }: ApiRequest): StatusError {
  return new StatusError(
    404,
    'NotFound',
    `The simulator does not model ${method} ${url.pathname}${url.search}.`,
  );
}

/** The list at a collection's URL, or undefined if that collection is not modelled. */
export function listAt(cluster: Cluster, { pathname, searchParams }: URL): object | undefined {
  const [, namespace, collection = '', name] = PATH.exec(pathname) ?? [];
  if (name !== undefined || !Object.hasOwn(RESOURCES, collection)) return undefined;
  return list(cluster, collection as Plural, namespace, searchParams);
}

function list(
  cluster: Cluster,
  plural: Plural,
  namespace: string | undefined,
  query: URLSearchParams,
): object {
  const { apiVersion, kind } = RESOURCES[plural];
  const matching = select(cluster, plural, query);
  const selected =
    namespace === undefined ? matching : matching.filter(({ metadata }) => metadata.namespace === namespace);
  const start = Number(query.get('continue'));
  const end = start + (Number(query.get('limit')) || Infinity);
  const metadata = {
    resourceVersion: String(cluster.revision),
    continue: end < selected.length ? String(end) : undefined,
  };
  return { apiVersion, kind: `${kind}List`, metadata, items: selected.slice(start, end) };
}

function create(cluster: Cluster, plural: Plural, object: KubeObject): object {
  const { name, namespace } = object.metadata;
  if (find(cluster, plural, name, namespace))
    throw new StatusError(409, 'AlreadyExists', `${plural} "${name}" already exists`);
  return store(cluster, plural, object);
}

function emptyNamespace(cluster: Cluster, namespace: string): void {
  for (const plural of Object.keys(RESOURCES) as Plural[])
    for (const object of all(cluster, plural))
      if (object.metadata.namespace === namespace) remove(cluster, plural, object);
}

function store(cluster: Cluster, plural: Plural, sent: KubeObject): object {
  const { stringData = {}, ...object } = sent as Data & { stringData?: Record<string, string> };
  for (const [key, value] of Object.entries(stringData))
    object.data = { ...object.data, [key]: Buffer.from(value).toString('base64') };
  const { deletionTimestamp, finalizers = [] } = object.metadata;
  if (deletionTimestamp && finalizers.length === 0 && plural !== 'pods') {
    remove(cluster, plural, object);
    if (plural === 'namespaces') emptyNamespace(cluster, object.metadata.name);
    return object;
  }
  // The real API server omits `unschedulable` when it is false.
  if (object.spec && 'unschedulable' in object.spec && !object.spec.unschedulable)
    delete object.spec.unschedulable;
  checkShape(plural, object);
  return save(cluster, plural, object);
}
