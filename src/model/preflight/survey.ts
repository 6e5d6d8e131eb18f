import { MASTER_POOL } from '../names';
import { isAlive } from '../node';
import type { Observation } from '../node';
import { goalOf, sparesOf } from '../planner/goal';
import { isOutdated } from '../planner/staleness';
import { MEND } from '../planner/types';
import type { Intent } from '../planner/types';
import type { Template } from '../pools';
import { rolloutOf } from '../record';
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
}

export function surveyOf(
  record: ClusterRecord,
  route: Route,
  observation: Observation,
  idOf: (template: Template) => string,
): Survey {
  const survey: Survey = {
    ...observation,
    route,
    end: record,
    demands: [],
    builds: [],
    hops: [],
    drained: new Map(),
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
  return survey;
}
