import type { V1Node, V1Pod, V1Service } from '@kubernetes/client-node';
import type { NodeRef } from '../cluster/node';
import { poolOf } from '../common/names';
import { closed } from '../common/obstacle';
import type { Obstacle, Verdict } from '../common/obstacle';
import { mustLeave } from './drain';
import { isLive, isServingPod, isWorthWaitingFor, whyUnready } from './replicas';
import type { Patience } from './replicas';

/**
 * A cordon does not take a node out of the load balancers of Services. This label does.
 * @see https://github.com/kubernetes/cloud-provider/blob/master/controllers/service/controller.go
 */
export const EXCLUDED_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';

/** How long a balancer is given to notice a change: two probes that are five seconds apart, and a second to spare. */
export const BALANCER_LAG = '11s';

/** The service controller reads the label's value as Go does, and takes all but `false` as an exclusion. */
export function isExcluded(node?: V1Node): boolean {
  const value = node?.metadata?.labels?.[EXCLUDED_LABEL];
  return value !== undefined && !/^(0|f|F|false|False|FALSE)$/.test(value);
}

/** A Service that no controller has given an address gets no traffic from outside. */
export function isBalanced({ status }: V1Service): boolean {
  return (status?.loadBalancer?.ingress?.length ?? 0) > 0;
}

/** Whether a Service takes traffic only at the nodes that run its pods, and this is one of those pods. */
export function isLocalEndpoint({ metadata, spec }: V1Service, pod: V1Pod): boolean {
  const selector = Object.entries(spec?.selector ?? {});
  return (
    spec?.externalTrafficPolicy === 'Local' &&
    metadata?.namespace === pod.metadata?.namespace &&
    selector.length > 0 &&
    selector.every(([key, value]) => pod.metadata?.labels?.[key] === value)
  );
}

export function readyForMs({ status }: V1Pod, now: number): number {
  return now - Number(status?.conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime ?? 0);
}

/** The pods of a Service with `externalTrafficPolicy: Local`. */
export interface LocalEndpoints {
  service: V1Service;
  here: V1Pod[];
  /** The pods that are not ready, or are ready on another node that is in the balancers. */
  elsewhere: V1Pod[];
}

/**
 * Why a node must stay in the balancers although it is cordoned: leaving would cut off a Service whose pods still
 * run. `evict` is a pod to move first, because no other node has one yet.
 */
export function lastLocalEndpoint(
  { service, here, elsewhere }: LocalEndpoints,
  patience: Patience,
  { lagMs, mayMove }: { lagMs: number; mayMove: (pod: V1Pod) => boolean },
): { obstacle: Obstacle; evict?: V1Pod } | undefined {
  const serving = here.filter(isServingPod);
  const isProbed = (pod: V1Pod): boolean => isServingPod(pod) && readyForMs(pod, patience.now) >= lagMs;
  if (serving.length === 0 || elsewhere.some(isProbed)) return undefined;

  const awaited = elsewhere.find((pod) => isServingPod(pod) || isWorthWaitingFor(pod, patience));
  const why =
    awaited && !isServingPod(awaited) ? `, and pod ${awaited.metadata?.name} ${whyUnready(awaited)}` : '';
  const obstacle = closed(
    `Service ${service.metadata?.namespace}/${service.metadata?.name} takes traffic only at node ${serving[0]?.spec?.nodeName} so far${why}.`,
    'Wait for a pod on another node or fix it, or send force to interrupt the Service.',
    { forcible: true },
  );
  if (awaited || here.some((pod) => mustLeave(pod) && !isLive(pod))) return { obstacle };
  const evict = serving.length > 1 ? serving.find(mayMove) : undefined;
  return evict && { obstacle, evict };
}

/** A load balancer of Services, with the names of the nodes in its backend pool. */
export interface BackendPool {
  balancer: string;
  nodes: string[];
}

const CHECK_CONTROLLER = 'Check the cloud controller manager, or send force.';

export function hasLeftPools(node: string, pools: BackendPool[]): Verdict {
  const holding = pools.find(({ nodes }) => nodes.includes(node));
  return holding
    ? closed(`Node ${node} is still in load balancer ${holding.balancer}.`, CHECK_CONTROLLER, {
        forcible: true,
      })
    : 'open';
}

/** A node belongs in each balancer that has another node of its pool or, if none has, any node of its cluster. */
export function hasEnteredPools(cluster: string, { name, pool }: NodeRef, pools: BackendPool[]): Verdict {
  const having = (isWanted: (poolOfPeer?: string) => boolean): BackendPool[] =>
    pools.filter(({ nodes }) => nodes.some((peer) => peer !== name && isWanted(poolOf(cluster, peer))));
  const withPeers = having((other) => other === pool);
  const expected = withPeers.length > 0 ? withPeers : having((other) => other !== undefined);
  const lacking = expected.find(({ nodes }) => !nodes.includes(name));
  return lacking
    ? closed(`Node ${name} is not in load balancer ${lacking.balancer} yet.`, CHECK_CONTROLLER)
    : 'open';
}

/** Where a balancer's connections arrive: at the Service's own address, or at a node port. */
export function entrancesOf(services: V1Service[]): { addresses: string[]; ports: number[] } {
  return {
    addresses: services.flatMap(
      ({ status }) => status?.loadBalancer?.ingress?.flatMap(({ ip }) => ip ?? []) ?? [],
    ),
    ports: services.flatMap(({ spec }) => spec?.ports?.flatMap(({ nodePort }) => nodePort ?? []) ?? []),
  };
}

/** `count` is undefined if the host has not answered. */
export function connectionsClosed(node: string, count?: number): Verdict {
  if (count === 0) return 'open';
  return closed(
    count === undefined
      ? `Node ${node} does not answer over SSH, and may still forward connections from a load balancer.`
      : `Node ${node} still forwards connections from a load balancer to pods on other nodes (${count}).`,
    'Wait, or send force to cut them.',
    { forcible: true },
  );
}
