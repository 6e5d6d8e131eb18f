import { inheriting, legacyOf } from '../../model/kubernetes/legacy';
import type { Legacy } from '../../model/kubernetes/legacy';
import { LABELS, membershipOf } from '../../model/kubernetes/nodes';
import type { NodeRef } from '../../model/node';
import type { Kubernetes } from './connections';
import { patchNode, readNode, SYSTEM, unless } from './nodes';

// A node can be gone before its replacement exists. Meanwhile, a ConfigMap keeps what that is to inherit.

function placeOf(node: string): { namespace: string; name: string } {
  return { namespace: SYSTEM, name: `slipway-node-${node}` };
}

/** Hands what users have put on a node to its replacement, or keeps it until that is in service. */
export async function bequeath(kubernetes: Kubernetes, { name, pool, zone }: NodeRef): Promise<void> {
  const { core } = kubernetes;
  const node = await readNode(kubernetes, name);
  if (!node) return;
  const legacy = legacyOf(node);
  const { items: heirs } = await core.listNode({ labelSelector: `${LABELS.replaces}=${name}` });
  for (const { metadata } of heirs)
    await patchNode(kubernetes, metadata?.name ?? '', (heir) => {
      const { taints, ...inherited } = inheriting(heir, legacy);
      return { metadata: inherited, spec: { taints } };
    });
  if (heirs.some((heir) => membershipOf(heir).stage === 'valid')) return;

  const place = placeOf(name);
  const body = {
    metadata: { ...place, labels: { [LABELS.pool]: pool } },
    data: { node: JSON.stringify({ name, pool, zone }), legacy: JSON.stringify(legacy) },
  };
  if (!(await unless(409, core.createNamespacedConfigMap({ ...place, body }))))
    await core.replaceNamespacedConfigMap({ ...place, body });
}

export async function legacyFrom(kubernetes: Kubernetes, name: string): Promise<Legacy | undefined> {
  const node = await readNode(kubernetes, name);
  if (node) return legacyOf(node);
  const kept = (await unless(404, kubernetes.core.readNamespacedConfigMap(placeOf(name))))?.data?.legacy;
  return kept === undefined ? undefined : (JSON.parse(kept) as Legacy);
}

export async function dropLegacy({ core }: Kubernetes, name: string): Promise<void> {
  if (await unless(404, core.readNamespacedConfigMap(placeOf(name))))
    await unless(404, core.deleteNamespacedConfigMap(placeOf(name)));
}

/** The nodes whose legacy is being kept. */
export async function listVacancies({ core }: Kubernetes): Promise<NodeRef[]> {
  const { items } = await core.listNamespacedConfigMap({ namespace: SYSTEM, labelSelector: LABELS.pool });
  return items.flatMap(({ data }) => (data?.node ? (JSON.parse(data.node) as NodeRef) : []));
}
