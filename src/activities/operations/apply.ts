import difference from 'lodash/difference';
import { isDeepStrictEqual } from 'node:util';
import omit from 'lodash/omit';
import {
  assertChangeable,
  assertPossibleInPlace,
  assertSameFlavor,
  changesTo,
  disturbsPods,
  hazardsOf,
} from '../../model/changes/apply/hazards';
import { assertHostsStayPut, withLoginsOf } from '../../model/changes/apply/hosts';
import { applied, bringsPolicies, outlineOf, poolsNeeded, shrunk } from '../../model/changes/apply/plan';
import type { ApplyPlan } from '../../model/changes/apply/plan';
import { wantedSpec } from '../../model/changes/apply/wanted';
import type { ApplyRequest } from '../../model/changes/requests';
import { settingsTakenBack } from '../../model/changes/upgrade/amendments';
import type { RolloutPlan } from '../../model/changes/upgrade/plan';
import { upgradeFor } from '../../model/changes/upgrade/request';
import { currentSpec } from '../../model/cluster/current-spec';
import { withRequested } from '../../model/cluster/desired-state';
import { assertConfirmed, assertCreated, assertNotBeingRestored } from '../../model/cluster/guards';
import { mastersToAsk } from '../../model/cluster/node';
import type { Observation } from '../../model/cluster/node';
import { kubernetesOf } from '../../model/cluster/record';
import { assertCanCarry } from '../../model/cluster/shared-parts';
import { someOf } from '../../model/common/errors';
import { policyHazards, withPolicy } from '../../model/kubernetes/network-policy';
import { NOTHING_ASKED } from '../../model/preflight/clamp';
import type { UpgradePlan } from '../../model/preflight/dry-run';
import { specChanges } from '../../model/spec/changes';
import { withoutPoolVersions } from '../../model/spec/cluster-spec';
import type { ClusterSpec } from '../../model/spec/cluster-spec';
import { assertFollowable } from '../../model/spec/defaults';
import { isPolicyAddon } from '../../model/spec/network';
import { tagsOf, withTags } from '../../model/spec/provider-section';
import type { WrittenSpec } from '../../model/spec/schema';
import { addonNames } from '../context/cluster';
import { authorizeKeys } from '../reconcile/authorized-keys';
import type { Cluster, HeldCluster } from '../reconcile/cluster';
import { planOf } from '../reconcile/dry-run';
import type { Preview } from '../reconcile/dry-run';
import { observe, observeAndNote, observeReachable, observeEachMachine } from '../reconcile/observe';
import { reportWarning } from '../runtime/reports';
import { templateId } from '../runtime/template-id';
import { forwardPlan, oldestFitMaster } from './upgrade';

/** Plans how to bring a cluster to a spec. Changes nothing. */
export async function applyPlanFor(
  cluster: Cluster,
  written: WrittenSpec,
  epoch: number,
  look: () => Promise<Observation> = () => observe(cluster),
  wasHandedOver = false,
): Promise<ApplyPlan & { observation: Observation }> {
  const { record, provider } = cluster;
  assertCreated(record);
  assertNotBeingRestored(record);
  assertSameFlavor(record, written);
  const current = currentSpec(record);
  const completed = wantedSpec(record, written);
  // A run that an earlier release began was never asked about NetworkPolicy.
  const enforces = bringsPolicies(record, current, completed) && !wasHandedOver;
  const spec = enforces ? withPolicy(completed, 'built-in') : completed;
  const changes = changesTo(record, spec);
  assertChangeable(record, changes);
  assertHostsStayPut(record, spec);
  assertPossibleInPlace(record, spec);
  assertFollowable(spec, current);

  const offline = Boolean(record.stopped);
  const observation = offline
    ? { nodes: [] }
    : await (record.partlyOff ? observeEachMachine(cluster) : look());
  const catalogue = await provider.catalogue(spec);
  const { start, target, scope, aim, pins } = outlineOf(record, spec, observation, catalogue, templateId);
  // Use the spec's image, even if an unfinished upgrade had chosen another.
  const upgrade = {
    ...upgradeFor(record, aim, epoch, wasHandedOver),
    aim,
    imageVersion: undefined,
    replaceBefore: undefined,
  };
  const rolling =
    scope.length > 0 && !offline
      ? await forwardPlan(cluster.with(target), upgrade, observation, { scope, pins })
      : { rollouts: [] };
  const [oldPolicy, newPolicy] = [current.network.policy, spec.network.policy];
  const changesPolicy = oldPolicy !== newPolicy;
  // Drop the remarks: in an apply, a lower version is a hazard, which needs `confirm`.
  const rolloutPlan: RolloutPlan = {
    ...rolling,
    remarks: [],
    start,
    endSpec: spec,
    needs: record.partlyOff ? undefined : poolsNeeded(changes, rolling),
    ...(changesPolicy && newPolicy === 'built-in' && { enforcesPolicies: true }),
  };
  const policies =
    changesPolicy && !observation.unreachable ? await cluster.flavor.networkPolicies?.(cluster) : undefined;
  const disrupts = rolloutPlan.rollouts.length > 0 || disturbsPods(record, spec, changes);
  assertCanCarry(cluster.name, [written, { record, rolloutPlan }]);
  return {
    disrupts,
    hasAddons: addonNames(cluster.with({ spec })).some((name) => !isPolicyAddon(name)),
    resumesRollouts: Boolean(record.upgrade),
    changes,
    hazards: [...hazardsOf(record, spec, observation), ...policyHazards(oldPolicy, newPolicy, policies)],
    rolloutPlan,
    spec,
    offline,
    observation,
  };
}

const NOTHING_PLANNED: UpgradePlan = {
  hops: [],
  stages: [],
  peak: NOTHING_ASKED.peak,
  dataLoss: [],
  checks: [],
  ready: true,
};

export async function previewApply(cluster: Cluster, request: ApplyRequest): Promise<Preview> {
  await cluster.assertWriter();
  const { changes, hazards, rolloutPlan, offline, observation } = await applyPlanFor(
    cluster,
    request.spec,
    cluster.record.epoch + 1,
  );
  const plan = offline
    ? NOTHING_PLANNED
    : await planOf(cluster, rolloutPlan, observation, request.skipChecks);
  return { plan: { ...plan, hazards }, changes };
}

/** Must run before the spec is stored, while the record still has the old spec's tags. */
export async function retagResources(cluster: HeldCluster, wanted: ClusterSpec): Promise<void> {
  const { provider, record, flavor } = cluster;
  // The cloud controller goes first, or it would put the old tags back.
  if (provider.cloudProvider && !isDeepStrictEqual(tagsOf(record.spec), tagsOf(wanted))) {
    const masters = mastersToAsk(await observeReachable(cluster));
    await flavor.reconfigureCloudController?.(
      cluster.with({ spec: withTags(record.spec, tagsOf(wanted)) }),
      masters,
    );
  }
  await provider.applyTags(wanted);
}

/** Reverts a cancelled apply's settings in the cluster and the record, unless a master already runs them. */
export async function takeBackSettings(cluster: HeldCluster): Promise<void> {
  const { record } = cluster;
  if (!record.spec.kubernetes || record.stopped) return;
  const nodes = await observeReachable(cluster);
  const amendment = settingsTakenBack(record, nodes, templateId);
  if (!amendment) return;
  // Amend the record last, so that a retry still sees that there is something to undo.
  cluster.record = { ...record, ...amendment };
  const { kubeadm } = kubernetesOf(cluster.record);
  if (!isDeepStrictEqual(kubeadm, kubernetesOf(record).kubeadm)) {
    const master = oldestFitMaster(nodes);
    await cluster.flavor.storeSettings?.(cluster, master, kubeadm);
    if (master.version === kubernetesOf(cluster.record).version)
      await cluster.flavor.beforeHop?.(cluster, master);
  }
  await cluster.amend(amendment);
}

export async function planApply(
  cluster: HeldCluster,
  request: ApplyRequest,
  wasHandedOver: boolean,
): Promise<ApplyPlan> {
  const plan = await applyPlanFor(
    cluster,
    request.spec,
    cluster.record.epoch,
    () => observeAndNote(cluster),
    wasHandedOver,
  );
  const { hazards } = plan;
  const asked = { deed: 'Applying this spec to', command: 'slipway apply -f FILE' };
  const hint = hazards.length > 0 ? ['If the file is out of date, start from slipway get.'] : [];
  assertConfirmed(cluster.record, asked, [...hazards, ...hint], request.confirm);
  const dropping = difference(
    cluster.record.spec.pools.map(({ name }) => name),
    plan.spec.pools.map(({ name }) => name),
  );
  if (dropping.length > 0) await cluster.amendOffline({ dropping });
  return omit(plan, 'observation');
}

/**
 * Applies the settings that need no connection to the cluster. They go first, because they may be what restores
 * that connection, or what allows a dead cluster to be deleted or restored.
 */
export async function applyAccess(cluster: HeldCluster, wanted: ClusterSpec): Promise<void> {
  const { spec } = cluster.record;
  const { network, mirrors } = withPolicy(wanted, spec.network.policy);
  await cluster.respecify({
    spec: { ...withLoginsOf(spec, wanted), protected: wanted.protected, network, mirrors },
  });
  await cluster.with({ spec: withRequested(wanted, cluster.record.requested) }).provider.ensureAccess();
}

/** Must run before the spec is stored, while the record still has the old spec's labels. */
export async function relabelNodes(cluster: HeldCluster, wanted: ClusterSpec): Promise<void> {
  await cluster.flavor.relabel?.(cluster, wanted);
}

export async function shrinkPools(cluster: HeldCluster, wanted: ClusterSpec): Promise<void> {
  await cluster.amend(shrunk(cluster.record, wanted));
}

export async function finishApply(cluster: HeldCluster, wanted: ClusterSpec): Promise<void> {
  await cluster.respecify(applied(cluster.record, wanted));
  const overridden = specChanges(withoutPoolVersions(wanted), cluster.record.spec, cluster.record)
    .map(({ field }) => field)
    .filter(
      (field) =>
        !wanted.pools.some(({ name, autoscaling }) => autoscaling && field === `pools.${name}.count`),
    );
  if (overridden.length > 0)
    await reportWarning(
      `Another operation has changed ${someOf(overridden)} since this one began. That later change stays.`,
    );
}

export const applySteps = {
  planApply,
  applyAccess,
  relabelNodes,
  retagResources,
  authorizeKeys,
  shrinkPools,
  finishApply,
  takeBackSettings,
};
