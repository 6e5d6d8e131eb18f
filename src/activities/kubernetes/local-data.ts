import type { V1Pod } from '@kubernetes/client-node';
import { localDataOn, mayUseLocalData } from '../../model/kubernetes/local-data';
import type { LocalData } from '../../model/kubernetes/local-data';
import { podName } from '../../model/kubernetes/nodes';
import type { Kubernetes } from './connections';
import { allPods, podsOn, readNode } from './nodes';

/** Above this many nodes, one list of all pods is faster than one list for each node. */
const NODES_ASKED_SINGLY = 5;

export async function findLocalData(kubernetes: Kubernetes, names: string[]): Promise<LocalData[]> {
  const pods: V1Pod[] = [];
  const labels = new Map<string | undefined, Record<string, string> | undefined>();
  if (names.length > NODES_ASKED_SINGLY) {
    for await (const page of allPods(kubernetes)) pods.push(...page.filter(mayUseLocalData));
    for (const { metadata } of (await kubernetes.core.listNode()).items)
      labels.set(metadata?.name, metadata?.labels);
  } else {
    for (const name of names) pods.push(...(await podsOn(kubernetes, name)));
  }
  const volumes = await kubernetes.listVolumes();
  if (volumes.length > 0 && labels.size === 0)
    for (const name of names) labels.set(name, (await readNode(kubernetes, name))?.metadata?.labels);
  return localDataOn(
    names.map((name) => ({ name, labels: labels.get(name) })),
    volumes,
    pods,
  );
}

/** A pod whose volume is on the node cannot start elsewhere, and a person has to accept that before the drain. */
export async function withoutLocalVolumes(
  kubernetes: Kubernetes,
  node: string,
  pods: V1Pod[],
): Promise<V1Pod[]> {
  if (!pods.some(({ spec }) => spec?.volumes?.some((volume) => volume.persistentVolumeClaim))) return pods;
  const tied = (await findLocalData(kubernetes, [node])).flatMap(({ volume, pod }) =>
    volume.startsWith('PersistentVolume') ? pod : [],
  );
  return pods.filter((pod) => !tied.includes(podName(pod)));
}
