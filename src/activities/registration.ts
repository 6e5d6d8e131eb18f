import { activityInfo } from '@temporalio/activity';
import stableJson from 'fast-json-stable-stringify';
import { SlipwayError } from '../model/errors';
import { infrastructureGraph } from '../model/infrastructure';
import { leaseLost } from '../model/lease';
import { hasTags } from '../model/ownership';
import { poolRecordFor } from '../model/pool-records';
import { poolsOf, withoutPoolVersions } from '../model/pools';
import { assertNoneFinal } from '../model/preflight/checks';
import type { SkippedChecks } from '../model/preflight/checks';
import { assertRunning } from '../model/record';
import type { ClusterRecord } from '../model/record';
import { completeSpec } from '../model/spec';
import type { WrittenSpec } from '../model/spec';
import { readCatalogue } from './azure/catalogue';
import { Cluster } from './cluster';
import { flavorNamed } from './flavors';
import { inspect } from './preflight';
import type { Services } from './services';

/** A record without pools, whose spec still has their versions. */
export function bareRecord(
  services: Pick<Services, 'azure' | 'flavors'>,
  written: WrittenSpec,
  id: string,
): ClusterRecord {
  const { profile } = flavorNamed(services, written);
  const spec = completeSpec(written, profile);
  const subscriptionId = spec.azure.subscriptionId ?? services.azure.settings.subscriptionId;
  if (subscriptionId === undefined) {
    throw new SlipwayError(
      'InvalidInput',
      `Cluster ${spec.name} has no subscription. Set azure.subscriptionId, or AZURE_SUBSCRIPTION_ID on the worker.`,
    );
  }
  const blank = { revision: 1, pools: {}, epoch: 0, operations: [] };
  return { formatVersion: 1, id, subscriptionId, profile, spec, lifecycle: 'creating', ...blank };
}

/** Checks a new cluster against Azure and the mirror, changing nothing, and drafts its record. */
export async function draftRecord(
  services: Services,
  written: WrittenSpec,
  id: string,
  skipped: SkippedChecks,
): Promise<ClusterRecord> {
  const bare = bareRecord(services, written, id);
  const { spec } = bare;
  const catalogue = await readCatalogue(services.azure.in(bare.subscriptionId), spec);
  const pools = poolsOf(spec).map((pool) => [pool.name, poolRecordFor(spec, pool, catalogue)] as const);
  const record = { ...bare, spec: withoutPoolVersions(spec), pools: Object.fromEntries(pools) };

  const cluster = new Cluster(services, record);
  const { resources } = cluster;
  assertNoneFinal(spec.name, (await inspect(cluster, { legs: [] }, { nodes: [] })).findings, skipped);
  for (const resource of infrastructureGraph(record).filter(
    (each) => hasTags(each) && !each.borrowed && !each.mayBorrow,
  )) {
    const found = await resources.get(resource);
    if (found) await resources.assertOwned(resource, found);
  }
  return record;
}

/** The ID of the cluster that this spec has already begun, if any. Another cluster of its name is refused. */
export async function findCluster({ records }: Services, spec: WrittenSpec): Promise<string | undefined> {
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
  if (record.lifecycle === 'created') assertRunning(record);
  return record.id;
}

export async function startRecord(
  { records }: Services,
  record: ClusterRecord,
  originalRunId: string,
): Promise<void> {
  const { taskQueue, workflowExecution } = activityInfo();
  // Any other run has been reset.
  if (workflowExecution?.runId !== originalRunId) throw leaseLost(record.spec.name);
  await records.start(record, taskQueue);
}
