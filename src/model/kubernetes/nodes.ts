import type { V1DaemonSet, V1Node, V1Pod } from '@kubernetes/client-node';
import { withAddress } from '../cluster/node';
import type { JoinStage, Machine, Membership, NodeRef, Retirement } from '../cluster/node';
import { kubernetesOf, poolRecord } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { closed } from '../common/obstacle';
import type { Verdict } from '../common/obstacle';
import { withoutV } from '../common/versions';
import { poolNamed } from '../spec/cluster-spec';
import type { Taint } from '../spec/schema';
import { hasSecureDefaults } from './control-plane-defaults';

export const ZONE_LABEL = 'topology.kubernetes.io/zone';
export const HOSTNAME_LABEL = 'kubernetes.io/hostname';

export const LABELS = {
  /** The only address that a node's serving certificate may name. No kubelet can set a label in this domain. */
  address: 'slipway.node-restriction.kubernetes.io/address',
  clusterId: 'slipway/cluster-id',
  pool: 'slipway/pool',
  protections: 'slipway/protections',
  replaces: 'slipway/replaces',
  /** Marks a kubelet that gets its serving certificates from the cluster. */
  servingCertificate: 'slipway/serving-certificate',
  spot: 'slipway/spot',
} as const;

/** Rises with each release that gives new nodes more secure defaults, so that status can list what older ones lack. */
const PROTECTION_LEVEL = 1;

/** The value of `LABELS.protections` for a node that joins this pool, or is updated in it. */
export function protectionLevelOf(record: ClusterRecord, pool: string): string {
  return String(hasSecureDefaults(kubernetesOf(record, pool)) ? PROTECTION_LEVEL : 0);
}

/** Slipway records a node's progress in annotations on its Node, where the next operation finds it. */
export const ANNOTATIONS = {
  joinStage: 'slipway/stage',
  retirement: 'slipway/retirement',
  cordoned: 'slipway/cordoned',
  /** On a host of an inventory, whose name does not tell one time that it has joined from another. */
  epoch: 'slipway/epoch',
  /** These two are on a node that was updated in place. */
  templateId: 'slipway/template',
  version: 'slipway/version',
  /** When Slipway, and not a user, took the node out of the load balancers of Services. */
  excluded: 'slipway/excluded',
  /** On kube-proxy's DaemonSet, while an operation keeps its pods from restarting. */
  held: 'slipway/held',
} as const;

export const STARTUP_TAINT: Taint = { key: 'slipway/starting', effect: 'NoSchedule' };

/**
 * Set on nodes that are due for replacement. Evicted pods would otherwise often land on the next
 * node to be drained.
 */
export const STALE_TAINT: Taint = { key: 'slipway/stale', effect: 'PreferNoSchedule' };

export const UNINITIALISED = 'node.cloudprovider.kubernetes.io/uninitialized';

const CONTROL_PLANE_PODS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

export function isReady({ status }: V1Node | V1Pod): boolean {
  return status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false;
}

export function membershipOf(node: V1Node): Membership {
  const annotations = node.metadata?.annotations ?? {};
  const kubeletVersion = node.status?.nodeInfo?.kubeletVersion;
  // A Node that has lost its annotation may be running pods. Only the startup taint proves that it never ran any.
  const isStarting = node.spec?.taints?.some(({ key }) => key === STARTUP_TAINT.key);
  const { [ANNOTATIONS.templateId]: templateId, [ANNOTATIONS.version]: version } = annotations;
  return {
    ...(templateId && { templateId, version }),
    joinStage:
      (annotations[ANNOTATIONS.joinStage] as JoinStage | undefined) ?? (isStarting ? 'unjoined' : 'joined'),
    retirement: annotations[ANNOTATIONS.retirement] as Retirement | undefined,
    ready: isReady(node),
    kubeletVersion: kubeletVersion ? releaseOf(kubeletVersion) : undefined,
    labelledPool: node.metadata?.labels?.[LABELS.pool],
    protectionLevel: Number(node.metadata?.labels?.[LABELS.protections]) || undefined,
    hasStaleTaint: node.spec?.taints?.some(({ key }) => key === STALE_TAINT.key),
  };
}

/** `v1.33.4` and a distribution's `v1.33.4-dirty` or `v1.33.4+abc` are all release 1.33.4. */
export function releaseOf(gitVersion: string): string {
  return withoutV(gitVersion).replace(/[-+].*/, '');
}

export function labelsFor(record: ClusterRecord, node: NodeRef): Record<string, string> {
  const { id, spec } = record;

  const { labels } = poolNamed(spec, node.pool);
  const { spot } = poolRecord(record, node.pool).template;
  return {
    ...labels,
    [LABELS.clusterId]: id,
    [LABELS.pool]: node.pool,
    ...(spot && { [LABELS.spot]: 'true' }),
    ...(node.replaces && { [LABELS.replaces]: node.replaces }),
  };
}

/** The labels that a join would have given a Node that was taken over. A pool's label that it has already keeps its value. */
export function inheritedLabels(
  record: ClusterRecord,
  machine: Machine,
  { metadata }: V1Node,
): Record<string, string> {
  return {
    ...labelsFor(record, machine),
    ...metadata?.labels,
    [LABELS.clusterId]: record.id,
    [LABELS.pool]: machine.pool,
    [LABELS.address]: withAddress(machine).address,
  };
}

export function isMirrorPod(pod: V1Pod): boolean {
  return pod.metadata?.annotations?.['kubernetes.io/config.mirror'] !== undefined;
}

export function isDaemonPod(pod: V1Pod): boolean {
  return (
    pod.metadata?.ownerReferences?.some(({ controller, kind }) => controller && kind === 'DaemonSet') ?? false
  );
}

export function isFinished({ status }: V1Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

export function podName({ metadata }: V1Pod): string {
  return `${metadata?.namespace}/${metadata?.name}`;
}

export function podsReady(pods: V1Pod[]): Verdict {
  const pod = pods.find((each) => !isReady(each) && !isFinished(each) && !each.metadata?.deletionTimestamp);
  if (!pod) return 'open';
  const why = pod.status?.containerStatuses?.find(({ state }) => state?.waiting)?.state?.waiting?.reason;
  return closed(
    `System pod ${podName(pod)} is not ready (${why ?? pod.status?.phase}).`,
    'Look at it with kubectl describe pod.',
  );
}

export interface NodeExpectation {
  name: string;
  address?: string;
  version?: string;
  master: boolean;
}

/** Whether this VM's own Node is Ready at the right version, with its system pods ready. */
export function nodeHealth(
  expected: NodeExpectation,
  node: V1Node | undefined,
  systemPods: V1Pod[],
): Verdict {
  const fault = (what: string): Verdict =>
    closed(
      `Node ${expected.name} ${what}.`,
      'Look at kubectl describe node, and at journalctl -u kubelet on the host.',
    );
  if (!node) return fault('is not registered');
  if (!node.status?.addresses?.some(({ address }) => address === expected.address)) {
    return fault(`does not have its VM's address, ${expected.address}`);
  }
  const { ready, kubeletVersion } = membershipOf(node);
  if (!ready) return fault('is not Ready');
  if (node.spec?.taints?.some(({ key }) => key === UNINITIALISED))
    return fault('has not been initialised by cloud-node-manager');
  if (kubeletVersion !== expected.version)
    return fault(`runs kubelet ${kubeletVersion}, not ${expected.version}`);
  const missing = (expected.master ? CONTROL_PLANE_PODS : []).find(
    (component) => !systemPods.some(({ metadata }) => metadata?.name === `${component}-${expected.name}`),
  );
  if (missing) return fault(`has no ${missing} pod`);
  return podsReady(systemPods.filter((pod) => isMirrorPod(pod) || isDaemonPod(pod)));
}

export function rolledOut({ metadata, spec, status }: V1DaemonSet): Verdict {
  if (spec?.updateStrategy?.type === 'OnDelete') return 'open';
  const current =
    status?.observedGeneration === metadata?.generation &&
    status?.updatedNumberScheduled === status?.desiredNumberScheduled;
  return current
    ? 'open'
    : closed(`${metadata?.name} is not up to date on every node.`, 'Look at its pods in kube-system.');
}
