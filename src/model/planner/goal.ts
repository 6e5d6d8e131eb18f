import { poolsOf } from '../pools';
import type { Template } from '../pools';
import { lookingAhead, poolRecord, rolloutOf } from '../record';
import type { ClusterRecord } from '../record';
import { nodesIn } from '../rollout';
import type { Goal, Intent, PoolGoal } from './types';

export function goalOf(record: ClusterRecord, intent: Intent, idOf: (template: Template) => string): Goal {
  const templates = intent.kind === 'converge' && intent.ahead ? lookingAhead(record) : record;
  const pools = poolsOf(record.spec).map(({ name, role, count }) => {
    const rollout = rolloutOf(record, name);
    const { zones, template } = poolRecord(templates, name);
    return {
      name,
      role,
      count,
      zones,
      templateId: idOf(template),
      version: template.kubernetes?.version,
      maxSurge: nodesIn(rollout.maxSurge, count),
      maxUnavailable: nodesIn(rollout.maxUnavailable, count),
      canary: intent.kind === 'converge' && intent.only ? 0 : rollout.canary,
      quorum: role === 'master' && record.profile.quorum,
      unwanted: record.scaling?.remove,
      crowded: record.scaling?.move,
      restoredIn: record.restoredIn,
    };
  });
  return { intent, pools };
}

/** Deleting first would take the only copy of a lone master's data. */
export function sparesOf({ quorum, count, maxSurge }: PoolGoal): number {
  return quorum && count === 1 ? 1 : maxSurge;
}
