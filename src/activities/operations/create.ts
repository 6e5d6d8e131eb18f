import { activityInfo } from '@temporalio/activity';
import stableJson from 'fast-json-stable-stringify';
import { assertRunning } from '../../model/cluster/guards';
import { leaseLost } from '../../model/cluster/lease';
import { whyCreateStays } from '../../model/cluster/owner';
import { poolRecordFor } from '../../model/cluster/pool-records';
import type { ClusterRecord } from '../../model/cluster/record';
import { RECORD_FORMAT } from '../../model/cluster/record-format';
import { assertCanCarry } from '../../model/cluster/shared-parts';
import { assertNoneFinal } from '../../model/common/checks';
import type { SkippedChecks } from '../../model/common/checks';
import { SlipwayError } from '../../model/common/errors';
import { assertSameOrigin } from '../../model/recovery/origin';
import { poolsOf, withoutPoolVersions } from '../../model/spec/cluster-spec';
import { assertFollowable, completeSpec } from '../../model/spec/defaults';
import { hasExistingPodNetwork } from '../../model/spec/network';
import type { WrittenSpec } from '../../model/spec/schema';
import { flavorNamed } from '../flavors/flavor';
import { Cluster } from '../reconcile/cluster';
import type { HeldCluster, Services } from '../reconcile/cluster';
import { inspect } from '../reconcile/preflight';
import { probeStatus } from './status';

/** A record that has no pools yet. Its spec still includes the pools' versions. */
export function bareRecord(
  services: Pick<Services, 'provider' | 'flavors'>,
  written: WrittenSpec,
  id: string,
): ClusterRecord {
  const { profile } = flavorNamed(services, written);
  const spec = completeSpec(written, profile);
  const blank = { revision: 1, pools: {}, epoch: 0, operations: [] };
  return {
    formatVersion: RECORD_FORMAT,
    id,
    ...services.provider.placeOf(spec),
    profile,
    spec,
    lifecycle: 'creating',
    ...blank,
  };
}

/** Checks a new cluster against the provider and the mirror, and drafts its record. Changes nothing. */
export async function draftRecord(
  services: Services,
  written: WrittenSpec,
  id: string,
  skipped: SkippedChecks,
): Promise<ClusterRecord> {
  const bare = bareRecord(services, written, id);
  const { spec } = bare;
  assertFollowable(spec);
  if (hasExistingPodNetwork(spec))
    throw new SlipwayError(
      'InvalidInput',
      `The spec of cluster ${spec.name} has network.podNetwork: existing, so it describes a cluster that runs. Take that over with slipway adopt -f FILE, or choose a pod network for a new one.`,
    );
  const catalogue = await services.provider.forCluster(bare).catalogue(spec);
  const pools = poolsOf(spec).map((pool) => [pool.name, poolRecordFor(spec, pool, catalogue)] as const);
  const record = { ...bare, spec: withoutPoolVersions(spec), pools: Object.fromEntries(pools) };
  assertCanCarry(spec.name, [written, record]);

  const cluster = new Cluster(services, record);

  assertNoneFinal(spec.name, (await inspect(cluster, { rollouts: [] }, { nodes: [] })).findings, skipped);
  await cluster.provider.assertNamesFree();
  return record;
}

/**
 * Resolves to the ID of the cluster that this spec has already begun, if any. Throws if another cluster has its
 * name.
 */
export async function findCluster(
  { records }: Services,
  spec: WrittenSpec,
  fromBackup?: string,
): Promise<string | undefined> {
  const record = await records.find(spec.name);
  if (!record) return undefined;
  if (record.lifecycle === 'deleting' || record.lifecycle === 'deleted') {
    throw new SlipwayError(
      'ClusterExists',
      `Cluster ${spec.name} is being deleted. Let that finish, or run delete again.`,
    );
  }
  const isSame =
    spec.flavor === record.spec.flavor &&
    stableJson(withoutPoolVersions(completeSpec(spec, record.profile, record.spec))) ===
      stableJson(record.spec);
  if (!isSame) {
    throw new SlipwayError(
      'ClusterExists',
      `Cluster ${spec.name} already exists, with another spec. Change it with apply, choose another name, or delete it first.`,
    );
  }
  assertSameOrigin(record, fromBackup);
  if (record.lifecycle === 'created') assertRunning(record);
  return record.id;
}

export async function startRecord(
  { records }: Services,
  record: ClusterRecord,
  originalRunId: string,
): Promise<void> {
  const { taskQueue, workflowExecution } = activityInfo();
  // A different run ID means that the workflow has been reset, and a reset run must not start a record.
  if (workflowExecution?.runId !== originalRunId) throw leaseLost(record.spec.name);
  await records.start(record, taskQueue);
}

export async function configureCluster(cluster: HeldCluster): Promise<void> {
  await cluster.flavor.configure?.(cluster);
}

/** Marks the cluster as created, and probes it so that its conditions get their first timestamps. */
export async function finishCreate(cluster: HeldCluster): Promise<void> {
  await cluster.amend({ lifecycle: 'created' });
  await probeStatus(cluster.with());
}

/** Resolves to the reason why a failed or cancelled create must not be undone, or to undefined if it may be. */
export async function checkUndo(cluster: HeldCluster, wasHandedOver: boolean): Promise<string | undefined> {
  const { record, provider } = cluster;
  await cluster.assertMayChange();
  // An owner mark that was first written after a hand-over is no evidence of what happened before the hand-over.
  const mark = wasHandedOver ? undefined : await provider.readOwnerMark();
  return whyCreateStays(record, mark, await provider.listMachines());
}

export const createSteps = { configureCluster, finishCreate, checkUndo };
