import type { V1Pod, V1Status } from '@kubernetes/client-node';
import once from 'lodash/once';
import partition from 'lodash/partition';
import type { Machine } from '../../../model/cluster/node';
import { rolloutPolicyOf } from '../../../model/cluster/record';
import type { Obstacle, Verdict } from '../../../model/common/obstacle';
import { readyReplicasAmong } from '../../../model/kubernetes/displacement';
import {
  controllerOf,
  drainVerdict,
  evictionRefused,
  hasReturned,
  isOverdue,
  keptByPolicy,
  mustLeave,
  stillTerminating,
} from '../../../model/kubernetes/drain';
import type { Drain } from '../../../model/kubernetes/drain';
import { membershipOf, podName } from '../../../model/kubernetes/nodes';
import { isServingPod, lastReadyReplica, workloadOfPod } from '../../../model/kubernetes/replicas';
import type { Patience } from '../../../model/kubernetes/replicas';
import { protectsWorkloads } from '../../../model/spec/rollout-policy';
import type { ClusterContext } from '../../context/cluster';
import { clusterTime } from '../../kubernetes/clock';
import type { Kubernetes } from '../../kubernetes/connections';
import { withoutLocalVolumes } from '../../kubernetes/local-data';
import { hasStatus, podsOn, readNode, unless } from '../../kubernetes/nodes';
import { podsOfWorkload, readReplicated } from '../../kubernetes/workloads';
import { reportWarning } from '../../runtime/reports';
import { assertOpen } from '../../runtime/wait';
import type { TimedVerdict } from '../../runtime/wait';
import { kubernetesApi } from './control-plane';

/** One round of a drain: requests the eviction of every pod that may leave now. Returns 'open' once none remains. */
export async function evictPods(
  cluster: ClusterContext,
  machine: Machine,
  drain: Drain,
): Promise<TimedVerdict> {
  const { name: node, pool } = machine;
  const { forced } = drain;
  const kubernetes = await kubernetesApi(cluster);
  const policy = rolloutPolicyOf(cluster.record, pool);
  const now = forced ? await clusterTime(kubernetes) : 0;
  const [returned, pods] = partition(
    (await podsOn(kubernetes, node)).filter((pod) => mustLeave(pod) && !(forced && isOverdue(pod, now))),
    (pod) => hasReturned(pod, drain),
  );
  if (pods.length === 0) {
    for (const name of new Set(returned.map((pod) => workloadOfPod(pod) ?? podName(pod))))
      await reportWarning(
        `A pod of ${name} came back to node ${node} after its eviction, and was not evicted again.`,
      );
    return 'open';
  }
  for (const { metadata } of pods) drain.pods.add(metadata?.uid);

  const staying = pods.filter(({ metadata }) => !metadata?.deletionTimestamp);
  // As with `kubectl drain`, evict nothing if the rollout policy forbids evicting any of the pods.
  if (!forced) assertOpen(drainVerdict(staying.flatMap((pod) => keptByPolicy(node, pod, policy))));
  const kept =
    !forced && protectsWorkloads(policy) ? await lastReadyReplicas(cluster, machine, pods, drain) : undefined;

  const found = await readNode(kubernetes, node);
  const nodeIsReady = found !== undefined && membershipOf(found).ready;
  let isRefused = false;
  const obstacleOf = async (pod: V1Pod): Promise<Obstacle> => {
    const verdict = kept?.get(pod) ?? (await evictPod(kubernetes, pod, forced));
    if (verdict === 'open') drain.controllers.add(controllerOf(pod));
    isRefused ||= verdict !== 'open';
    return verdict === 'open' ? stillTerminating(node, pod, { nodeIsReady }) : verdict;
  };
  const verdict = drainVerdict(await Promise.all(pods.map(obstacleOf)));
  // Poll in these cases, because this node's watcher would not fire: a refused eviction is unblocked by changes on
  // other nodes, and a forced drain waits only for a deadline.
  return verdict !== 'open' && (isRefused || forced) ? polled(cluster, verdict) : verdict;
}

/** Marks an obstacle that no change on the node itself would end. */
export function polled({ services }: ClusterContext, verdict: Verdict): TimedVerdict {
  return verdict === 'open' ? verdict : { ...verdict, recheckAt: Date.now() + services.intervals.pollMs };
}

export async function patienceOf(
  cluster: ClusterContext,
  { pool }: Machine,
  displaced: string[],
): Promise<Patience> {
  const now = await clusterTime(await kubernetesApi(cluster));
  return { displaced, now, readyTimeoutMs: cluster.readyTimeout(pool).timeoutMs };
}

/** Reads each workload's pods, because its status can lag behind this drain's own evictions. */
async function lastReadyReplicas(
  cluster: ClusterContext,
  machine: Machine,
  pods: V1Pod[],
  drain: Drain,
): Promise<Map<V1Pod, Obstacle>> {
  const kubernetes = await kubernetesApi(cluster);
  const patience = once(() => patienceOf(cluster, machine, drain.displaced));
  const isOther = ({ metadata }: V1Pod): boolean => !drain.pods.has(metadata?.uid);
  const kept = new Map<V1Pod, Obstacle>();
  for (const [name, workload] of await readReplicated(kubernetes, readyReplicasAmong(pods).keys())) {
    if (!workload || workload.spec?.replicas === 1) continue;
    const all = await podsOfWorkload(kubernetes, name, workload, (pod) => isOther(pod) && isServingPod(pod));
    const leaving = pods.filter((pod) => workloadOfPod(pod) === name);
    const last = lastReadyReplica(workload, leaving, all.filter(isOther), await patience());
    if (last && (await withoutLocalVolumes(kubernetes, machine.name, [last.pod])).length > 0)
      kept.set(last.pod, last.obstacle);
  }
  return kept;
}

export async function evictPod({ core }: Kubernetes, pod: V1Pod, forced: boolean): Promise<Verdict> {
  if (pod.metadata?.deletionTimestamp) return 'open';
  const which = { name: pod.metadata?.name ?? '', namespace: pod.metadata?.namespace ?? '' };
  // Match by UID, because a StatefulSet's replacement pod has the same name, on another node.
  const deleteOptions = { preconditions: { uid: pod.metadata?.uid } };
  try {
    await core.createNamespacedPodEviction({
      ...which,
      body: { apiVersion: 'policy/v1', kind: 'Eviction', metadata: which, deleteOptions },
    });
  } catch (error) {
    if (hasStatus(error, 404, 409)) return 'open';
    // Refusals: 429 from a PodDisruptionBudget, 500 from overlapping budgets, 400, 403 or 500 from a webhook, and
    // 422 from an admission policy.
    // https://kubernetes.io/docs/concepts/scheduling-eviction/api-eviction/
    if (!hasStatus(error, 429, 500, 400, 403, 422)) throw error;
    if (!forced) return evictionRefused(pod.spec?.nodeName ?? '', pod, statusIn(error.body));
    await unless(409, unless(404, core.deleteNamespacedPod({ ...which, body: deleteOptions })));
  }
  return 'open';
}

function statusIn(body: unknown): V1Status {
  return String(body).startsWith('{') ? (JSON.parse(String(body)) as V1Status) : { message: String(body) };
}
