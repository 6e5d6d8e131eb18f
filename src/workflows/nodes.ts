import { CancellationScope, getExternalWorkflowHandle, workflowInfo } from '@temporalio/workflow';
import type { Grant, Haste } from '../activities';
import type { NodeRef } from '../model/node';
import type { NodeStep } from '../model/progress';
import type { Lease } from '../model/record';
import { leasedActivities } from './activity-proxies';
import { reportSignal } from './definitions';

// A node workflow that meets an obstacle fails with it. The operation shows that as blocked, looks at
// the cluster again, and starts whichever of them is then needed. Those that delete resolve to what they left.

export interface NodeInput {
  lease: Lease;
  grant: Grant;
  node: NodeRef;
  haste: Haste;
}

export async function createNode({ lease, grant, node }: NodeInput): Promise<void> {
  const { provisionNode, joinNode } = leasedActivities(grant);
  await provisionNode(lease, node);
  await announce(node, 'join');
  // A change to etcd's membership is carried through.
  await CancellationScope.nonCancellable(() => joinNode(lease, node));
}

export async function validateNode({ lease, grant, node, haste }: NodeInput): Promise<void> {
  await leasedActivities(grant).awaitValidNode(lease, node, haste);
}

export async function deleteNode({ lease, grant, node, haste }: NodeInput): Promise<string[]> {
  const { drainNode, leaveCluster, deleteMachine, forgetNode } = leasedActivities(grant);
  await drainNode(lease, node, haste);
  await announce(node, 'leave');
  // From here on there is no way back.
  return CancellationScope.nonCancellable(async () => {
    await leaveCluster(lease, node);
    await announce(node, 'destroy');
    const left = await deleteMachine(lease, node);
    // After the route, because the next Node may be given this one's pod range.
    await forgetNode(lease, node);
    return left;
  });
}

/** Puts a node back into service whose drain is no longer wanted. */
export async function restoreNode({ lease, grant, node }: NodeInput): Promise<void> {
  await leasedActivities(grant).uncordonNode(lease, node);
}

/** Deletes a node of a cluster that is itself being deleted. */
export function discardNode({ lease, grant, node }: NodeInput): Promise<string[]> {
  return leasedActivities(grant).deleteMachine(lease, node);
}

async function announce({ name }: NodeRef, step: NodeStep): Promise<void> {
  const { parent } = workflowInfo();
  if (parent) await getExternalWorkflowHandle(parent.workflowId).signal(reportSignal, { node: name, step });
}
