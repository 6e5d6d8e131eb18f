import sortedLastIndex from 'lodash/sortedLastIndex';
import type { ZodType } from 'zod';
import { groupIdOf, keyOf, rootIdOf } from './ids';
import type { Group, Resource, State } from './state';

/** The schema only tells the compiler which properties such a resource has. */
interface TypeName<Properties> {
  name: string;
  schema: ZodType<Properties>;
}

interface Undo {
  key: string;
  before?: Resource;
}

/** The record that a key held before a change. */
export type Replaced =
  { table: 'resources'; key: string; before?: Resource } | { table: 'groups'; key: string; before?: Group };

/** Reads and changes the state's groups and resources. Records are replaced, never edited. */
export class Store {
  /** The resource keys under each heading from `headingsOf`, so that no request has to scan all resources. */
  private readonly index = new Map<string, Set<string>>();
  /** The same keys in order, for the headings that have been listed a page at a time. */
  private readonly sorted = new Map<string, string[]>();
  private journal?: Undo[];

  constructor(
    readonly state: State,
    private readonly onChange?: (replaced: Replaced) => void,
  ) {
    for (const [key, resource] of Object.entries(state.resources)) this.reindex(key, undefined, resource);
  }

  get(id: string): Resource | undefined {
    return this.state.resources[keyOf(id)];
  }

  find<P extends object>(type: TypeName<P>, id: string | undefined): Resource<P> | undefined {
    const resource = id === undefined ? undefined : this.get(id);
    return resource?.type === type.name ? (resource as Resource<P>) : undefined;
  }

  /** The resources of a type, in a group or a parent if one is given. */
  list<P extends object>(type: TypeName<P>, scopeId = ''): Resource<P>[] {
    return this.under(`${type.name} in ${keyOf(scopeId)}`) as Resource<P>[];
  }

  /** The first `most` of those whose keys come after `after`. */
  listAfter(type: { name: string }, scopeId = '', after: string, most: number): Resource[] {
    const heading = `${type.name} in ${keyOf(scopeId)}`;
    const keys = this.sorted.get(heading) ?? [...(this.index.get(heading) ?? [])].sort();
    this.sorted.set(heading, keys);
    const first = sortedLastIndex(keys, after);
    return keys.slice(first, first + most).map((key) => this.state.resources[key] as Resource);
  }

  /** The top-level resources of one group, or of all groups if none is given. */
  topLevel(groupId = ''): Resource[] {
    return this.under(`top level in ${keyOf(groupId)}`);
  }

  withChildren(resource: Resource): Resource[] {
    return [resource, ...this.under(`children of ${keyOf(resource.id)}`)];
  }

  rootOf(resource: Resource): Resource {
    return this.get(rootIdOf(resource.id)) ?? resource;
  }

  usersOf(id: string): Resource[] {
    return this.under(`users of ${keyOf(id)}`);
  }

  save(resource: Resource): void {
    const isChild = resource.id !== rootIdOf(resource.id);
    this.replace(keyOf(resource.id), isChild ? { ...resource, revision: resource.revision + 1 } : resource);
    this.touchRoot(resource.id);
  }

  update(id: string, change: Partial<Resource>): void {
    const resource = this.get(id);
    if (resource) this.save({ ...resource, ...change });
  }

  remove(id: string): void {
    this.replace(keyOf(id), undefined);
    delete this.state.guests[keyOf(id)];
    this.touchRoot(id);
  }

  /** Stores a group, or removes it if `group` is undefined. */
  setGroup(id: string, group: Group | undefined): void {
    const key = keyOf(id);
    this.onChange?.({ table: 'groups', key, before: this.state.groups[key] });
    assign(this.state.groups, key, group);
  }

  /** Runs `change`, and rolls back its changes to resources if it throws. A nested call joins the outer one. */
  atomically(change: () => void): void {
    if (this.journal) return change();
    const journal: Undo[] = [];
    this.journal = journal;
    try {
      change();
    } catch (error) {
      for (const { key, before } of journal.toReversed()) this.replace(key, before);
      throw error;
    } finally {
      this.journal = undefined;
    }
    for (const entry of journal) this.onChange?.({ table: 'resources', ...entry });
  }

  private touchRoot(id: string): void {
    const root = this.get(rootIdOf(id));
    if (root) this.replace(keyOf(root.id), { ...root, revision: root.revision + 1 });
  }

  private replace(key: string, resource: Resource | undefined): void {
    const before = this.state.resources[key];
    if (this.journal) this.journal.push({ key, before });
    else this.onChange?.({ table: 'resources', key, before });
    assign(this.state.resources, key, resource);
    if (before?.uses !== resource?.uses) this.reindex(key, before, resource);
  }

  private reindex(key: string, before: Resource | undefined, after: Resource | undefined): void {
    const headings = after ? headingsOf(key, after) : [];
    for (const heading of before ? headingsOf(key, before) : []) {
      if (headings.includes(heading)) continue;
      this.index.get(heading)?.delete(key);
      this.sorted.get(heading)?.splice(sortedLastIndex(this.sorted.get(heading), key) - 1, 1);
      if (!this.index.get(heading)?.size) this.index.delete(heading);
    }
    for (const heading of headings) {
      const keys = this.index.get(heading) ?? new Set<string>();
      if (!keys.has(key))
        this.sorted.get(heading)?.splice(sortedLastIndex(this.sorted.get(heading), key), 0, key);
      this.index.set(heading, keys.add(key));
    }
  }

  private under(heading: string): Resource[] {
    return Array.from(this.index.get(heading) ?? [], (key) => this.state.resources[key] as Resource);
  }
}

export function assign<T>(table: Record<string, T>, key: string, value: T | undefined): void {
  if (value === undefined) delete table[key];
  else table[key] = value;
}

function headingsOf(key: string, { type, uses }: Resource): string[] {
  const [root, group] = [rootIdOf(key), groupIdOf(key)];
  const place =
    root === key
      ? [`${type} in ${group}`, 'top level in ', `top level in ${group}`]
      : [`${type} in ${root}`, `children of ${root}`];
  return [`${type} in `, ...place, ...uses.map((used) => `users of ${used}`)];
}
