import type { V1Pod, V1Status } from '@kubernetes/client-node';
import { closed } from '../gate';
import type { Obstacle } from '../gate';
import { isDaemonPod, isFinished, isMirrorPod, podName } from './nodes';

/** Time for a kubelet to report a pod gone, after its grace period. */
const REPORTING_MS = 10_000;

/** DaemonSet and static pods belong to the node and end with it. */
export function mustLeave(pod: V1Pod): boolean {
  return !isDaemonPod(pod) && !isMirrorPod(pod) && !isFinished(pod);
}

export function isOverdue({ metadata }: V1Pod, now: number): boolean {
  return (
    metadata?.deletionTimestamp !== undefined && now > metadata.deletionTimestamp.getTime() + REPORTING_MS
  );
}

export function evictionRefused(node: string, pod: V1Pod, refusal: V1Status): Obstacle {
  const cause = refusal.details?.causes?.find(({ reason }) => reason === 'DisruptionBudget');
  return closed(
    `Pod ${podName(pod)} on node ${node} cannot be evicted: ${(cause?.message ?? refusal.message ?? 'no reason given').replace(/\.$/, '')}.`,
    `${cause ? 'Relax the budget or add replicas' : 'Mend that'}, or send force to delete the pod.`,
    { forcible: true },
  );
}

export function stillTerminating(node: string, pod: V1Pod): Obstacle {
  const finalizers = pod.metadata?.finalizers ?? [];
  return closed(
    `Pod ${podName(pod)} on node ${node} is still terminating${finalizers.length > 0 ? `, with finalizers ${finalizers.join(', ')}` : ''}.`,
    'Wait for it, or send force to go on once its grace period is over.',
    { forcible: true },
  );
}
