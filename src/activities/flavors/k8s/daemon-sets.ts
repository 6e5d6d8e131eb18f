import type { V1Pod } from '@kubernetes/client-node';
import compact from 'lodash/compact';
import type { Machine } from '../../../model/cluster/node';
import { ageOf, oldestFirst } from '../../../model/common/names';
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

  for (const peer of await peersOf(kubernetes, machine)) {
    const readyThere = (await podsOn(kubernetes, peer)).filter(isServingPod).map(workloadOfPod);
    const name = [...unready, ...missing].find((each) => readyThere.includes(each));
    if (name === undefined) continue;
    const pod = own.get(name);
    const why = pod
      ? `its pod ${pod.metadata?.name} ${whyUnready(pod)}`
      : `it has no pod on node ${machine.name}`;
    return closed(
      `DaemonSet ${name} is ready on node ${peer}, but ${why}.`,
      'Fix that DaemonSet, or cancel.',
    );
  }
  return 'open';
}

/** The node that is being replaced, and the oldest of the pool's other nodes. */
async function peersOf({ core }: Kubernetes, { name, pool, replaces }: Machine): Promise<string[]> {
  const { items } = await core.listNode({ labelSelector: `${LABELS.pool}=${pool}`, limit: NODES_LISTED });
  const others = items
    .filter((node) => membershipOf(node).joinStage === 'valid')
    .flatMap(({ metadata }) => metadata?.name ?? [])
    .filter((other) => other !== name)
    .sort((a, b) => oldestFirst(ageOf(a), ageOf(b)));
  return [...new Set(compact([replaces, ...others]))].slice(0, PEERS_ASKED);
}
