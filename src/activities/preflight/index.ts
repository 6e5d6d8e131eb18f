import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { SpecChange } from '../../model/apply/changes';
import type { Obstacle } from '../../model/gate';
import type { ApplyRequest, Replacement } from '../../model/messages';
import { GATEWAY_POOL, MASTER_POOL } from '../../model/names';
import type { NodeState, Observation } from '../../model/node';
import { assertNoneFinal, checkObstacle, firstFailed, resultsOf } from '../../model/preflight/checks';
import type { CheckResult, NamedFinding, SkippedChecks } from '../../model/preflight/checks';
import { withinRoom, withOfferedImages } from '../../model/preflight/fitting';
import { nodeHealth } from '../../model/preflight/health';
import { mayCrossEtcdSeries } from '../../model/preflight/releases';
import { surveyOf } from '../../model/preflight/survey';
import type { Survey } from '../../model/preflight/survey';
import { clusterStopped, leftOver } from '../../model/record';
import type { ClusterRecord } from '../../model/record';
import { forecast } from '../../model/upgrade/forecast';
import type { UpgradePlan } from '../../model/upgrade/forecast';
import { hopsOf, namedNodes, poolsOn } from '../../model/upgrade/route';
import type { Route } from '../../model/upgrade/route';
import { windowFinding } from '../../model/windows';
import { applicationFor } from '../application';
import { readMachine } from '../azure/machines';
import type { Cluster, HeldCluster } from '../cluster';
import { observe } from '../observe';
import { routeFor } from '../route';
import { templateId } from '../template-id';
import { askAzure } from './azure-checks';
import type { Offers } from './azure-checks';
import { findingsOf } from './run-checks';
import type { Checks } from './run-checks';
import { specChecks } from './spec-checks';

/** Temporal limits the size of a result. */
const MAX_LISTED_LOSSES = 1000;

const NOTHING_ASKED: Offers = { images: [], allotments: [], peak: { vms: 0, cores: 0 } };

const NOTHING_PLANNED: UpgradePlan = {
  hops: [],
  stages: [],
  peak: NOTHING_ASKED.peak,
  dataLoss: [],
  checks: [],
  ready: true,
};

export interface Clearance {
  checks: CheckResult[];
  /** The route, fitted to the room and the images that there are. */
  route: Route;
  unreachable: boolean;
  /** Of the first check that has failed. */
  obstacle?: Obstacle;
}

interface Inspection {
  findings: NamedFinding[];
  route: Route;
  pools: ClusterRecord['pools'];
  peak: UpgradePlan['peak'];
  survey: Survey;
}

export async function inspect(
  present: Cluster,
  route: Route,
  observation: Observation,
  lossAccepted?: string[],
): Promise<Inspection> {
  await assertNotSwitchedOff(present, observation);
  const cluster = present.with(route.start);
  const { record } = cluster;
  const survey = surveyOf(record, route, observation, templateId, lossAccepted);
  const azure = survey.builds.length > 0 ? askAzure(cluster, survey) : undefined;
  const findings = await findingsOf({
    ...azure?.checks,
    ...specChecks(present.record, cluster),
    ...healthChecks(survey),
    ...(route.legs.length > 0 &&
      record.spec.maintenanceWindows.length > 0 && { window: windowFinding(cluster.windowClosure()) }),
    ...cluster.flavor.checks?.(cluster, survey),
  });
  const { images, allotments, peak } = (await azure?.offers) ?? NOTHING_ASKED;
  // Not knowing etcd's path is as bad as a bad one, where there is a series to cross.
  const isCrucial = ({ name }: NamedFinding): boolean =>
    name === 'etcd-version' && mayCrossEtcdSeries(present.record, survey.hops);
  return {
    findings: findings.map((finding) => (isCrucial(finding) ? { ...finding, skippable: 'never' } : finding)),
    peak,
    survey,
    ...withOfferedImages(
      present.record,
      withinRoom(record, route, allotments),
      survey.builds.map(({ pool }) => pool),
      { image: record.spec.azure.image, offered: images },
    ),
  };
}

/**
 * Someone may have stopped every VM by hand. Masters that vote would then be out of reach, which holds any
 * operation. Plain hosts would all be taken for dead, and deleted.
 */
async function assertNotSwitchedOff(
  { record, resources, name }: Cluster,
  { nodes }: Observation,
): Promise<void> {
  if (record.profile.quorum || record.lifecycle !== 'created') return;
  let isAnyOff = false;
  for (const node of nodes.filter(({ pool }) => pool !== GATEWAY_POOL)) {
    const { vm } = await readMachine(resources, node);
    if (vm === 'running') return;
    isAnyOff ||= vm === 'stopped';
  }
  if (isAnyOff) throw clusterStopped(name);
}

function healthChecks({ route, nodes, unreachable }: Survey): Checks {
  if (route.legs.length === 0) return {};
  const pools = [MASTER_POOL, ...poolsOn(route)];
  const isTolerated = ({ name }: NodeState): boolean =>
    route.isRollback ?? namedNodes(route)?.includes(name) ?? false;
  return {
    'node-health': nodeHealth(
      { nodes: nodes.filter(({ pool }) => pools.includes(pool)), unreachable },
      isTolerated,
    ),
  };
}

/** Refuses a route that waiting would not help. Its only change is to let go of images that Azure has retired. */
export async function runPreflight(
  cluster: HeldCluster,
  planned: Route,
  skipped: SkippedChecks,
  lossAccepted: string[],
): Promise<Clearance> {
  const observation = await observe(cluster);
  const { findings, route, pools } = await inspect(cluster, planned, observation, lossAccepted);
  assertNoneFinal(cluster.name, findings, skipped);
  const checks = resultsOf(findings, skipped);
  const unreachable = observation.unreachable !== undefined;
  // An unreachable cluster may be given a new gateway although checks fail.
  const goesOn = unreachable || !firstFailed(checks);
  if (goesOn && !isDeepStrictEqual(pools, cluster.record.pools)) await cluster.amend({ pools });
  return { checks, route, unreachable, obstacle: checkObstacle(cluster.name, findings, skipped) };
}

/** What a dry run finds. */
export interface Preview {
  plan: UpgradePlan;
  changes?: SpecChange[];
}

export async function previewRoute(stored: Cluster, request: Replacement): Promise<Preview> {
  await stored.assertWriter();
  // A real run would not act on another operation's request.
  const cluster = stored.with(leftOver(stored.record));
  const observation = await observe(cluster);
  const planned = await routeFor(cluster, request, observation, cluster.record.epoch + 1);
  return { plan: await planOf(cluster, planned, observation, request.skipChecks) };
}

export async function previewApply(cluster: Cluster, request: ApplyRequest): Promise<Preview> {
  await cluster.assertWriter();
  const { changes, hazards, route, offline, observation } = await applicationFor(
    cluster,
    request.spec,
    cluster.record.epoch + 1,
  );
  const plan = offline ? NOTHING_PLANNED : await planOf(cluster, route, observation, request.skipChecks);
  return { plan: { ...plan, hazards }, changes };
}

async function planOf(
  cluster: Cluster,
  planned: Route,
  observation: Observation,
  skipped: SkippedChecks,
): Promise<UpgradePlan> {
  const { findings, route, pools, peak, survey } = await inspect(cluster, planned, observation);
  const checks = resultsOf(findings, skipped);
  const record = { ...cluster.record, pools, ...route.start };
  const stages = await forecast(record, route, observation, templateId, setImmediate);
  const losses = observation.unreachable ? [] : await cluster.flavor.losses?.(cluster, survey);
  return {
    hops: hopsOf(route),
    stages,
    peak,
    dataLoss: losses?.slice(0, MAX_LISTED_LOSSES) ?? [],
    checks,
    ready: !firstFailed(checks) && stages.every(({ obstacle }) => !obstacle),
  };
}
