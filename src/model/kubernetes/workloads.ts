import type { V1DaemonSet, V1Deployment, V1StatefulSet } from '@kubernetes/client-node';
import { closed } from '../common/obstacle';
import type { Verdict } from '../common/obstacle';

export type Workload = V1Deployment | V1StatefulSet | V1DaemonSet;

/** Why a workload is not fully available, or undefined if it is. With `updated`, old replicas do not count. */
export function unavailability(workload?: Workload, { updated = false } = {}): string | undefined {
  if (!workload) return 'there is no such workload';
  const { metadata, spec, status } = workload as V1Deployment & V1DaemonSet;
  if (status?.observedGeneration !== metadata?.generation)
    return 'its controller has not seen its last change';
  const wanted = status?.desiredNumberScheduled ?? spec?.replicas ?? 1;
  const available = status?.numberAvailable ?? status?.availableReplicas ?? 0;
  if (available < wanted) return `${available} of its ${wanted} pods are available`;
  const current = status?.updatedNumberScheduled ?? status?.updatedReplicas ?? 0;
  const rollsByItself = spec?.updateStrategy?.type !== 'OnDelete';
  return updated && rollsByItself && current < Math.max(wanted, status?.replicas ?? 0)
    ? 'its rollout has not finished'
    : undefined;
}

/** A health gate is open while all of its workload's replicas are available. */
export function healthGate(gate: string, workload?: Workload): Verdict {
  const why = unavailability(workload);
  return why
    ? closed(
        `The health gate ${gate} is failing: ${why}.`,
        'Fix that workload, or send force to go on to the next node.',
        { forcible: true },
      )
    : 'open';
}

/** Whether a DaemonSet's controller wants a pod on some node that has none. */
export function lacksPods({ status }: V1DaemonSet): boolean {
  return (status?.currentNumberScheduled ?? 0) < (status?.desiredNumberScheduled ?? 0);
}

export function addonReady(addon: string, name: string, workload?: Workload): Verdict {
  const why = unavailability(workload, { updated: true });
  return why
    ? closed(`Add-on ${addon} is not ready, for ${name}: ${why}.`, 'Look at its pods, or send force.', {
        forcible: true,
      })
    : 'open';
}
