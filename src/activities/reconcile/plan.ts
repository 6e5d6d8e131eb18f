import compact from 'lodash/compact';
import min from 'lodash/min';
import partition from 'lodash/partition';
import pLimit from 'p-limit';
import { mastersCaughtUp } from '../../model/changes/upgrade/amendments';
import { openRequests, withoutOpenScaleIns } from '../../model/cluster/desired-state';
import type { NodeRef, Observation } from '../../model/cluster/node';
import type { PoolRequest } from '../../model/cluster/requested';
import { SlipwayError } from '../../model/common/errors';
import { straysOf } from '../../model/operation/strays';
import { NO_WORK, plan } from '../../model/planner';
import { planBootstrap } from '../../model/planner/bootstrap';
import { goalOf } from '../../model/planner/goal';
import { dependsOn, isOnlyUrgent } from '../../model/planner/intent';
import type { Intent } from '../../model/planner/intent';
import { isMachinesOnly } from '../../model/planner/machines-only';
import { merged, narrowedTo, overtakenIn } from '../../model/planner/requests';
import type { Situation } from '../../model/planner/requests';
import { withinWindows } from '../../model/planner/traits';
import type { NodeUpdates, Plan, Work } from '../../model/planner/types';
import type { SharedServices } from '../context/cluster';
import { CONCURRENT_HOSTS } from '../runtime/concurrency';
import { templateId } from '../runtime/template-id';
import type { HeldCluster } from './cluster';
import { behindGates, failingWorkload, workloadTimeout } from './gates';
import { catchUpAbsentees, observe, observeAndNote, observeMachines } from './observe';
import { answerWithFailure, planAndAnswer } from './requests';

// Each plan lists every node. Above this many nodes, plans are spaced out to stay within the provider's rate
// limits.
const MAX_NODES_WITHOUT_REST = 100;
const NODES_PER_POLL = 400;

/**
 * Kubernetes takes up to 50 s to notice that a kubelet has stopped reporting.
 * @see https://kubernetes.io/docs/reference/node/node-status/#condition
 */
const NODE_GRACE = '2m';

function listGraceMs({ provider, intervals }: SharedServices): number {
  return provider.listLagMs / intervals.timeScale + intervals.pollMs;
}

/** Observes and plans in one activity, so that the workflow's history holds a few steps and never the node list. */
export async function planSteps(
  cluster: HeldCluster,
  intent: Intent,
  work: Work,
  nodesToReread: NodeRef[],
): Promise<Plan> {
  const planned = await cluster
    .assertMayChange()
    .then(() => nextSteps(cluster, intent, work, nodesToReread))
    .catch(async (error: unknown) => {
      await answerWithFailure(cluster, error);
      throw error;
    });
  const next = isOnlyUrgent(intent) ? { steps: planned.steps.filter(({ urgent }) => urgent) } : planned;
  // Record that nodes are changing: an older copy of the record would give out the same node names again.
  if (next.steps.length > 0 && intent.kind !== 'visit')
    await cluster.learn({ changedNodesIn: cluster.lease.epoch });
  return next;
}

async function nextSteps(
  cluster: HeldCluster,
  intent: Intent,
  work: Work,
  nodesToReread: NodeRef[],
): Promise<Plan> {
  const look = (): Promise<Observation> =>
    (isMachinesOnly(intent) ? observeMachines : observeAndNote)(cluster, nodesToReread, work);
  let observation = await look();
  // A lone master or gateway takes the way to the cluster with it while it restarts. Its step has a limit of its own.
  if (observation.unreachable && work.running.some(({ action }) => action === 'update' || action === 'patch'))
    return { steps: [], waitingFor: observation.unreachable };
  if (await pinLostHostKeys(cluster, observation)) observation = await look();
  if (await tagLostVersions(cluster, observation)) observation = await look();
  await catchUpAbsentees(cluster, observation);
  const { bootstrapsSince, onlyRequests } = intent.kind === 'reconcile' ? intent : {};
  if (!isMachinesOnly(intent) && !onlyRequests) await keepUpWithMasters(cluster, intent);
  const record = work.isWindingDown ? withoutOpenScaleIns(cluster.record) : cluster.record;
  const goal = goalOf(record, intent, templateId);
  if (bootstrapsSince) return planBootstrap(bootstrapsSince, goal, observation, work);

  const follows = intent.kind === 'reconcile' && !intent.onlyUrgent && !work.isWindingDown;
  const requests = follows ? openRequests(cluster.record) : new Map<string, PoolRequest>();
  const own = narrowedTo(
    { goal, observation, work },
    (pool) => dependsOn(intent, pool) || !requests.has(pool),
  );
  let next: Plan = onlyRequests ? { steps: [] } : await ownSteps(cluster, own);
  for (const [pool, request] of requests) {
    const asked = await planAndAnswer(cluster, pool, request, { observation, work });
    const [inPool, others] = partition(next.steps, (step) => step.pool === pool);
    const rechecks = compact([next.requests?.recheckInMs, asked.requests?.recheckInMs]);
    next = {
      ...next,
      steps: [...others, ...(dependsOn(intent, pool) ? merged(inPool, asked.steps, work) : asked.steps)],
      displaced: next.displaced ?? asked.displaced,
      ...(asked.requests && { requests: { recheckInMs: min(rechecks) } }),
    };
  }
  const { length } = observation.nodes;
  const restMs =
    length > MAX_NODES_WITHOUT_REST ? (cluster.services.intervals.pollMs * length) / NODES_PER_POLL : 0;
  const overtaken = overtakenIn({ goal, observation, work });
  if (overtaken.length === 0) return { ...next, restMs };
  // The planner takes a running step for done, so its other steps in that pool are wrong until this one has stopped.
  const unsettled = work.running.filter(({ node }) => overtaken.includes(node)).map(({ pool }) => pool);
  return { ...next, steps: next.steps.filter(({ pool }) => !unsettled.includes(pool)), overtaken, restMs };
}

/** The steps towards the operation's own goal. */
async function ownSteps(cluster: HeldCluster, { goal, observation, work }: Situation): Promise<Plan> {
  const closedWindow =
    work.ignoresWindows || cluster.record.holder?.type === 'restore' ? undefined : cluster.closedWindow();
  const next = withinWindows(plan(goal, observation, work), observation.nodes, closedWindow);
  if (next.isTransient) next.blockAfterMs = cluster.milliseconds(NODE_GRACE);
  // The masters are found in the provider's lists, so they can seem unreachable for as long as those lag.
  else if (observation.unreachable && !observation.hangs) next.blockAfterMs = listGraceMs(cluster.services);
  // A drain or a validation that is blocked reaches no gate, although a failing workload may be why it is blocked.
  const isStuck = work.failingSince !== undefined || work.retrying.some(({ serves }) => !serves);
  if (isStuck && !observation.unreachable && !work.isWindingDown && cluster.record.holder?.isUnattended) {
    const obstacle = await failingWorkload(cluster, work.displaced ?? []);
    next.failing = obstacle && { obstacle, patienceMs: workloadTimeout(cluster).timeoutMs };
  }
  return behindGates(cluster, next, observation.nodes, work);
}

/**
 * Pins the host keys of VMs whose tags were lost and then restored by hand. Such a VM lacks the template tag,
 * which Slipway sets on every VM that it creates.
 */
async function pinLostHostKeys({ provider, record }: HeldCluster, { nodes }: Observation): Promise<boolean> {
  if (record.lifecycle !== 'created' || record.stopped) return false;
  const lacking = nodes.filter(({ vm, hostKey, templateId }) => vm === 'running' && !hostKey && !templateId);
  const limit = pLimit(CONCURRENT_HOSTS);
  await Promise.all(lacking.map(({ name }) => limit(() => provider.pinHostKey(name))));
  return lacking.length > 0;
}

async function tagLostVersions({ provider }: HeldCluster, { nodes }: Observation): Promise<boolean> {
  const lacking = nodes.filter(
    ({ vm, version, kubeletVersion }) => vm === 'running' && !version && kubeletVersion,
  );
  const limit = pLimit(CONCURRENT_HOSTS);
  await Promise.all(
    lacking.map(({ name, kubeletVersion }) =>
      limit(() => provider.annotate(name, 'version', () => kubeletVersion)),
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

export async function updateNodes(cluster: HeldCluster, nodeUpdates: NodeUpdates): Promise<void> {
  await cluster.flavor.updateNodes?.(cluster, nodeUpdates);
}

export const planningSteps = { planSteps, listStrays, updateNodes };
