import type { V1Pod, V1PodDisruptionBudget } from '@kubernetes/client-node';
import { lossOf, mustLeave } from '../kubernetes/drain';
import type { Loss } from '../kubernetes/drain';
import { podName } from '../kubernetes/nodes';
import type { Rollout } from '../rollout';
import { someOf } from '../lists';
import { passed, warning } from './checks';
import type { Finding } from './checks';

/** A pod that would lose data when its node is drained. */
export interface DataLoss {
  pod: string;
  node: string;
  /** `barePods`: nothing would make it again. `emptyDir`: its scratch data would go. */
  kind: Loss;
  /** With `block`, the drain waits for a person. */
  policy: Rollout[Loss];
}

/** `drained` gives the settings of each node that will be drained. */
export function dataLosses(pods: V1Pod[], drained: Map<string, Rollout>): DataLoss[] {
  return pods.filter(mustLeave).flatMap((pod) => {
    const node = pod.spec?.nodeName ?? '';
    const rollout = drained.get(node);
    const kind = rollout && lossOf(pod, rollout);
    return kind ? { pod: podName(pod), node, kind, policy: rollout[kind] } : [];
  });
}

export function podData(losses: DataLoss[]): Finding {
  if (losses.length === 0) return passed('No pod on those nodes has emptyDir data or lacks a controller.');
  const listed = (policy: string, what: string): string[] => {
    const pods = losses.filter((loss) => loss.policy === policy).map(({ pod, kind }) => `${pod} (${kind})`);
    return pods.length > 0 ? [`${what}: ${someOf(pods)}.`] : [];
  };
  return warning(
    [
      ...listed('block', 'These pods will block a drain'),
      ...listed('delete', 'These pods will lose data'),
    ].join(' '),
    "Move them first, or set the rollout's emptyDir and barePods.",
  );
}

export function budgets(all: V1PodDisruptionBudget[]): Finding {
  const strict = all
    .filter(({ status }) => status?.disruptionsAllowed === 0 && status.expectedPods > 0)
    .map(({ metadata }) => `${metadata?.namespace}/${metadata?.name}`);
  return strict.length > 0
    ? warning(
        `No eviction is allowed now by the disruption budget ${someOf(strict)}.`,
        'Relax it or add replicas, or a drain will block.',
      )
    : passed(`All ${all.length} disruption budgets allow an eviction.`);
}
