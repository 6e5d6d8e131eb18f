import { activityInfo } from '@temporalio/activity';
import { diagnose } from '../model/azure-errors';
import { closed } from '../model/gate';
import { statusOf } from '../model/status';
import type { ClusterStatus, Probe } from '../model/status';
import { AzureError } from './azure/errors';
import type { Cluster } from './cluster';
import { observeWithPower } from './observe';

/** Someone is waiting for the answer, even if that is only "unknown". */
const ATTEMPTS_BEFORE_UNKNOWN = 2;

export async function probeStatus(cluster: Cluster): Promise<ClusterStatus> {
  const { record, services } = cluster;
  const { holder } = record;
  const [found, progress] = await Promise.all([
    probe(cluster),
    holder && services.records.progressOf(holder),
  ]);
  const operation = holder &&
    progress && {
      workflowId: holder.workflowId,
      type: holder.type,
      phase: progress.phase,
      waitingFor: progress.waitingFor,
      stage: progress.stage,
      nodes: progress.nodes,
    };
  return statusOf(record, found, operation ?? null);
}

async function probe(cluster: Cluster): Promise<Probe> {
  try {
    return await observeWithPower(cluster);
  } catch (error) {
    if (!(error instanceof AzureError)) throw error;
    if (diagnose(error).action === 'retry' && activityInfo().attempt < ATTEMPTS_BEFORE_UNKNOWN) throw error;
    return { nodes: [], unreachable: closed(error.message, 'Try again.'), azureFailed: true };
  }
}
