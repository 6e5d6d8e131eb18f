import { isDeepStrictEqual } from 'node:util';
import { excludingNodes, toSwitchOff, whyRepairStops } from '../../model/changes/repair';
import { openRequests } from '../../model/cluster/desired-state';
import { poolRecord } from '../../model/cluster/record';
import type { Answer, PoolRequest } from '../../model/cluster/requested';
import { Blocked, messageOf } from '../../model/common/errors';
import { closed } from '../../model/common/obstacle';
import { RECONCILE_ALL } from '../../model/planner/intent';
import { goalOf } from '../../model/planner/goal';
import { planRequest, isReached } from '../../model/planner/requests';
import type { Situation } from '../../model/planner/requests';
import { stepFor } from '../../model/planner/steps';
import { withinWindows } from '../../model/planner/traits';
import type { Plan, PoolGoal, Step } from '../../model/planner/types';
import { withOfferedImage } from '../../model/preflight/clamp';
import { poolNamed } from '../../model/spec/cluster-spec';
import { imageOf, isSameImage } from '../../model/spec/provider-section';
import { withoutSecrets } from '../runtime/redact';
import { templateId } from '../runtime/template-id';
import type { HeldCluster } from './cluster';
import { behindGates } from './gates';
import { dataOnUnhealthy } from './observe';

/** How long the planner's obstacle may last before it is the asker's block. A node can be unready for a moment. */
const PATIENCE = '2m';

/** Plans one request for the lease's holder, and writes to the record how it stands. */
export async function planAndAnswer(
  cluster: HeldCluster,
  pool: string,
  request: PoolRequest,
  { observation, work }: Omit<Situation, 'goal'>,
): Promise<Pick<Plan, 'steps' | 'displaced' | 'requests'>> {
  const { record, services } = cluster;
  const answer = (given?: Answer): Promise<void> => answerIfNew(cluster, pool, request, given);
  const data = request.isAutomatic || request.repair ? await dataOnUnhealthy(cluster, observation) : [];
  const held = data.map(({ node }) => node);
  const seen = excludingNodes(
    request.isAutomatic ? held : [],
    goalOf(record, RECONCILE_ALL, templateId),
    observation,
  );
  const goal = seen.goal.pools.find(({ name }) => name === pool) as PoolGoal;
  const isBusy = work.running.some((step) => step.pool === pool && step.serves);

  const repairable = observation.nodes.filter(({ name }) => !observation.unreachable && !held.includes(name));
  const overdue = toSwitchOff(repairable, request.repair ?? [], work);
  const whyNot = request.repair && whyRepairStops(record, pool, observation, data, overdue);
  const unhealthy = whyNot ? [] : overdue;
  const planned: Plan =
    unhealthy.length > 0
      ? { steps: unhealthy.map((node) => stepFor('stop', node)) }
      : planRequest(goal, request, seen.observation, work);
  // A repair does not block, because the obstacle may be another unhealthy node, which only a later one would take.
  const isStuck = !isBusy && !planned.isTransient && !observation.unreachable;
  const reason = whyNot ?? (isStuck ? planned.obstacle?.reason : undefined);
  if (reason && request.repair && !request.count) {
    await answer({ state: 'refused', reason });
    return { steps: [] };
  }

  const closedWindow = request.isAutomatic ? undefined : cluster.closedWindow({ withFreezes: false });
  const inWindow = withinWindows(planned, observation.nodes, closedWindow);
  const next = await behindGates(cluster, inWindow, observation.nodes, { ...work, gatesForced: false });
  const serves = request.by === record.holder?.workflowId ? 'holder' : 'guest';
  const steps = next.steps.map((step): Step => ({
    ...step,
    serves,
    forCount: poolNamed(record.spec, pool).count,
  }));
  if (steps.some(({ action, node }) => action === 'create' && !node)) await leaveRetiredImage(cluster, pool);

  const wait = next.obstacle ?? next.closedWindow?.obstacle;
  if (!wait && (steps.length > 0 || isBusy)) {
    await answer();
    return { steps, displaced: next.displaced, requests: {} };
  }
  if (!wait && isReached(goal, request, seen.observation)) {
    // A rollout of the pool may still need the metadata that it has preserved, and drops that itself.
    if (planned.nodeUpdates && !Object.hasOwn(record.rollouts ?? {}, pool))
      await cluster.flavor.updateNodes?.(cluster, planned.nodeUpdates);
    await answer({ state: 'done' });
    return { steps: [] };
  }
  const { pollMs, retryMs } = services.intervals;
  const blocksAt = blockingTime(request, cluster, next.blockAfterMs);
  const obstacle = wait ?? closed(`The ${record.holder?.type} is working on pool ${pool}.`, 'Wait.');
  await answer({
    state: 'waiting',
    obstacle: { ...obstacle, forcible: false },
    ...(next.obstacle && { blocksAt }),
  });
  const recheckInMs =
    next.closedWindow?.recheckInMs ?? (next.obstacle && Date.now() < blocksAt ? pollMs : retryMs);
  return { steps, displaced: next.displaced, requests: { recheckInMs } };
}

/** Tells those who wait that no plan could be made. The holder's progress may show another stage altogether. */
export async function answerWithFailure(cluster: HeldCluster, error: unknown): Promise<void> {
  const obstacle =
    error instanceof Blocked
      ? { ...error.obstacle, forcible: false }
      : closed(withoutSecrets(messageOf(error)), 'Fix that. It is tried again.');
  await Promise.allSettled(
    [...openRequests(cluster.record)].map(([pool, request]) =>
      answerIfNew(cluster, pool, request, {
        state: 'waiting',
        obstacle,
        blocksAt: blockingTime(request, cluster),
      }),
    ),
  );
}

async function answerIfNew(
  { services, lease }: HeldCluster,
  pool: string,
  request: PoolRequest,
  answer?: Answer,
): Promise<void> {
  if (!isDeepStrictEqual(answer, request.answer))
    await services.records.answer({ lease, pool, request, answer: answer ?? null });
}

function blockingTime(
  { answer }: PoolRequest,
  cluster: HeldCluster,
  afterMs = cluster.milliseconds(PATIENCE),
): number {
  return (answer?.state === 'waiting' ? answer.blocksAt : undefined) ?? Date.now() + afterMs;
}

/** The provider retires images. A rollout that is under way has chosen its own, and must keep them. */
async function leaveRetiredImage(cluster: HeldCluster, pool: string): Promise<void> {
  const { record, provider } = cluster;
  if (record.upgrade && !record.upgrade.cancelled) return;
  const present = poolRecord(record, pool);
  if (!isSameImage(present.template.image, imageOf(record.spec))) return;
  const template = withOfferedImage(present.template, await provider.imageVersions().catch(() => []));
  await cluster.learn({ pools: { ...record.pools, [pool]: { ...present, template } } });
}
