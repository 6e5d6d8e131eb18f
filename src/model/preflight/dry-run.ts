import { shrunk } from '../changes/apply/plan';
import { rolloutsAhead } from '../changes/upgrade/amendments';
import { intentOf, stageTitleOf } from '../changes/upgrade/plan';
import type { RolloutPlan } from '../changes/upgrade/plan';
import { isAlive, NOT_JOINED } from '../cluster/node';
import type { NodeState, Observation } from '../cluster/node';
import { lookingAhead, poolRecord } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import type { RemovalCause } from '../cluster/removal';
import { builtOptionsOf } from '../cluster/template';
import type { Template } from '../cluster/template';
import type { CheckResult } from '../common/checks';
import { ageOf, nodeName, roleOf } from '../common/names';
import type { Obstacle } from '../common/obstacle';
import { NO_WORK, plan } from '../planner';
import { goalOf } from '../planner/goal';
import { RECONCILE_ALL } from '../planner/intent';
import type { Intent } from '../planner/intent';
import { templateIdFor, whyStale } from '../planner/staleness';
import type { Action, Goal, InPlaceAction, NodeStepPlan } from '../planner/types';
import type { DataLoss } from './workloads';

export interface PlannedStep {
  action: Extract<Action, 'create' | 'delete' | InPlaceAction>;
  /** For a new node, the name is only a prediction. */
  node: string;
  pool: string;
  zone: string | null;
  replaces: string | null;
  /** For a `delete`, why the node is removed. */
  cause?: RemovalCause;
}

export interface PlannedStage {
  title: string;
  stale: { node: string; pool: string; reasons: string[] }[];
  /** The steps of one wave run in parallel. */
  waves: PlannedStep[][];
  /** The pools whose canary pauses this stage. */
  canaries: string[];
  /** What would block the stage after those waves. */
  obstacle: Obstacle | null;
}

/** What a dry run finds. */
export interface UpgradePlan {
  /** The masters' versions, in order. */
  hops: string[];
  stages: PlannedStage[];
  /** The most VMs and cores that the cluster would add at any one time. */
  peak: { vms: number; cores: number };
  /** At most 1000 entries. The check `pod-data` counts them all. */
  dataLoss: DataLoss[];
  checks: CheckResult[];
  /** Apply only: the reasons why it needs `confirm`. Empty if it does not. */
  hazards?: string[];
  /** No check has failed, and no stage would block. */
  ready: boolean;
}

/**
 * Runs the planner repeatedly, assuming that every step succeeds. That takes seconds for a large cluster, so it
 * calls `rest` between waves.
 */
export async function forecast(
  record: ClusterRecord,
  rolloutPlan: RolloutPlan,
  observation: Observation,
  idOf: (template: Template) => string,
  rest: () => Promise<void>,
): Promise<PlannedStage[]> {
  // Treat nodes whose VM is off or gone as not Ready, as Kubernetes soon will.
  const nodes = new Map(
    observation.nodes.map((node) => [node.name, { ...node, ready: node.ready && isAlive(node) }]),
  );
  let { vacancies = [] } = observation;
  let serial = 0;
  const provisioned = new Set<string>();

  async function stageOf(title: string, intent: Intent, ahead: ClusterRecord): Promise<PlannedStage> {
    const goal = goalOf(ahead, intent, idOf);
    const templateOf = (pool: string): Template => poolRecord(lookingAhead(ahead), pool).template;
    const later = intent.kind === 'reconcile' ? intent.later : undefined;
    const stale = [...nodes.values()].flatMap((node) => {
      const pool = goal.pools.find(({ name }) => name === node.pool);
      const reasons = pool && pool.role !== later ? whyStale(node, pool, intent, templateOf(pool.name)) : [];
      return reasons.length > 0 ? [{ node: node.name, pool: node.pool, reasons }] : [];
    });
    const stage: PlannedStage = {
      title,
      stale,
      waves: [],
      canaries: [],
      obstacle: null,
    };

    const visited: string[] = [];
    for (; ; await rest()) {
      const next = plan(
        goal,
        { nodes: [...nodes.values()], vacancies, unreachable: observation.unreachable },
        { ...NO_WORK, canariesPassed: stage.canaries, visited },
      );
      stage.canaries.push(...(next.canaries ?? []));
      if (next.steps.length === 0 && !next.canaries?.length)
        return { ...stage, obstacle: next.obstacle ?? null };
      const steps = next.steps.map((step) => ({
        ...step,
        node: step.node ?? nodeName(record.spec.name, step.pool, record.epoch + 1, ++serial),
      }));
      for (const step of steps) {
        if (step.action === 'patch') visited.push(step.node);
        if (step.vacates) vacancies = [...vacancies, { name: step.node, pool: step.pool, zone: step.zone }];
        if (step.action === 'delete') nodes.delete(step.node);
        else
          nodes.set(
            step.node,
            afterStep(goal, step, nodes.get(step.node), templateOf(step.pool), record.epoch + 1),
          );
        vacancies = vacancies.filter(({ name }) => step.action === 'delete' || name !== step.replaces);
      }
      // A node is listed when its VM is made, which can be before its turn.
      const wave = steps.flatMap(
        ({ action, node, pool, zone = null, replaces = null, cause }): PlannedStep[] => {
          if (action === 'delete') return [{ action, node, pool, zone, replaces: null, cause }];
          if (action === 'update' || action === 'patch')
            return [{ action, node, pool, zone, replaces: null }];
          if (action === 'provision') provisioned.add(node);
          else if (action !== 'create' || provisioned.has(node)) return [];
          return [{ action: 'create', node, pool, zone, replaces }];
        },
      );
      if (wave.length > 0) stage.waves.push(wave);
    }
  }

  const stages: PlannedStage[] = [];
  const rollouts = rolloutsAhead(record, rolloutPlan);
  for (const { rollout, ahead } of rollouts)
    stages.push(await stageOf(stageTitleOf(rolloutPlan, rollout), intentOf(rolloutPlan, rollout), ahead));
  const { endSpec: end } = rolloutPlan;
  if (end) {
    const rolled = rollouts.at(-1)?.ahead ?? record;
    stages.push(await stageOf('Add the missing nodes', RECONCILE_ALL, rolled));
    stages.push(
      await stageOf('Remove the surplus nodes', RECONCILE_ALL, { ...rolled, ...shrunk(rolled, end) }),
    );
  }
  return stages;
}

function afterStep(
  { pools }: Goal,
  { action, node: name, pool, zone, replaces }: NodeStepPlan,
  before: NodeState | undefined,
  template: Template,
  epoch: number,
): NodeState {
  const goal = pools.find((each) => each.name === pool);
  const { templateId, version } = goal ?? {};
  const { size, image, spot } = template;
  const machine = { size, image, spot, builtOptions: builtOptionsOf(template) };
  const made = {
    ...(goal?.inventory ? { epoch, serial: 0 } : ageOf(name)),
    name,
    pool,
    zone,
    replaces,
    templateId,
    version,
    ...machine,
  };
  if (action === 'provision') return { ...made, ...NOT_JOINED, vm: 'running' };
  const isUpdated = action === 'update' && before && goal;
  return {
    ...(before?.templateId === undefined && !before?.image ? made : before),
    ...(isUpdated && { templateId: templateIdFor(before, goal), version, kubeletVersion: version }),
    vm: 'running',
    joinStage: 'valid',
    ready: true,
    retirement: undefined,
    ...(roleOf(pool) === 'master' && { member: { voting: true, healthy: true } }),
  };
}
