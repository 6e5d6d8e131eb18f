import { SiteState } from '../src/simulator/site/state';
import { all, save } from '../src/simulator/site/storage';
import { isReady } from '../src/simulator/site/objects';
import { Simulator } from '../src/simulator';

const PODS_PER_AGENT = 30;
const REPLICAS = 20;

const POD_SPEC = { containers: [{ name: 'work', image: 'work' }] };

/**
 * Gives every agent 30 pods, in Deployments of 20 replicas that have a disruption budget of 50%. Every master gets one
 * pod, so that it has a drain too.
 */
export async function addWorkloads({ site }: Simulator): Promise<void> {
  for (const cluster of Object.values(site.state.clusters)) {
    const names = all(cluster, 'nodes').map(({ metadata }) => metadata.name);
    const masters = names.filter((name) => name.includes('-master-'));
    for (const nodeName of masters)
      save(cluster, 'pods', {
        metadata: { name: `work-${nodeName}`, namespace: 'default' },
        spec: { ...POD_SPEC, nodeName },
      });
    const pods = PODS_PER_AGENT * (names.length - masters.length);
    for (let index = 0; index * REPLICAS < pods; index++) {
      const metadata = { name: `app-${index}`, namespace: `team-${Math.floor(index / 10)}` };
      const selector = { matchLabels: { app: metadata.name } };
      const template = { metadata: { labels: selector.matchLabels }, spec: POD_SPEC };
      const replicas = Math.min(REPLICAS, pods - index * REPLICAS);
      save(cluster, 'deployments', { metadata, spec: { replicas, selector, template } });
      save(cluster, 'poddisruptionbudgets', { metadata, spec: { selector, maxUnavailable: '50%' } });
    }
  }
  const running = site.until(() => isAllRunning(site.state));
  site.settle();
  await running;
}

export function isAllRunning({ clusters }: SiteState): boolean {
  return Object.values(clusters).every(
    (cluster) =>
      all(cluster, 'pods').every(isReady) &&
      all(cluster, 'deployments').every(
        ({ spec, status }) => (status as { readyReplicas?: number })?.readyReplicas === spec.replicas,
      ),
  );
}
