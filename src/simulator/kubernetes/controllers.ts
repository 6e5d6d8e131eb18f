import { rangeOf, toAddress } from '../network/addresses';
import type { StepTime } from '../pace';
import { servesApi } from '../site/network';
import { isDaemon, isMirror, isReady } from '../site/objects';
import type { Node, Pod } from '../site/objects';
import type { Site } from '../site/site';
import type { Cluster, Host } from '../site/state';
import { podsOn, namedByPods, find, all, remove, save } from '../site/storage';
import { runTokenCleaner, storedConfiguration } from './bootstrap';
import { deletePod, runBudgets } from './eviction';
import { reportingOf, runKubelet } from './kubelet';
import { Unchanged } from './unchanged';
import { refusingWebhook } from './webhooks';
import { runWorkloads } from './workloads';

const NODE_GRACE: StepTime = [40, 45, 50];
const TOLERATION: StepTime = [300, 300, 300];
const ORPHAN_COLLECTION: StepTime = [40, 50, 60];
const NODE_RANGE_SIZE = 256;

const NO_SCHEDULE = 'NoSchedule';
const MANAGED_TAINTS = /^node\.kubernetes\.io\/(not-ready|unreachable|unschedulable)$/;

const reconciled = new Unchanged();

/** Runs a cluster's kubelets and controllers once. Does nothing if no API server is up, or if etcd takes no writes. */
export function runControllers(site: Site, cluster: Cluster, hosts: Host[]): void {
  if (!hosts.some((host) => servesApi(site, host)) || cluster.space?.hasAlarm) return;

  const reporting = reportingOf(site, cluster, hosts);
  for (const host of reporting) runKubelet(site, cluster, host);

  const heard = new Set(reporting.map(({ computerName }) => computerName));

  for (const node of all(cluster, 'nodes')) {
    const { name } = node.metadata;
    // No node counts as lost until the balancer leads to a restored cluster. In reality that happens well within
    // Kubernetes' grace period for nodes, but in the simulator the period can be zero.
    const isLost =
      !heard.has(name) &&
      !cluster.awaitsAgents &&
      site.waited(`${name} silent`, NODE_GRACE) &&
      !refusingWebhook(cluster, 'nodes/status');
    if (!reconciled.since(node, isLost)) reconcileNode(cluster, node, isLost);
    if (isLost) evictFromLostNode(site, cluster, podsOn(cluster, name));
  }
  collectOrphans(site, cluster);
  runWorkloads(site, cluster);
  runBudgets(cluster);
  runTokenCleaner(cluster);
}

function collectOrphans(site: Site, cluster: Cluster): void {
  const gone = namedByPods(cluster, 'node').filter((node) => !find(cluster, 'nodes', node));
  for (const node of gone)
    if (site.waited(`${node} orphans`, ORPHAN_COLLECTION))
      for (const pod of podsOn(cluster, node)) remove(cluster, 'pods', pod);
}

function reconcileNode(cluster: Cluster, node: Node, isLost: boolean): void {
  const status = isLost
    ? { ...node.status, conditions: [{ type: 'Ready', status: 'Unknown' }] }
    : node.status;
  const managed = [
    ...(isLost ? ['unreachable'] : isReady(node) ? [] : ['not-ready']),
    ...(node.spec.unschedulable ? ['unschedulable'] : []),
  ];
  const taints = [
    ...(node.spec.taints ?? []).filter(({ key }) => !MANAGED_TAINTS.test(key)),
    ...managed.map((name) => ({ key: `node.kubernetes.io/${name}`, effect: NO_SCHEDULE })),
  ];
  const spec = {
    ...node.spec,
    podCIDR: node.spec.podCIDR ?? freePodRange(cluster),
    taints: taints.length > 0 ? taints : undefined,
  };
  save(cluster, 'nodes', { ...node, spec, status });
}

/** Returns the lowest free pod range, so that a deleted Node's range is reused at once. */
function freePodRange(cluster: Cluster): string | undefined {
  const taken = new Set(all(cluster, 'nodes').map(({ spec }) => spec.podCIDR));
  const { first, last } = rangeOf(storedConfiguration(cluster).networking.podSubnet);
  for (let start = first; start < last; start += NODE_RANGE_SIZE) {
    const range = `${toAddress(start)}/24`;
    if (!taken.has(range)) return range;
  }
  return undefined;
}

/**
 * Marks a lost node's pods as not ready, and deletes them once their toleration runs out. They stay Terminating,
 * because no kubelet confirms the deletion.
 */
function evictFromLostNode(site: Site, cluster: Cluster, pods: readonly Pod[]): void {
  for (const pod of pods) {
    const conditions = [{ type: 'Ready', status: 'False' }];
    const unready = save(cluster, 'pods', {
      ...pod,
      status: { phase: 'Pending', ...pod.status, conditions },
    });
    const mayStay =
      isDaemon(pod) || isMirror(pod) || pod.spec.tolerations?.some(({ key, effect }) => !key && !effect);
    // Each pod has its own time, or a replacement that is bound to the same node would be replaced without end.
    if (!mayStay && site.waited(`${pod.metadata.uid} toleration`, TOLERATION))
      deletePod(site, cluster, unready);
  }
}
