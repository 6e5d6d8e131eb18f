import { Blocked } from '../model/errors';
import { closed } from '../model/gate';
import type { Obstacle } from '../model/gate';
import { PROBE_INTERVAL_SECONDS } from '../model/network/api-endpoint';
import { roleOf } from '../model/names';
import type { Machine, NodeRef } from '../model/node';
import { nodeGraph } from '../model/node-graph';
import { rolloutOf } from '../model/record';
import { readMachine } from './azure/machines';
import { deallocateVm, startVm } from './azure/power';
import { provisionMachine, switchedOff } from './azure/provision';
import type { HeldCluster } from './cluster';
import { hooksFor } from './flavors';
import type { NodeHooks } from './flavors/flavor';
import { untilOpen } from './wait';
import type { TimedVerdict } from './wait';

const POLLS_PER_POWER_CHECK = 6;
/** A watch that has died unnoticed must not let a node soak unseen. */
const POLLS_PER_SOAK_CHECK = 2;

/** What an operator's `force`, or a state that must be crossed at once, changes about a step. */
export interface Haste {
  forced: boolean;
  skipSoak: boolean;
  /** How long ago the step began, if it was interrupted. */
  waitedMs: number;
}

async function open(cluster: HeldCluster, node: NodeRef): Promise<{ hooks: NodeHooks; machine: Machine }> {
  return { hooks: hooksFor(cluster, node), machine: await readMachine(cluster.resources, node) };
}

/** Ends early if the VM is switched off meanwhile, which is how an operator gives up on a node. */
async function waitFor(
  cluster: HeldCluster,
  node: Machine,
  timeoutMs: number,
  check: () => Promise<TimedVerdict>,
): Promise<void> {
  const { pollMs } = cluster.services.intervals;
  let seenRunningAt = Date.now();
  const checkWhileRunning = async (): Promise<TimedVerdict> => {
    if (Date.now() - seenRunningAt >= POLLS_PER_POWER_CHECK * pollMs) {
      if ((await readMachine(cluster.resources, node)).vm !== 'running') throw switchedOff(node);
      seenRunningAt = Date.now();
    }
    return check();
  };
  const onWaiting = (obstacle: Obstacle): Promise<void> => cluster.report(node.name, obstacle);
  // Part of a master's health is its etcd and its API server, of which no watch tells.
  const news =
    roleOf(node.pool) === 'agent' ? await hooksFor(cluster, node).watch?.(cluster, node) : undefined;
  await untilOpen(checkWhileRunning, { pollMs, timeoutMs, onWaiting, news }).finally(() => news?.close());
}

function provision(cluster: HeldCluster, node: NodeRef): Promise<Machine> {
  const hooks = hooksFor(cluster, node);
  return provisionMachine(cluster.resources, node, cluster.authorizedKeys, async (machine) =>
    hooks.prepare?.(cluster, machine),
  );
}

export async function provisionAhead(cluster: HeldCluster, node: NodeRef): Promise<void> {
  await provision(cluster.lookingAhead(), node);
}

export async function provisionNode(cluster: HeldCluster, node: NodeRef): Promise<void> {
  const machine = await provision(cluster, node);
  await hooksFor(cluster, node).configure?.(cluster, machine);
}

export async function joinNode(cluster: HeldCluster, node: NodeRef): Promise<void> {
  const { hooks, machine } = await open(cluster, node);
  await hooks.join?.(cluster, machine);
}

/** Waits until a node is healthy and has stayed so for its pool's soak. */
export async function awaitValidNode(
  cluster: HeldCluster,
  node: NodeRef,
  { forced, skipSoak }: Haste,
): Promise<void> {
  const { hooks, machine } = await open(cluster, node);
  const role = roleOf(node.pool);
  const rollout = rolloutOf(cluster.record, node.pool);
  const mayBeForced = role === 'agent' || !cluster.record.profile.quorum;
  // The balancers send a master nothing before its first probe, and an old master may be next to go.
  const admissionMs =
    role === 'master' && cluster.record.spec.kubernetes
      ? cluster.milliseconds(`${PROBE_INTERVAL_SECONDS + 1}s`)
      : 0;
  const soakMs = Math.max(admissionMs, forced || skipSoak ? 0 : cluster.milliseconds(rollout.soak));
  const deadline = Date.now() + cluster.milliseconds(rollout.readyTimeout);
  let healthySince: number | undefined;

  const check = async (): Promise<TimedVerdict> => {
    const verdict = (await hooks.validate?.(cluster, machine)) ?? 'open';
    if (verdict !== 'open') {
      healthySince = undefined;
      // Force overrides a validation that has failed, not one that has only just begun.
      const obstacle = { ...verdict, forcible: mayBeForced && Date.now() >= deadline };
      if (Date.now() >= deadline) throw new Blocked(obstacle);
      return { ...obstacle, recheckAt: deadline };
    }
    healthySince ??= Date.now();
    if (Date.now() - healthySince >= soakMs) return 'open';
    const soaking =
      soakMs > admissionMs
        ? closed(`Node ${node.name} must stay healthy for ${rollout.soak}.`, 'Wait, or send force.', {
            forcible: true,
          })
        : closed(`Master ${node.name} must pass its balancers' probe.`, 'Wait.');
    const nextLook = Date.now() + POLLS_PER_SOAK_CHECK * cluster.services.intervals.pollMs;
    return { ...soaking, recheckAt: Math.min(healthySince + soakMs, nextLook) };
  };
  if (!(forced && mayBeForced)) await waitFor(cluster, machine, Infinity, check);
  await hooks.accept?.(cluster, machine);
}

/** Resolves to the volumes that it has given up waiting for, as an entry of `left`. */
export async function drainNode(
  cluster: HeldCluster,
  node: NodeRef,
  { forced, waitedMs }: Haste,
  vacates: boolean,
): Promise<string[]> {
  const { hooks, machine } = await open(cluster, node);
  if (vacates) await hooks.bequeath?.(cluster, machine);
  await hooks.retire?.(cluster, machine);
  // Nothing runs on a VM that Azure says is off, and nothing there could confirm an eviction.
  if (machine.vm !== 'running') return [];
  const { drainTimeout, volumeTimeout } = rolloutOf(cluster.record, node.pool);
  await waitFor(
    cluster,
    machine,
    cluster.milliseconds(drainTimeout) - waitedMs,
    async () => (await hooks.drain?.(cluster, machine, forced)) ?? 'open',
  );

  const deadline = Date.now() + (forced ? 0 : cluster.milliseconds(volumeTimeout));
  const left: string[] = [];
  await waitFor(cluster, machine, Infinity, async () => {
    const verdict = (await hooks.detach?.(cluster, machine)) ?? 'open';
    if (verdict === 'open') return verdict;
    if (Date.now() < deadline) return { ...verdict, recheckAt: deadline };
    left.push(`a volume that did not detach in time, and whose disk is kept: ${verdict.reason}`);
    return 'open';
  });
  return left;
}

export async function uncordonNode(cluster: HeldCluster, node: NodeRef): Promise<void> {
  const { hooks, machine } = await open(cluster, node);
  await hooks.reinstate?.(cluster, machine);
}

export async function leaveCluster(cluster: HeldCluster, node: NodeRef): Promise<void> {
  const { hooks, machine } = await open(cluster, node);
  await hooks.leave?.(cluster, machine);
}

export async function deleteMachine(cluster: HeldCluster, node: NodeRef): Promise<string[]> {
  return cluster.resources.delete(nodeGraph(cluster.record, node));
}

export async function forgetNode(cluster: HeldCluster, node: NodeRef): Promise<void> {
  await hooksFor(cluster, node).forget?.(cluster, { ...node, vm: 'absent' });
}

export function stopMachine({ resources }: HeldCluster, { name }: NodeRef): Promise<void> {
  return deallocateVm(resources, name);
}

export async function renewMachine(cluster: HeldCluster, node: NodeRef): Promise<void> {
  const { hooks, machine } = await open(cluster, node);
  if (machine.vm === 'running') await hooks.renew?.(cluster, machine);
}

export function startMachine({ resources }: HeldCluster, { name }: NodeRef): Promise<void> {
  return startVm(resources, name);
}
