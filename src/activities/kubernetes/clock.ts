import type { Kubernetes } from './connections';

/** The time by an API server's clock, to the second. Times in the cluster are compared with this, as a worker's may be off. */
export async function clusterTime({ core }: Kubernetes): Promise<number> {
  const { headers } = await core.listNamespaceWithHttpInfo({ limit: 1 });
  return Date.parse(headers.date ?? '');
}
