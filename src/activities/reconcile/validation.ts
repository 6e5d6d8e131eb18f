import type { NodeRef } from '../../model/cluster/node';
import { rolloutPolicyOf } from '../../model/cluster/record';
import { switchedOff } from '../../model/cluster/removal';
import { Blocked } from '../../model/common/errors';
import { roleOf } from '../../model/common/names';
import { closed } from '../../model/common/obstacle';
import type { Obstacle } from '../../model/common/obstacle';
import type { StepOptions } from '../../model/operation/terms';
import { authorizeKeysOn } from './authorized-keys';
import type { HeldCluster } from './cluster';
import { waitForNode } from './node-wait';
import { openNode } from './nodes';

// A new node is valid once it has been healthy for its pool's soak. The soak itself is a timer in the node's workflow.

/** A soaking node is also polled, so that a watch that died silently cannot hide a failure. */
const POLLS_PER_SOAK_CHECK = 2;
/** One watch lasts this long at most, so that no soak outlasts an activity's timeout or its attempts. */
const LONGEST_WATCH_MS = 3_600_000;

/**
 * Waits until a node is healthy, and resolves to how long it must now stay so. If that is 0, the node has been accepted.
 * `relapse` is what ended its last soak.
 */
export async function awaitHealthyNode(
  cluster: HeldCluster,
  node: NodeRef,
  { forced, skipSoak, waitedMs }: StepOptions,
  relapse: Obstacle | null,
): Promise<number> {
  const { hooks, machine } = await openNode(cluster, node);
  const policy = rolloutPolicyOf(cluster.record, node.pool);
  // The node may have been built with a key that a guest has removed since, before any list showed it the node.
  if (cluster.record.requested?.settings.ssh && !machine.login && machine.vm === 'running')
    await authorizeKeysOn(cluster, machine);
  const mayBeForced = roleOf(node.pool) === 'agent' || !cluster.record.profile.quorum;
  const deadline = Date.now() + cluster.milliseconds(policy.readyTimeout) - waitedMs;

  /**
   * `force` can override a validation only after it has timed out. A new master must not keep etcd at an even number
   * of voters while it waits for a person.
   * @see https://etcd.io/docs/v3.6/faq/
   */
  const timedOut = async ({ reason, remedy }: Obstacle): Promise<Blocked> => {
    if (!(await hooks.stepDown?.(cluster, machine)))
      return new Blocked(closed(reason, remedy, { forcible: mayBeForced }));
    const next = `${remedy} It has left etcd. slipway resume ${cluster.name} replaces it now.`;
    return new Blocked({ ...closed(reason, next), backsOff: true });
  };

  let soakMs = 0;
  if (!(forced && mayBeForced)) {
    if (relapse && Date.now() >= deadline) throw await timedOut(relapse);
    await waitForNode(cluster, machine, Infinity, async () => {
      const verdict = (await hooks.validate?.(cluster, machine)) ?? 'open';
      if (verdict === 'open') return verdict;
      if (Date.now() >= deadline) throw await timedOut(verdict);
      return { ...verdict, forcible: false, recheckAt: Math.min(deadline, verdict.recheckAt ?? deadline) };
    });
    const admissionMs = (await hooks.admissionMs?.(cluster, machine)) ?? 0;
    soakMs = Math.ceil(Math.max(admissionMs, forced || skipSoak ? 0 : cluster.milliseconds(policy.soak)));
  }
  if (soakMs === 0) await hooks.accept?.(cluster, machine);
  return soakMs;
}

/** Resolves to what is wrong as soon as a soaking node is unhealthy, or to undefined after an hour. */
export async function watchSoakingNode(
  cluster: HeldCluster,
  node: NodeRef,
  soakMs: number,
): Promise<Obstacle | undefined> {
  const { hooks, machine } = await openNode(cluster, node);
  const { soak } = rolloutPolicyOf(cluster.record, node.pool);
  const soaking =
    soakMs === Math.ceil(cluster.milliseconds(soak))
      ? closed(`Node ${node.name} must stay healthy for ${soak}.`, 'Wait, or send force.', { forcible: true })
      : closed(`Node ${node.name} must pass its balancers' probe.`, 'Wait.');
  const endsAt = Date.now() + LONGEST_WATCH_MS;
  let relapse: Obstacle | undefined;
  await waitForNode(cluster, machine, Infinity, async () => {
    const verdict = (await hooks.validate?.(cluster, machine)) ?? 'open';
    if (verdict !== 'open') relapse = verdict;
    if (relapse || Date.now() >= endsAt) return 'open';
    return { ...soaking, recheckAt: Date.now() + POLLS_PER_SOAK_CHECK * cluster.services.intervals.pollMs };
  });
  return relapse;
}

/** Accepts a node at the end of its soak, or resolves to what is wrong with it now. */
export async function acceptNode(cluster: HeldCluster, node: NodeRef): Promise<Obstacle | undefined> {
  const { hooks, machine } = await openNode(cluster, node);
  if (machine.vm !== 'running') throw switchedOff(node);
  const verdict = (await hooks.validate?.(cluster, machine)) ?? 'open';
  if (verdict !== 'open') return verdict;
  await hooks.accept?.(cluster, machine);
  return undefined;
}

export const validationSteps = { awaitHealthyNode, watchSoakingNode, acceptNode };
