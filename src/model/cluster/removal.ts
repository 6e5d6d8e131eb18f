import { Blocked, someOf } from '../common/errors';
import { MASTER_POOL, roleOf } from '../common/names';
import { closed } from '../common/obstacle';
import type { Obstacle, Verdict } from '../common/obstacle';
import { scalingInForce } from './desired-state';
import { isAlive } from './node';
import type { Machine, NodeRef } from './node';
import { isBootstrapping } from './record';
import type { ClusterRecord } from './record';

// Safety rule 8 in docs/architecture.md: the planner gives every removal a cause, and each activity that carries
// out a removal checks that cause again.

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

/** A node to remove, and why. */
export interface Removal extends NodeRef {
  cause: RemovalCause;
}

/** Whether the cause still applies, judged by the record and a fresh read of the VM. */
export function causeHolds(record: ClusterRecord, machine: Machine, cause: RemovalCause): Verdict {
  if (machine.vm === 'unrecognised') return unrecognised([machine]);
  const { counts, remove = [] } = scalingInForce(record);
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
        `Node ${machine.name} was to be removed because ${REMOVAL_CAUSES[cause]}, but that no longer applies.`,
        'Slipway keeps it, and plans again.',
      );
}

/**
 * Whether a node's disk may hold data that a restore did not bring back. The restored cluster cannot tell what an
 * agent that it does not know held, and an old master may hold newer etcd data than the backup.
 */
export function mayHoldUnsavedData(record: ClusterRecord, { name, pool, cause }: Removal): boolean {
  const { restore } = record;
  if (cause === 'dead') return Boolean(restore) && roleOf(pool) === 'agent';
  // Until a master serves from it, a backup has not proved that it can stand in for the data.
  return cause === 'restored' && (isBootstrapping(record) || !restore?.backedUp?.includes(name));
}

/** Completes "its disk, which …", for a node whose disk is kept. */
export function diskContents(record: ClusterRecord, node: Removal): string {
  if (!mayHoldUnsavedData(record, node)) return 'holds its local data';
  return `may hold ${node.pool === MASTER_POOL ? 'data of etcd that no backup has' : 'local data that the backup does not know of'}`;
}

export function unrecognised(machines: [Machine, ...Machine[]]): Obstacle {
  const [{ fault, remedy = '' }] = machines;
  return closed(
    `The VM of ${someOf(machines.map(({ name }) => name))} exists, but ${fault}. Taking it for gone would remove a node that may be running, so no node is changed.`,
    remedy,
  );
}

export function allRecognised(machines: Machine[]): Verdict {
  const [first, ...others] = machines.filter(({ vm }) => vm === 'unrecognised');
  return first ? unrecognised([first, ...others]) : 'open';
}

export function switchedOff({ name }: NodeRef): Blocked {
  return new Blocked(closed(`The VM of ${name} is off or gone.`, 'Slipway will remove the node.'));
}
