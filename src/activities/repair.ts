import { isLossAccepted } from '../model/kubernetes/local-data';
import type { LocalData } from '../model/kubernetes/local-data';
import type { Observation } from '../model/node';
import { rolloutOf } from '../model/record';
import { diagnose, needsRepair, whyLeftAlone } from '../model/repair';
import type { Diagnosis } from '../model/repair';
import { repairScheduleId } from '../model/schedules';
import type { Cluster } from './cluster';
import { observe } from './observe';

export interface Examination extends Diagnosis {
  /** How long a node must stay unhealthy. */
  afterMs: number;
}

export async function examineNodes(cluster: Cluster): Promise<Examination> {
  const { record, services } = cluster;
  const { holder, spec } = record;
  const isHeld = holder && !(await services.records.closedAt(holder));
  const isPaused = await services.schedules.isPaused(repairScheduleId(spec.name));
  const standsDown = isHeld
    ? `The ${holder.type} ${holder.workflowId} is under way.`
    : isPaused
      ? 'Its Schedule is paused.'
      : (whyLeftAlone(record) ?? (await cluster.whyNotWriter()));
  const diagnosis = standsDown
    ? { unhealthy: [], standsDown }
    : await diagnoseNow(cluster, await observe(cluster));
  return { ...diagnosis, afterMs: cluster.milliseconds(spec.autoRepair?.after ?? '0s') };
}

export async function diagnoseNow(cluster: Cluster, observation: Observation): Promise<Diagnosis> {
  return diagnose(cluster.record, observation, await dataOnUnhealthy(cluster, observation));
}

/** The local data that keeps auto-repair from a node. A disk that has gone with its VM holds none. */
export async function dataOnUnhealthy(
  cluster: Cluster,
  { nodes, unreachable }: Observation,
): Promise<LocalData[]> {
  const candidates = nodes.filter(
    (node) =>
      !unreachable &&
      needsRepair(node) &&
      node.stage !== 'unjoined' &&
      node.vm !== 'absent' &&
      Object.hasOwn(cluster.record.pools, node.pool) &&
      !isLossAccepted(node.name, rolloutOf(cluster.record, node.pool), []),
  );
  return (
    (await cluster.flavor.localData?.(
      cluster,
      candidates.map(({ name }) => name),
    )) ?? []
  );
}
