import { SlipwayError } from '../common/errors';
import { isBeingRestored } from './record';
import type { ClusterRecord } from './record';

export function refusal({ spec }: ClusterRecord, why: string): SlipwayError {
  return new SlipwayError('InvalidInput', `Cluster ${spec.name} cannot be changed that way: ${why}`);
}

export function assertPoolsExist(record: ClusterRecord, pools: string[]): void {
  const known = Object.keys(record.pools);
  const unknown = pools.find((pool) => !known.includes(pool));
  if (unknown) throw refusal(record, `it has no pool ${unknown}. Its pools: ${known.join(', ')}.`);
}

/** `status` is the status of the cluster's record workflow, if one ever existed. */
export function clusterNotFound(cluster: string, namespace: string, status?: string): SlipwayError {
  const adopt = 'slipway adopt -f FILE';
  return new SlipwayError(
    'ClusterNotFound',
    status === 'TERMINATED'
      ? `The record of cluster ${cluster} has been terminated. That has not harmed the cluster: rebuild the record with ${adopt}. If you have no spec file, slipway get ${cluster} prints the last one.`
      : `There is no cluster ${cluster} in Temporal namespace ${namespace}. Check the name, TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE: another namespace may manage it.`,
  );
}

/** Most operations need a cluster whose create has finished and whose delete has not begun. */
export function assertCreated({ lifecycle, unfinished, spec }: ClusterRecord): void {
  if (unfinished) throw halfManaged(spec.name, unfinished);
  if (lifecycle === 'created') return;
  throw new SlipwayError(
    'InvalidInput',
    lifecycle === 'creating'
      ? `Cluster ${spec.name} is only partly created. Run create again to finish it, or delete it.`
      : `Cluster ${spec.name} is partly deleted. Run delete again to finish that.`,
  );
}

function halfManaged(name: string, unfinished: 'takeover' | 'release'): SlipwayError {
  return new SlipwayError(
    'InvalidInput',
    unfinished === 'takeover'
      ? `Cluster ${name} is only partly taken over. Run slipway adopt -f FILE again to finish that, or slipway release ${name} to let it go.`
      : `Cluster ${name} is partly released. Run slipway release ${name} again to finish that.`,
  );
}

export function clusterStopped(name: string): SlipwayError {
  return new SlipwayError(
    'InvalidInput',
    `Cluster ${name} is stopped, wholly or in part. Run slipway start ${name} first.`,
  );
}

export function assertNotBeingRestored(record: ClusterRecord): void {
  if (!isBeingRestored(record)) return;
  throw new SlipwayError(
    'InvalidInput',
    `The restore of cluster ${record.spec.name} is unfinished. Wait for it or, if it has ended, run restore again.`,
  );
}

export function assertRunning(record: ClusterRecord): void {
  assertCreated(record);
  assertNotBeingRestored(record);
  const { name } = record.spec;
  if (record.stopped) throw clusterStopped(name);
  if (!record.partlyOff) return;
  throw new SlipwayError(
    'InvalidInput',
    `Some VMs of cluster ${name} have not started, and this would delete them. Run slipway start ${name} again, or apply its spec to replace them.`,
  );
}

export function assertDeletable(
  { lifecycle, spec, unfinished, wasTakenOver }: ClusterRecord,
  deleteTakenOver = false,
): void {
  if (unfinished) throw halfManaged(spec.name, unfinished);
  if (wasTakenOver && lifecycle === 'created' && !deleteTakenOver)
    throw new SlipwayError(
      'InvalidInput',
      `Slipway did not build cluster ${spec.name}, and a delete would destroy it with all its data. Nothing was changed. To keep it running without Slipway, run: slipway release ${spec.name}. To destroy it, add --delete-taken-over, or deleteTakenOver: true in the input.`,
    );
  if (!spec.protected || lifecycle !== 'created') return;
  throw new SlipwayError(
    'InvalidInput',
    `Cluster ${spec.name} is protected, and so cannot be deleted. Apply its spec with protected: false first.`,
  );
}

/** `command` is the command to suggest for going ahead anyway, without its `--yes`. */
export function assertConfirmed(
  { spec: { name } }: ClusterRecord,
  { deed, command }: { deed: string; command: string },
  hazards: string[],
  confirm?: string,
): void {
  if (hazards.length === 0 || confirm === name) return;
  throw new SlipwayError(
    'InvalidInput',
    `${deed} cluster ${name} ${NEEDS_CONFIRMATION}. ${hazards.join(' ')} Nothing was changed. To go on, give the cluster's name as confirm, or run: ${command} --yes`,
  );
}

export const NEEDS_CONFIRMATION = 'needs confirmation';

export function noSuchNode(record: ClusterRecord, node: string): SlipwayError {
  return refusal(record, `it has no node ${node}. slipway nodes ${record.spec.name} lists its nodes.`);
}
