import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { HEADINGS, ObjectIndex } from './object-index';
import {
  type Plural,
  type Types,
  RESOURCES,
  type Metadata,
  type KubeObject,
  type Pod,
  isReady,
  ownerOf,
} from './objects';

/** Objects are replaced, never edited. */
export type Objects = { [P in Plural]: Record<string, Types[P]> };

/** What a cluster keeps in etcd. */
export interface Storage {
  revision: number;
  objects: Objects;
}

export function emptyObjects(): Objects {
  return Object.fromEntries(Object.keys(RESOURCES).map((plural) => [plural, {}])) as Objects;
}

function keyOf({ name, namespace = '' }: Metadata): string {
  return `${namespace}/${name}`;
}

function headingsOf(plural: Plural, object: KubeObject): string[] {
  const { name, namespace } = object.metadata;
  if (plural === 'nodes') return [HEADINGS.everything, HEADINGS.node(name)];
  return [
    HEADINGS.everything,
    HEADINGS.namespace(namespace),
    ...(plural === 'pods' ? headingsOfPod(object as Pod) : []),
  ];
}

function headingsOfPod(pod: Pod): string[] {
  const { metadata, spec } = pod;
  const isSettled = isReady(pod) && !metadata.deletionTimestamp && spec.restartPolicy !== 'Never';
  return [
    HEADINGS.owner(ownerOf(pod)),
    HEADINGS.node(spec.nodeName),
    ...(isSettled ? [] : [HEADINGS.unsettledOn(spec.nodeName)]),
    ...Object.entries(metadata.labels ?? {}).map(([key, value]) => HEADINGS.label(key, value)),
  ];
}

const indexes = new WeakMap<object, ObjectIndex<never>>();

function indexOf<P extends Plural>({ objects }: Storage, plural: P): ObjectIndex<Types[P]> {
  const collection: Record<string, Types[P]> = objects[plural];
  const known = indexes.get(collection) as ObjectIndex<Types[P]> | undefined;
  if (known) return known;
  const index = new ObjectIndex(collection, (object) => headingsOf(plural, object));
  indexes.set(collection, index as unknown as ObjectIndex<never>);
  return index;
}

/** The array is the same one until any of its objects changes. */
export function all<P extends Plural>(
  storage: Storage,
  plural: P,
  heading = HEADINGS.everything,
): readonly Types[P][] {
  return indexOf(storage, plural).under(heading);
}

export function podsOn(storage: Storage, node: string): readonly Pod[] {
  return all(storage, 'pods', HEADINGS.node(node));
}

/** The pods that may have these labels: those that have the first. */
export function candidatesFor(storage: Storage, labels: Record<string, string> = {}): readonly Pod[] {
  const [first] = Object.entries(labels);
  return all(storage, 'pods', first && HEADINGS.label(...first));
}

/** The nodes and the owners that any pod names. */
export function namedByPods(storage: Storage, kind: 'node' | 'owner'): string[] {
  return indexOf(storage, 'pods').valuesOf(HEADINGS[kind]()).filter(Boolean);
}

export function find<P extends Plural>(
  { objects }: Storage,
  plural: P,
  name: string,
  namespace?: string,
): Types[P] | undefined {
  return objects[plural][keyOf({ name, namespace })];
}

/** Stores an object, unless that would change nothing. */
export function save<P extends Plural>(storage: Storage, plural: P, object: Types[P]): Types[P] {
  const before = find(storage, plural, object.metadata.name, object.metadata.namespace);
  // A fast path, because controllers save most objects unchanged on each turn.
  if (before?.metadata === object.metadata && isSameAs(before, object)) return before;
  const {
    uid = randomUUID(),
    // In whole seconds, as the API server gives it and its own time.
    creationTimestamp = new Date().toISOString().replace(/\.\d+/, ''),
    generation = 0,
    resourceVersion,
  } = before?.metadata ?? ({} as Metadata);
  const { apiVersion, kind } = RESOURCES[plural];
  const metadata = { ...object.metadata, uid, creationTimestamp, generation, resourceVersion };
  const next = JSON.parse(JSON.stringify({ apiVersion, kind, ...object, metadata })) as Types[P];
  if (before && isDeepStrictEqual(before, next)) return before;
  next.metadata.resourceVersion = String(++storage.revision);
  if (!before || !isDeepStrictEqual(before.spec, next.spec)) next.metadata.generation = generation + 1;
  const collection: Record<string, Types[P]> = storage.objects[plural];
  indexOf(storage, plural).replace(keyOf(metadata), before, next);
  collection[keyOf(metadata)] = next;
  return next;
}

function isSameAs(before: object, object: object): boolean {
  const earlier = before as Record<string, unknown>;
  const entries = Object.entries(object);
  return (
    entries.length === Object.keys(before).length &&
    entries.every(
      ([key, value]) => value === earlier[key] || JSON.stringify(value) === JSON.stringify(earlier[key]),
    )
  );
}

export function remove(storage: Storage, plural: Plural, { metadata }: KubeObject): void {
  const key = keyOf(metadata);
  indexOf(storage, plural).replace(key, storage.objects[plural][key], undefined);
  delete storage.objects[plural][key];
  storage.revision += 1;
}
