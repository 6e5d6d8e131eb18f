import type { ServerResponse } from 'node:http';
import type { Site } from '../hosts/site';
import type { Cluster } from '../hosts/state';
import type { KubeObject, Plural } from './objects';

/** No past is kept: a watch begins now, whatever version it asks for, and has no selectors. */
export async function watch(
  site: Site,
  cluster: Cluster,
  plural: Plural,
  events: ServerResponse,
): Promise<void> {
  const send = (type: string, object: KubeObject): boolean =>
    events.write(`${JSON.stringify({ type, object })}\n`);
  const read = (): Map<string, KubeObject> => new Map(Object.entries<KubeObject>(cluster.objects[plural]));
  events.writeHead(200, { 'content-type': 'application/json' }).flushHeaders();

  for (let seen = read(); !events.destroyed;) {
    const { revision } = cluster;
    await site.until(() => events.destroyed || cluster.revision !== revision);
    const now = read();
    for (const [key, object] of now)
      if (seen.get(key) !== object) send(seen.has(key) ? 'MODIFIED' : 'ADDED', object);
    for (const [key, object] of seen) if (!now.has(key)) send('DELETED', object);
    seen = now;
  }
}
