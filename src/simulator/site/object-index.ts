/** What a collection of objects is looked up by, so that a large cluster's are never all scanned. */
export const HEADINGS = {
  everything: '',
  namespace: (namespace = ''): string => `namespace ${namespace}`,
  label: (key: string, value: string): string => `label ${key}=${value}`,
  owner: (uid = ''): string => `owner ${uid}`,
  node: (node = ''): string => `node ${node}`,
  /** The pods on a node that are starting, failing or ending. */
  unsettledOn: (node = ''): string => `unsettled ${node}`,
};

interface Entry<T> {
  objects: Map<string, T>;
  list?: readonly T[];
}

const NONE = Object.freeze([]);

/** The objects of one collection under their headings. */
export class ObjectIndex<T> {
  private readonly entries = new Map<string, Entry<T>>();

  constructor(
    collection: Record<string, T>,
    private readonly headingsOf: (object: T) => string[],
  ) {
    for (const [key, object] of Object.entries(collection)) this.replace(key, undefined, object);
  }

  /** The same array is returned until one of its objects changes, so its identity shows whether any has. */
  under(heading: string): readonly T[] {
    const entry = this.entries.get(heading);
    return entry ? (entry.list ??= [...entry.objects.values()]) : NONE;
  }

  /** What follows `prefix` in each heading that has any object. */
  valuesOf(prefix: string): string[] {
    const values = [];
    for (const heading of this.entries.keys())
      if (heading.startsWith(prefix)) values.push(heading.slice(prefix.length));
    return values;
  }

  replace(key: string, before: T | undefined, after: T | undefined): void {
    const headings = after ? this.headingsOf(after) : [];
    for (const heading of before ? this.headingsOf(before) : []) {
      const entry = this.entries.get(heading);
      if (!entry || headings.includes(heading)) continue;
      entry.objects.delete(key);
      entry.list = undefined;
      if (entry.objects.size === 0) this.entries.delete(heading);
    }
    for (const heading of headings) {
      const objects = this.entries.get(heading)?.objects ?? new Map<string, T>();
      this.entries.set(heading, { objects: objects.set(key, after as T) });
    }
  }
}
