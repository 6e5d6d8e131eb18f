import type { NodeRef } from '../model/node';
import { plan } from '../model/planner';
import { goalOf } from '../model/planner/goal';
import type { Chores, Intent, Plan, Work } from '../model/planner/types';
import { rolloutOf } from '../model/record';
import type { HeldCluster } from './cluster';
import { flavorOf } from './flavors';
import { observeAndNote, observeAzure } from './observe';
import { templateId } from './template-id';

/** Observing and planning share an activity, so that history holds a few steps and never the node list. */
export async function planSteps(
  cluster: HeldCluster,
  intent: Intent,
  work: Work,
  suspects: NodeRef[],
): Promise<Plan> {
  const observation = await (intent.kind === 'tearDown' ? observeAzure : observeAndNote)(cluster, suspects);
  const next = plan(goalOf(cluster.record, intent, templateId), observation, work);
  return work.gatesForced ? next : behindHealthGates(cluster, next);
}

async function behindHealthGates(cluster: HeldCluster, next: Plan): Promise<Plan> {
  let allowed = next;
  for (const pool of new Set(next.steps.filter(({ gated }) => gated).map((step) => step.pool))) {
    const { healthGates, readyTimeout } = rolloutOf(cluster.record, pool);
    const verdict = await flavorOf(cluster.record.spec).healthGates(cluster, healthGates);
    if (verdict === 'open') continue;
    allowed = {
      ...allowed,
      steps: allowed.steps.filter((step) => !step.gated || step.pool !== pool),
      ...(!allowed.obstacle && { obstacle: verdict, patienceMs: cluster.milliseconds(readyTimeout) }),
    };
  }
  return allowed;
}

export async function doChores(cluster: HeldCluster, chores: Chores): Promise<void> {
  await flavorOf(cluster.record.spec).doChores(cluster, chores);
}
