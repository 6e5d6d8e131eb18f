import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Replacement } from '../../model/messages';
import { MASTER_POOL } from '../../model/names';
import type { NodeState, Observation } from '../../model/node';
import { assertNoneFinal, firstFailed, resultsOf } from '../../model/preflight/checks';
import type { CheckResult, NamedFinding, SkippedChecks } from '../../model/preflight/checks';
import { withinRoom, withOfferedImages } from '../../model/preflight/fitting';
import { nodeHealth } from '../../model/preflight/health';
import { surveyOf } from '../../model/preflight/survey';
import type { Survey } from '../../model/preflight/survey';
import type { ClusterRecord } from '../../model/record';
import { forecast } from '../../model/upgrade/forecast';
import type { UpgradePlan } from '../../model/upgrade/forecast';
import { hopsOf, namedNodes, poolsOn } from '../../model/upgrade/route';
import type { Route } from '../../model/upgrade/route';
import type { Cluster, HeldCluster } from '../cluster';
import { flavorOf } from '../flavors';
import { observe } from '../observe';
import { routeFor } from '../route';
import { templateId } from '../template-id';
import { askAzure } from './azure-checks';
import type { Offers } from './azure-checks';
import { findingsOf } from './run-checks';
import type { Checks } from './run-checks';

/** Temporal limits the size of a result. */
const MAX_LISTED_LOSSES = 1000;

const NOTHING_ASKED: Offers = { images: [], allotments: [], peak: { vms: 0, cores: 0 } };

export interface Clearance {
  checks: CheckResult[];
  /** The route, fitted to the room and the images that there are. */
  route: Route;
  unreachable: boolean;
}

interface Inspection {
  findings: NamedFinding[];
  route: Route;
  pools: ClusterRecord['pools'];
  peak: UpgradePlan['peak'];
  survey: Survey;
}

export async function inspect(cluster: Cluster, route: Route, observation: Observation): Promise<Inspection> {
  const { record } = cluster;
  const survey = surveyOf(record, route, observation, templateId);
  const azure = survey.builds.length > 0 ? askAzure(cluster, survey) : undefined;
  const findings = await findingsOf({
    ...azure?.checks,
    ...healthChecks(survey),
    ...flavorOf(record.spec).checks(cluster, survey),
  });
  const { images, allotments, peak } = (await azure?.offers) ?? NOTHING_ASKED;
  return {
    findings,
    peak,
    survey,
    ...withOfferedImages(
      record,
      withinRoom(record, route, allotments),
      survey.builds.map(({ pool }) => pool),
      images,
    ),
  };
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
): Promise<Clearance> {
  const observation = await observe(cluster);
  const { findings, route, pools } = await inspect(cluster, planned, observation);
  assertNoneFinal(cluster.name, findings, skipped);
  const checks = resultsOf(findings, skipped);
  const unreachable = observation.unreachable !== undefined;
  // An unreachable cluster may be given a new gateway although checks fail.
  const goesOn = unreachable || !firstFailed(checks);
  if (goesOn && !isDeepStrictEqual(pools, cluster.record.pools)) await cluster.amend({ pools });
  return { checks, route, unreachable };
}

/** A dry run. */
export async function previewRoute(cluster: Cluster, request: Replacement): Promise<UpgradePlan> {
  const { record } = cluster;
  const observation = await observe(cluster);
  const planned = await routeFor(cluster, request, observation, record.epoch + 1);
  const { findings, route, pools, peak, survey } = await inspect(cluster, planned, observation);
  const checks = resultsOf(findings, request.skipChecks);
  const stages = await forecast({ ...record, pools }, route, observation, templateId, setImmediate);
  const losses = observation.unreachable ? [] : await flavorOf(record.spec).losses(cluster, survey);
  return {
    hops: hopsOf(route),
    stages,
    peak,
    dataLoss: losses.slice(0, MAX_LISTED_LOSSES),
    checks,
    ready: !firstFailed(checks) && stages.every(({ obstacle }) => !obstacle),
  };
}
