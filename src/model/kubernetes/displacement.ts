import type { V1Pod } from '@kubernetes/client-node';
import { closed } from '../common/obstacle';
import type { Obstacle } from '../common/obstacle';
import { mustLeave } from './drain';
import { isServingPod, isTiedToNodes, workloadOfPod } from './replicas';
import type { Replicated } from './replicas';
import { unavailability } from './workloads';
import type { Workload } from './workloads';

// Which nodes may begin to drain, judged by the workloads on them. Only the planner decides this, one plan at a time,
// so two drains never each count on a replica that the other is about to evict.

/** An operation follows each workload that it moves by name, and more names would not fit in Temporal's history. */
const MOST_MOVED_AT_ONCE = 3000;

/** For each node, how many ready replicas of each workload it runs. */
export type Holdings = Map<string, Map<string, number>>;

export interface Displacement {
  /** For each node that may begin, the healthy workloads that its drain will move. */
  displaces: Record<string, string[]>;
  /** The nodes that must wait for other drains, and why. */
  held: Record<string, Obstacle>;
}

export function readyReplicasAmong(pods: V1Pod[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const pod of pods.filter((each) => mustLeave(each) && isServingPod(each))) {
    const name = workloadOfPod(pod);
    if (name) counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return counts;
}

/** Lets the `candidates` begin in order, unless one and the nodes already draining hold all of a workload's replicas. */
export function displacementOf(
  candidates: string[],
  draining: string[],
  holdings: Holdings,
  workloads: Map<string, Replicated | undefined>,
): Displacement {
  const result: Displacement = { displaces: {}, held: {} };
  const leaving = new Map<string, { replicas: number; node: string }>();
  const begin = (node: string): void => {
    for (const [name, count] of holdings.get(node) ?? [])
      leaving.set(name, { replicas: count + (leaving.get(name)?.replicas ?? 0), node });
  };
  draining.forEach(begin);

  for (const node of candidates) {
    const movable = [...(holdings.get(node) ?? [])].filter(([name]) => {
      const workload = workloads.get(name);
      return workload && !isTiedToNodes(workload.spec?.template.spec);
    });
    const [shared] =
      movable.find(([name, count]) => {
        const elsewhere = leaving.get(name)?.replicas;
        return (
          elsewhere !== undefined && count + elsewhere >= (workloads.get(name)?.status?.readyReplicas ?? 0)
        );
      }) ?? [];
    if (!shared && leaving.size >= MOST_MOVED_AT_ONCE) {
      result.held[node] = closed(
        `Node ${node} waits for other drains, which move ${leaving.size} workloads.`,
        'Wait.',
      );
      continue;
    }
    if (shared) {
      result.held[node] = closed(
        `Node ${node} waits for the drain of ${leaving.get(shared)?.node}, because ${shared} has no ready replica on a node that stays.`,
        'Wait.',
      );
      continue;
    }
    begin(node);
    result.displaces[node] = movable.flatMap(([name]) => (unavailability(workloads.get(name)) ? [] : name));
  }
  return result;
}

export function notRecovered(name: string, shortfall: string): Obstacle {
  return closed(
    `Workload ${name} was healthy before its pods were moved, and has not recovered: ${shortfall}.`,
    'Fix that workload, or send force to go on without it.',
    { forcible: true },
  );
}

/** The state of the workloads when an operation began. It lists the few that were broken, and not the many others. */
export interface Baseline {
  /** By the cluster's clock. */
  at: number;
  broken: string[];
}

/** A workload that was healthy before an operation, and is not after it. */
export interface Regression {
  /** As `NAMESPACE/KIND/NAME`. */
  workload: string;
  reason: string;
}

export function wasHealthy(name: string, { metadata }: Workload, { at, broken }: Baseline): boolean {
  return Number(metadata?.creationTimestamp) <= at && !broken.includes(name);
}
