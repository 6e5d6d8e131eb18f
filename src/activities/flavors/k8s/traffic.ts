import type { V1Pod, V1Service } from '@kubernetes/client-node';
import partition from 'lodash/partition';
import { PROBE_INTERVAL_SECONDS } from '../../../model/cluster/api-endpoint';
import type { Machine } from '../../../model/cluster/node';
import { rolloutPolicyOf } from '../../../model/cluster/record';
import { MASTER_POOL } from '../../../model/common/names';
import { closed, firstClosed } from '../../../model/common/obstacle';
import type { Verdict } from '../../../model/common/obstacle';
import { controllerOf, keptByPolicy, mustLeave } from '../../../model/kubernetes/drain';
import type { Drain } from '../../../model/kubernetes/drain';
import { ANNOTATIONS, isReady } from '../../../model/kubernetes/nodes';
import { isServingPod, isTiedToNodes, workloadOfPod } from '../../../model/kubernetes/replicas';
import {
  BALANCER_LAG,
  connectionsClosed,
  entrancesOf,
  hasEnteredPools,
  hasLeftPools,
  isBalanced,
  isExcluded,
  isLocalEndpoint,
  lastLocalEndpoint,
  readyForMs,
} from '../../../model/kubernetes/service-balancers';
import type { LocalEndpoints } from '../../../model/kubernetes/service-balancers';
import { protectsWorkloads } from '../../../model/spec/rollout-policy';
import type { ClusterContext } from '../../context/cluster';
import type { Kubernetes } from '../../kubernetes/connections';
import { cordon } from '../../kubernetes/cordon';
import { podsLabelled, podsOn, readNode } from '../../kubernetes/nodes';
import type { TimedVerdict } from '../../runtime/wait';
import { kubernetesApi } from './control-plane';
import { evictPod, patienceOf, polled } from './drain';

// Takes nodes into and out of the load balancers of Services.

/** The pods elsewhere whose nodes are read. One on a node in the balancers is enough. */
const MOST_ENDPOINTS_TRIED = 20;
const COUNTING_LIMIT_MS = 15_000;

async function balancedServices(cluster: ClusterContext): Promise<V1Service[]> {
  return (await (await kubernetesApi(cluster)).listLoadBalancers()).filter(isBalanced);
}

export async function hasLocalServices(cluster: ClusterContext): Promise<boolean> {
  return (await balancedServices(cluster)).some(({ spec }) => spec?.externalTrafficPolicy === 'Local');
}

/** Cordons a node. It leaves the balancers at once, unless a Service takes traffic only where its pods run. */
export async function retire(cluster: ClusterContext, { name }: Machine): Promise<void> {
  const kubernetes = await kubernetesApi(cluster);
  const local = await localServicesOn(kubernetes, name, await balancedServices(cluster));
  await cordon(kubernetes, name, { exclude: local.length === 0 });
}

export async function leaveBalancers(
  cluster: ClusterContext,
  machine: Machine,
  drain: Drain,
): Promise<TimedVerdict> {
  const { name } = machine;
  const kubernetes = await kubernetesApi(cluster);
  const services = await balancedServices(cluster);
  let node = services.length > 0 ? await readNode(kubernetes, name) : undefined;
  if (!node) return 'open';

  if (!isExcluded(node)) {
    const verdict = drain.forced ? 'open' : await handOverLocalTraffic(cluster, machine, services, drain);
    if (verdict !== 'open') return polled(cluster, verdict);
    await cordon(kubernetes, name, { exclude: true });
    node = await readNode(kubernetes, name);
  }
  if (drain.forced) return 'open';

  const { serviceBalancers } = cluster.provider;
  const verdict = hasLeftPools(name, (await serviceBalancers?.list()) ?? []);
  if (verdict !== 'open') {
    await serviceBalancers?.takeOut(name);
    return polled(cluster, verdict);
  }
  // A balancer that the provider does not know of, such as MetalLB, can only be given time.
  const sinceMs = Date.now() - Date.parse(node?.metadata?.annotations?.[ANNOTATIONS.excluded] ?? '');
  const restMs = cluster.milliseconds(BALANCER_LAG) - sinceMs;
  const leaving = closed(`Node ${name} is leaving the load balancers.`, 'Wait, or send force.', {
    forcible: true,
  });
  return sinceMs >= 0 && restMs > 0 ? { ...leaving, recheckAt: Date.now() + restMs } : 'open';
}

async function localServicesOn(
  kubernetes: Kubernetes,
  node: string,
  services: V1Service[],
): Promise<Omit<LocalEndpoints, 'elsewhere'>[]> {
  const local = services.filter(({ spec }) => spec?.externalTrafficPolicy === 'Local');
  const pods = local.length > 0 ? await podsOn(kubernetes, node) : [];
  return local
    .map((service) => ({ service, here: pods.filter((pod) => isLocalEndpoint(service, pod)) }))
    .filter(({ here }) => here.some(isServingPod));
}

/** Keeps a node in the balancers until each Service with `externalTrafficPolicy: Local` is served by another node. */
async function handOverLocalTraffic(
  cluster: ClusterContext,
  machine: Machine,
  services: V1Service[],
  drain: Drain,
): Promise<Verdict> {
  const kubernetes = await kubernetesApi(cluster);
  const policy = rolloutPolicyOf(cluster.record, machine.pool);
  if (!protectsWorkloads(policy)) return 'open';
  const patience = await patienceOf(cluster, machine, drain.displaced);
  const mayMove = (pod: V1Pod): boolean =>
    mustLeave(pod) &&
    workloadOfPod(pod) !== undefined &&
    !isTiedToNodes({ ...pod.spec, nodeName: undefined }) &&
    !drain.movedFirst.has(controllerOf(pod)) &&
    keptByPolicy(machine.name, pod, policy).length === 0;

  const verdicts: Verdict[] = [];
  for (const { service, here } of await localServicesOn(kubernetes, machine.name, services)) {
    const elsewhere = await endpointsElsewhere(kubernetes, machine.name, service);
    const lagMs = cluster.milliseconds(BALANCER_LAG);
    const last = lastLocalEndpoint({ service, here, elsewhere }, patience, { lagMs, mayMove });
    if (!last) continue;
    const eviction = last.evict ? await evictPod(kubernetes, last.evict, false) : 'open';
    if (last.evict && eviction === 'open') drain.movedFirst.add(controllerOf(last.evict));
    verdicts.push(eviction, last.obstacle);
  }
  return firstClosed(verdicts);
}

async function endpointsElsewhere(
  kubernetes: Kubernetes,
  node: string,
  { metadata, spec }: V1Service,
): Promise<V1Pod[]> {
  const isElsewhere = (pod: V1Pod): boolean => pod.spec?.nodeName !== node;
  const pods = await podsLabelled(
    kubernetes,
    metadata?.namespace,
    spec?.selector,
    (pod) => isElsewhere(pod) && isServingPod(pod),
  );
  const [serving, unready] = partition(pods.filter(isElsewhere), isServingPod);
  const longestReadyFirst = serving.toSorted((a, b) => readyForMs(b, 0) - readyForMs(a, 0));
  for (const pod of longestReadyFirst.slice(0, MOST_ENDPOINTS_TRIED))
    if (!isExcluded(await readNode(kubernetes, pod.spec?.nodeName ?? ''))) return [pod];
  return unready;
}

/** The connections to the node's own pods have ended with those pods. These are the ones that pass through it. */
export async function closeConnections(cluster: ClusterContext, machine: Machine): Promise<TimedVerdict> {
  const services = await balancedServices(cluster);
  const node = services.length > 0 ? await readNode(await kubernetesApi(cluster), machine.name) : undefined;
  // A node that is not Ready may not answer, and must not hold up its own replacement.
  if (!node?.metadata?.annotations?.[ANNOTATIONS.excluded] || !isReady(node)) return 'open';
  // A host that does not answer is no reason to block: broken SSH may be why it is being replaced.
  const open = await cluster.hosts.tryCall(
    machine,
    'open-connections',
    entrancesOf(services),
    COUNTING_LIMIT_MS,
  );
  return polled(cluster, connectionsClosed(machine.name, open?.count));
}

export async function enterBalancers(cluster: ClusterContext, machine: Machine): Promise<TimedVerdict> {
  if (!(await takesTraffic(cluster, machine))) return 'open';
  const pools = (await cluster.provider.serviceBalancers?.list()) ?? [];
  return polled(cluster, hasEnteredPools(cluster.name, machine, pools));
}

/** A node gets no traffic until it has passed its balancers' probes, and an old node may be removed next. */
export async function admissionMs(cluster: ClusterContext, machine: Machine): Promise<number> {
  if (machine.pool === MASTER_POOL) return cluster.milliseconds(`${PROBE_INTERVAL_SECONDS + 1}s`);
  return (await takesTraffic(cluster, machine)) ? cluster.milliseconds(BALANCER_LAG) : 0;
}

async function takesTraffic(cluster: ClusterContext, { name }: Machine): Promise<boolean> {
  if ((await balancedServices(cluster)).length === 0) return false;
  return !isExcluded(await readNode(await kubernetesApi(cluster), name));
}
