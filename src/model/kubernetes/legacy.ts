import type { V1Node, V1Taint } from '@kubernetes/client-node';

/** What users have put on a node, and what its replacement gets. */
export interface Legacy {
  labels: Record<string, string>;
  annotations: Record<string, string>;
  taints: V1Taint[];
}

/** Keys that describe one machine, and that Kubernetes, a network or a disk driver writes for each. */
const SYSTEM_KEY =
  /^(slipway|([^/]+\.)?(kubernetes\.io|k8s\.io|projectcalico\.org|cilium\.io|coreos\.com)|topology\.[^/]+)\/|^io\.cilium\.|ClusterAutoscaler$/;

/** Kubernetes leaves these to users, although they are in its own domain. */
const USERS_KEY =
  /^(node-role\.kubernetes\.io\/(?!control-plane$)|([^/]+\.)?node-restriction\.kubernetes\.io\/|cluster-autoscaler\.kubernetes\.io\/scale-down-disabled$|node\.kubernetes\.io\/exclude-from-external-load-balancers$)/;

function isUsers(key: string): boolean {
  return USERS_KEY.test(key) || !SYSTEM_KEY.test(key);
}

export function legacyOf({ metadata, spec }: V1Node): Legacy {
  const own = (entries: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(entries).filter(([key]) => isUsers(key)));
  return {
    labels: own(metadata?.labels),
    annotations: own(metadata?.annotations),
    taints: (spec?.taints ?? [])
      .filter(({ key }) => isUsers(key))
      .map(({ key, value, effect }) => ({ key, value, effect })),
  };
}

/** What a node has once it has taken a legacy. Where it has a key already, its own value stays. */
export function inheriting({ metadata, spec }: V1Node, legacy?: Legacy): Legacy {
  const own = spec?.taints ?? [];
  const isNew = ({ key, effect }: V1Taint): boolean =>
    !own.some((taint) => taint.key === key && taint.effect === effect);
  return {
    labels: { ...legacy?.labels, ...metadata?.labels },
    annotations: { ...legacy?.annotations, ...metadata?.annotations },
    taints: [...own, ...(legacy?.taints.filter(isNew) ?? [])],
  };
}
