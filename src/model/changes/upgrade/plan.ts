import takeWhile from 'lodash/takeWhile';
import { refusal } from '../../cluster/guards';
import { isInService } from '../../cluster/node';
import type { NodeState, Observation } from '../../cluster/node';
import { kubernetesOf, poolRecord, rolloutPolicyOf, settledVersion } from '../../cluster/record';
import type { ClusterRecord, Scaling, Upgrade } from '../../cluster/record';
import type { Template } from '../../cluster/template';
import type { Finding } from '../../common/checks';
import { someOf } from '../../common/errors';
import { MASTER_POOL, roleOf } from '../../common/names';
import type { Role } from '../../common/names';
import { ignoresPolicies } from '../../kubernetes/network-policy';
import { goalOf } from '../../planner/goal';
import { RECONCILE_ALL } from '../../planner/intent';
import type { ReconcileIntent } from '../../planner/intent';
import { isOutdated } from '../../planner/staleness';
import { poolsOf } from '../../spec/cluster-spec';
import type { ClusterSpec } from '../../spec/cluster-spec';
import { BOTH_ZERO, canReplace, isInPlace, overridden } from '../../spec/rollout-policy';
import type { RolloutPolicy, RolloutSettings } from '../../spec/rollout-policy';

/** Pools of one role that move to new templates in parallel. */
export interface Rollout {
  /** Such as "the masters at 1.33.4". Two rollouts can have the same title. */
  title: string;
  role: Role;
  templates: Record<string, Template>;
  /** Masters only: there is enough capacity to provision the agents' first spares ahead of their turn. */
  ahead?: boolean;
  /** Masters only: how many new ones there is capacity for beyond the spare. */
  mastersInLine?: number;
  /** Every pool here is updated in place, as far as its nodes allow. */
  inPlace?: boolean;
  /** Some pool here is, so its nodes have something to download. */
  downloads?: boolean;
  /** Agents only: there is capacity for only one pool's spares at a time. */
  inTurn?: boolean;
}

/** Everything an operation will do to nodes. The plans of create and scale have no rollouts. */
export interface RolloutPlan {
  rollouts: Rollout[];
  /** What the operation writes to the record before its first rollout. */
  start?: Pick<ClusterRecord, 'spec' | 'pools'> & { scaling: Scaling };
  /** Apply only: the spec with the final counts. */
  endSpec?: ClusterSpec;
  /** The pools' rollout policies for this run, where they differ from the spec's. */
  policies?: Record<string, RolloutPolicy>;
  /** Stored in the record, so that a later run can resume this upgrade. */
  upgrade?: Upgrade;
  /** An unfinished upgrade that stays in the record to be resumed, because this plan only replaces named nodes. */
  setAside?: Upgrade;
  isRollback?: boolean;
  /** The pools that the operation is about, if not all. Trouble in any other pool of agents holds nothing up. */
  needs?: string[];
  /** The pools that are asked for another image. That needs new nodes, even if they are updated in place. */
  reimages?: string[];
  /** Set for a patch. Its rollouts only give the order of the pools, and change no template. */
  patch?: Pick<NonNullable<ReconcileIntent['patch']>, 'nodes' | 'reboot'>;
  /** The operation turns on the built-in enforcement of NetworkPolicy. */
  enforcesPolicies?: true;
  /** Restore and repair only: pools that will get new VMs, although they do not look short of any yet. */
  rebuilds?: string[];
  poolConcurrency?: number;
  inBatches?: boolean;
  /** Findings from planning, which are added to the check `version`. */
  remarks?: Finding[];
}

export function rolloutOf(role: Role, templates: Record<string, Template>): Rollout[] {
  const versions = [...new Set(Object.values(templates).map(({ kubernetes }) => kubernetes?.version))];
  const { etcdVersion } = templates[MASTER_POOL] ?? {};
  const title = [
    `the ${role}s`,
    versions.length === 1 && versions[0] && `at ${versions[0]}`,
    etcdVersion && `with etcd ${etcdVersion}`,
  ];
  return versions.length > 0 ? [{ title: title.filter(Boolean).join(' '), role, templates }] : [];
}

/** One rollout for each role that any of these pools has. */
export function rolloutsIn(
  order: Role[],
  pools: string[],
  templateOf: (pool: string) => Template,
): Rollout[] {
  return order.flatMap((role) =>
    rolloutOf(
      role,
      Object.fromEntries(
        pools.filter((pool) => roleOf(pool) === role).map((pool) => [pool, templateOf(pool)]),
      ),
    ),
  );
}

export function withStrategies(record: ClusterRecord, rolloutPlan: RolloutPlan): RolloutPlan {
  const isUpdated = (pool: string): boolean =>
    isInPlace(rolloutPolicyOf(record, pool)) && !rolloutPlan.reimages?.includes(pool);
  const mayKeepNodes = !namedNodes(rolloutPlan) && !rolloutPlan.upgrade?.replaceBefore;
  const rollouts = rolloutPlan.rollouts.map((rollout) => {
    const pools = Object.keys(rollout.templates);
    if (!mayKeepNodes || !pools.some(isUpdated)) return rollout;
    return { ...rollout, downloads: true, ...(pools.every(isUpdated) && { inPlace: true }) };
  });
  return { ...rolloutPlan, rollouts };
}

/** The title of the stage that works on a rollout's nodes. */
export function stageTitleOf({ patch }: RolloutPlan, { title, role, inPlace }: Rollout): string {
  return patch ? `Patch the ${role}s` : `${inPlace ? 'Update' : 'Replace'} ${title}`;
}

const LATER: Partial<Record<Role, Role>> = { gateway: 'master', master: 'agent' };

/** The nodes that the request names, if any. Only these are replaced, whether they are stale or not. */
export function namedNodes({ upgrade }: RolloutPlan): string[] | undefined {
  return upgrade?.aim.nodes;
}

/** The next rollout of agents, if its first spares are provisioned during this rollout. */
export function upcomingRollout({ rollouts }: RolloutPlan, rollout: Rollout): Rollout | undefined {
  const next = rollouts[rollouts.indexOf(rollout) + 1];
  return rollout.ahead && next?.role === 'agent' ? next : undefined;
}

/** The rollouts that run from this one on, before the next hop begins. */
export function untilNextHop({ rollouts }: RolloutPlan, index: number): Rollout[] {
  return takeWhile(rollouts.slice(index), (rollout, offset) => offset === 0 || !isHop(rollout));
}

export function intentOf(rolloutPlan: RolloutPlan, rollout: Rollout): ReconcileIntent {
  const { patch, poolConcurrency, inBatches } = rolloutPlan;
  const later = LATER[rollout.role];
  if (patch)
    return {
      ...RECONCILE_ALL,
      patch: { ...patch, pools: Object.keys(rollout.templates) },
      needs: Object.keys(rollout.templates),
      later,
      poolConcurrency,
      inBatches,
    };
  const upcoming = upcomingRollout(rolloutPlan, rollout);
  const templates = Object.entries({ ...rollout.templates, ...upcoming?.templates });
  return {
    kind: 'reconcile',
    replace: templates.map(([pool]) => pool),
    versions: Object.fromEntries(templates.map(([pool, { kubernetes }]) => [pool, kubernetes?.version])),
    needs: templates.map(([pool]) => pool),
    only: namedNodes(rolloutPlan),
    ...(namedNodes(rolloutPlan) && { namedIn: rolloutPlan.upgrade?.since }),
    madeBefore: rolloutPlan.upgrade?.replaceBefore,
    reimages: rolloutPlan.reimages,
    later,
    ahead: rollout.ahead,
    mastersInLine: rollout.mastersInLine,
    poolConcurrency: (upcoming ?? rollout).inTurn ? 1 : poolConcurrency,
    inBatches,
  };
}

export function poolsOn({ rollouts }: RolloutPlan): string[] {
  return [...new Set(rollouts.flatMap(({ templates }) => Object.keys(templates)))];
}

export function isHop({ templates }: Rollout): boolean {
  return templates[MASTER_POOL]?.kubernetes !== undefined;
}

/** The masters' version in each hop. A hop is one rollout of the masters to a Kubernetes version. */
export function hopsOf({ rollouts }: RolloutPlan): string[] {
  return rollouts.flatMap(({ templates }) => templates[MASTER_POOL]?.kubernetes?.version ?? []);
}

export interface Overrides {
  rollout?: RolloutSettings;
  masterRollout?: RolloutSettings;
}

/**
 * Applies a run's overrides to each pool's rollout policy. The surge and canary in `rollout` apply only to agents.
 * Masters take those from `masterRollout`, because deleting before creating is riskier for them.
 */
export function rolloutPoliciesFor(
  record: ClusterRecord,
  { rollout = {}, masterRollout = {} }: Overrides,
  defaults: RolloutSettings = {},
): Record<string, RolloutPolicy> {
  const shared = { ...rollout, maxSurge: undefined, maxUnavailable: undefined, canary: undefined };
  const layers = { gateway: [], master: [defaults, shared, masterRollout], agent: [defaults, rollout] };
  return Object.fromEntries(
    poolsOf(record.spec).map(({ name, role, rollout: own }) => {
      const result = layers[role].reduce<RolloutPolicy>(overridden, own);
      if (role === 'agent' && !canReplace(result)) throw refusal(record, `in pool ${name}, ${BOTH_ZERO}.`);
      if (isInPlace(result) && !record.spec.kubernetes)
        throw refusal(
          record,
          `the strategy inPlace needs Kubernetes, which flavor ${record.spec.flavor} does not have.`,
        );
      return [name, result];
    }),
  );
}

/** Whether the cluster is already as the plan would leave it, so that there is no window to wait for. */
export function changesNothing(
  record: ClusterRecord,
  rolloutPlan: RolloutPlan,
  { nodes, unreachable }: Observation,
  idOf: (template: Template) => string,
): boolean {
  const { spec, upgrade } = record;
  if (unreachable || upgrade || rolloutPlan.patch || rolloutPlan.remarks?.length || ignoresPolicies(spec))
    return false;
  if (spec.kubernetes && settledVersion(record) !== kubernetesOf(record).version) return false;
  const hasTemplates = rolloutPlan.rollouts.every(({ templates }) =>
    Object.entries(templates).every(
      ([pool, template]) => idOf(template) === idOf(poolRecord(record, pool).template),
    ),
  );
  // An earlier run may have left an outdated node cordoned, which is still to be replaced.
  return (
    hasTemplates && shortfallsOf(record, rolloutPlan, nodes, idOf, ({ vm }) => vm !== 'absent').length === 0
  );
}

/** What the rollout plan has failed to achieve. An operation reports success only if this is empty. */
export function shortfallsOf(
  record: ClusterRecord,
  rolloutPlan: RolloutPlan,
  nodes: NodeState[],
  idOf: (template: Template) => string,
  counts: (node: NodeState) => boolean = isInService,
): string[] {
  const lastRollouts = new Map(
    rolloutPlan.rollouts.flatMap((rollout) => Object.keys(rollout.templates).map((pool) => [pool, rollout])),
  );
  return goalOf(record, { ...RECONCILE_ALL, reimages: rolloutPlan.reimages }, idOf).pools.flatMap((goal) => {
    const rollout = lastRollouts.get(goal.name);
    const wanted = rollout?.templates[goal.name];
    if (!rollout || !wanted) return [];
    if (idOf(wanted) !== goal.templateId) return `Pool ${goal.name} was not given its last template.`;
    const outdated = nodes.filter(
      (node) =>
        node.pool === goal.name && counts(node) && isOutdated(node, goal, intentOf(rolloutPlan, rollout)),
    );
    return outdated.length > 0 ? `Node ${someOf(outdated.map(({ name }) => name))} is still outdated.` : [];
  });
}
