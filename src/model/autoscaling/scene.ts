import type {
  V1Container,
  V1DaemonSet,
  V1Node,
  V1PersistentVolume,
  V1Pod,
  V1PodDisruptionBudget,
} from '@kubernetes/client-node';
import groupBy from 'lodash/groupBy';
import omit from 'lodash/omit';
import pick from 'lodash/pick';
import { labelsFor } from '../kubernetes/nodes';
import { poolRecord } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { claimsOf } from '../kubernetes/local-data';
import { reservedOn } from '../kubernetes/node-defaults';
import type { Capacity } from '../kubernetes/node-defaults';
import { HOSTNAME_LABEL, isDaemonPod, isFinished, isReady, LABELS, membershipOf } from '../kubernetes/nodes';
import { isAllowedOn, put, requestsOf, resourcesOf } from '../kubernetes/scheduling';
import type { Claimant, Place, Resources } from '../kubernetes/scheduling';
import { poolNamed } from '../spec/cluster-spec';

/** What the autoscaler has read from a cluster. */
export interface Reading {
  nodes: V1Node[];
  pods: V1Pod[];
  volumes: V1PersistentVolume[];
  daemonSets: V1DaemonSet[];
  budgets: V1PodDisruptionBudget[];
}

/** What a pool's machines have. */
export interface MachineShape extends Capacity {
  gpus: number;
  architecture: string;
  diskGb: number;
}

export interface NodePlace extends Place {
  node: V1Node;
  pool?: string;
  allocatable: Resources;
  /** It is valid, Ready and not cordoned. */
  takesPods: boolean;
}

/** A reading, arranged for deciding. */
export interface Scene {
  places: NodePlace[];
  pending: Claimant[];
  budgets: V1PodDisruptionBudget[];
  claimantOf(pod: V1Pod): Claimant;
}

/**
 * Pods below this priority neither add a node nor keep one, as with cluster-autoscaler.
 * @see https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md
 */
const EXPENDABLE_BELOW = -10;

export function isExpendable({ spec }: V1Pod): boolean {
  return (spec?.priority ?? 0) < EXPENDABLE_BELOW;
}

/** Whether the scheduler has tried a pod, and has found no node that it could even clear for it. */
export function lacksANode(pod: V1Pod): boolean {
  const { metadata, spec, status } = pod;
  const isUnschedulable = status?.conditions?.some(
    ({ type, reason }) => type === 'PodScheduled' && reason === 'Unschedulable',
  );
  return (
    Boolean(isUnschedulable) &&
    !spec?.nodeName &&
    !status?.nominatedNodeName &&
    !metadata?.deletionTimestamp &&
    !isDaemonPod(pod) &&
    !isExpendable(pod)
  );
}

export function sceneOf({ nodes, pods, volumes, budgets }: Reading): Scene {
  const termsByClaim = new Map(
    volumes.map(({ spec }) => [
      `${spec?.claimRef?.namespace}/${spec?.claimRef?.name}`,
      spec?.nodeAffinity?.required?.nodeSelectorTerms,
    ]),
  );
  const claimantOf = (pod: V1Pod): Claimant => ({
    pod,
    requests: requestsOf(pod.spec),
    volumeTerms: claimsOf(pod).flatMap((claim) => {
      const terms = termsByClaim.get(claim);
      return terms ? [terms] : [];
    }),
  });
  const byNode = groupBy(
    pods.filter((pod) => !isFinished(pod) && !isExpendable(pod)),
    ({ spec }) => spec?.nodeName,
  );
  const places = nodes.map((node): NodePlace => {
    const { name = '', labels = {} } = node.metadata ?? {};
    const allocatable = resourcesOf(node.status?.allocatable);
    const place = { name, labels, taints: node.spec?.taints ?? [], free: { ...allocatable }, pods: [] };
    for (const pod of Object.hasOwn(byNode, name) ? (byNode[name] ?? []) : [])
      put({ pod, requests: requestsOf(pod.spec) }, place);
    const takesPods = isReady(node) && !node.spec?.unschedulable && membershipOf(node).joinStage === 'valid';
    return { ...place, node, pool: labels[LABELS.pool], allocatable, takesPods };
  });
  return { places, pending: pods.filter(lacksANode).map(claimantOf), budgets, claimantOf };
}

/** The kernel keeps some memory, and the kubelet evicts pods below 100 MiB or 10% of the disk. */
function allocatableOf(shape: MachineShape, maxPods: number): Resources {
  const reserved = resourcesOf(reservedOn(shape));
  return {
    cpu: shape.cpus - (reserved.cpu ?? 0),
    memory: (0.96 * shape.memoryMiB - 100) * 2 ** 20 - (reserved.memory ?? 0),
    'ephemeral-storage': 0.85 * shape.diskGb * 2 ** 30,
    'nvidia.com/gpu': shape.gpus,
    pods: maxPods,
  };
}

/**
 * A node that a pool would get, with its DaemonSets' pods. One that the pool has is the best guide. For an empty pool,
 * the size of its machines must do.
 */
export function newPlace(
  record: ClusterRecord,
  pool: string,
  { shape, topologyLabels }: { shape: MachineShape; topologyLabels: Record<string, string> },
  { places }: Scene,
  daemonSets: V1DaemonSet[],
): Place {
  const { size, kubernetes } = poolRecord(record, pool).template;
  const sample = places.findLast(
    (each) =>
      each.pool === pool && each.takesPods && each.labels['node.kubernetes.io/instance-type'] === size,
  );
  const { maxPods = 110 } = (kubernetes?.kubeadm.kubeletConfiguration ?? {}) as { maxPods?: number };
  const ofEveryNode = omit(
    sample?.labels,
    Object.keys(sample?.labels ?? {}).filter((key) => key.endsWith('/zone')),
  );
  const place: Place = {
    name: '',
    labels: {
      'kubernetes.io/os': 'linux',
      'kubernetes.io/arch': shape.architecture,
      ...ofEveryNode,
      ...labelsFor(record, { name: '', pool }),
      ...topologyLabels,
      [HOSTNAME_LABEL]: '',
    },
    taints: poolNamed(record.spec, pool).taints,
    free: sample ? { ...sample.allocatable } : allocatableOf(shape, maxPods),
    pods: [],
  };
  for (const { metadata, spec } of daemonSets) {
    const pod = {
      metadata: { ...spec?.template.metadata, namespace: metadata?.namespace },
      spec: spec?.template.spec,
    };
    if (isAllowedOn(pod.spec ?? {}, place)) put({ pod, requests: requestsOf(pod.spec) }, place);
  }
  return place;
}

/** A pod without its commands, its environment and its history, which are most of its size. */
export function schedulingPartOf({ metadata, spec, status }: V1Pod): V1Pod {
  const slim = (container: V1Container): V1Container =>
    pick(container, 'name', 'resources', 'ports', 'restartPolicy', 'volumeMounts');
  return {
    metadata: omit(metadata, 'managedFields'),
    spec: spec && {
      ...spec,
      containers: spec.containers.map(slim),
      initContainers: spec.initContainers?.map(slim),
    },
    status: pick(status, 'phase', 'conditions', 'nominatedNodeName'),
  };
}
