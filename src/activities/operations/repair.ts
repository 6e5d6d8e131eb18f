import { diagnoseNodes, whyAtRest, whyUnfinished } from '../../model/changes/repair';
import type { RepairDiagnosis } from '../../model/changes/repair';
import { followsRequests } from '../../model/cluster/holder';
import type { Observation } from '../../model/cluster/node';
import { repairScheduleId } from '../../model/cluster/schedules';
import type { Cluster } from '../reconcile/cluster';
import { dataOnUnhealthy, observe } from '../reconcile/observe';

export interface Examination extends RepairDiagnosis {
  /** How long a node must stay unhealthy before it is repaired. */
  afterMs: number;
  /** It stands down for a reason that a person should hear of. */
  isAlarming?: boolean;
}

export async function examineNodes(stored: Cluster): Promise<Examination> {
  const { services } = stored;
  const cluster = await stored.withLiveHolder();
  const { record } = cluster;
  const { holder, spec } = record;
  const afterMs = cluster.milliseconds(spec.autoRepair?.after ?? '0s');
  const atRest =
    holder && !followsRequests(holder.type)
      ? `The ${holder.type} ${holder.workflowId} is under way.`
      : (await services.schedules.isPaused(repairScheduleId(spec.name)))
        ? 'Its Schedule is paused.'
        : whyAtRest(record);
  const skipReason = atRest ?? whyUnfinished(record) ?? (await cluster.whyNotWriter());
  const diagnosis = skipReason
    ? { unhealthy: [], skipReason }
    : await diagnoseNow(cluster, await observe(cluster));
  const trouble = atRest ? undefined : (diagnosis.skipReason ?? diagnosis.leftAlone?.join(' '));
  await services.records.noteTrouble(record, 'repair', trouble);
  return { ...diagnosis, afterMs, isAlarming: trouble !== undefined && Boolean(spec.notifications?.length) };
}

export async function diagnoseNow(cluster: Cluster, observation: Observation): Promise<RepairDiagnosis> {
  return diagnoseNodes(cluster.record, observation, await dataOnUnhealthy(cluster, observation));
}
