import type { Progress } from './progress';
import type { ClusterRecord } from './record';
import { summaryOf } from './summary';

/** Keywords, by which Temporal's UI finds clusters and operations in a namespace that has them all. */
export const SEARCH_ATTRIBUTES = [
  'SlipwayCluster',
  'SlipwayState',
  'SlipwayVersion',
  'SlipwayPhase',
] as const;

export type Keywords = Partial<Record<(typeof SEARCH_ATTRIBUTES)[number], string>>;

export function clusterKeywords(record: ClusterRecord): Keywords {
  const { name, state, kubernetesVersion } = summaryOf(record);
  return { SlipwayCluster: name, SlipwayState: state, SlipwayVersion: kubernetesVersion ?? undefined };
}

export function operationKeywords({ cluster, phase }: Progress): Keywords {
  return { SlipwayCluster: cluster, SlipwayPhase: phase };
}
