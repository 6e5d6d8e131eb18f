import type { V1Deployment, V1Pod, V1PodSpec, V1StatefulSet } from '@kubernetes/client-node';
import { closed } from '../common/obstacle';
import type { Obstacle } from '../common/obstacle';
import { pinsToNodes } from './local-data';
import { HOSTNAME_LABEL, isFinished, isReady, podName } from './nodes';
import { unavailability } from './workloads';
import type { Workload } from './workloads';

// Rules about the pods of Deployments and StatefulSets, which protect them whether or not they have a disruption budget.

export type Replicated = V1Deployment | V1StatefulSet;

/** The pod's Deployment, StatefulSet or DaemonSet, as `NAMESPACE/KIND/NAME`. */
export function workloadOfPod({ metadata }: V1Pod): string | undefined {
  const { kind, name = '' } = metadata?.ownerReferences?.find(({ controller }) => controller) ?? {};
  if (kind === 'StatefulSet' || kind === 'DaemonSet')
    return `${metadata?.namespace}/${kind.toLowerCase()}/${name}`;
  // A Deployment names each of its ReplicaSets after itself and the hash of its template.
  const suffix = `-${metadata?.labels?.['pod-template-hash']}`;
  return kind === 'ReplicaSet' && name.endsWith(suffix)
    ? `${metadata?.namespace}/deployment/${name.slice(0, -suffix.length)}`
    : undefined;
}

/** Whether a pod is running or will be, as opposed to terminating or finished. */
export function isLive(pod: V1Pod): boolean {
  return !pod.metadata?.deletionTimestamp && !isFinished(pod);
}

export function isServingPod(pod: V1Pod): boolean {
  return isLive(pod) && isReady(pod);
}

/** Whether the pods can run only on particular nodes. No wait brings such a workload back once its node is gone. */
export function isTiedToNodes({ nodeName, nodeSelector = {}, affinity }: Partial<V1PodSpec> = {}): boolean {
  const terms =
    affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  return (
    Boolean(nodeName) ||
    Object.hasOwn(nodeSelector, HOSTNAME_LABEL) ||
    (terms.length > 0 && terms.every(pinsToNodes))
  );
}

/** Whether a pod that is not ready is new, and has not failed. `now` is by the cluster's clock. */
export function isStarting(pod: V1Pod, now: number, readyTimeoutMs: number): boolean {
  const isNew = now - Number(pod.metadata?.creationTimestamp) < readyTimeoutMs;
  return isLive(pod) && !isReady(pod) && isNew && !failureOfPod(pod);
}

/** The reason for which a container of the pod is failing, such as `CrashLoopBackOff`. */
function failureOfPod({ status }: V1Pod): string | undefined {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return containers
    .flatMap(({ ready, state }) => (ready ? [] : (state?.waiting?.reason ?? state?.terminated?.reason ?? [])))
    .find((reason) => /BackOff|Err|Invalid|Killed/.test(reason));
}

/** Completes "pod NAME …" for a pod that is not ready. */
export function whyUnready(pod: V1Pod): string {
  const { conditions = [], containerStatuses = [] } = pod.status ?? {};
  const unscheduled = conditions.find(({ reason }) => reason === 'Unschedulable');
  if (unscheduled) return `is unschedulable (${unscheduled.message?.slice(0, 300).replace(/\.$/, '')})`;
  const place = pod.spec?.nodeName ? `on node ${pod.spec.nodeName} ` : '';
  const failure = failureOfPod(pod);
  if (failure) return `${place}is failing (${failure})`;
  return containerStatuses.some(({ ready, state }) => !ready && state?.running)
    ? `${place}has not passed its readiness probe`
    : `${place}has not started`;
}

/** Why a workload is not fully available, with the reason of one of its pods. */
export function shortfallOf(workload: Workload, pods: V1Pod[]): string | undefined {
  const why = unavailability(workload);
  const unready = pods.find((pod) => isLive(pod) && !isReady(pod));
  return why && unready ? `${why}, and pod ${unready.metadata?.name} ${whyUnready(unready)}` : why;
}

/** What a drain knows when it decides whether another replica is worth waiting for. */
export interface Patience {
  /** The workloads that were healthy when this operation began to move them. */
  displaced: string[];
  now: number;
  readyTimeoutMs: number;
}

/** A replica of a workload that was already broken is waited for only while it is starting. */
export function isWorthWaitingFor(pod: V1Pod, { displaced, now, readyTimeoutMs }: Patience): boolean {
  return (
    isLive(pod) && (displaced.includes(workloadOfPod(pod) ?? '') || isStarting(pod, now, readyTimeoutMs))
  );
}

/**
 * The pod to keep for now among those of one workload that must leave a node, if evicting them all would leave the
 * workload without a ready replica. `others` are its remaining pods.
 */
export function lastReadyReplica(
  workload: Replicated,
  leaving: V1Pod[],
  others: V1Pod[],
  patience: Patience,
): { pod: V1Pod; obstacle: Obstacle } | undefined {
  const [pod, ...alsoReady] = leaving.filter(isServingPod);
  const { replicas = 1, template } = workload.spec ?? {};
  if (!pod || replicas < 2 || isTiedToNodes(template?.spec) || others.some(isServingPod)) return undefined;

  const name = workloadOfPod(pod) ?? '';
  const awaited = others.find((other) => isWorthWaitingFor(other, patience));
  // The replacement of a pod that is leaving now may not exist yet.
  const isAnotherLeaving = alsoReady.length > 0 || leaving.some((each) => !isLive(each));
  if (!awaited && !isAnotherLeaving && !patience.displaced.includes(name)) return undefined;
  const why = awaited ? `, and pod ${awaited.metadata?.name} ${whyUnready(awaited)}` : '';
  const obstacle = closed(
    `Pod ${podName(pod)} on node ${pod.spec?.nodeName} is the last ready replica of ${name}${why}.`,
    'Wait for another replica or fix it, or send force to evict the last one.',
    { forcible: true },
  );
  return { pod, obstacle };
}
