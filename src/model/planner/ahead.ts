import { isOwn } from './causes';
import type { ReconcileIntent } from './intent';
import type { PoolView } from './pool-view';
import { mastersToProvision } from './quorum';
import { isStale } from './staleness';
import { newNodes } from './steps';
import type { Plan, Step, Work } from './types';

export type PoolPlan = Plan & { view: PoolView };

/** The masters' own steps, with those that may start early beside them. */
export function withStepsAhead(
  masters: PoolPlan,
  planAgents: () => PoolPlan[],
  intent: ReconcileIntent,
  work: Work,
): Step[] {
  const agents = intent.ahead ? planAgents() : [];
  const underWay = work.running.filter(({ pool }) => pool === masters.view.goal.name);
  if (!intent.later && isOnlySoaking(masters.view, [...masters.steps, ...underWay]))
    return [masters, ...agents].flatMap(({ steps }) => steps);
  if (work.aheadFailed || intent.inBatches) return masters.steps;
  const others = mastersToProvision(masters.view, masters.steps, intent.mastersInLine ?? 0);
  // Among several new masters, the one that is ready first joins first.
  const isRace =
    others.length > 0 && masters.steps.every(({ node, urgent }) => node === undefined && !urgent);
  return [
    ...(isRace ? provisioning(masters.steps) : masters.steps),
    ...provisioning([...others, ...firstNewNodes(agents, intent)]),
  ];
}

/**
 * The machines of a new cluster, which are made in parallel with its gateways. Nothing can be asked of the cluster
 * yet, so a pool that has a node of an earlier run waits.
 */
export function stepsBesideGateways(views: PoolView[], { aheadFailed }: Work): Step[] {
  const untouched = views.filter(
    ({ nodes, goal }) => !aheadFailed && nodes.every((node) => isOwn(node, goal)),
  );
  return provisioning(untouched.flatMap((view) => newNodes(view, view.goal.count - view.nodes.length)));
}

function provisioning(creates: Step[]): Step[] {
  return creates.map((step) => ({ ...step, action: 'provision' }));
}

/** Whether the masters only await validation. etcd's membership is then final, which is all that agents need. */
function isOnlySoaking({ goal, nodes }: PoolView, steps: Step[]): boolean {
  return (
    goal.quorum &&
    nodes.length === goal.count &&
    nodes.every((node) => node.joinStage !== 'unjoined' && !isStale(node, goal)) &&
    steps.every(({ action }) => action === 'validate')
  );
}

/** Skips pools that are left for later and not about to be replaced, because they still have their old template. */
function firstNewNodes(agents: PoolPlan[], { later, replace }: ReconcileIntent): Step[] {
  return agents
    .filter(({ view }) => !later || replace.includes(view.goal.name))
    .flatMap(({ steps }) => steps.filter(({ node }) => node === undefined));
}
