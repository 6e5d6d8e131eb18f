import { ApiException, PatchStrategy, setHeaderOptions } from '@kubernetes/client-node';
import type { V1ListMeta, V1Node, V1Pod, V1Taint } from '@kubernetes/client-node';
import { messageOf } from '../../model/common/errors';
import type { Kubernetes } from './connections';

export const SYSTEM = 'kube-system';

const CONFLICT_TRIES = 5;
const PODS_PER_PAGE = 500;
const PODS_PER_SAMPLE = 50;

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiException<unknown> {
  return error instanceof ApiException && statuses.includes(error.code);
}

/** What the API server said in a refusal, without the client's dump of the reply. */
export function reasonOf(error: unknown): string {
  const [, message] =
    error instanceof ApiException ? (/"message":\s*("(?:[^"\\]|\\.)*")/.exec(String(error.body)) ?? []) : [];
  return (message ? (JSON.parse(message) as string) : messageOf(error)).slice(0, 600);
}

/** Resolves to undefined if the request fails with the given HTTP status, such as 404 for a delete. */
export async function unless<T>(status: number, request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, status)) return undefined;
    throw error;
  }
}

export function readNode({ core }: Kubernetes, name: string): Promise<V1Node | undefined> {
  return unless(404, core.readNode({ name }));
}

/** The field selector for the pods that have no node. */
export const UNSCHEDULED = 'spec.nodeName=';

export function onNode(node: string): string {
  return `spec.nodeName=${node}`;
}

export async function podsOn({ core }: Kubernetes, node: string): Promise<V1Pod[]> {
  return (await core.listPodForAllNamespaces({ fieldSelector: onNode(node) })).items;
}

/** Lists the pods with these labels, until it has found one that `suffices`. A large workload then costs one page. */
export async function podsLabelled(
  { core }: Kubernetes,
  namespace = '',
  labels: Record<string, string> = {},
  suffices: (pod: V1Pod) => boolean,
): Promise<V1Pod[]> {
  const labelSelector = Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join();
  const pods: V1Pod[] = [];
  const pages = pagesOf((_continue) =>
    core.listNamespacedPod({ namespace, labelSelector, limit: PODS_PER_SAMPLE, _continue }),
  );
  for await (const page of pages) {
    pods.push(...page);
    if (page.some(suffices)) break;
  }
  return pods;
}

/** Lists all pods a page at a time, because a large cluster's pods would not fit in memory together. */
export function allPods({ core }: Kubernetes): AsyncIterable<V1Pod[]> {
  return pagesOf((_continue) => core.listPodForAllNamespaces({ limit: PODS_PER_PAGE, _continue }));
}

export async function* pagesOf<T>(
  list: (from?: string) => Promise<{ items: T[]; metadata?: V1ListMeta }>,
): AsyncIterable<T[]> {
  let from: string | undefined;
  do {
    const { items, metadata } = await list(from);
    yield items;
    from = metadata?._continue;
  } while (from);
}

/** A merge patch: `null` removes a key. */
export interface NodePatch {
  metadata?: { labels?: Record<string, string | null>; annotations?: Record<string, string | null> };
  spec?: { unschedulable?: boolean; taints?: V1Taint[] };
}

/** Patches a Node based on its current state, and retries on a conflict. Does nothing if the Node does not exist. */
export async function patchNode(
  kubernetes: Kubernetes,
  name: string,
  change: (node: V1Node) => NodePatch | undefined,
): Promise<void> {
  for (let tries = 0; tries < CONFLICT_TRIES; tries++) {
    const node = await readNode(kubernetes, name);
    const patch = node && change(node);
    if (!patch) return;
    const body = {
      ...patch,
      metadata: { ...patch.metadata, resourceVersion: node.metadata?.resourceVersion },
    };
    if (
      await unless(
        409,
        kubernetes.core.patchNode({ name, body }, setHeaderOptions('Content-Type', PatchStrategy.MergePatch)),
      )
    )
      return;
  }
  throw new Error(`Node ${name} keeps changing while it is being patched.`);
}

/**
 * Deletes a Node whose VM is gone, and its pods. They would otherwise show as running for another minute, until
 * the pod garbage collector removes them.
 * @see https://github.com/kubernetes/kubernetes/blob/master/pkg/controller/podgc/gc_controller.go
 */
export async function deleteNode(kubernetes: Kubernetes, name: string): Promise<void> {
  // Delete the Node first, or DaemonSets would recreate their pods on it.
  await unless(404, kubernetes.core.deleteNode({ name }));
  for (const { metadata } of await podsOn(kubernetes, name)) {
    const pod = { name: metadata?.name ?? '', namespace: metadata?.namespace ?? '' };
    const body = { gracePeriodSeconds: 0, preconditions: { uid: metadata?.uid } };
    await unless(409, unless(404, kubernetes.core.deleteNamespacedPod({ ...pod, body })));
  }
}
