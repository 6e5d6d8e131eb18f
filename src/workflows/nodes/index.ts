import {
  ActivityCancellationType,
  ApplicationFailure,
  CancellationScope,
  getExternalWorkflowHandle,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import type { LeasedActivities } from '../../activities';
import type { Lease } from '../../model/cluster/lease';
import type { NodeRef } from '../../model/cluster/node';
import type { Removal, RemovalCause } from '../../model/cluster/removal';
import type { Obstacle } from '../../model/common/obstacle';
import type { LeaseTerms, StepOptions } from '../../model/operation/terms';
import type { NodeStep } from '../../model/planner/traits';
import type { PatchOptions } from '../../model/planner/types';
import { leasedActivities } from '../runtime/activity-proxies';
import { reportSignal } from '../runtime/definitions';

// A node workflow fails when it meets an obstacle. The operation shows that as blocked, observes the cluster
// again, and starts whichever node workflow is needed next. Workflows that delete resolve to entries of `left`.

export interface NodeInput {
  lease: Lease;
  terms: LeaseTerms;
  node: NodeRef;
  options: StepOptions;
  /** Why the node is being removed, if it is. */
  cause?: RemovalCause;
  /** Whether another node will replace this one. */
  vacates: boolean;
  patch?: PatchOptions;
}

/** Creates a node's VM and prepares its host, ahead of its turn to join. */
export async function prepareNode({ lease, terms, node }: NodeInput): Promise<void> {
  await activitiesFor(node, terms).provisionAhead(lease, node);
}

export async function createNode({ lease, terms, node }: NodeInput): Promise<void> {
  const { provisionNode, joinNode } = activitiesFor(node, terms);
  await provisionNode(lease, node);
  await announce(node, 'join');
  // A join is not cancellable, because a change of etcd's membership must not stop halfway.
  await CancellationScope.nonCancellable(() => joinNode(lease, node));
}

/** A node that breaks more soaks than this is flapping, and their time then counts against its `readyTimeout`. */
const RELAPSES_FORGIVEN = 2;

export async function validateNode(input: NodeInput): Promise<void> {
  const { lease, terms, node, options } = input;
  const { awaitHealthyNode, acceptNode } = activitiesFor(node, terms);
  const began = Date.now();
  let soakedMs = 0;
  let relapse: Obstacle | undefined;
  for (let relapses = 0; ; relapses++) {
    const waitedMs = Date.now() - began - (relapses > RELAPSES_FORGIVEN ? 0 : soakedMs);
    const soakMs = await awaitHealthyNode(lease, node, { ...options, waitedMs }, relapse ?? null);
    if (soakMs === 0) return;
    const soakBegan = Date.now();
    relapse = (await soak(input, soakMs)) ?? (await acceptNode(lease, node));
    if (!relapse) return;
    soakedMs += Date.now() - soakBegan;
  }
}

/** Resolves to what was wrong, if the node did not stay healthy. The timer is Temporal's, so no restart resets it. */
async function soak({ lease, terms, node }: NodeInput, soakMs: number): Promise<Obstacle | undefined> {
  const { watchSoakingNode } = leasedActivities(terms, () => node.name, ActivityCancellationType.TRY_CANCEL);
  const watch = async (): Promise<Obstacle> => {
    for (;;) {
      const relapse = await watchSoakingNode(lease, node, soakMs);
      if (relapse) return relapse;
    }
  };
  const scope = new CancellationScope();
  try {
    return await scope.run(() =>
      Promise.race([
        sleep(soakMs, { summary: `Let ${node.name} soak` }).then(() => undefined),
        // The check at its end is enough for a soak that is over before the next poll.
        ...(soakMs > terms.intervals.pollMs ? [watch()] : []),
      ]),
    );
  } finally {
    scope.cancel();
  }
}

export async function deleteNode(input: NodeInput): Promise<string[]> {
  const { lease, terms, options, vacates } = input;
  const node = removalOf(input);
  const { drainNode, leaveCluster, deleteMachine, forgetNode } = activitiesFor(node, terms);
  const drained = await drainNode(lease, node, options, vacates);
  await announce(node, 'leave');
  // The remaining steps cannot be undone, so they are not cancellable.
  return CancellationScope.nonCancellable(async () => {
    await leaveCluster(lease, node);
    await announce(node, 'destroy');
    const left = await deleteMachine(lease, node, drained.keepsDisk);
    // Delete the Node only after its pod route, because the next Node may be given the same pod CIDR.
    await forgetNode(lease, node);
    return [...drained.left, ...left];
  });
}

/** Gives a node its pool's software where it is. The next steps validate and uncordon it. */
export async function updateNode({ lease, terms, node, options }: NodeInput): Promise<void> {
  const { downloadUpdate, drainInPlace, updateSoftware } = activitiesFor(node, terms);
  await downloadUpdate(lease, node);
  await announce(node, 'drain');
  await drainInPlace(lease, node, options);
  await announce(node, 'update');
  // kubeadm runs on whatever happens here, and a wind-down must not change the settings under it.
  await CancellationScope.nonCancellable(() => updateSoftware(lease, node));
}

/** Installs the newest packages of a node's system, and reboots it. The next steps validate and uncordon it. */
export async function patchNode({ lease, terms, node, options, patch }: NodeInput): Promise<void> {
  const { downloadPatches, drainInPlace, installPatches, rebootIfNeeded } = activitiesFor(node, terms);
  if (!patch || !(await downloadPatches(lease, node, patch))) return;
  await announce(node, 'drain');
  await drainInPlace(lease, node, options);
  await announce(node, 'patch');
  await installPatches(lease, node, patch);
  await announce(node, 'reboot');
  await rebootIfNeeded(lease, node, patch);
}

/** Returns a node to service when its drain is no longer needed. */
export async function reinstateNode({ lease, terms, node }: NodeInput): Promise<void> {
  await activitiesFor(node, terms).uncordonNode(lease, node);
}

/** Deletes a node of a cluster that is itself being deleted. */
export function discardNode(input: NodeInput): Promise<string[]> {
  return activitiesFor(input.node, input.terms).deleteMachine(input.lease, removalOf(input));
}

export function stopNode({ lease, terms, node }: NodeInput): Promise<void> {
  return activitiesFor(node, terms).stopMachine(lease, node);
}

export function startNode({ lease, terms, node }: NodeInput): Promise<void> {
  return activitiesFor(node, terms).startMachine(lease, node);
}

export function renewNode({ lease, terms, node }: NodeInput): Promise<void> {
  return activitiesFor(node, terms).renewMachine(lease, node);
}

function removalOf({ lease, node, cause }: NodeInput): Removal {
  if (cause) return { ...node, cause };
  throw ApplicationFailure.nonRetryable(
    `Node ${node.name} of cluster ${lease.cluster} is not removed without a cause.`,
    'Failed',
  );
}

/** Labels each activity with the node's name in the timeline of Temporal's UI. */
function activitiesFor({ name }: NodeRef, terms: LeaseTerms): LeasedActivities {
  return leasedActivities(terms, () => name);
}

async function announce({ name }: NodeRef, step: NodeStep): Promise<void> {
  const { parent } = workflowInfo();
  if (parent) await getExternalWorkflowHandle(parent.workflowId).signal(reportSignal, { node: name, step });
}
