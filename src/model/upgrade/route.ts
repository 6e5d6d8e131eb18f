import { SlipwayError } from '../errors';
import { MASTER_POOL, roleOf } from '../names';
import type { Role } from '../names';
import type { Converging } from '../planner/types';
import { poolsOf } from '../pools';
import type { Template } from '../pools';
import type { Finding } from '../preflight/checks';
import type { ClusterRecord, Scaling, Upgrade } from '../record';
import { BOTH_ZERO, canReplace, overridden } from '../rollout';
import type { Rollout, RolloutSettings } from '../rollout';
import type { ClusterSpec } from '../spec';

/** Pools of one role, which move to new templates side by side. */
export interface Leg {
  /** Such as "the masters at 1.33.4". Two legs can have the same. */
  title: string;
  role: Role;
  templates: Record<string, Template>;
  /** Of masters: there is room to provision nodes ahead of their turn. */
  ahead?: boolean;
  /** Of agents: there is room for only one pool's spares at a time. */
  inTurn?: boolean;
}

/** All that an operation is going to do to nodes. Create and scale have no legs. */
export interface Route {
  legs: Leg[];
  /** What it is about to put in the record, before its first leg. */
  start?: Pick<ClusterRecord, 'spec' | 'pools'> & { scaling: Scaling };
  /** Of an apply: the spec whose counts it ends with. */
  endSpec?: ClusterSpec;
  /** The pools' settings for this run, where they are not the spec's. */
  rollouts?: Record<string, Rollout>;
  /** What the record is to remember, for a run that takes this one up. */
  upgrade?: Upgrade;
  /** An unfinished upgrade that stays the one to take up, as this route only replaces named nodes. */
  setAside?: Upgrade;
  isRollback?: boolean;
  /** Of a restore or a repair: these pools get new VMs, though they do not look short of any yet. */
  rebuilds?: string[];
  poolConcurrency?: number;
  inBatches?: boolean;
  /** What its planning adds to the check `version`. */
  remarks?: Finding[];
}

export function legOf(role: Role, templates: Record<string, Template>): Leg[] {
  const versions = [...new Set(Object.values(templates).map(({ kubernetes }) => kubernetes?.version))];
  const { etcdVersion } = templates[MASTER_POOL] ?? {};
  const title = [
    `the ${role}s`,
    versions.length === 1 && versions[0] && `at ${versions[0]}`,
    etcdVersion && `with etcd ${etcdVersion}`,
  ];
  return versions.length > 0 ? [{ title: title.filter(Boolean).join(' '), role, templates }] : [];
}

/** A leg for each role that has any of these pools. */
export function legsIn(order: Role[], pools: string[], templateOf: (pool: string) => Template): Leg[] {
  return order.flatMap((role) =>
    legOf(
      role,
      Object.fromEntries(
        pools.filter((pool) => roleOf(pool) === role).map((pool) => [pool, templateOf(pool)]),
      ),
    ),
  );
}

const LATER: Partial<Record<Role, Role>> = { gateway: 'master', master: 'agent' };

/** If there are any, only these nodes are replaced, and they are whether or not they are stale. */
export function namedNodes({ upgrade }: Route): string[] | undefined {
  return upgrade?.aim.nodes;
}

/** The leg of agents whose first spares are provisioned during this one. */
export function upcomingLeg({ legs }: Route, leg: Leg): Leg | undefined {
  const next = legs[legs.indexOf(leg) + 1];
  return leg.ahead && next?.role === 'agent' ? next : undefined;
}

export function intentOf(route: Route, leg: Leg): Converging {
  const upcoming = upcomingLeg(route, leg);
  const templates = Object.entries({ ...leg.templates, ...upcoming?.templates });
  return {
    kind: 'converge',
    replace: templates.map(([pool]) => pool),
    versions: Object.fromEntries(templates.map(([pool, { kubernetes }]) => [pool, kubernetes?.version])),
    only: namedNodes(route),
    madeBefore: route.upgrade?.replaceBefore,
    later: LATER[leg.role],
    ahead: leg.ahead,
    poolConcurrency: (upcoming ?? leg).inTurn ? 1 : route.poolConcurrency,
    inBatches: route.inBatches,
  };
}

export function poolsOn({ legs }: Route): string[] {
  return [...new Set(legs.flatMap(({ templates }) => Object.keys(templates)))];
}

export function isHop({ templates }: Leg): boolean {
  return templates[MASTER_POOL]?.kubernetes !== undefined;
}

/** The masters' versions, one for each hop. */
export function hopsOf({ legs }: Route): string[] {
  return legs.flatMap(({ templates }) => templates[MASTER_POOL]?.kubernetes?.version ?? []);
}

export function refusal({ spec }: ClusterRecord, why: string): SlipwayError {
  return new SlipwayError('InvalidInput', `Cluster ${spec.name} cannot be changed that way: ${why}`);
}

export function assertPoolsExist(record: ClusterRecord, pools: string[]): void {
  const known = Object.keys(record.pools);
  const unknown = pools.find((pool) => !known.includes(pool));
  if (unknown) throw refusal(record, `it has no pool ${unknown}. Its pools: ${known.join(', ')}.`);
}

export interface Overrides {
  rollout?: RolloutSettings;
  masterRollout?: RolloutSettings;
}

/** A run's surge and canary are for agents. Masters follow only their own, as deleting first is riskier for them. */
export function rolloutsFor(
  record: ClusterRecord,
  { rollout = {}, masterRollout = {} }: Overrides,
  defaults: RolloutSettings = {},
): Record<string, Rollout> {
  const shared = { ...rollout, maxSurge: undefined, maxUnavailable: undefined, canary: undefined };
  const layers = { gateway: [], master: [defaults, shared, masterRollout], agent: [defaults, rollout] };
  return Object.fromEntries(
    poolsOf(record.spec).map(({ name, role, rollout: own }) => {
      const result = layers[role].reduce<Rollout>(overridden, own);
      if (role === 'agent' && !canReplace(result)) throw refusal(record, `in pool ${name}, ${BOTH_ZERO}.`);
      return [name, result];
    }),
  );
}
