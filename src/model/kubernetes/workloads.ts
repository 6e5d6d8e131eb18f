import type { V1DaemonSet, V1Deployment, V1StatefulSet } from '@kubernetes/client-node';
import { closed } from '../gate';
import type { Verdict } from '../gate';

export type Workload = V1Deployment | V1StatefulSet | V1DaemonSet;

/** A health gate holds while all of its workload's replicas are available. */
export function healthGate(gate: string, workload?: Workload): Verdict {
  const fault = (what: string): Verdict =>
    closed(
      `The health gate ${gate} does not hold: ${what}.`,
      'Mend that workload, or send force to touch the next node.',
      {
        forcible: true,
      },
    );
  if (!workload) return fault('there is no such workload');
  const { metadata, spec, status } = workload as V1Deployment & V1DaemonSet;
  if (status?.observedGeneration !== metadata?.generation)
    return fault('its controller has not seen its last change');
  const wanted = status?.desiredNumberScheduled ?? spec?.replicas ?? 1;
  const available = status?.numberAvailable ?? status?.availableReplicas ?? 0;
  return available >= wanted ? 'open' : fault(`${available} of its ${wanted} pods are available`);
}
