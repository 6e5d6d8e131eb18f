import type { V1NodeSelectorTerm, V1PersistentVolume, V1Pod } from '@kubernetes/client-node';
import { someOf } from '../common/errors';
import { closed } from '../common/obstacle';
import type { Obstacle } from '../common/obstacle';
import type { RolloutPolicy } from '../spec/rollout-policy';
import { mustLeave } from './drain';
import { podName } from './nodes';
import { meets } from './scheduling';

// Safety rule 9 in docs/architecture.md: a node with local data is not removed until a person accepts the loss.

export interface LocalData {
  node: string;
  /** Such as `PersistentVolume ledger` or `hostPath /srv/uploads`. */
  volume: string;
  /** A pod that uses the volume, if any does. */
  pod: string | null;
}

/** Paths that the kernel, the image or Slipway recreates on every node, so that nothing in them is lost. */
const SYSTEM_PATH =
  /^\/(proc|sys|dev|run|var\/run|var\/lib\/waagent|etc\/(kubernetes|ssl|pki|localtime))(\/|$)/;
const FOLDER_TYPES = ['', 'Directory', 'DirectoryOrCreate'];

/**
 * Matches the label keys that identify a node. Each local storage driver has its own, such as
 * `topology.topolvm.io/node`.
 */
const NODE_KEY = /[/.](hostname|node|node-?name|node-?id)$/i;

/** Whether a term selects particular nodes. A zonal disk is not local, even if its zone has only one node. */
export function pinsToNodes({ matchExpressions = [], matchFields = [] }: V1NodeSelectorTerm): boolean {
  return (
    matchFields.length > 0 ||
    matchExpressions.some(({ key, operator }) => operator === 'In' && NODE_KEY.test(key))
  );
}

/** The selector terms for the nodes that hold a volume's data. A network volume has none. */
function homesOf({ spec }: V1PersistentVolume): V1NodeSelectorTerm[] {
  const terms = spec?.nodeAffinity?.required?.nodeSelectorTerms ?? [];
  return (spec?.local ?? spec?.hostPath) ? terms : terms.filter(pinsToNodes);
}

/** Whether a term selects this node. A match on the name is enough, as the Node and its labels may be gone. */
function isHome(
  { matchExpressions = [], matchFields = [] }: V1NodeSelectorTerm,
  node: LabelledNode,
): boolean {
  const { name, labels = {} } = node;
  if (matchExpressions.some(({ operator, values }) => operator === 'In' && values?.includes(name)))
    return true;
  return (
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((requirement) => meets(requirement, labels)) &&
    matchFields.every((requirement) => meets(requirement, { 'metadata.name': name }))
  );
}

function writableFolders({ spec }: V1Pod): string[] {
  const mounts = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].flatMap(
    ({ volumeMounts = [] }) => volumeMounts,
  );
  return (spec?.volumes ?? []).flatMap(({ name, hostPath }) =>
    hostPath &&
    FOLDER_TYPES.includes(hostPath.type ?? '') &&
    !SYSTEM_PATH.test(hostPath.path) &&
    mounts.some((mount) => mount.name === name && !mount.readOnly)
      ? hostPath.path
      : [],
  );
}

export function claimsOf({ metadata, spec }: V1Pod): string[] {
  return (spec?.volumes ?? []).flatMap(({ name, persistentVolumeClaim, ephemeral }) => {
    const claim = ephemeral ? `${metadata?.name}-${name}` : persistentVolumeClaim?.claimName;
    return claim === undefined ? [] : `${metadata?.namespace}/${claim}`;
  });
}

/** Only these pods matter to `localDataOn`, so the others need not be kept in memory. */
export function mayUseLocalData(pod: V1Pod): boolean {
  return claimsOf(pod).length > 0 || (mustLeave(pod) && writableFolders(pod).length > 0);
}

export interface LabelledNode {
  name: string;
  labels?: Record<string, string>;
}

/** What would be lost with these nodes' disks. */
export function localDataOn(
  nodes: LabelledNode[],
  volumes: V1PersistentVolume[],
  allPods: V1Pod[],
): LocalData[] {
  const names = new Set(nodes.map(({ name }) => name));
  const pods = allPods.filter(({ spec }) => names.has(spec?.nodeName ?? ''));
  const users = new Map<string, V1Pod[]>();
  for (const pod of pods)
    for (const claim of claimsOf(pod)) users.set(claim, [...(users.get(claim) ?? []), pod]);

  const persistent = volumes.flatMap((volume) => {
    const { claimRef, hostPath, nodeAffinity } = volume.spec ?? {};
    const using = users.get(`${claimRef?.namespace}/${claimRef?.name}`) ?? [];
    const terms = homesOf(volume);
    // A hostPath volume without node affinity has data on every node where one of its pods runs.
    const homes =
      hostPath && !nodeAffinity
        ? new Set(using.flatMap(({ spec }) => spec?.nodeName ?? []))
        : nodes.flatMap((node) => (terms.some((term) => isHome(term, node)) ? node.name : []));
    return [...homes].map((node) => {
      const user = using.find(({ spec }) => spec?.nodeName === node);
      return { node, volume: `PersistentVolume ${volume.metadata?.name}`, pod: user ? podName(user) : null };
    });
  });
  const folders = pods.filter(mustLeave).flatMap((pod) =>
    writableFolders(pod).map((path) => ({
      node: pod.spec?.nodeName ?? '',
      volume: `hostPath ${path}`,
      pod: podName(pod),
    })),
  );
  return [...persistent, ...folders];
}

export function describeLocalData({ volume, pod }: LocalData): string {
  return pod ? `${volume} (pod ${pod})` : volume;
}

/** Whether a person has accepted losing a node's local data, in the rollout policy or by naming the node. */
export function isLossAccepted(node: string, { localData }: RolloutPolicy, lossAccepted: string[]): boolean {
  return localData === 'delete' || lossAccepted.includes(node);
}

export function localDataObstacle(cluster: string, data: LocalData[]): Obstacle {
  const nodes = [...new Set(data.map(({ node }) => node))];
  const held = nodes.map(
    (name) =>
      `Node ${name} holds ${someOf(data.filter(({ node }) => node === name).map(describeLocalData))}.`,
  );
  return closed(
    `${someOf(held, ' ')} That data is on the node's own disk, and would be lost with it.`,
    `Move the data and delete the volume, or cancel. The rollout strategy inPlace upgrades a node and keeps its data. To accept the loss, run: ${someOf(
      nodes.map((node) => `slipway force ${cluster} --node ${node} --lose-data`),
      '; ',
    )}. The rollout policy localData: delete accepts it for a whole pool.`,
  );
}
