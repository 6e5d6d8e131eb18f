import { cancellationSignal } from '@temporalio/activity';
import { hasCloudProvider } from '../../../model/addons/cloud-provider';
import { closed } from '../../../model/gate';
import { someOf } from '../../../model/lists';
import { AzureError } from '../../azure/errors';
import type { HeldCluster } from '../../cluster';
import { unless } from '../../kubernetes/nodes';
import { patience, untilOpen } from '../../wait';
import { kubernetesApi } from './control-plane';

const RELEASE_LIMIT_MS = 5 * 60_000;

/** Deletes the Services of type LoadBalancer while their controller still runs. Nothing here holds up a delete for long. */
export async function releaseBalancers(cluster: HeldCluster): Promise<string[]> {
  const { record, services } = cluster;
  if (record.reachedVersion === undefined) return [];
  let held: string[] = [];
  try {
    if (record.stopped) throw new Error('The cluster is stopped.');
    const { core } = await kubernetesApi(cluster);
    await untilOpen(
      async () => {
        const { items } = await core.listServiceForAllNamespaces();
        const balanced = items
          .filter(({ spec }) => spec?.type === 'LoadBalancer')
          .map(({ metadata = {} }) => metadata);
        for (const { name = '', namespace = '', deletionTimestamp } of balanced)
          if (!deletionTimestamp) await unless(404, core.deleteNamespacedService({ name, namespace }));
        held = balanced.map(({ name, namespace }) => `${namespace}/${name}`);
        return held.length === 0 ? 'open' : closed('A Service still has its balancer.', 'Wait.');
      },
      patience(services.intervals, RELEASE_LIMIT_MS),
    );
  } catch (error) {
    if (error instanceof AzureError || cancellationSignal().aborted) throw error;
    if (record.unconfigured && held.length === 0) return [];
    // The cloud provider's balancers and addresses are found in Azure. Its security rules cannot be told from others'.
    const { securityGroup } = record.spec.network;
    if (hasCloudProvider(record.spec))
      return securityGroup
        ? [`any rules for Services that Kubernetes has put in security group ${securityGroup.name}`]
        : [];
    return held.length > 0
      ? [`anything that was made for Service ${someOf(held)}, which was not released in time`]
      : [];
  }
  await cluster.amend({ unconfigured: true });
  return [];
}
