import type { V1Node, V1Taint } from '@kubernetes/client-node';
import type { Pool } from '../pools';

type Marked = Pick<Pool, 'labels' | 'taints'>;

export interface Relabelling {
  /** `null` removes one. */
  labels: Record<string, string | null>;
  taints: V1Taint[];
}

/** What gives a Node its pool's new labels and taints, if it lacks them. Those that no spec put there stay. */
export function relabelling(
  { metadata, spec }: V1Node,
  before: Marked,
  after: Marked,
): Relabelling | undefined {
  const has = new Map(Object.entries(metadata?.labels ?? {}));
  const dropped = Object.keys(before.labels).map((key) => [key, null] as const);
  const labels = [...new Map<string, string | null>([...dropped, ...Object.entries(after.labels)])].filter(
    ([key, value]) => (has.get(key) ?? null) !== value,
  );

  const own = spec?.taints ?? [];
  const isLike = (a: V1Taint) => (b: V1Taint) => a.key === b.key && a.effect === b.effect;
  const isSame = (a: V1Taint) => (b: V1Taint) => isLike(a)(b) && (a.value ?? '') === (b.value ?? '');
  const kept = own.filter(
    (taint) => after.taints.some(isSame(taint)) || ![...before.taints, ...after.taints].some(isLike(taint)),
  );
  const added = after.taints.filter((taint) => !kept.some(isSame(taint)));

  return labels.length + added.length > 0 || kept.length < own.length
    ? { labels: Object.fromEntries(labels), taints: [...kept, ...added] }
    : undefined;
}
