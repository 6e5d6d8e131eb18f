import { SlipwayError } from '../model/errors';
import type { NodeRef } from '../model/node';
import { plan } from '../model/planner';
import { planBorrowed } from '../model/planner/borrowed';
import { planFounding } from '../model/planner/founding';
import { goalOf } from '../model/planner/goal';
import { isAzureOnly } from '../model/planner/in-azure';
import type { Chores, Intent, Plan, Work } from '../model/planner/types';
import { rolloutOf } from '../model/record';
import { assertRepairGoesOn } from '../model/repair';
import { mastersCaughtUp } from '../model/upgrade/amendments';
import { withinWindows } from '../model/windows';
import type { HeldCluster } from './cluster';
import { observeAndNote, observeAzure } from './observe';
import { templateId } from './template-id';

// A plan lists every node. So a large cluster plans less often, or its lists would use up Azure's limits.
const PLANS_AT_WILL = 100;
const NODES_PER_POLL = 400;

/** Observing and planning share an activity, so that history holds a few steps and never the node list. */
export async function planSteps(
  cluster: HeldCluster,
  intent: Intent,
  work: Work,
  suspects: NodeRef[],
): Promise<Plan> {
  const observation = await (isAzureOnly(intent) ? observeAzure : observeAndNote)(cluster, suspects, work);
  if (cluster.record.lender)
    return planBorrowed(cluster.record, goalOf(cluster.record, intent, templateId), observation, work);
  if (!isAzureOnly(intent)) await keepUpWithMasters(cluster, intent);
  const goal = goalOf(cluster.record, intent, templateId);
  const { foundingSince, isRepair } = intent.kind === 'converge' ? intent : {};
  if (foundingSince) return planFounding(foundingSince, goal, observation, work);
  const closure =
    work.ignoresWindows || cluster.record.holder?.type === 'restore' ? undefined : cluster.windowClosure();
  const next = withinWindows(plan(goal, observation, work), observation.nodes, closure);
  if (isRepair) assertRepairGoesOn(cluster.record, observation, next.obstacle?.reason, work);
  const { length } = observation.nodes;
  const restMs = length > PLANS_AT_WILL ? (cluster.services.intervals.pollMs * length) / NODES_PER_POLL : 0;
  return { ...(work.gatesForced ? next : await behindHealthGates(cluster, next)), restMs };
}

async function keepUpWithMasters(cluster: HeldCluster, intent: Intent): Promise<void> {
  const amendment = mastersCaughtUp(cluster.record);
  if (!amendment) return;
  await cluster.amend(amendment);
  if (intent.kind === 'windDown') return;
  throw new SlipwayError(
    'Failed',
    `A master of cluster ${cluster.name} has meanwhile joined at ${cluster.record.reachedVersion}, from an earlier run, and masters cannot go back a minor. Run upgrade to finish that hop.`,
  );
}

async function behindHealthGates(cluster: HeldCluster, next: Plan): Promise<Plan> {
  let allowed = next;
  for (const pool of new Set(next.steps.filter(({ gated }) => gated).map((step) => step.pool))) {
    const { healthGates, readyTimeout } = rolloutOf(cluster.record, pool);
    const verdict = (await cluster.flavor.healthGates?.(cluster, healthGates)) ?? 'open';
    if (verdict === 'open') continue;
    allowed = {
      ...allowed,
      steps: allowed.steps.filter(
        (step) => step.action !== 'provision' && (!step.gated || step.pool !== pool),
      ),
      ...(!allowed.obstacle && { obstacle: verdict, patienceMs: cluster.milliseconds(readyTimeout) }),
    };
  }
  return allowed;
}

export async function doChores(cluster: HeldCluster, chores: Chores): Promise<void> {
  await cluster.flavor.doChores?.(cluster, chores);
}
