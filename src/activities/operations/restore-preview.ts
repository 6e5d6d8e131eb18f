import type { RestoreRequest } from '../../model/changes/requests';
import { restorePreview } from '../../model/changes/restore-preview';
import type { RestorePreview } from '../../model/changes/restore-preview';
import { assertCreated } from '../../model/cluster/guards';
import { resultsOf } from '../../model/common/checks';
import { MASTER_POOL } from '../../model/common/names';
import { archiveOf } from '../context/backups';
import type { Cluster } from '../reconcile/cluster';
import { observe } from '../reconcile/observe';
import { inspect } from '../reconcile/preflight';
import { machinesOf, noBackup, planNewMasters, probeMasters, verifiedBackupId } from './restore';

/** Reads all that a restore would read. It changes nothing, and so needs no lease. */
export async function previewRestore(cluster: Cluster, request: RestoreRequest): Promise<RestorePreview> {
  const { record } = cluster;
  assertCreated(record);
  const id = await verifiedBackupId(cluster, request.backup ?? null);
  const start = request.spec && (await planNewMasters(cluster, request.spec));
  const plan = { rollouts: [], rebuilds: [MASTER_POOL], start };
  const [probes, { findings }] = await Promise.all([
    probeMasters(cluster),
    observe(cluster).then((observation) => inspect(cluster, plan, observation)),
  ]);
  if (id === undefined && probes.length === 0) throw noBackup(record);
  return restorePreview(cluster.with(start).record, {
    backup: id === undefined ? null : await archiveOf(cluster).describe(id),
    isNamed: request.backup !== undefined,
    checks: resultsOf(findings, request.skipChecks),
    machines: await machinesOf(cluster),
    probes,
  });
}
