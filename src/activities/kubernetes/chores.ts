import pLimit from 'p-limit';
import { STALE_TAINT } from '../../model/kubernetes/nodes';
import type { Chores } from '../../model/planner/types';
import type { Kubernetes } from './connections';
import { dropLegacy } from './legacies';
import { CONCURRENT_WRITES, patchNode } from './nodes';

export async function doChores(kubernetes: Kubernetes, { shun, welcome, forget }: Chores): Promise<void> {
  const limit = pLimit(CONCURRENT_WRITES);
  await Promise.all([
    ...shun.map((name) => limit(setShunned, kubernetes, name, true)),
    ...welcome.map((name) => limit(setShunned, kubernetes, name, false)),
    ...forget.map((name) => limit(dropLegacy, kubernetes, name)),
  ]);
}

function setShunned(kubernetes: Kubernetes, name: string, shunned: boolean): Promise<void> {
  return patchNode(kubernetes, name, ({ spec }) => ({
    spec: {
      taints: [
        ...(spec?.taints ?? []).filter(({ key }) => key !== STALE_TAINT.key),
        ...(shunned ? [STALE_TAINT] : []),
      ],
    },
  }));
}
