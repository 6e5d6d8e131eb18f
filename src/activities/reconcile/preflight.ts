import { isDeepStrictEqual } from 'node:util';
import { activityInfo } from '@temporalio/activity';
import { namedNodes, poolsOn } from '../../model/changes/upgrade/plan';
import type { RolloutPlan } from '../../model/changes/upgrade/plan';
import { clusterStopped } from '../../model/cluster/guards';
import { GUEST_EPOCH } from '../../model/cluster/lease';
import type { NodeState, Observation } from '../../model/cluster/node';
import type { ClusterRecord } from '../../model/cluster/record';
import { windowFinding } from '../../model/cluster/windows';
import {
  assertNoneFinal,
  checkObstacle,
  failed,
  firstFailed,
  refused,
  resultsOf,
  worstOf,
} from '../../model/common/checks';
import type {
  CheckName,
  CheckResult,
  Checks,
  Finding,
  NamedFinding,
  SkippedChecks,
} from '../../model/common/checks';
import { messageOf } from '../../model/common/errors';
import { GATEWAY_POOL, MASTER_POOL } from '../../model/common/names';
import type { Obstacle } from '../../model/common/obstacle';
import { helmDownload, missingSecrets } from '../../model/kubernetes/addons';
import { clampToCapacity, NOTHING_ASKED, withOfferedImages } from '../../model/preflight/clamp';
import type { UpgradePlan } from '../../model/preflight/dry-run';
import { nodeHealth } from '../../model/preflight/health';
import { availability, mayCrossEtcdSeries } from '../../model/preflight/releases';
import { isNewPart, preflightScopeOf } from '../../model/preflight/scope';
import type { PreflightScope } from '../../model/preflight/scope';
import { isPolicyAddon } from '../../model/spec/network';
import { placeholderWarning } from '../../model/spec/network-rules';
import { imageOf } from '../../model/spec/provider-section';
import { addonsOf } from '../context/cluster';
import { hostSecretChecks } from '../context/host-configuration';
import { mirrorsOf, probe } from '../context/mirrors';
import { webhooksFinding } from '../context/webhooks';
import { withoutSecrets } from '../runtime/redact';
import { failureOf } from '../runtime/supervise';
import { templateId } from '../runtime/template-id';
import type { Cluster, HeldCluster } from './cluster';
import { observe } from './observe';

export interface PreflightResult {
  checks: CheckResult[];
  /** The rollout plan, adjusted to the available capacity and images. */
  rolloutPlan: RolloutPlan;
  unreachable: boolean;
  /** The obstacle from the first check that failed. */
  obstacle?: Obstacle;
}

interface Inspection {
  findings: NamedFinding[];
  rolloutPlan: RolloutPlan;
  pools: ClusterRecord['pools'];
  peak: UpgradePlan['peak'];
  scope: PreflightScope;
}

export async function inspect(
  present: Cluster,
  rolloutPlan: RolloutPlan,
  observation: Observation,
  lossAccepted?: string[],
): Promise<Inspection> {
  await assertNotSwitchedOff(present, observation);
  const cluster = present.with(rolloutPlan.start);
  const { record } = cluster;
  const scope = preflightScopeOf(record, rolloutPlan, observation, templateId, lossAccepted);
  const { checks, capacity } = cluster.provider.preflight(scope, present.record);
  const findings = await findingsOf({
    ...checks,
    ...specChecks(present.record, cluster),
    ...hostSecretChecks(cluster, scope),
    ...healthChecks(scope),
    ...(rolloutPlan.rollouts.length > 0 &&
      record.spec.maintenanceWindows.length > 0 && { window: windowFinding(cluster.closedWindow()) }),
    ...cluster.flavor.checks?.(cluster, scope),
  });
  const { images, allotments, peak } = (await capacity) ?? NOTHING_ASKED;
  // If a hop may cross an etcd minor, the `etcd-version` check cannot be skipped, even if it could not run.
  const isCrucial = ({ name }: NamedFinding): boolean =>
    name === 'etcd-version' && mayCrossEtcdSeries(present.record, scope.hops);
  return {
    findings: findings.map((finding) => (isCrucial(finding) ? { ...finding, skippable: 'never' } : finding)),
    peak,
    scope,
    ...withOfferedImages(
      present.record,
      clampToCapacity(record, rolloutPlan, allotments),
      [...scope.builds.map(({ pool }) => pool), ...scope.keepsImages],
      { image: imageOf(record.spec), offered: images },
    ),
  };
}

/**
 * Refuses plain hosts that have all been stopped by hand, because they would be mistaken for dead and deleted. A
 * flavor with a quorum needs no such check: its unreachable masters block any operation. Nor does a provider that
 * takes no host for dead unless a person says so.
 */
async function assertNotSwitchedOff(
  { record, provider, name }: Cluster,
  { nodes }: Observation,
): Promise<void> {
  if (record.profile.quorum || provider.confirmDead || record.lifecycle !== 'created') return;
  let isAnyOff = false;
  for (const node of nodes.filter(({ pool }) => pool !== GATEWAY_POOL)) {
    const { vm } = await provider.readMachine(node);
    if (vm === 'running') return;
    isAnyOff ||= vm === 'stopped';
  }
  if (isAnyOff) throw clusterStopped(name);
}

function healthChecks({ rolloutPlan, nodes, unreachable }: PreflightScope): Checks {
  if (rolloutPlan.rollouts.length === 0) return {};
  const pools = [MASTER_POOL, ...poolsOn(rolloutPlan)];
  const isTolerated = ({ name }: NodeState): boolean =>
    rolloutPlan.isRollback ?? (rolloutPlan.patch?.nodes ?? namedNodes(rolloutPlan))?.includes(name) ?? false;
  return {
    'node-health': nodeHealth(
      { nodes: nodes.filter(({ pool }) => pools.includes(pool)), unreachable },
      isTolerated,
    ),
  };
}

/**
 * Runs the checks, and throws for a rollout plan that no wait could fix. The only change that it makes is to
 * replace images in the record that the provider has retired.
 */
export async function runPreflight(
  cluster: HeldCluster,
  planned: RolloutPlan,
  skipped: SkippedChecks,
  lossAccepted: string[],
): Promise<PreflightResult> {
  const observation = await observe(cluster);
  const { findings, rolloutPlan, pools } = await inspect(cluster, planned, observation, lossAccepted);
  assertNoneFinal(cluster.name, findings, skipped);
  const checks = resultsOf(findings, skipped);
  const unreachable = observation.unreachable !== undefined;
  // An unreachable cluster may get a new gateway even though checks fail, and that needs an available image.
  const mayProceed = unreachable || !firstFailed(checks);
  if (mayProceed && cluster.lease.epoch !== GUEST_EPOCH && !isDeepStrictEqual(pools, cluster.record.pools))
    await cluster.amend({ pools });
  return { checks, rolloutPlan, unreachable, obstacle: checkObstacle(cluster.name, findings, skipped) };
}

/** Only new or changed add-ons are checked, so that an add-on whose source has vanished cannot block an upgrade. */
export function specChecks(present: ClusterRecord, cluster: Cluster): Checks {
  const isNew = isNewPart(present, cluster.record.spec, ({ addons, helm }) => [addons, helm]);
  const placeholder = present.lifecycle === 'creating' && placeholderWarning(cluster.record.spec);
  return {
    ...(placeholder && { 'allowed-cidrs': placeholder }),
    ...(cluster.record.spec.notifications?.length &&
      isNewPart(present, cluster.record.spec, ({ notifications }) => notifications ?? []) && {
        notifications: webhooksFinding(cluster.record.spec, cluster.services.secrets),
      }),
    ...(isNew &&
      addonsOf(cluster).some(({ name }) => !isPolicyAddon(name)) && { addons: checkAddons(cluster) }),
  };
}

async function checkAddons(cluster: Cluster): Promise<Finding> {
  const { record, services } = cluster;
  const addons = addonsOf(cluster);
  const urls = [
    ...(addons.some(({ chart }) => chart) ? [helmDownload(record.spec, mirrorsOf(cluster).helm).url] : []),
    ...addons.flatMap(({ url }) => url ?? []),
  ];
  const lacking = addons.flatMap((addon) =>
    missingSecrets(Object.values(addon.secretValues ?? {}), services.secrets).map((variable) =>
      failed(
        `Add-on ${addon.name} needs a secret that this worker lacks.`,
        `Set ${variable} on every worker.`,
      ),
    ),
  );
  return worstOf(
    lacking,
    availability(await probe(urls), (missing) => refused(`${missing} does not exist.`, 'Correct the spec.')),
  );
}

const ATTEMPTS_BEFORE_FAILED = 4;

/** A check that keeps throwing counts as failed, so that it can be skipped like any other. */
export function findingsOf(checks: Checks): Promise<NamedFinding[]> {
  const settle = async (finding: Promise<Finding> | Finding): Promise<Finding> => {
    try {
      return await finding;
    } catch (error) {
      if (!failureOf('', error).nonRetryable && activityInfo().attempt < ATTEMPTS_BEFORE_FAILED) throw error;
      return failed(`The check could not run: ${withoutSecrets(messageOf(error))}`, 'Fix that.');
    }
  };
  return Promise.all(
    Object.entries(checks).map(async ([name, finding]) => ({
      ...(await settle(finding)),
      name: name as CheckName,
    })),
  );
}
