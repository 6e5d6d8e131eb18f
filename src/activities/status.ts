import { activityInfo, cancellationSignal } from '@temporalio/activity';
import pLimit from 'p-limit';
import { addonNames } from '../model/addons';
import { diagnose } from '../model/azure-errors';
import { worthAsking } from '../model/certificates';
import { ADDONS_READY, infrastructureReadings, unknown } from '../model/conditions';
import type { Reading } from '../model/conditions';
import { messageOf } from '../model/errors';
import { closed } from '../model/gate';
import { infrastructureGraph } from '../model/infrastructure';
import { GATEWAY_POOL } from '../model/names';
import type { NodeState, Observation } from '../model/node';
import { hasNodesAfter, whyNotWriter } from '../model/owner';
import { whyDataHolds } from '../model/repair';
import { newsOf, statusOf } from '../model/status';
import type { ClusterStatus, Probe } from '../model/status';
import { AzureError } from './azure/errors';
import { earliestOn } from './certificates';
import type { Cluster } from './cluster';
import { withoutSecrets } from './hosts/redact';
import { CONCURRENT_READS, observeWithPower } from './observe';
import { dataOnUnhealthy } from './repair';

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
  const now = new Date().toISOString();
  const status = statusOf(record, found, operation ?? null, now);
  const news = newsOf(record, status, now);
  if (news) await services.records.note(record, news);
  return status;
}

/** Why a cluster is not `Nominal`, if it is not. It keeps the list of nodes out of a fleet's history. */
export async function probeFault(cluster: Cluster): Promise<string | undefined> {
  const { name, state, reasons } = await probeStatus(cluster);
  return state === 'Nominal' ? undefined : `Cluster ${name} is ${state}. ${reasons.join(' ')}`;
}

async function probe(cluster: Cluster): Promise<Probe> {
  const { record, resources } = cluster;
  const graph = infrastructureGraph(record);
  const limit = pLimit(CONCURRENT_READS);
  try {
    const [observation, read] = await Promise.all([
      observeWithPower(cluster),
      Promise.all(graph.map((resource) => limit(() => resources.get(resource)))),
    ]);
    const addons = await readAddons(cluster, observation.unreachable?.reason);
    const [nodes, certificates] = await Promise.all([
      Promise.all(observation.nodes.map((node) => withAnswer(cluster, node))),
      earliestOn(cluster, worthAsking(observation)),
    ]);
    return {
      ...observation,
      nodes,
      certificates,
      holds: await holdsOn(cluster, observation),
      parts: [...infrastructureReadings(record, graph, read), ...addons],
    };
  } catch (error) {
    if (!(error instanceof AzureError)) throw error;
    if (diagnose(error).action === 'retry' && activityInfo().attempt < ATTEMPTS_BEFORE_UNKNOWN) throw error;
    const { message } = error;
    const parts = [
      ...infrastructureReadings(record, graph, message),
      ...(await readAddons(cluster, message)),
    ];
    return { nodes: [], parts, unreachable: closed(message, 'Try again.'), azureFailed: true };
  }
}

async function holdsOn(cluster: Cluster, observation: Observation): Promise<string[]> {
  const { record, services, name } = cluster;
  // An operation may have begun, and made nodes, since the record was read.
  const isBehind =
    hasNodesAfter(record.epoch, observation.nodes) &&
    hasNodesAfter((await services.records.read(name)).epoch, observation.nodes);
  const notWriter = (await cluster.whyNotWriter()) ?? whyNotWriter({ ...record, isBehind }, '');
  if (notWriter) return [notWriter];
  return record.spec.autoRepair && !record.stopped
    ? whyDataHolds(record, await dataOnUnhealthy(cluster, observation))
    : [];
}

/** An operation needs only one gateway to answer, so it would not notice that another has hung. */
async function withAnswer({ hosts, record }: Cluster, node: NodeState): Promise<NodeState> {
  if (node.pool !== GATEWAY_POOL || !node.ready || record.spec.gateways.count < 2) return node;
  return hosts.call(node, 'ping', {}).then(
    () => node,
    () => ({ ...node, ready: false }),
  );
}

async function readAddons(cluster: Cluster, whyNot?: string): Promise<Reading[]> {
  const { addons } = cluster.flavor;
  if (!addons || addonNames(cluster.record.spec).length === 0) return [];
  if (whyNot !== undefined) return [unknown(ADDONS_READY, whyNot)];
  try {
    return [await addons.condition(cluster)];
  } catch (error) {
    if (cancellationSignal().aborted) throw error;
    return [unknown(ADDONS_READY, withoutSecrets(messageOf(error)))];
  }
}
