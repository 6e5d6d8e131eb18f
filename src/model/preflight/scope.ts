import stableJson from 'fast-json-stable-stringify';
import { shrunk } from '../changes/apply/plan';
import { rolloutsAhead } from '../changes/upgrade/amendments';
import { intentOf } from '../changes/upgrade/plan';
import type { RolloutPlan } from '../changes/upgrade/plan';
import { isAlive } from '../cluster/node';
import type { Observation } from '../cluster/node';
import { ownScaling, rolloutPolicyOf } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import type { Template } from '../cluster/template';
import { MASTER_POOL } from '../common/names';
import { NO_WORK } from '../planner';
import { goalOf, sparesOf } from '../planner/goal';
import { isOptional, poolsWorkedOn, RECONCILE_ALL, reconciling } from '../planner/intent';
import type { Intent } from '../planner/intent';
import { viewPool } from '../planner/pool-view';
import { dueInPlace, isOutdated } from '../planner/staleness';
import { poolNamed } from '../spec/cluster-spec';
import type { ClusterSpec } from '../spec/cluster-spec';
import { isInPlace } from '../spec/rollout-policy';
import type { RolloutPolicy } from '../spec/rollout-policy';
import type { Demand } from './capacity';

/** What a rollout plan would need from the provider, the mirrors and the cluster. */
export interface PreflightScope extends Observation {
  rolloutPlan: RolloutPlan;
  /** One list for each rollout, or a single list if the plan has no rollouts. */
  demands: Demand[][];
  /** The record as it will be after the last rollout. */
  end: ClusterRecord;
  /** Each pool that gets new VMs, with the record as it will be at that time. */
  builds: { pool: string; record: ClusterRecord }[];
  /** The same for each pool on whose nodes software is installed, whether they are new or updated in place. */
  installs: PreflightScope['builds'];
  /** The pools whose nodes are changed in place and keep their images. A node that dies meanwhile needs a new VM. */
  keepsImages: string[];
  /** The record as it will be in each hop that still has masters to replace or update. */
  hops: ClusterRecord[];
  /** The nodes to be replaced or changed in place, with their pools' rollout policies. */
  drained: Map<string, RolloutPolicy>;
  /** The running nodes that are to be replaced, plus the nodes that are removed without a replacement. */
  going: Map<string, RolloutPolicy>;
  /** The plan replaces masters, or changes their number. */
  changesMasters: boolean;
  /** The nodes for which the operator has accepted the loss of local data. */
  lossAccepted: string[];
}

export function preflightScopeOf(
  record: ClusterRecord,
  rolloutPlan: RolloutPlan,
  observation: Observation,
  idOf: (template: Template) => string,
  lossAccepted: string[] = [],
): PreflightScope {
  const scope: PreflightScope = {
    ...observation,
    rolloutPlan,
    end: record,
    demands: [],
    builds: [],
    installs: [],
    keepsImages: [],
    hops: [],
    drained: new Map(),
    going: new Map(),
    changesMasters: false,
    lossAccepted,
  };
  const replacedNodes = new Set<string>();
  const add = (ahead: ClusterRecord, intent: Intent): void => {
    const demands = goalOf(ahead, intent, idOf).pools.map((goal): Demand => {
      const { name: pool, count } = goal;
      const vms = observation.nodes.filter((node) => node.pool === pool && node.vm !== 'absent');
      const outdated = vms.filter((node) => isOutdated(node, goal, intent));
      const replaced = outdated.filter((node) => !dueInPlace(node, goal, intent));
      const isRebuilt = rolloutPlan.rebuilds?.includes(pool);
      if (isOptional(reconciling(rolloutPlan.needs), pool))
        return { pool, count: vms.length, vms: vms.length, surge: 0, makesVms: false };
      const makesVms = isRebuilt || replaced.length > 0 || vms.filter(isAlive).length < count;
      for (const { name } of replaced) replacedNodes.add(name);
      for (const { name } of [...replaced, ...vms.filter((node) => dueInPlace(node, goal, intent))])
        scope.drained.set(name, rolloutPolicyOf(ahead, pool));
      if (makesVms) scope.builds.push({ pool, record: ahead });
      if (makesVms || outdated.length > 0) scope.installs.push({ pool, record: ahead });
      const staysInPlace = goal.inPlace?.idWithImage && isInPlace(poolNamed(ahead.spec, pool).rollout);
      if (staysInPlace && poolsWorkedOn(intent).includes(pool)) scope.keepsImages.push(pool);
      if (pool === MASTER_POOL && outdated.length > 0) scope.hops.push(ahead);
      const surge = Math.min(sparesOf(goal), replaced.length);
      const inLine = goal.quorum && surge > 0 ? Math.min(count, replaced.length) - surge : 0;
      return { pool, count, vms: vms.length, surge, makesVms, inLine };
    });
    scope.demands.push(demands);
    scope.end = ahead;
  };

  for (const { rollout, ahead } of rolloutsAhead(record, rolloutPlan))
    add(ahead, intentOf(rolloutPlan, rollout));
  if (rolloutPlan.rollouts.length === 0) add(record, RECONCILE_ALL);
  const last = rolloutPlan.endSpec ? { ...record, ...shrunk(record, rolloutPlan.endSpec) } : record;
  const surplus = goalOf(last, RECONCILE_ALL, idOf).pools.flatMap(
    (goal) => viewPool(goal, RECONCILE_ALL, observation, NO_WORK).surplus,
  );
  const running = observation.nodes.filter(({ name, vm }) => vm === 'running' && replacedNodes.has(name));
  for (const { name, pool } of [...surplus, ...running])
    scope.going.set(name, scope.drained.get(name) ?? rolloutPolicyOf(last, pool));
  scope.changesMasters =
    scope.hops.length > 0 ||
    [record, last].some((each) => {
      const { from, to } = ownScaling(each)?.counts[MASTER_POOL] ?? {};
      return from !== to;
    });
  return scope;
}

/** Whether a part of a spec is new to its cluster. */
export function isNewPart(
  present: ClusterRecord,
  spec: ClusterSpec,
  part: (of: ClusterSpec) => unknown,
): boolean {
  return present.lifecycle === 'creating' || stableJson(part(present.spec)) !== stableJson(part(spec));
}
