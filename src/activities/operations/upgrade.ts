import pick from 'lodash/pick';
import { releasesLeft } from '../../model/changes/auto-upgrade';
import { patchPlan } from '../../model/changes/patch';
import type { RolloutRequest } from '../../model/changes/requests';
import { hopFinished, mastersTakenBack, retargeted } from '../../model/changes/upgrade/amendments';
import { crossesEtcdSeries } from '../../model/changes/upgrade/etcd-hops';
import { kubernetesUpgradePlan, plainHostsPlan, versionsOnTheWay } from '../../model/changes/upgrade/forward';
import type { Choices } from '../../model/changes/upgrade/forward';
import {
  changesNothing,
  isHop,
  namedNodes,
  poolsOn,
  rolloutPoliciesFor,
  shortfallsOf,
  withStrategies,
} from '../../model/changes/upgrade/plan';
import type { RolloutPlan } from '../../model/changes/upgrade/plan';
import { scopeOf, targetOf, upgradeFor } from '../../model/changes/upgrade/request';
import { rollbackPlan } from '../../model/changes/upgrade/rollback';
import { runningIn } from '../../model/changes/upgrade/skew';
import { assertConfirmed, assertRunning } from '../../model/cluster/guards';
import { mastersToAsk } from '../../model/cluster/node';
import type { Machine, NodeState, Observation } from '../../model/cluster/node';
import { kubernetesOf, leftOver, poolRecord } from '../../model/cluster/record';
import type { Upgrade } from '../../model/cluster/record';
import { SlipwayError, someOf } from '../../model/common/errors';
import { isExact, oldest } from '../../model/common/versions';
import { ignoresPolicies, policyHazards } from '../../model/kubernetes/network-policy';
import { sparesOfOthers } from '../../model/operation/strays';
import type { KubernetesSpec } from '../../model/spec/cluster-spec';
import { exactImage } from '../../model/spec/provider-section';
import type { Image } from '../../model/spec/schema';
import { newestPatch } from '../context/mirrors';
import type { Cluster, HeldCluster } from '../reconcile/cluster';
import { planOf } from '../reconcile/dry-run';
import type { Preview } from '../reconcile/dry-run';
import { observe, observeAndNote, observeReachable } from '../reconcile/observe';
import { runPreflight } from '../reconcile/preflight';
import { templateId } from '../runtime/template-id';

/** Builds the rollout plan for a request, looking up any patch version or image left open. Changes nothing. */
export async function planForRequest(
  cluster: Cluster,
  request: RolloutRequest,
  observation: Observation,
  epoch: number,
  wasHandedOver = false,
): Promise<RolloutPlan> {
  const planned = await rolloutsFor(cluster, request, observation, epoch, wasHandedOver);
  const needs = poolsOn(planned);
  return changesNothing(cluster.record, planned, observation, templateId)
    ? { rollouts: [], needs }
    : // An override, such as one that lets local data go, is meant for the pools that are rolled, and no other.
      { ...planned, needs, policies: pick(planned.policies ?? {}, needs) };
}

async function rolloutsFor(
  cluster: Cluster,
  request: RolloutRequest,
  observation: Observation,
  epoch: number,
  wasHandedOver = false,
): Promise<RolloutPlan> {
  const { record } = cluster;
  assertRunning(record);
  const schedule = { poolConcurrency: request.poolConcurrency, inBatches: request.schedule === 'batches' };
  if (request.type === 'patch')
    return {
      ...patchPlan(record, request, observation.nodes),
      ...schedule,
      policies: rolloutPoliciesFor(record, request),
    };
  if (request.type === 'rollback') {
    // A rollback skips canaries and health gates: the old templates have run before, and a failing health gate may
    // be the reason for the rollback.
    const policies = rolloutPoliciesFor(record, request, { canary: 0, healthGates: [] });
    const running = record.spec.kubernetes && runningIn(record, observation);
    const rolloutPlan = rollbackPlan(record, running, request.pools);
    return { ...withStrategies({ ...record, rollouts: policies }, rolloutPlan), ...schedule, policies };
  }

  const policies = rolloutPoliciesFor(record, request);
  const upgrade = {
    ...upgradeFor(record, targetOf(request), epoch, wasHandedOver),
    ...(request.unattended && { isUnattended: true }),
  };
  const scope = scopeOf(record, upgrade, observation.nodes);
  return {
    ...(await forwardPlan(cluster.with({ rollouts: policies }), upgrade, observation, { scope })),
    ...schedule,
    policies,
  };
}

export async function forwardPlan(
  cluster: Cluster,
  upgrade: Upgrade,
  observation: Observation,
  { scope, pins }: Pick<Choices, 'scope' | 'pins'>,
): Promise<RolloutPlan> {
  const { record, provider } = cluster;
  const chooseImage = async (): Promise<Image> =>
    exactImage(record.spec, await provider.imageVersions(), upgrade.imageVersion ?? upgrade.aim.image);
  if (!record.spec.kubernetes) return plainHostsPlan(record, upgrade, { scope, image: await chooseImage() });

  const running = runningIn(record, observation);
  const versions: string[] = [];
  for (const version of versionsOnTheWay(record, upgrade, scope, running))
    versions.push(isExact(version) ? version : await newestPatch(cluster, version));
  const masters = observation.unreachable ? [] : mastersToAsk(observation.nodes);
  const etcd = crossesEtcdSeries(record, running, versions)
    ? await cluster.flavor.etcdVersion?.(cluster, masters)
    : undefined;
  const choices = { scope, pins, versions, image: await chooseImage() };
  return withStrategies(record, kubernetesUpgradePlan(record, upgrade, { ...running, etcd }, choices));
}

export async function previewUpgrade(stored: Cluster, request: RolloutRequest): Promise<Preview> {
  await stored.assertWriter();
  // Ignore another operation's request to scale, as a real run would.
  const cluster = stored.with(leftOver(stored.record));
  const observation = await observe(cluster);
  const planned = await planForRequest(cluster, request, observation, cluster.record.epoch + 1);
  const { rolloutPlan, hazards } = await withPolicies(cluster, planned, observation);
  return { plan: { ...(await planOf(cluster, rolloutPlan, observation, request.skipChecks)), hazards } };
}

/** A run that an earlier release began was never asked about NetworkPolicy, and so leaves that as it is. */
export async function planUpgrade(
  cluster: HeldCluster,
  request: RolloutRequest,
  wasHandedOver: boolean,
): Promise<RolloutPlan> {
  const { record, name } = cluster;
  assertRunning(record);
  const observation = await observeAndNote(cluster);
  const planned = await planForRequest(cluster, request, observation, record.epoch, wasHandedOver);
  if (wasHandedOver || request.type !== 'upgrade') return planned;
  const { rolloutPlan, hazards } = await withPolicies(cluster, planned, observation);
  assertConfirmed(
    record,
    { deed: 'Upgrading', command: `slipway upgrade ${name} …` },
    hazards,
    request.confirm,
  );
  return rolloutPlan;
}

/** An upgrade of the masters brings NetworkPolicy to a cluster of an earlier release, if its policies can be listed. */
async function withPolicies(
  cluster: Cluster,
  planned: RolloutPlan,
  { unreachable }: Observation,
): Promise<{ rolloutPlan: RolloutPlan; hazards: string[] }> {
  const { spec } = cluster.record;
  const upgradesMasters = planned.rollouts.some(isHop) && planned.upgrade && !namedNodes(planned);
  if (!ignoresPolicies(spec) || !upgradesMasters || unreachable) return { rolloutPlan: planned, hazards: [] };
  const policies = (await cluster.flavor.networkPolicies?.(cluster)) ?? [];
  return {
    rolloutPlan: { ...planned, enforcesPolicies: true },
    hazards: policyHazards(undefined, 'built-in', policies),
  };
}

export async function beginPlan(cluster: HeldCluster, { start }: RolloutPlan): Promise<void> {
  if (start) await cluster.amend(start);
}

export function setPolicies(cluster: HeldCluster, { policies = {} }: RolloutPlan): Promise<void> {
  return cluster.amend({ rollouts: policies });
}

export async function storeSettings(cluster: HeldCluster, kubeadm: KubernetesSpec['kubeadm']): Promise<void> {
  await cluster.flavor.storeSettings?.(cluster, oldestFitMaster(await observeReachable(cluster)), kubeadm);
}

export async function beginRollout(
  cluster: HeldCluster,
  rolloutPlan: RolloutPlan,
  index: number,
): Promise<void> {
  const rollout = rolloutPlan.rollouts[index];
  if (!rollout) return;
  const { record, services } = cluster;
  const left = Object.entries(rolloutPlan.isRollback ? rollout.templates : {}).flatMap(([pool, template]) =>
    releasesLeft(poolRecord(record, pool).template, template),
  );
  const rejected = Object.fromEntries(left.map((release) => [release, 'It was rolled back.']));
  if (left.length > 0) await services.records.note(record, { autoUpgrade: { rejected } });
  await cluster.amend(retargeted(record, rolloutPlan, rollout));
}

/** `replacedNext` are the pools whose nodes the operation replaces after this hop. */
export async function finishHop(cluster: HeldCluster, replacedNext: string[] = []): Promise<void> {
  const { pools } = cluster.record.spec;
  const replacesAllAgents =
    replacedNext.length > 0 && pools.every(({ name, count }) => count === 0 || replacedNext.includes(name));
  await cluster.flavor.afterHop?.(
    cluster,
    masterAtTarget(cluster, await observeReachable(cluster)),
    replacesAllAgents,
  );
  await cluster.amend(hopFinished(cluster.record));
}

export async function finishRollouts(cluster: HeldCluster): Promise<void> {
  await cluster.flavor.afterRollouts?.(cluster);
}

/** Fails unless the plan's goal is reached. Resolves to other operations' spare nodes, as entries of `left`. */
export async function checkGoal(cluster: HeldCluster, rolloutPlan: RolloutPlan): Promise<string[]> {
  const nodes = await observeReachable(cluster);
  const shortfalls = shortfallsOf(cluster.record, rolloutPlan, nodes, templateId);
  if (shortfalls.length === 0) return sparesOfOthers(cluster.record, nodes);
  throw new SlipwayError(
    'Failed',
    `Cluster ${cluster.name} has not reached what was asked for. ${someOf(shortfalls, ' ')} Run the operation again.`,
  );
}

export async function finishUpgrade(cluster: HeldCluster, setAside: Upgrade | null): Promise<void> {
  // An earlier run may have been terminated after its last agent, with kube-proxy's rollout still held.
  await finishRollouts(cluster);
  await cluster.amend({ upgrade: setAside });
}

/** Reverts the masters' target version, and what a failed join stored, unless a newer API server has run. */
export async function abandonPlan(cluster: HeldCluster): Promise<void> {
  const { upgrade } = cluster.record;
  if (upgrade) await cluster.amendOffline({ upgrade: { ...upgrade, cancelled: true } });
  const nodes = await observeReachable(cluster);
  await finishRollouts(cluster);
  const amendment = mastersTakenBack(cluster.record);
  if (!amendment) return;
  // Amend the record last, so that a retry still sees that there is something to undo.
  cluster.record = { ...cluster.record, ...amendment };
  await cluster.flavor.beforeHop?.(cluster, masterAtTarget(cluster, nodes));
  await cluster.amend(amendment);
}

/**
 * Returns a healthy master of the oldest version. Its kubeadm installs a kube-proxy that is no newer than any API
 * server, as the skew policy requires.
 * @see https://kubernetes.io/releases/version-skew-policy/#kube-proxy
 */
export function oldestFitMaster(nodes: NodeState[]): Machine {
  const masters = mastersToAsk(nodes);
  const version = oldest(masters.flatMap((master) => master.version ?? []));
  const master = masters.find((each) => each.version === version);
  if (!master) throw new Error('No master is healthy.');
  return master;
}

function masterAtTarget(cluster: HeldCluster, nodes: NodeState[]): Machine {
  const { version } = kubernetesOf(cluster.record);
  const master = mastersToAsk(nodes).find((node) => node.version === version);
  if (!master) throw new Error(`No healthy master runs ${version}.`);
  return master;
}

export const upgradeSteps = {
  planUpgrade,
  runPreflight,
  beginPlan,
  setPolicies,
  storeSettings,
  beginRollout,
  finishHop,
  finishRollouts,
  checkGoal,
  finishUpgrade,
  abandonPlan,
};
