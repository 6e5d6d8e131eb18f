import type { V1Node, V1Pod } from '@kubernetes/client-node';
import compact from 'lodash/compact';
import intersection from 'lodash/intersection';
import uniqBy from 'lodash/uniqBy';
import type { Machine } from '../../../model/cluster/node';
import { ageOf, MASTER_POOL, oldestFirst } from '../../../model/common/names';
import { closed } from '../../../model/common/obstacle';
import type { Verdict } from '../../../model/common/obstacle';
import { isDaemonPod, LABELS, membershipOf } from '../../../model/kubernetes/nodes';
import { isServingPod, whyUnready, workloadOfPod } from '../../../model/kubernetes/replicas';
import { lacksPods } from '../../../model/kubernetes/workloads';
import type { Kubernetes } from '../../kubernetes/connections';
import { podsOn } from '../../kubernetes/nodes';

/** A DaemonSet that is broken on this many peers was broken before. */
const PEERS_ASKED = 3;
const NODES_LISTED = 20;

/** Whether the DaemonSets of all namespaces that are ready on a node's peers are ready on it. */
export async function daemonSetsReady(
  kubernetes: Kubernetes,
  machine: Machine,
  pods: V1Pod[],
): Promise<Verdict> {
  const own = new Map(pods.filter(isDaemonPod).map((pod) => [workloadOfPod(pod), pod]));
  const missing = (await kubernetes.listDaemonSets())
    .filter(lacksPods)
    .map(({ metadata }) => `${metadata?.namespace}/daemonset/${metadata?.name}`)
    .filter((name) => !own.has(name));
  const unready = [...own].flatMap(([name = '', pod]) => (isServingPod(pod) ? [] : name));
  if (missing.length + unready.length === 0) return 'open';

  const readyOn = async (peer: string): Promise<string[]> =>
    (await podsOn(kubernetes, peer)).filter(isServingPod).flatMap((pod) => workloadOfPod(pod) ?? []);
  const broken = (name: string, peer?: string): Verdict => {
    const pod = own.get(name);
    const why = pod
      ? `its pod ${pod.metadata?.name} ${whyUnready(pod)}`
      : `it has no pod on node ${machine.name}`;
    return closed(
      `DaemonSet ${name} is ready on node ${peer}, but ${why}.`,
      'Fix that DaemonSet, or cancel.',
    );
  };

  const peers = await peersOf(kubernetes, machine);
  for (const peer of peers) {
    const [name] = intersection([...unready, ...missing], await readyOn(peer));
    if (name) return broken(name, peer);
  }
  if (peers.length > 0 || machine.pool === MASTER_POOL) return 'open';

  // A new pool is compared with the others. They may differ from it, so only what works on all of them counts.
  const others = await nodesOfOtherPools(kubernetes, machine.pool);
  const [name] = intersection(unready, ...(await Promise.all(others.map(readyOn))));
  return name && others.length > 0 ? broken(name, others[0]) : 'open';
}

async function validNodes({ core }: Kubernetes, labelSelector: string): Promise<V1Node[]> {
  const { items } = await core.listNode({ labelSelector, limit: NODES_LISTED });
  return items.filter((node) => membershipOf(node).joinStage === 'valid');
}

/** The node that is being replaced, and the oldest of the pool's other nodes. */
async function peersOf(kubernetes: Kubernetes, { name, pool, replaces }: Machine): Promise<string[]> {
  const others = (await validNodes(kubernetes, `${LABELS.pool}=${pool}`))
    .flatMap(({ metadata }) => metadata?.name ?? [])
    .filter((other) => other !== name)
    .sort((a, b) => oldestFirst(ageOf(a), ageOf(b)));
  return [...new Set(compact([replaces, ...others]))].slice(0, PEERS_ASKED);
}

/** One agent of each of a few other pools. */
async function nodesOfOtherPools(kubernetes: Kubernetes, pool: string): Promise<string[]> {
  const selector = `${LABELS.pool},${LABELS.pool}!=${MASTER_POOL},${LABELS.pool}!=${pool}`;
  return uniqBy(await validNodes(kubernetes, selector), ({ metadata }) => metadata?.labels?.[LABELS.pool])
    .flatMap(({ metadata }) => metadata?.name ?? [])
    .slice(0, PEERS_ASKED);
}
