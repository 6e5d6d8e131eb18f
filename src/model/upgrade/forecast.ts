import type { Obstacle } from '../gate';
import { nodeName, roleOf } from '../names';
import type { NodeState, Observation } from '../node';
import { NO_WORK, plan } from '../planner';
import { goalOf } from '../planner/goal';
import { whyStale } from '../planner/staleness';
import type { Action, Goal, NodeStepPlan } from '../planner/types';
import type { Template } from '../pools';
import type { CheckResult } from '../preflight/checks';
import type { DataLoss } from '../preflight/workloads';
import type { ClusterRecord } from '../record';
import { legsAhead } from './amendments';
import { intentOf } from './route';
import type { Leg, Route } from './route';

export interface PlannedStep {
  action: Extract<Action, 'create' | 'delete'>;
  /** A new node's name is a forecast too. */
  node: string;
  pool: string;
  zone: string | null;
  replaces: string | null;
}

export interface PlannedStage {
  title: string;
  stale: { node: string; pool: string; reasons: string[] }[];
  /** The steps of one wave run side by side. */
  waves: PlannedStep[][];
  /** The pools whose canary pauses this stage. */
  canaries: string[];
  /** What would block it after those waves. */
  obstacle: Obstacle | null;
}

/** What a dry run finds. */
export interface UpgradePlan {
  /** The masters' versions, in order. */
  hops: string[];
  stages: PlannedStage[];
  /** The most that the cluster would have beyond what it has now. */
  peak: { vms: number; cores: number };
  /** At most 1000. The check `pod-data` counts them all. */
  dataLoss: DataLoss[];
  checks: CheckResult[];
  /** No check has failed, and no stage would block. */
  ready: boolean;
}

/** Folds the planner over what its steps would do if each succeeded. That takes seconds for a large cluster, so it calls `rest` between waves. */
export async function forecast(
  record: ClusterRecord,
  route: Route,
  observation: Observation,
  idOf: (template: Template) => string,
  rest: () => Promise<void>,
): Promise<PlannedStage[]> {
  const nodes = new Map(observation.nodes.map((node) => [node.name, node]));
  let { vacancies = [] } = observation;
  let serial = 0;

  async function stageOf(leg: Leg, ahead: ClusterRecord): Promise<PlannedStage> {
    const goal = goalOf(ahead, intentOf(route, leg), idOf);
    const stale = [...nodes.values()].flatMap((node) => {
      const template = leg.templates[node.pool];
      const pool = goal.pools.find(({ name }) => name === node.pool);
      const reasons = template && pool ? whyStale(node, pool, goal.intent, template) : [];
      return reasons.length > 0 ? [{ node: node.name, pool: node.pool, reasons }] : [];
    });
    const stage: PlannedStage = {
      title: `Replace ${leg.title}`,
      stale,
      waves: [],
      canaries: [],
      obstacle: null,
    };

    for (; ; await rest()) {
      const next = plan(
        goal,
        { nodes: [...nodes.values()], vacancies, unreachable: observation.unreachable },
        { ...NO_WORK, canariesPassed: stage.canaries },
      );
      stage.canaries.push(...(next.canaries ?? []));
      if (next.steps.length === 0 && !next.canaries?.length)
        return { ...stage, obstacle: next.obstacle ?? null };
      const steps = next.steps.map((step) => ({
        ...step,
        node: step.node ?? nodeName(record.spec.name, step.pool, record.epoch + 1, ++serial),
      }));
      for (const step of steps) {
        if (step.vacates) vacancies = [...vacancies, { name: step.node, pool: step.pool, zone: step.zone }];
        if (step.action === 'delete') nodes.delete(step.node);
        else nodes.set(step.node, inService(goal, step, nodes.get(step.node), leg.templates[step.pool]));
        vacancies = vacancies.filter(({ name }) => step.action === 'delete' || name !== step.replaces);
      }
      const wave = steps.flatMap(({ action, node, pool, zone = null, replaces = null }) =>
        action === 'create' || action === 'delete'
          ? { action, node, pool, zone, replaces: action === 'create' ? replaces : null }
          : [],
      );
      if (wave.length > 0) stage.waves.push(wave);
    }
  }

  const stages: PlannedStage[] = [];
  for (const { leg, ahead } of legsAhead(record, route)) stages.push(await stageOf(leg, ahead));
  return stages;
}

function inService(
  { pools }: Goal,
  { node: name, pool, zone, replaces }: NodeStepPlan,
  before?: NodeState,
  template?: Template,
): NodeState {
  const { templateId, version } = pools.find((each) => each.name === pool) ?? {};
  const made = { name, pool, zone, replaces, templateId, version, imageVersion: template?.image.version };
  return {
    ...(before?.templateId === undefined ? made : before),
    vm: 'running',
    stage: 'valid',
    ready: true,
    retirement: undefined,
    ...(roleOf(pool) === 'master' && { member: { voting: true, healthy: true } }),
  };
}
