import type { V1Pod, V1Status } from '@kubernetes/client-node';
import { firstClosed } from '../../model/gate';
import type { Verdict } from '../../model/gate';
import { evictionRefused, isOverdue, mustLeave, stillTerminating } from '../../model/kubernetes/drain';
import { ANNOTATIONS } from '../../model/kubernetes/nodes';
import type { Kubernetes } from './connections';
import { hasStatus, patchNode, podsOn, unless } from './nodes';

export async function cordon(kubernetes: Kubernetes, name: string): Promise<void> {
  await patchNode(kubernetes, name, ({ metadata, spec }) => ({
    metadata: {
      annotations: {
        [ANNOTATIONS.retirement]: metadata?.annotations?.[ANNOTATIONS.retirement] ?? 'draining',
        ...(!spec?.unschedulable && { [ANNOTATIONS.cordoned]: 'true' }),
      },
    },
    spec: { unschedulable: true },
  }));
}

/** Undoes `cordon`. A node that someone else had cordoned stays so. */
export async function uncordon(kubernetes: Kubernetes, name: string): Promise<void> {
  await patchNode(kubernetes, name, ({ metadata }) => ({
    metadata: { annotations: { [ANNOTATIONS.retirement]: null, [ANNOTATIONS.cordoned]: null } },
    spec: metadata?.annotations?.[ANNOTATIONS.cordoned] ? { unschedulable: false } : {},
  }));
}

/** One round of a drain: asks every pod to leave, and is open once none is left. */
export async function evictPods(kubernetes: Kubernetes, node: string, forced: boolean): Promise<Verdict> {
  const pods = (await podsOn(kubernetes, node)).filter(
    (pod) => mustLeave(pod) && !(forced && isOverdue(pod, Date.now())),
  );
  const staying = pods.filter(({ metadata }) => !metadata?.deletionTimestamp);
  const refusals = await Promise.all(staying.map((pod) => evict(kubernetes, node, pod, forced)));
  return firstClosed([...refusals, ...pods.map((pod) => stillTerminating(node, pod))]);
}

async function evict({ core }: Kubernetes, node: string, pod: V1Pod, forced: boolean): Promise<Verdict> {
  const which = { name: pod.metadata?.name ?? '', namespace: pod.metadata?.namespace ?? '' };
  // A StatefulSet's next pod has the same name, on another node.
  const deleteOptions = { preconditions: { uid: pod.metadata?.uid } };
  try {
    await core.createNamespacedPodEviction({
      ...which,
      body: { apiVersion: 'policy/v1', kind: 'Eviction', metadata: which, deleteOptions },
    });
  } catch (error) {
    if (hasStatus(error, 404, 409)) return 'open';
    // A budget answers 429, overlapping budgets 500, and a webhook 400 or 403.
    if (!hasStatus(error, 429, 500, 400, 403)) throw error;
    if (!forced) return evictionRefused(node, pod, statusIn(error.body));
    await unless(409, unless(404, core.deleteNamespacedPod({ ...which, body: deleteOptions })));
  }
  return 'open';
}

function statusIn(body: unknown): V1Status {
  return String(body).startsWith('{') ? (JSON.parse(String(body)) as V1Status) : { message: String(body) };
}
