import type { PoolView } from './pool-view';
import type { Intent } from './types';

/** The pools that may be worked on now. Beyond `poolConcurrency`, those that are to be rolled are left as they are. */
export function poolsInTurn(views: PoolView[], intent: Intent): PoolView[] {
  if (intent.kind !== 'converge' || intent.poolConcurrency === undefined) return views;
  const isBusy = (view: PoolView): boolean => view.nodes.some((node) => view.isBusy(node));
  const hasBegun = ({ nodes, goal }: PoolView): boolean =>
    nodes.length !== goal.count || nodes.some(({ stage, retirement }) => stage !== 'valid' || retirement);
  const isDue = ({ debris, surplus, heldBack }: PoolView): boolean =>
    debris.length + surplus.length + heldBack.length > 0;

  const rolled = views.filter(({ goal }) => intent.replace.includes(goal.name));
  const queue = new Set([isBusy, hasBegun, isDue].flatMap((claim) => rolled.filter(claim)));
  const waiting = [...queue].slice(intent.poolConcurrency);
  return views.filter((view) => !waiting.includes(view));
}
