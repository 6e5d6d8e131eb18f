import { cancellationSignal, sleep } from '@temporalio/activity';
import { isDeepStrictEqual } from 'node:util';
import {
  AUTOSCALING_TIMES,
  decide,
  looksUntidy,
  scaledPools,
  whyAutoscalerRests,
} from '../../model/autoscaling/decide';
import type { Circumstances, Decision, Memory, Verdict } from '../../model/autoscaling/decide';
import { lacksANode, newPlace, sceneOf, schedulingPartOf } from '../../model/autoscaling/scene';
import type { Reading, Scene } from '../../model/autoscaling/scene';
import { openRequests } from '../../model/cluster/desired-state';
import { poolRecord } from '../../model/cluster/record';
import { messageOf } from '../../model/common/errors';
import { milliseconds } from '../../model/common/schema-fields';
import { localDataOn } from '../../model/kubernetes/local-data';
import { kubernetesApi } from '../flavors/k8s/control-plane';
import type { Kubernetes } from '../kubernetes/connections';
import { watchUnscheduledPods } from '../kubernetes/node-watcher';
import { allPods, UNSCHEDULED } from '../kubernetes/nodes';
import { Cluster } from '../reconcile/cluster';
import type { HeldCluster, Services } from '../reconcile/cluster';
import { observe } from '../reconcile/observe';
import { withoutSecrets } from '../runtime/redact';
import type { Watcher } from '../runtime/wait';

/**
 * One activity watches for this long, and needs no heartbeat. So an idle cluster costs Temporal one activity and one
 * query in that time.
 */
const WATCH_FOR = '5m';

export interface Watch {
  name: string;
  memory: Memory;
  /** The operation that carries out the last decision. Nothing is decided until it has changed the count. */
  awaited?: { workflowId: string; pool: string };
}

/** `memory` is absent if the cluster no longer has a pool that scales itself. */
export interface Sighting extends Partial<Pick<Watch, 'memory' | 'awaited'>> {
  decision?: Decision;
  taskQueue?: string;
}

/** Watches a cluster's pods until a pool is to change, or the time is up. */
export async function watchDemand(services: Services, { name, ...watch }: Watch): Promise<Sighting> {
  const { records, intervals } = services;
  const endsAt = Date.now() + milliseconds(WATCH_FOR) / intervals.timeScale;
  let { memory, awaited } = watch;
  for (;;) {
    const record = await records.find(name);
    if (!record || scaledPools(record).length === 0) return {};
    const { taskQueue } = record.spec;
    const cluster = await new Cluster(services, record).withLiveHolder();
    if (awaited && record.requested?.pools[awaited.pool]?.by === awaited.workflowId) awaited = undefined;
    if (awaited && !(await records.isRunning(awaited.workflowId))) {
      awaited = undefined;
      continue;
    }
    if (awaited) await sleep(intervals.pollMs / 5);
    else {
      const { decision, holds, ...found } = await lookAt(cluster, memory);
      ({ memory } = found);
      if (!isDeepStrictEqual(holds, record.autoscaler?.holds ?? []))
        await records.note(record, { autoscaler: { holds } });
      if (decision) return { decision, memory, taskQueue };
      await found.untilNews(endsAt);
    }
    if (Date.now() >= endsAt) return { memory, awaited, taskQueue };
  }
}

interface Look extends Verdict {
  /** Waits until it is worth looking again. */
  untilNews(endsAt: number): Promise<void>;
}

async function lookAt(cluster: Cluster, memory: Memory): Promise<Look> {
  const { record, services } = cluster;
  const { pollMs, retryMs } = services.intervals;
  const resting = (why: string, forMs: number): Look => ({
    holds: [why],
    memory: { ...memory, unneededSince: {} },
    untilNews: (endsAt) => sleep(Math.max(1, Math.min(forMs, endsAt - Date.now()))),
  });
  const whyRests = whyAutoscalerRests(record);
  if (whyRests) return resting(whyRests, record.holder ? retryMs : Infinity);
  try {
    const kubernetes = await kubernetesApi(cluster);
    const reading = await read(kubernetes);
    const scene = sceneOf(reading);
    const verdict = decide(record, scene, memory, await circumstancesOf(cluster, reading, scene));
    const notWriter = verdict.decision && (await cluster.whyNotWriter());
    if (notWriter) return resting(notWriter, Infinity);
    // Whether a change ends, and whether a new node helps, shows in no event of a pending pod.
    const isSettling = scene.pending.length > 0 && verdict.holds.length === 0;
    const isChanging = [...openRequests(record).values()].some(({ count }) => count);
    const mostMs = isSettling || isChanging ? 2 * pollMs : Infinity;
    const known = scene.pending.map(({ pod }) => pod.metadata?.uid);
    return {
      ...verdict,
      untilNews: (endsAt) => untilNewPod(cluster, kubernetes, known, Math.min(endsAt, Date.now() + mostMs)),
    };
  } catch (error) {
    cancellationSignal().throwIfAborted();
    return resting(`The cluster cannot be read: ${withoutSecrets(messageOf(error))}`, retryMs);
  }
}

async function read(kubernetes: Kubernetes): Promise<Reading> {
  const pods = [];
  // Only what the scheduler goes by is kept, as a large cluster's pods would not fit in memory whole.
  for await (const page of allPods(kubernetes)) pods.push(...page.map(schedulingPartOf));
  const [nodes, volumes, daemonSets, budgets] = await Promise.all([
    kubernetes.core.listNode(),
    kubernetes.listVolumes(),
    kubernetes.listDaemonSets(),
    kubernetes.policy.listPodDisruptionBudgetForAllNamespaces(),
  ]);
  return { pods, nodes: nodes.items, volumes, daemonSets, budgets: budgets.items };
}

async function circumstancesOf(cluster: Cluster, reading: Reading, scene: Scene): Promise<Circumstances> {
  const { record, provider } = cluster;
  const pools = scaledPools(record);
  const newNodes: Circumstances['newNodes'] = new Map();
  for (const { name: pool } of scene.pending.length > 0 ? pools : []) {
    const shape = await provider.shapeOf?.(pool);
    const { zones } = poolRecord(record, pool);
    const places = (zones.length > 0 ? zones : [undefined]).flatMap((zone) => {
      const topologyLabels = provider.topologyLabels({ name: '', pool, zone });
      return shape
        ? { zone, place: newPlace(record, pool, { shape, topologyLabels }, scene, reading.daemonSets) }
        : [];
    });
    newNodes.set(pool, places);
  }
  const observation = pools.some((pool) => looksUntidy(record, scene, pool))
    ? await observe(cluster)
    : undefined;
  return {
    now: Date.now(),
    milliseconds: (duration) => cluster.milliseconds(duration),
    withData: localDataOn(scene.places, reading.volumes, reading.pods).map(({ node }) => node),
    newNodes,
    nodes: observation?.unreachable ? undefined : observation?.nodes,
  };
}

/** Waits for a pod that the scheduler cannot place, and that is not one of the known ones. */
async function untilNewPod(
  { services: { intervals } }: Cluster,
  kubernetes: Kubernetes,
  known: (string | undefined)[],
  endsAt: number,
): Promise<void> {
  const watcher: Watcher = watchUnscheduledPods(kubernetes, intervals);
  const seen = new Set(known);
  try {
    while (Date.now() < endsAt) {
      await watcher.wait(endsAt - Date.now());
      const { items } = await kubernetes.core.listPodForAllNamespaces({ fieldSelector: UNSCHEDULED });
      // A controller makes its pods in a burst, and one request for all of them is the quickest.
      if (items.some((pod) => lacksANode(pod) && !seen.has(pod.metadata?.uid)))
        return await sleep(intervals.pollMs / 2);
    }
  } catch {
    // The next look says what is wrong.
    cancellationSignal().throwIfAborted();
  } finally {
    watcher.close();
  }
}

/** The operation notes this, and not the watch, as a watch that has been replaced runs on and decides in vain. */
export async function explain({ services, record }: HeldCluster, { pool, why }: Decision): Promise<void> {
  const decisions = [{ at: new Date().toISOString(), pool, message: why }];
  await services.records.note(record, { autoscaler: { decisions } });
}

/** Has the autoscaler leave a pool alone for a while, so that it turns to another. */
export async function backOff(
  cluster: HeldCluster,
  { pool, count }: Decision,
  reason: string,
): Promise<void> {
  const direction = count.to < count.from ? 'shrink' : 'grow';
  const until = new Date(Date.now() + cluster.milliseconds(AUTOSCALING_TIMES.backOff)).toISOString();
  const decision = {
    at: new Date().toISOString(),
    pool,
    message: `Pool ${pool} could not ${direction}. ${reason}`,
  };
  await cluster.services.records.note(cluster.record, {
    autoscaler: { decisions: [decision], backOffs: [{ pool, direction, until, reason }] },
  });
}
