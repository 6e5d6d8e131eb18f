import { HEADINGS } from '../site/object-index';
import { hasLabels, isReady } from '../site/objects';
import type { Budget, Pod } from '../site/objects';
import type { Site } from '../site/site';
import type { Cluster } from '../site/state';
import { candidatesFor, all, remove, save } from '../site/storage';
import { StatusError } from './status';
import { Unchanged } from './unchanged';
import { refusingWebhook } from './webhooks';

const DEFAULT_GRACE_SECONDS = 30;

const counted = new Unchanged();

/**
 * A scheduled pod is removed only once its kubelet confirms that it has stopped, unless the grace period is zero.
 * @see https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle/#pod-termination-forced
 */
export function deletePod({ pace }: Site, cluster: Cluster, pod: Pod, graceSeconds?: number): void {
  const { metadata, spec } = pod;
  const grace = graceSeconds ?? spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
  if ((grace === 0 || !spec.nodeName) && !metadata.finalizers?.length) return remove(cluster, 'pods', pod);
  const deletionTimestamp = metadata.deletionTimestamp ?? new Date(Date.now() + pace.ms(grace)).toISOString();
  save(cluster, 'pods', { ...pod, metadata: { ...metadata, deletionTimestamp } });
}

export function evict(site: Site, cluster: Cluster, pod: Pod): void {
  callWebhooks(cluster, pod);
  if (!pod.metadata.deletionTimestamp && pod.status?.phase === 'Running') {
    if (site.faults.strike('eviction-refused', pod.spec.nodeName ?? '')) throw refusal('simulated', 1, 1);
    const budgets = all(cluster, 'poddisruptionbudgets', HEADINGS.namespace(pod.metadata.namespace));
    const [budget, ...others] = budgets.filter((each) => covers(each, pod));
    if (others.length > 0) {
      const message =
        'This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.';
      throw new StatusError(500, '', message);
    }
    if (budget) checkBudget(cluster, budget, pod);
  }
  deletePod(site, cluster, pod);
}

function callWebhooks(cluster: Cluster, { metadata: { namespace } }: Pod): void {
  const webhook = refusingWebhook(cluster, 'pods/eviction', namespace);
  if (webhook)
    throw new StatusError(
      500,
      'InternalError',
      `Internal error occurred: failed calling webhook "${webhook}": connection refused`,
    );
}

function covers({ metadata, spec }: Budget, pod: Pod): boolean {
  return (
    metadata.namespace === pod.metadata.namespace &&
    spec.selector !== undefined &&
    hasLabels(pod, spec.selector.matchLabels)
  );
}

/**
 * Converts a number or a percentage of `whole` to a count. Percentages are rounded up, as in Kubernetes.
 * @see https://kubernetes.io/docs/tasks/run-application/configure-pdb/#rounding-logic-when-specifying-percentages
 */
export function amountOf(share: number | string, whole: number): number {
  return typeof share === 'number' ? share : Math.ceil((parseInt(share) * whole) / 100);
}

/** The disruption controller. */
export function runBudgets(cluster: Cluster): void {
  for (const budget of all(cluster, 'poddisruptionbudgets'))
    if (!counted.since(budget, candidatesFor(cluster, budget.spec.selector?.matchLabels)))
      save(cluster, 'poddisruptionbudgets', { ...budget, status: statusOf(cluster, budget) });
}

function statusOf(
  cluster: Cluster,
  budget: Budget,
): Record<'expectedPods' | 'desiredHealthy' | 'currentHealthy' | 'disruptionsAllowed', number> {
  const { minAvailable = 0, maxUnavailable } = budget.spec;
  // Controllers replace a terminating pod at once, so the other pods add up to the desired number of replicas.
  const expected = candidatesFor(cluster, budget.spec.selector?.matchLabels).filter(
    (each) => covers(budget, each) && !each.metadata.deletionTimestamp,
  );
  const desiredHealthy =
    maxUnavailable === undefined
      ? amountOf(minAvailable, expected.length)
      : expected.length - amountOf(maxUnavailable, expected.length);
  const currentHealthy = expected.filter(isReady).length;
  return {
    expectedPods: expected.length,
    desiredHealthy,
    currentHealthy,
    disruptionsAllowed: Math.max(0, currentHealthy - desiredHealthy),
  };
}

function checkBudget(cluster: Cluster, budget: Budget, pod: Pod): void {
  const { desiredHealthy: needed, currentHealthy: healthy } = statusOf(cluster, budget);
  const isAllowed = isReady(pod)
    ? healthy > needed
    : budget.spec.unhealthyPodEvictionPolicy === 'AlwaysAllow' || healthy >= needed;
  if (!isAllowed) throw refusal(budget.metadata.name, needed, healthy);
}

function refusal(budget: string, needed: number, healthy: number): StatusError {
  const message = `The disruption budget ${budget} needs ${needed} healthy pods and has ${healthy} currently`;
  return new StatusError(
    429,
    'TooManyRequests',
    "Cannot evict pod as it would violate the pod's disruption budget.",
    {
      causes: [{ reason: 'DisruptionBudget', message }],
    },
  );
}
