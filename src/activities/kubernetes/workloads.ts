import { PatchStrategy, setHeaderOptions } from '@kubernetes/client-node';
import type { V1Deployment, V1Pod } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import { workloadOfPod } from '../../model/kubernetes/replicas';
import type { Replicated } from '../../model/kubernetes/replicas';
import type { Workload } from '../../model/kubernetes/workloads';
import { workloadOf } from '../../model/spec/rollout-policy';
import { CONCURRENT_READS } from '../runtime/concurrency';
import type { Kubernetes } from './connections';
import { podsLabelled, unless } from './nodes';

/** Above this many workloads, one list of them all is faster than one request for each. */
const MOST_READ_SINGLY = 200;

/** Every Deployment, DaemonSet and StatefulSet, by `NAMESPACE/KIND/NAME`. */
export async function listWorkloads({ apps }: Kubernetes): Promise<Map<string, Workload>> {
  const lists: Record<string, { items: Workload[] }> = {
    deployment: await apps.listDeploymentForAllNamespaces(),
    daemonset: await apps.listDaemonSetForAllNamespaces(),
    statefulset: await apps.listStatefulSetForAllNamespaces(),
  };
  return new Map(
    Object.entries(lists).flatMap(([kind, { items }]) =>
      items.map((item) => [`${item.metadata?.namespace}/${kind}/${item.metadata?.name}`, item]),
    ),
  );
}

/** A workload's pods. The list may end early, once it has one that `suffices`. */
export async function podsOfWorkload(
  kubernetes: Kubernetes,
  name: string,
  { metadata, spec }: Workload,
  suffices: (pod: V1Pod) => boolean,
): Promise<V1Pod[]> {
  const isOwn = (pod: V1Pod): boolean => workloadOfPod(pod) === name;
  const pods = await podsLabelled(
    kubernetes,
    metadata?.namespace,
    spec?.selector.matchLabels,
    (pod) => isOwn(pod) && suffices(pod),
  );
  return pods.filter(isOwn);
}

export async function readReplicated(
  kubernetes: Kubernetes,
  names: Iterable<string>,
): Promise<Map<string, Replicated | undefined>> {
  const wanted = [...new Set(names)];
  if (wanted.length > MOST_READ_SINGLY) {
    const listed = await listWorkloads(kubernetes);
    return new Map(wanted.map((name) => [name, listed.get(name)]));
  }
  const limit = pLimit(CONCURRENT_READS);
  const read = async (name: string): Promise<[string, Replicated | undefined]> => [
    name,
    await readWorkload(kubernetes, name),
  ];
  return new Map(await Promise.all(wanted.map((name) => limit(read, name))));
}

/** Does nothing if the Deployment does not exist, or if `change` returns no patch. */
export async function patchDeployment(
  { apps }: Kubernetes,
  which: { namespace: string; name: string },
  change: (deployment: V1Deployment) => object | undefined,
): Promise<void> {
  const deployment = await unless(404, apps.readNamespacedDeployment(which));
  const body = deployment && change(deployment);
  if (body)
    await apps.patchNamespacedDeployment(
      { ...which, body },
      setHeaderOptions('Content-Type', PatchStrategy.MergePatch),
    );
}

export function readWorkload({ apps }: Kubernetes, workload: string): Promise<Workload | undefined> {
  const { kind, ...which } = workloadOf(workload);
  const read = {
    deployment: () => apps.readNamespacedDeployment(which),
    statefulset: () => apps.readNamespacedStatefulSet(which),
    daemonset: () => apps.readNamespacedDaemonSet(which),
  }[kind];
  return unless<Workload>(404, read());
}
