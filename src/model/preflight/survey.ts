import { shrunk } from '../apply/application';
import { MASTER_POOL } from '../names';
import { isAlive } from '../node';
import type { Observation } from '../node';
import { NO_WORK } from '../planner';
import { goalOf, sparesOf } from '../planner/goal';
import { viewPool } from '../planner/pool-view';
import { isOutdated } from '../planner/staleness';
import { MEND } from '../planner/types';
import type { Intent } from '../planner/types';
import type { Template } from '../pools';
import { ownScaling, rolloutOf } from '../record';
import type { ClusterRecord } from '../record';
import type { Rollout } from '../rollout';
import { legsAhead } from '../upgrade/amendments';
import { intentOf } from '../upgrade/route';
import type { Route } from '../upgrade/route';
import type { Demand } from './room';

/** What a route would ask of Azure, the mirrors and the cluster. */
export interface Survey extends Observation {
  route: Route;
  /** For each leg; or for the whole of a route that has none. */
  demands: Demand[][];
  /** The record as it will stand at the end. */
  end: ClusterRecord;
  /** Each pool that gets new VMs, with the record as it will stand then. */
  builds: { pool: string; record: ClusterRecord }[];
  /** The record as it will stand in each hop that still has masters to replace. */
  hops: ClusterRecord[];
  /** The nodes to be replaced, with their pools' settings. */
  drained: Map<string, Rollout>;
  /** Those, and the running nodes that go without a replacement. */
  going: Map<string, Rollout>;
  /** It replaces masters, or changes their number. */
  changesMasters: boolean;
  /** The nodes whose local data the operator has given up. */
  lossAccepted: string[];
}

export function surveyOf(
  record: ClusterRecord,
  route: Route,
  observation: Observation,
  idOf: (template: Template) => string,
  lossAccepted: string[] = [],
): Survey {
  const survey: Survey = {
    ...observation,
    route,
    end: record,
    demands: [],
    builds: [],
    hops: [],
    drained: new Map(),
    going: new Map(),
    changesMasters: false,
    lossAccepted,
  };
  const add = (ahead: ClusterRecord, intent: Intent): void => {
    const demands = goalOf(ahead, intent, idOf).pools.map((goal): Demand => {
      const { name: pool, count } = goal;
      const vms = observation.nodes.filter((node) => node.pool === pool && node.vm !== 'absent');
      const outdated = vms.filter((node) => isOutdated(node, goal, intent));
      const isRebuilt = route.rebuilds?.includes(pool);
      const makesVms = isRebuilt || outdated.length > 0 || vms.filter(isAlive).length < count;
      for (const { name } of outdated) survey.drained.set(name, rolloutOf(ahead, pool));
      if (makesVms) survey.builds.push({ pool, record: ahead });
      if (pool === MASTER_POOL && outdated.length > 0) survey.hops.push(ahead);
      const surge = Math.min(sparesOf(goal), outdated.length);
      const hasNextInLine = goal.quorum && surge > 0 && Math.min(count, outdated.length) > 1;
      return { pool, count, vms: vms.length, surge, makesVms, hasNextInLine };
    });
    survey.demands.push(demands);
    survey.end = ahead;
  };

  for (const { leg, ahead } of legsAhead(record, route)) add(ahead, intentOf(route, leg));
  if (route.legs.length === 0) add(record, MEND);
  const last = route.endSpec ? { ...record, ...shrunk(record, route.endSpec) } : record;
  const surplus = goalOf(last, MEND, idOf).pools.flatMap(
    (goal) => viewPool(goal, MEND, observation, NO_WORK).surplus,
  );
  const running = observation.nodes.filter(({ name, vm }) => vm === 'running' && survey.drained.has(name));
  for (const { name, pool } of [...surplus, ...running])
    survey.going.set(name, survey.drained.get(name) ?? rolloutOf(last, pool));
  survey.changesMasters =
    survey.hops.length > 0 ||
    [record, last].some((each) => {
      const { from, to } = ownScaling(each)?.counts[MASTER_POOL] ?? {};
      return from !== to;
    });
  return survey;
}
