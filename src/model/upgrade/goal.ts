import { someOf } from '../lists';
import { isInService } from '../node';
import type { NodeState } from '../node';
import { goalOf } from '../planner/goal';
import { isOutdated } from '../planner/staleness';
import { MEND } from '../planner/types';
import type { Template } from '../pools';
import type { ClusterRecord } from '../record';
import { intentOf } from './route';
import type { Route } from './route';

/** What a route was to bring about and has not. An operation reports success only if this is empty. */
export function shortfallsOf(
  record: ClusterRecord,
  route: Route,
  nodes: NodeState[],
  idOf: (template: Template) => string,
): string[] {
  const lastLegs = new Map(
    route.legs.flatMap((leg) => Object.keys(leg.templates).map((pool) => [pool, leg])),
  );
  return goalOf(record, MEND, idOf).pools.flatMap((goal) => {
    const leg = lastLegs.get(goal.name);
    const wanted = leg?.templates[goal.name];
    if (!leg || !wanted) return [];
    if (idOf(wanted) !== goal.templateId) return `Pool ${goal.name} was not given its last template.`;
    const outdated = nodes.filter(
      (node) => node.pool === goal.name && isInService(node) && isOutdated(node, goal, intentOf(route, leg)),
    );
    return outdated.length > 0 ? `Node ${someOf(outdated.map(({ name }) => name))} was not replaced.` : [];
  });
}
