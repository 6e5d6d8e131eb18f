import { diagnose, whyLeftAlone } from '../model/repair';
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
      : whyLeftAlone(record);
  const diagnosis = standsDown ? { unhealthy: [], standsDown } : diagnose(record, await observe(cluster));
  return { ...diagnosis, afterMs: cluster.milliseconds(spec.autoRepair?.after ?? '0s') };
}
