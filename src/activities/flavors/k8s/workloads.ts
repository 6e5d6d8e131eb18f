import type { V1Pod } from '@kubernetes/client-node';
import compact from 'lodash/compact';
import pLimit from 'p-limit';
import { MASTER_POOL } from '../../../model/common/names';
import {
  displacementOf,
  notRecovered,
  readyReplicasAmong,
  wasHealthy,
} from '../../../model/kubernetes/displacement';
import type { Holdings } from '../../../model/kubernetes/displacement';
import { isReady } from '../../../model/kubernetes/nodes';
import { isLive, isStarting, shortfallOf, workloadOfPod } from '../../../model/kubernetes/replicas';
import { unavailability } from '../../../model/kubernetes/workloads';
import type { Workload } from '../../../model/kubernetes/workloads';
import { clusterTime } from '../../kubernetes/clock';
import type { Kubernetes } from '../../kubernetes/connections';
import { withoutLocalVolumes } from '../../kubernetes/local-data';
import { podsOn } from '../../kubernetes/nodes';
import { listWorkloads, podsOfWorkload, readReplicated } from '../../kubernetes/workloads';
import { CONCURRENT_READS } from '../../runtime/concurrency';
import type { WorkloadHooks } from '../flavor';
import { kubernetesApi } from './control-plane';

/** More would not fit in Temporal's history. */
const MOST_BROKEN = 3000;
const MOST_REGRESSIONS = 100;

export const workloadHooks: WorkloadHooks = {
  async recovery(cluster, displaced) {
    const kubernetes = await kubernetesApi(cluster);
    const short = [...(await readReplicated(kubernetes, displaced))].flatMap(([name, workload]) =>
      workload && unavailability(workload) ? { name, workload } : [],
    );
    const [first] = short;
    const obstacle =
      first && notRecovered(first.name, (await examine(kubernetes, first.name, first.workload)).reason);
    return { unrecovered: short.map(({ name }) => name), obstacle };
  },

  async displacement(cluster, candidates, draining) {
    const kubernetes = await kubernetesApi(cluster);
    const limit = pLimit(CONCURRENT_READS);
    const holdings: Holdings = new Map();
    const present = new Map<string, string[]>();
    const survey = async (node: string): Promise<void> => {
      const pods = await podsOn(kubernetes, node);
      holdings.set(node, readyReplicasAmong(await withoutLocalVolumes(kubernetes, node, pods)));
      present.set(node, compact(pods.map(workloadOfPod)));
    };
    await Promise.all([...candidates, ...draining].map((node) => limit(survey, node)));
    const names = candidates.flatMap((node) => [...(holdings.get(node)?.keys() ?? [])]);
    const workloads = await readReplicated(kubernetes, names);
    return { ...displacementOf(candidates, draining, holdings, workloads), present };
  },

  async baseline(cluster) {
    const kubernetes = await kubernetesApi(cluster);
    const at = await clusterTime(kubernetes);
    const broken = [...(await listWorkloads(kubernetes))].flatMap(([name, workload]) =>
      unavailability(workload) ? name : [],
    );
    return broken.length <= MOST_BROKEN ? { at, broken } : undefined;
  },

  async regressions(cluster, baseline) {
    const kubernetes = await kubernetesApi(cluster);
    const short = [...(await listWorkloads(kubernetes))]
      .filter(([name, workload]) => unavailability(workload) && wasHealthy(name, workload, baseline))
      .slice(0, MOST_REGRESSIONS);
    const now = short.length > 0 ? await clusterTime(kubernetes) : 0;
    const { timeoutMs } = cluster.readyTimeout(MASTER_POOL);
    const found = [];
    for (const [name, workload] of short) {
      const { reason, unready } = await examine(kubernetes, name, workload);
      const isScheduled = unready?.spec?.nodeName !== undefined;
      const outlook = !unready
        ? 'unclear'
        : isScheduled && isStarting(unready, now, timeoutMs)
          ? 'starting'
          : 'failing';
      found.push({ workload: name, reason, outlook } as const);
    }
    return found;
  },
};

async function examine(
  kubernetes: Kubernetes,
  name: string,
  workload: Workload,
): Promise<{ reason: string; unready?: V1Pod }> {
  const isUnready = (pod: V1Pod): boolean => isLive(pod) && !isReady(pod);
  const pods = await podsOfWorkload(kubernetes, name, workload, isUnready);
  return { reason: shortfallOf(workload, pods) ?? '', unready: pods.find(isUnready) };
}
