import { setTimeout as sleep } from 'node:timers/promises';
import { vmOf } from '../../../model/providers/azure/node-graph';
import { subscriptionOf } from '../../../model/spec/provider-section';
import type { VmStates } from './clients';
import { listVms } from './long-lists';
import type { ResourceClient } from './resource-client';

// Poll less often with many VMs or many groups, so that polling uses a constant share of Azure's rate limits.
const VMS_PER_POLL = 150;
const GROUPS_PER_POLL = 10;
const LEAST_SHARE_OF_POLL = 0.4;

/**
 * Resolves once a VM has the given provisioning state or, if `state` is undefined, is gone. This is faster than
 * polling the VM's operation, where Azure asks for 30 s between polls in Microsoft's recordings
 * (docs/conformance.md). All waiters share one list request.
 */
export async function watchVm(
  resources: ResourceClient,
  name: string,
  state: 'Succeeded' | undefined,
  signal: AbortSignal,
): Promise<void> {
  const { azure, group, record, intervals } = resources;
  const list = async (): Promise<VmStates> =>
    new Map((await listVms(resources)).map((vm) => [vm.name, vm.provisioningState]));
  const restAfter = (states?: VmStates): number =>
    intervals.pollMs *
    Math.max(LEAST_SHARE_OF_POLL, (states?.size ?? 0) / VMS_PER_POLL, azure.vmStates.inUse / GROUPS_PER_POLL);

  await sleep(intervals.pollMs, undefined, { signal });
  for (;;) {
    // Ignore errors here: the operation's own poll will hit the same problem and report it.
    const states = await azure.vmStates
      .next(`${subscriptionOf(record)}/${group}`, list, restAfter)
      .catch(() => undefined);
    signal.throwIfAborted();
    // Lists lag, so confirm by reading the VM itself.
    if (
      states &&
      states.get(name) === state &&
      (await resources.get(vmOf(name)))?.provisioningState === state
    )
      return;
  }
}
