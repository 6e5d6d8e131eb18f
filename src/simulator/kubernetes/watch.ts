import type { KubeObject, Plural } from '../site/objects';
import type { Site } from '../site/site';
import type { Cluster } from '../site/state';
import { select, candidatesOf } from './selectors';

/** Streams changes from now on. No history is kept, so `resourceVersion` is ignored. */
export async function watch(
  site: Site,
  cluster: Cluster,
  plural: Plural,
  query: URLSearchParams,
  send: (event: { type: string; object: KubeObject }) => unknown,
  isClosed: () => boolean,
): Promise<void> {
  const read = (): Map<string, KubeObject> =>
    new Map(
      select(cluster, plural, query).map((each) => [
        `${each.metadata.namespace}/${each.metadata.name}`,
        each,
      ]),
    );
  for (let seen = read(); !isClosed();) {
    const candidates = candidatesOf(cluster, plural, query);
    await site.until(() => isClosed() || candidatesOf(cluster, plural, query) !== candidates);
    const now = read();
    for (const [key, object] of now)
      if (seen.get(key) !== object) send({ type: seen.has(key) ? 'MODIFIED' : 'ADDED', object });
    for (const [key, object] of seen) if (!now.has(key)) send({ type: 'DELETED', object });
    seen = now;
  }
}
