import type { Machine } from '../../model/cluster/node';
import { rolloutPolicyOf } from '../../model/cluster/record';
import { causeHolds, diskContents, mayHoldUnsavedData } from '../../model/cluster/removal';
import type { Removal } from '../../model/cluster/removal';
import { Blocked, someOf } from '../../model/common/errors';
import { MASTER_POOL, roleOf } from '../../model/common/names';
import { isLossAccepted, localDataObstacle } from '../../model/kubernetes/local-data';
import type { LocalData } from '../../model/kubernetes/local-data';
import type { StepOptions } from '../../model/operation/terms';
import type { NodeHooks } from '../flavors/flavor';
import { assertOpen } from '../runtime/wait';
import type { HeldCluster } from './cluster';
import { empty, unlessBlocked } from './drain';

// The steps that remove a node, in order. Each first checks that the cause of the removal still holds.

export interface Drained {
  left: string[];
  /** The disk holds data whose loss nobody has accepted. */
  keepsDisk: boolean;
}

async function open(cluster: HeldCluster, node: Removal): Promise<{ hooks: NodeHooks; machine: Machine }> {
  const machine = await cluster.provider.readMachine(node);
  assertOpen(causeHolds(cluster.record, machine, node.cause));
  return { hooks: cluster.hooksFor(node), machine };
}

export async function drainNode(
  held: HeldCluster,
  node: Removal,
  options: StepOptions,
  vacates: boolean,
): Promise<Drained> {
  const cluster = options.isForGuest ? held.withoutOverrides() : held;
  const { record, flavor, provider } = cluster;
  // An old master that has come back during a restore is no part of the cluster, so no drain could empty it.
  if (node.cause === 'restored' && node.pool === MASTER_POOL) {
    const { vm, epoch } = await provider.readMachine(node);
    if (vm === 'running' && epoch < (record.restore?.since ?? 0)) await provider.power.stop(node.name);
  }
  const { hooks, machine } = await open(cluster, node);
  const isAccepted = isLossAccepted(
    node.name,
    rolloutPolicyOf(record, node.pool),
    options.acceptsLoss ? [node.name] : [],
  );
  const isUnknown = mayHoldUnsavedData(record, node);
  const isRunning = machine.vm === 'running';
  const checkData = async (): Promise<LocalData[]> => {
    const data =
      roleOf(node.pool) === 'gateway' ? [] : ((await flavor.localData?.(cluster, [node.name])) ?? []);
    if (data.length > 0 && isRunning && !isAccepted && !isUnknown)
      throw new Blocked(localDataObstacle(cluster.name, data));
    return data;
  };

  try {
    // Check for local data twice: before the cordon, so that a blocked node stays in service, and after it, for a
    // pod that was scheduled in between.
    await checkData();
    if (vacates) await hooks.preserveMetadata?.(cluster, machine);
    await hooks.retire?.(cluster, machine);
    const data = await checkData();
    const keepsDisk = isUnknown || (data.length > 0 && !isAccepted);
    const orphans = data
      .filter(({ volume }) => volume.startsWith('PersistentVolume'))
      .map(({ volume }) => volume);
    const left =
      orphans.length > 0
        ? [
            `${someOf(orphans)}, whose node ${node.name} is gone. Its pod cannot start until that and its claim are replaced.`,
          ]
        : [];
    // No pod runs on a VM that the provider reports as off, and no kubelet there could confirm an eviction.
    if (!isRunning) return { left, keepsDisk };
    const attached = await empty(cluster, hooks, machine, options);
    if (attached)
      left.push(`a volume that did not detach in time, and whose disk is kept: ${attached.reason}`);
    return { left, keepsDisk };
  } catch (error) {
    if (error instanceof Blocked && isRunning) await hooks.stepDown?.(cluster, machine).catch(unlessBlocked);
    throw error;
  }
}

export async function leaveCluster(cluster: HeldCluster, node: Removal): Promise<void> {
  const { hooks, machine } = await open(cluster, node);
  await hooks.leave?.(cluster, machine);
}

export async function deleteMachine(
  cluster: HeldCluster,
  node: Removal,
  keepsDisk = false,
): Promise<string[]> {
  const { provider, record } = cluster;
  assertOpen(causeHolds(record, await provider.readMachine(node), node.cause));
  return provider.releaseMachine(node, {
    isKept: keepsDisk,
    withEtcd: mayHoldUnsavedData(record, node),
    contents: diskContents(record, node),
  });
}

export async function forgetNode(cluster: HeldCluster, node: Removal): Promise<void> {
  const { hooks, machine } = await open(cluster, node);
  if (machine.vm !== 'absent') throw new Error(`The VM of ${node.name} is still there.`);
  await hooks.forget?.(cluster, machine);
}

export const removalSteps = { drainNode, leaveCluster, deleteMachine, forgetNode };
