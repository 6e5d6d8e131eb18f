import { isDeepStrictEqual } from 'node:util';
import { activityInfo } from '@temporalio/activity';
import { SlipwayError } from '../model/errors';
import { infrastructureGraph } from '../model/infrastructure';
import { assertNoneFinal } from '../model/preflight/checks';
import type { SkippedChecks } from '../model/preflight/checks';
import { leaseLost } from '../model/record';
import type { ClusterRecord } from '../model/record';
import type { ClusterSpec } from '../model/spec';
import { resolvePools } from './azure/catalogue';
import { Cluster } from './cluster';
import { inspect } from './preflight';
import type { Services } from './services';

/** Checks a new cluster against Azure and the mirror, changing nothing, and drafts its record. */
export async function draftRecord(
  services: Services,
  spec: ClusterSpec,
  id: string,
  skipped: SkippedChecks,
): Promise<ClusterRecord> {
  const subscriptionId = spec.azure.subscriptionId ?? services.azure.settings.subscriptionId;
  if (subscriptionId === undefined) {
    throw new SlipwayError(
      'InvalidInput',
      `Cluster ${spec.name} has no subscription. Set azure.subscriptionId, or AZURE_SUBSCRIPTION_ID on the worker.`,
    );
  }
  const pools = await resolvePools(services.azure.in(subscriptionId), spec);

  const record: ClusterRecord = {
    formatVersion: 1,
    id,
    subscriptionId,
    spec,
    revision: 1,
    lifecycle: 'creating',
    pools,
    epoch: 0,
    operations: [],
  };

  const cluster = new Cluster(services, record);
  const { resources } = cluster;
  assertNoneFinal(spec.name, (await inspect(cluster, { legs: [] }, { nodes: [] })).findings, skipped);
  for (const { kind, name, mayBorrow } of infrastructureGraph(record)) {
    const found = mayBorrow ? undefined : await resources.get(kind, name);
    if (found) resources.assertOwned(kind, name, found);
  }
  return record;
}

/** The ID of the cluster that this spec has already begun, if any. Another cluster of its name is refused. */
export async function findCluster({ records }: Services, spec: ClusterSpec): Promise<string | undefined> {
  const record = await records.find(spec.name);
  if (!record) return undefined;
  if (record.lifecycle === 'deleting' || record.lifecycle === 'deleted') {
    throw new SlipwayError(
      'ClusterExists',
      `Cluster ${spec.name} is being deleted. Let that finish, or run delete again.`,
    );
  }
  if (!isDeepStrictEqual(record.spec, spec)) {
    throw new SlipwayError(
      'ClusterExists',
      `Cluster ${spec.name} already exists, with another spec. Choose another name, or delete it first.`,
    );
  }
  return record.id;
}

export async function startRecord({ records }: Services, record: ClusterRecord): Promise<void> {
  const { taskQueue, workflowExecution } = activityInfo();
  // A cluster's ID is that of the run that creates it. Any other run has been reset.
  if (workflowExecution?.runId !== record.id) throw leaseLost(record.spec.name);
  await records.start(record, taskQueue);
}
