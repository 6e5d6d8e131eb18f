import {
  ApplicationFailure,
  CancellationScope,
  getExternalWorkflowHandle,
  workflowInfo,
} from '@temporalio/workflow';
import type { Grant, Haste, LeasedActivities } from '../activities';
import type { Lease } from '../model/lease';
import type { NodeRef } from '../model/node';
import type { NodeStep } from '../model/progress';
import type { Removal, RemovalCause } from '../model/removal';
import { leasedActivities } from './activity-proxies';
import { reportSignal } from './definitions';

// A node workflow that meets an obstacle fails with it. The operation shows that as blocked, looks at
// the cluster again, and starts whichever of them is then needed. Those that delete resolve to what they left.

export interface NodeInput {
  lease: Lease;
  grant: Grant;
  node: NodeRef;
  haste: Haste;
  /** Why it is to go, if it is. */
  cause?: RemovalCause;
  /** Another node is to take this one's place. */
  vacates: boolean;
}

/** Makes a node's VM and readies its host, ahead of its turn to join. */
export async function prepareNode({ lease, grant, node }: NodeInput): Promise<void> {
  await activitiesFor(node, grant).provisionAhead(lease, node);
}

export async function createNode({ lease, grant, node }: NodeInput): Promise<void> {
  const { provisionNode, joinNode } = activitiesFor(node, grant);
  await provisionNode(lease, node);
  await announce(node, 'join');
  // A change to etcd's membership is carried through.
  await CancellationScope.nonCancellable(() => joinNode(lease, node));
}

export async function validateNode({ lease, grant, node, haste }: NodeInput): Promise<void> {
  await activitiesFor(node, grant).awaitValidNode(lease, node, haste);
}

export async function deleteNode(input: NodeInput): Promise<string[]> {
  const { lease, grant, haste, vacates } = input;
  const node = removalOf(input);
  const { drainNode, leaveCluster, deleteMachine, forgetNode } = activitiesFor(node, grant);
  const drained = await drainNode(lease, node, haste, vacates);
  await announce(node, 'leave');
  // From here on there is no way back.
  return CancellationScope.nonCancellable(async () => {
    await leaveCluster(lease, node);
    await announce(node, 'destroy');
    const left = await deleteMachine(lease, node, drained.keepsDisk);
    // After the route, because the next Node may be given this one's pod range.
    await forgetNode(lease, node);
    return [...drained.left, ...left];
  });
}

/** Puts a node back into service whose drain is no longer wanted. */
export async function reinstateNode({ lease, grant, node }: NodeInput): Promise<void> {
  await activitiesFor(node, grant).uncordonNode(lease, node);
}

/** Deletes a node of a cluster that is itself being deleted. */
export function discardNode(input: NodeInput): Promise<string[]> {
  return activitiesFor(input.node, input.grant).deleteMachine(input.lease, removalOf(input));
}

export function stopNode({ lease, grant, node }: NodeInput): Promise<void> {
  return activitiesFor(node, grant).stopMachine(lease, node);
}

export function startNode({ lease, grant, node }: NodeInput): Promise<void> {
  return activitiesFor(node, grant).startMachine(lease, node);
}

export function renewNode({ lease, grant, node }: NodeInput): Promise<void> {
  return activitiesFor(node, grant).renewMachine(lease, node);
}

function removalOf({ lease, node, cause }: NodeInput): Removal {
  if (cause) return { ...node, cause };
  throw ApplicationFailure.nonRetryable(
    `Node ${node.name} of cluster ${lease.cluster} is not removed without a cause.`,
    'Failed',
  );
}

/** The UI's timeline labels each with the node's name. */
function activitiesFor({ name }: NodeRef, grant: Grant): LeasedActivities {
  return leasedActivities(grant, () => name);
}

async function announce({ name }: NodeRef, step: NodeStep): Promise<void> {
  const { parent } = workflowInfo();
  if (parent) await getExternalWorkflowHandle(parent.workflowId).signal(reportSignal, { node: name, step });
}
