import { refusal } from '../../model/cluster/guards';
import type { Cluster } from '../reconcile/cluster';

/** Takes no lease, as it is what an operation that is blocked on that host waits for. */
export async function confirmHostDead(cluster: Cluster, node: string): Promise<void> {
  const { provider, record } = cluster;
  if (!provider.confirmDead)
    throw refusal(
      record,
      'its provider shows whether a VM is off, so nobody need confirm that. Stop the VM.',
    );
  await cluster.assertWriter();
  await provider.confirmDead(node);
}
