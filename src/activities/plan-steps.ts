import pLimit from 'p-limit';
import { SlipwayError } from '../model/errors';
import { MASTER_POOL, poolOf } from '../model/names';
import type { NodeRef, Observation } from '../model/node';
import { TAGS } from '../model/ownership';
import { NO_WORK, plan } from '../model/planner';
import { planBorrowed } from '../model/planner/borrowed';
import { planFounding } from '../model/planner/founding';
import { goalOf } from '../model/planner/goal';
import { isAzureOnly } from '../model/planner/in-azure';
import { isOnlyUrgent } from '../model/planner/types';
import type { Chores, Intent, Plan, Work } from '../model/planner/types';
import { rolloutOf } from '../model/record';
import { assertRepairGoesOn, passingOver, stoodDown, whyDataHolds } from '../model/repair';
import { straysOf } from '../model/strays';
import { mastersCaughtUp } from '../model/upgrade/amendments';
import { withinWindows } from '../model/windows';
import { pinHostKey, retag } from './azure/provision';
import type { HeldCluster } from './cluster';
import { CONCURRENT_HOSTS } from './hosts/hosts';
import { observe, observeAndNote, observeAzure } from './observe';
import { dataOnUnhealthy } from './repair';
import { templateId } from './template-id';

// A plan lists every node. So a large cluster plans less often, or its lists would use up Azure's limits.
const PLANS_AT_WILL = 100;
const NODES_PER_POLL = 400;

/** Kubernetes takes up to 50 s to miss a kubelet. */
const NODE_GRACE = '2m';

/** Observing and planning share an activity, so that history holds a few steps and never the node list. */
export async function planSteps(
  cluster: HeldCluster,
  intent: Intent,
  work: Work,
  suspects: NodeRef[],
): Promise<Plan> {
  await cluster.assertMayChange();
  const planned = await nextSteps(cluster, intent, work, suspects);
  const next = isOnlyUrgent(intent) ? { steps: planned.steps.filter(({ urgent }) => urgent) } : planned;
  // A copy of the record from before this would give out the same names again.
  if (next.steps.length > 0 && intent.kind !== 'visit')
    await cluster.learn({ changedNodesIn: cluster.lease.epoch });
  return next;
}

async function nextSteps(
  cluster: HeldCluster,
  intent: Intent,
  work: Work,
  suspects: NodeRef[],
): Promise<Plan> {
  const look = (): Promise<Observation> =>
    (isAzureOnly(intent) ? observeAzure : observeAndNote)(cluster, suspects, work);
  let observation = await look();
  if (await pinLostHostKeys(cluster, observation)) observation = await look();
  if (await tagLostVersions(cluster, observation)) observation = await look();
  if (cluster.record.lender)
    return planBorrowed(cluster.record, goalOf(cluster.record, intent, templateId), observation, work);
  if (!isAzureOnly(intent)) await keepUpWithMasters(cluster, intent);
  const goal = goalOf(cluster.record, intent, templateId);
  const { foundingSince, isRepair } = intent.kind === 'converge' ? intent : {};
  if (foundingSince) return planFounding(foundingSince, goal, observation, work);
  const held = isRepair ? await dataOnUnhealthy(cluster, observation) : [];
  const seen = passingOver(
    held.map(({ node }) => node),
    goal,
    observation,
  );
  const closure =
    work.ignoresWindows || cluster.record.holder?.type === 'restore' ? undefined : cluster.windowClosure();
  const next = withinWindows(plan(seen.goal, seen.observation, work), observation.nodes, closure);
  if (next.isPassing) next.patienceMs = cluster.milliseconds(NODE_GRACE);
  if (isRepair) {
    const heldMasters = held.filter(({ node }) => poolOf(cluster.name, node) === MASTER_POOL);
    if (heldMasters.length > 0)
      throw stoodDown(cluster.record, whyDataHolds(cluster.record, heldMasters).join(' '));
    assertRepairGoesOn(cluster.record, observation, next.isPassing ? undefined : next.obstacle?.reason, work);
  }
  const { length } = observation.nodes;
  const restMs = length > PLANS_AT_WILL ? (cluster.services.intervals.pollMs * length) / NODES_PER_POLL : 0;
  return { ...(work.gatesForced ? next : await behindHealthGates(cluster, next)), restMs };
}

/** Slipway tags every VM with its template as it makes it, so these have had their tags put back by hand. */
async function pinLostHostKeys({ resources, record }: HeldCluster, { nodes }: Observation): Promise<boolean> {
  if (record.lifecycle !== 'created' || record.stopped) return false;
  const lacking = nodes.filter(({ vm, hostKey, templateId }) => vm === 'running' && !hostKey && !templateId);
  const limit = pLimit(CONCURRENT_HOSTS);
  await Promise.all(lacking.map(({ name }) => limit(pinHostKey, resources, name)));
  return lacking.length > 0;
}

async function tagLostVersions({ resources }: HeldCluster, { nodes }: Observation): Promise<boolean> {
  const lacking = nodes.filter(
    ({ vm, version, kubeletVersion }) => vm === 'running' && !version && kubeletVersion,
  );
  const limit = pLimit(CONCURRENT_HOSTS);
  await Promise.all(
    lacking.map(({ name, kubeletVersion }) =>
      limit(retag, resources, name, TAGS.version, () => kubeletVersion),
    ),
  );
  return lacking.length > 0;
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

export async function listStrays(
  cluster: HeldCluster,
  touched: NodeRef[],
  fresh: string[],
): Promise<string[]> {
  const observation = await observe(cluster, touched, { ...NO_WORK, fresh });
  return straysOf(
    cluster.record,
    observation,
    touched.map(({ name }) => name),
  );
}

export async function doChores(cluster: HeldCluster, chores: Chores): Promise<void> {
  await cluster.flavor.doChores?.(cluster, chores);
}
