import { activityInfo, cancellationSignal } from '@temporalio/activity';
import { whyDataHolds } from '../../model/changes/repair';
import { backupFault } from '../../model/cluster/backup-health';
import { worthAsking } from '../../model/cluster/certificates';
import { ADDONS_READY, unknown } from '../../model/cluster/conditions';
import type { ConditionReading } from '../../model/cluster/conditions';
import type { Holder } from '../../model/cluster/holder';
import { operationsIn } from '../../model/cluster/lease';
import { isFitMaster } from '../../model/cluster/node';
import type { NodeState, Observation } from '../../model/cluster/node';
import { hasNodesAfter, whyNotWriter } from '../../model/cluster/owner';
import { messageOf, ProviderError } from '../../model/common/errors';
import { GATEWAY_POOL } from '../../model/common/names';
import { closed } from '../../model/common/obstacle';
import type { NetworkPolicyMode } from '../../model/spec/network';
import { noteOf, statusOf } from '../../model/status/status';
import type { ClusterStatus, Probe } from '../../model/status/status';
import { addonNames } from '../context/cluster';
import type { Cluster } from '../reconcile/cluster';
import { dataOnUnhealthy, observeForStatus } from '../reconcile/observe';
import { withoutSecrets } from '../runtime/redact';
import { earliestOn } from './certificates';

/** Few attempts, because a person is waiting for the status, even if it is only "unknown". */
const ATTEMPTS_BEFORE_UNKNOWN = 2;

export async function probeStatus(cluster: Cluster): Promise<ClusterStatus> {
  const { record, services } = cluster;
  const [found, [holder, ...others]] = await Promise.all([probe(cluster), runningOperations(cluster)]);
  const progress = holder && (await services.records.progressOf(holder));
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
  const fault = backupFault(record, Date.now(), services.intervals.timeScale);
  const upkeep = {
    backupFault: fault && `${fault.reason} ${fault.remedy}`,
    otherOperations: others.map(({ workflowId, type }) => ({ workflowId, type })),
  };
  const status = statusOf(record, { ...found, ...upkeep }, operation ?? null, now);
  const note = noteOf(record, status, now);
  if (note) await services.records.note(record, note);
  return status;
}

/**
 * Resolves to the reason why a cluster is not `Nominal`, if any. Unlike the full status, this keeps the list of
 * nodes out of a fleet's history.
 */
export async function probeFault(cluster: Cluster): Promise<string | undefined> {
  const { name, state, reasons } = await probeStatus(cluster);
  return state === 'Nominal' ? undefined : `Cluster ${name} is ${state}. ${reasons.join(' ')}`;
}

async function runningOperations({ record, services }: Cluster): Promise<Holder[]> {
  const all = operationsIn(record);
  const ends = await Promise.all(all.map((each) => services.records.closedAt(each)));
  return all.filter((_, index) => !ends[index]);
}

async function probe(cluster: Cluster): Promise<Probe> {
  const { provider } = cluster;
  const { resourceIds } = provider;
  try {
    const [observation, infrastructure] = await Promise.all([
      observeForStatus(cluster),
      provider.conditions(),
    ]);
    const addons = await readAddons(cluster, observation.unreachable?.reason);
    const masters = observation.nodes.filter(({ member }) => member?.healthy);
    const [encryptsSecrets, mastersNotVerifyingKubelets, spaces, nodes, certificates] = await Promise.all([
      cluster.flavor.encryptsSecrets?.(cluster, masters),
      cluster.flavor.mastersNotVerifyingKubelets?.(cluster, masters.filter(isFitMaster)),
      cluster.flavor.etcdSpace?.(cluster, masters),
      Promise.all(observation.nodes.map((node) => withAnswer(cluster, node))),
      earliestOn(cluster, worthAsking(observation)),
    ]);
    return {
      ...observation,
      nodes,
      certificates,
      spaces,
      encryptsSecrets,
      mastersNotVerifyingKubelets,
      holds: await holdsOn(cluster, observation),
      policiesInForce: await readPolicies(cluster, observation),
      parts: [...infrastructure, ...addons],
      resourceIds,
    };
  } catch (error) {
    if (!(error instanceof ProviderError)) throw error;
    if (error.diagnosis.action === 'retry' && activityInfo().attempt < ATTEMPTS_BEFORE_UNKNOWN) throw error;
    const { message } = error;
    const parts = [...provider.unknownConditions(message), ...(await readAddons(cluster, message))];
    return {
      nodes: [],
      parts,
      unreachable: closed(message, 'Try again.'),
      providerFailed: true,
      resourceIds,
    };
  }
}

async function holdsOn(cluster: Cluster, observation: Observation): Promise<string[]> {
  const { record, services, name } = cluster;
  // Read the record again: an operation may have begun and created nodes since the first read.
  const isBehind =
    hasNodesAfter(record.epoch, observation.nodes) &&
    hasNodesAfter((await services.records.read(name)).epoch, observation.nodes);
  const notWriter = (await cluster.whyNotWriter()) ?? whyNotWriter({ ...record, isBehind }, '');
  if (notWriter) return [notWriter];
  return record.spec.autoRepair && !record.stopped
    ? whyDataHolds(record, await dataOnUnhealthy(cluster, observation))
    : [];
}

/** Pings each gateway, because operations need only one and would not notice that another has hung. */
async function withAnswer({ hosts, record }: Cluster, node: NodeState): Promise<NodeState> {
  if (node.pool !== GATEWAY_POOL || !node.ready || record.spec.gateways.count < 2) return node;
  return hosts.call(node, 'ping', {}).then(
    () => node,
    () => ({ ...node, ready: false }),
  );
}

async function readPolicies(
  cluster: Cluster,
  { unreachable }: Observation,
): Promise<NetworkPolicyMode[] | undefined> {
  if (unreachable || cluster.record.lifecycle !== 'created') return undefined;
  return cluster.flavor.addons?.policiesInForce(cluster).catch(() => undefined);
}

async function readAddons(cluster: Cluster, whyNot?: string): Promise<ConditionReading[]> {
  const { addons } = cluster.flavor;
  if (!addons || addonNames(cluster).length === 0) return [];
  if (whyNot !== undefined) return [unknown(ADDONS_READY, whyNot)];
  try {
    return [await addons.condition(cluster)];
  } catch (error) {
    if (cancellationSignal().aborted) throw error;
    return [unknown(ADDONS_READY, withoutSecrets(messageOf(error)))];
  }
}
