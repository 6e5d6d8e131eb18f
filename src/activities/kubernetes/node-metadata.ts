import type { V1Node } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import type { NodeRef } from '../../model/cluster/node';
import { userMetadataOf, withMetadata } from '../../model/kubernetes/node-metadata';
import type { NodeMetadata } from '../../model/kubernetes/node-metadata';
import { LABELS, membershipOf, STALE_TAINT } from '../../model/kubernetes/nodes';
import type { NodeUpdates } from '../../model/planner/types';
import { CONCURRENT_WRITES } from '../runtime/concurrency';
import type { Kubernetes } from './connections';
import { patchNode, readNode, SYSTEM, unless } from './nodes';

// A node can be deleted before its replacement exists, so a ConfigMap preserves its metadata in the meantime. The
// data key is `legacy`, and must stay so: existing clusters store the metadata under that key.

function placeOf(node: string): { namespace: string; name: string } {
  return { namespace: SYSTEM, name: `slipway-node-${node}` };
}

/**
 * Copies the metadata that users have put on a node to its replacement. Unless a replacement has passed
 * validation, the metadata is also saved in the ConfigMap.
 */
export async function preserveMetadata(
  kubernetes: Kubernetes,
  { name, pool, zone }: NodeRef,
  readMachine: (node: NodeRef) => Promise<NodeRef>,
): Promise<void> {
  const { core } = kubernetes;
  const node = await readNode(kubernetes, name);
  if (!node) return;
  const preserved = userMetadataOf(node);
  const { items: claimants } = await core.listNode({ labelSelector: `${LABELS.replaces}=${name}` });
  // Any kubelet can give itself that label, and would then get labels that it may not set. So the provider must agree.
  const replacements: V1Node[] = [];
  for (const claimant of claimants)
    if ((await readMachine({ name: claimant.metadata?.name ?? '', pool })).replaces === name)
      replacements.push(claimant);
  for (const { metadata } of replacements)
    await patchNode(kubernetes, metadata?.name ?? '', (replacement) => {
      const { taints, ...inherited } = withMetadata(replacement, preserved);
      return { metadata: inherited, spec: { taints } };
    });
  if (replacements.some((replacement) => membershipOf(replacement).joinStage === 'valid')) return;

  const place = placeOf(name);
  const body = {
    metadata: { ...place, labels: { [LABELS.pool]: pool } },
    data: { node: JSON.stringify({ name, pool, zone }), legacy: JSON.stringify(preserved) },
  };
  if (!(await unless(409, core.createNamespacedConfigMap({ ...place, body }))))
    await core.replaceNamespacedConfigMap({ ...place, body });
}

export async function readPreservedMetadata(
  kubernetes: Kubernetes,
  name: string,
): Promise<NodeMetadata | undefined> {
  const node = await readNode(kubernetes, name);
  if (node) return userMetadataOf(node);
  const kept = (await unless(404, kubernetes.core.readNamespacedConfigMap(placeOf(name))))?.data?.legacy;
  return kept === undefined ? undefined : (JSON.parse(kept) as NodeMetadata);
}

export async function dropPreservedMetadata({ core }: Kubernetes, name: string): Promise<void> {
  if (await unless(404, core.readNamespacedConfigMap(placeOf(name))))
    await unless(404, core.deleteNamespacedConfigMap(placeOf(name)));
}

/** Lists the nodes whose metadata is being preserved for a replacement. */
export async function listVacancies({ core }: Kubernetes): Promise<NodeRef[]> {
  const { items } = await core.listNamespacedConfigMap({ namespace: SYSTEM, labelSelector: LABELS.pool });
  return items.flatMap(({ data }) => (data?.node ? (JSON.parse(data.node) as NodeRef) : []));
}

export async function updateNodes(
  kubernetes: Kubernetes,
  { taint, untaint, dropMetadata }: NodeUpdates,
): Promise<void> {
  const limit = pLimit(CONCURRENT_WRITES);
  await Promise.all([
    ...taint.map((name) => limit(setStaleTaint, kubernetes, name, true)),
    ...untaint.map((name) => limit(setStaleTaint, kubernetes, name, false)),
    ...dropMetadata.map((name) => limit(dropPreservedMetadata, kubernetes, name)),
  ]);
}

function setStaleTaint(kubernetes: Kubernetes, name: string, hasStaleTaint: boolean): Promise<void> {
  return patchNode(kubernetes, name, ({ spec }) => ({
    spec: {
      taints: [
        ...(spec?.taints ?? []).filter(({ key }) => key !== STALE_TAINT.key),
        ...(hasStaleTaint ? [STALE_TAINT] : []),
      ],
    },
  }));
}
