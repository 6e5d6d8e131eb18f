import type { V1Node, V1Pod, V1Status } from '@kubernetes/client-node';
import { someOf } from '../common/errors';
import { closed, OR_CONFIRM_DEAD } from '../common/obstacle';
import type { Obstacle, Verdict } from '../common/obstacle';
import type { RolloutPolicy } from '../spec/rollout-policy';
import { isDaemonPod, isFinished, isMirrorPod, podName } from './nodes';

/** Time for a kubelet to report a pod gone, after its grace period. */
const REPORTING_MS = 10_000;

export type Loss = 'barePods' | 'emptyDir';

/**
 * Whether a drain must wait for this pod to go. DaemonSet and static pods end with the node. A finished pod counts
 * only while it is being deleted, because an evicted pod shows as finished while a finalizer holds it.
 */
export function mustLeave(pod: V1Pod): boolean {
  return (
    !isDaemonPod(pod) &&
    !isMirrorPod(pod) &&
    (!isFinished(pod) || pod.metadata?.deletionTimestamp !== undefined)
  );
}

/** What one drain remembers from round to round. */
export interface Drain {
  forced: boolean;
  /** The workloads that were healthy when the operation began to move them. */
  displaced: string[];
  /** The UIDs of the pods that this drain has set out to evict. */
  pods: Set<string | undefined>;
  /** The controllers that have lost a pod to this drain. */
  controllers: Set<string | undefined>;
  /** The controllers of which a pod was moved before the drain, so that the node could leave the balancers. */
  movedFirst: Set<string | undefined>;
}

export function controllerOf({ metadata }: V1Pod): string | undefined {
  return metadata?.ownerReferences?.find(({ controller }) => controller)?.uid ?? metadata?.namespace;
}

/** A pod that tolerates the cordon can come back as fast as it is evicted, so a drain does not chase it. */
export function hasReturned(pod: V1Pod, { pods, controllers }: Drain): boolean {
  return !pods.has(pod.metadata?.uid) && controllers.has(controllerOf(pod));
}

export function isOverdue({ metadata }: V1Pod, now: number): boolean {
  return (
    metadata?.deletionTimestamp !== undefined && now > metadata.deletionTimestamp.getTime() + REPORTING_MS
  );
}

/** What evicting a pod would lose. If both kinds of loss apply, returns the one that the policy blocks. */
export function lossOf({ metadata, spec }: V1Pod, policies: Pick<RolloutPolicy, Loss>): Loss | undefined {
  const losses: Loss[] = [];
  if (!metadata?.ownerReferences?.some(({ controller }) => controller)) losses.push('barePods');
  if (spec?.volumes?.some(({ emptyDir }) => emptyDir)) losses.push('emptyDir');
  return losses.find((loss) => policies[loss] === 'block') ?? losses[0];
}

function held(node: string, pod: V1Pod, what: string, remedy: string): Obstacle {
  return closed(`Pod ${podName(pod)} on node ${node} ${what}.`, remedy, { forcible: true });
}

export function keptByPolicy(node: string, pod: V1Pod, policies: Pick<RolloutPolicy, Loss>): Obstacle[] {
  const loss = lossOf(pod, policies);
  if (!loss || policies[loss] === 'delete') return [];
  const what =
    loss === 'barePods'
      ? 'has no controller, so nothing would make it again'
      : 'would lose its emptyDir data';
  return [held(node, pod, what, `Delete the pod yourself or send force: the rollout has ${loss}: block.`)];
}

export function evictionRefused(node: string, pod: V1Pod, { details, message = '' }: V1Status): Obstacle {
  const refused = (why: string, remedy: string): Obstacle =>
    held(
      node,
      pod,
      `cannot be evicted: ${why.slice(0, 500).replace(/\.$/, '')}`,
      `${remedy}, or send force to delete the pod.`,
    );
  const budget = details?.causes?.find(({ reason }) => reason === 'DisruptionBudget');
  if (budget) return refused(budget.message ?? message, 'Relax the budget or add replicas');
  if (/more than one PodDisruptionBudget/.test(message))
    return refused('it is covered by more than one disruption budget', 'Make their selectors distinct');
  if (/webhook|ValidatingAdmissionPolicy/.test(message))
    return refused(message, 'Have that admission webhook or policy allow the eviction');
  return refused(message || 'no reason given', 'Fix that');
}

export function stillTerminating(
  node: string,
  pod: V1Pod,
  { nodeIsReady }: { nodeIsReady: boolean },
): Obstacle {
  const finalizers = pod.metadata?.finalizers ?? [];
  const force = 'or send force to go on once its grace period is over.';
  if (!nodeIsReady)
    return held(
      node,
      pod,
      'is still terminating, and the kubelet there does not answer',
      `Fix the node or stop its VM, ${force} ${OR_CONFIRM_DEAD}`,
    );
  return finalizers.length > 0
    ? held(
        node,
        pod,
        `is still terminating, held by the finalizer ${finalizers.join(', ')}`,
        `Fix the controller that should remove it, ${force}`,
      )
    : held(node, pod, 'is still terminating', `Wait for it, ${force}`);
}

/** Reports one pod for each kind of obstacle, so that the operator learns of all kinds at once. */
export function drainVerdict(obstacles: Obstacle[]): Verdict {
  const kinds = obstacles.filter(
    ({ remedy }, index) => obstacles.findIndex((other) => other.remedy === remedy) === index,
  );
  if (kinds.length === 0) return 'open';
  const more = obstacles.length - kinds.length;
  return closed(
    [
      ...kinds.map(({ reason }) => reason),
      ...(more > 0 ? [`${more} more pods are waiting for the same reasons.`] : []),
    ].join(' '),
    kinds.map(({ remedy }) => remedy).join(' '),
    { forcible: true },
  );
}

export function volumesDetached(node?: V1Node): Verdict {
  const volumes = node?.status?.volumesAttached?.map(({ name }) => name) ?? [];
  return volumes.length === 0
    ? 'open'
    : closed(
        `Volume ${someOf(volumes)} is still attached to node ${node?.metadata?.name}.`,
        'Wait, or send force.',
        { forcible: true },
      );
}
