import { closed } from './gate';
import type { Obstacle, Verdict } from './gate';
import { idOf, titleOf } from './graph';
import { someOf } from './lists';
import { MASTER_POOL, roleOf } from './names';
import { isAlive } from './node';
import type { Machine, NodeRef, NodeState } from './node';
import { diskOf, nicOf, nodeTags, vmOf } from './node-graph';
import { TAGS } from './ownership';
import type { PoolGoal } from './planner/types';
import { ownScaling } from './record';
import type { ClusterRecord } from './record';

// Safety rule 8. The planner gives every removal its cause, and each activity that carries one out checks it again.

export const REMOVAL_CAUSES = {
  outdated: 'it is outdated under the template that was asked for',
  named: 'it was named for removal',
  'scaled-in': "its pool's count was lowered",
  replaced: 'its replacement is in service',
  spare: 'it is a spare that is no longer needed',
  unfinished: 'it never went into service',
  dead: 'its VM is off or gone',
  'half-removed': 'it has already left the cluster',
  restored: 'it is no part of the restored cluster',
  'cluster-deleted': 'its cluster is being deleted',
} as const;

export type RemovalCause = keyof typeof REMOVAL_CAUSES;

/** A node that is to go. */
export interface Removal extends NodeRef {
  cause: RemovalCause;
}

/** Whether the cause still holds, by the record and by the VM as it was just read. */
export function causeHolds(record: ClusterRecord, machine: Machine, cause: RemovalCause): Verdict {
  if (machine.vm === 'unrecognised') return unrecognised(record, [machine]);
  const { counts = {}, remove = [] } = ownScaling(record) ?? {};
  const holds: Record<RemovalCause, boolean> = {
    outdated: true,
    replaced: true,
    spare: true,
    unfinished: true,
    'half-removed': true,
    dead: !isAlive(machine),
    named: remove.includes(machine.name),
    'scaled-in': Object.hasOwn(counts, machine.pool),
    restored: Boolean(record.restore) || record.restoredIn !== undefined,
    'cluster-deleted': record.lifecycle === 'deleting',
  };
  return holds[cause]
    ? 'open'
    : closed(
        `Node ${machine.name} was to go because ${REMOVAL_CAUSES[cause]}, and that is no longer so.`,
        'Slipway keeps it, and plans again.',
      );
}

/** A restored cluster cannot say what a node held that it does not know, and an old master holds newer data. */
export function mayHoldUnsavedData({ restore }: ClusterRecord, { name, pool, cause }: Removal): boolean {
  if (cause === 'dead') return Boolean(restore) && roleOf(pool) === 'agent';
  return cause === 'restored' && !restore?.backedUp?.includes(name);
}

/** The entry of `left` for a node's disk that was kept. */
export function diskOfNode(record: ClusterRecord, node: Removal): string {
  const { name, pool } = node;
  const restored =
    pool === MASTER_POOL ? 'data of etcd that no backup has' : 'local data that the backup does not know of';
  const holds = mayHoldUnsavedData(record, node) ? `may hold ${restored}` : 'holds its local data';
  return `${titleOf(diskOf(name))}, the disk of node ${name}, which ${holds}. Delete it once that is not needed.`;
}

export function unrecognised(record: ClusterRecord, nodes: [NodeRef, ...NodeRef[]]): Obstacle {
  const [first] = nodes;
  const tags = Object.entries({
    [TAGS.clusterId]: record.id,
    [TAGS.cluster]: record.spec.name,
    ...nodeTags(first),
  })
    .map(([name, value]) => `${name}=${value}`)
    .join(' ');
  const commands = [vmOf(first.name), nicOf(first.name)].map(
    (ref) => `az tag update --operation Merge --resource-id ${idOf(record, ref)} --tags ${tags}`,
  );
  return closed(
    `The VM of ${someOf(nodes.map(({ name }) => name))} exists, but it or its NIC lacks the tags of cluster ${record.spec.name}. Taking it for gone would remove a node that may be running, so no node is changed.`,
    `Put the tags back, or delete the VM if it is not wanted. For ${first.name}, run: ${commands.join(' && ')}`,
  );
}

/** Azure says that these are off or gone, and the cluster that they live. */
export function stillAlive(nodes: NodeState[]): Obstacle {
  return closed(
    `Azure shows the VM of ${someOf(nodes.map(({ name }) => name))} as off or gone, but its Node is Ready or its etcd member healthy.`,
    'Kubernetes notices a dead node within a minute. If this lasts, find out where that node runs.',
  );
}

export function unexplainedSurplus({ cluster, name, role, count }: PoolGoal, nodes: number): Obstacle {
  const scale = (to: number): string => `slipway scale ${cluster} --pool ${name} --count ${to}`;
  const removeThem = role === 'master' ? `${scale(count)} --yes` : scale(count);
  return closed(
    `Pool ${name} has ${nodes} nodes and its record says ${count}, but this operation did not ask to remove any. An earlier one may have been left unfinished. Trimming the pool would delete ${nodes - count} running nodes.`,
    `Run slipway cancel ${cluster}. Then ${
      role === 'gateway'
        ? 'apply a spec with the gateways.count that you want.'
        : `keep them with ${scale(role === 'master' ? nodes + 1 - (nodes % 2) : nodes)}, remove them with ${removeThem}, or run the unfinished operation again.`
    }`,
  );
}
