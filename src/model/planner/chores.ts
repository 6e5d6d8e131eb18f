import type { Observation } from '../node';
import { isOutdated } from './staleness';
import type { Chores, Goal } from './types';

/** What the cluster holds that no longer fits the goal. `reached` is whether nothing else is left to do. */
export function choresOf(
  { intent, pools }: Goal,
  { nodes, vacancies = [], unreachable }: Observation,
  reached: boolean,
): Chores | undefined {
  if (unreachable || (intent.kind === 'converge' && intent.later)) return undefined;
  const isOver = reached && !(intent.kind === 'converge' && intent.sparesOnly);
  const chores: Chores = { shun: [], welcome: [], forget: isOver ? vacancies.map(({ name }) => name) : [] };
  for (const node of nodes) {
    const goal = pools.find(({ name }) => name === node.pool);
    const isDue = goal?.role === 'agent' && goal.version !== undefined && isOutdated(node, goal, intent);
    if (isDue && !node.shunned && node.stage === 'valid') chores.shun.push(node.name);
    if (!isDue && node.shunned) chores.welcome.push(node.name);
  }
  return chores.shun.length + chores.welcome.length + chores.forget.length > 0 ? chores : undefined;
}
