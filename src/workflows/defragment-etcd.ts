import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { ApplicationFailure, executeChild } from '@temporalio/workflow';
import { nameInput } from '../model/changes/requests';
import type { NameInput } from '../model/changes/requests';
import type { EtcdStatus } from '../model/cluster/etcd-space';
import type { OperationResult } from '../model/operation/progress';
import { operate } from './operation/operate';
import { checked } from './runtime/failures';
import { lookUp } from './runtime/look-up';

/**
 * Frees the space in etcd's database, and clears its NOSPACE alarm. It takes no lease, because the operation that
 * holds the lease may be blocked by that very alarm.
 */
export async function defragmentEtcd(input: NameInput): Promise<OperationResult> {
  const { name } = checked(nameInput, input);
  return operate({
    type: 'defrag',
    cluster: name,
    args: [input],
    unleased: {
      title: 'Compact etcd, and defragment its members one by one',
      run: async () => ({ etcd: await aloneOnCluster(name) }),
    },
  });
}

/** Two runs at once could each pause a member. Temporal starts no workflow under an ID that is in use. */
async function aloneOnCluster(name: string): Promise<EtcdStatus> {
  try {
    return await executeChild(defragmentMembers, { workflowId: `defrag/${name}`, args: [name] });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    const message = `The etcd of cluster ${name} is being defragmented already. Wait for that to end.`;
    throw ApplicationFailure.nonRetryable(message, 'ClusterBusy');
  }
}

export function defragmentMembers(name: string): Promise<EtcdStatus> {
  return lookUp(name, async ({ compactEtcd, defragmentMember, clearEtcdAlarm }) => {
    for (const member of await compactEtcd(name)) await defragmentMember(name, member);
    return clearEtcdAlarm(name);
  });
}
