import mapValues from 'lodash/mapValues';
import range from 'lodash/range';
import type { RolloutPlan } from '../changes/upgrade/plan';
import { rolloutPolicyOf } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import type { Template } from '../cluster/template';
import { MASTER_POOL, roleOf } from '../common/names';
import { isSameImage, newestImage } from '../spec/provider-section';
import type { Image } from '../spec/schema';
import { fits } from './capacity';
import type { Allotment, Supply } from './capacity';

/** Returns the rollout plan with each rollout limited to the capacity that was allotted to it. */
export function clampToCapacity(
  record: ClusterRecord,
  rolloutPlan: RolloutPlan,
  allotments: Allotment[],
): RolloutPlan {
  const policies = { ...rolloutPlan.policies };
  const narrowed = allotments.flatMap(({ narrowed }) => narrowed).sort((a, b) => b.surge - a.surge);
  for (const { pool, surge } of narrowed)
    policies[pool] = { ...rolloutPolicyOf({ ...record, rollouts: policies }, pool), maxSurge: surge };
  const rollouts = rolloutPlan.rollouts.map((rollout, index) => {
    const { inTurn, ahead, mastersInLine } = allotments[index] ?? {};
    return {
      ...rollout,
      ...(inTurn && { inTurn }),
      ...(ahead && { ahead }),
      ...(mastersInLine && { mastersInLine }),
    };
  });
  return { ...rolloutPlan, rollouts, policies };
}

/** Replaces retired images in the rollout plan and the record, for the pools in `growing`, which may get new VMs. */
export function withOfferedImages(
  { pools }: ClusterRecord,
  rolloutPlan: RolloutPlan,
  growing: string[],
  { image, offered }: { image: Image; offered: string[] },
): { pools: ClusterRecord['pools']; rolloutPlan: RolloutPlan } {
  const refreshed = (template: Template, pool: string): Template =>
    growing.includes(pool) && isSameImage(template.image, image)
      ? withOfferedImage(template, offered)
      : template;
  const allRefreshed = (each: ClusterRecord['pools']): ClusterRecord['pools'] =>
    mapValues(each, (pool, name) => ({ ...pool, template: refreshed(pool.template, name) }));
  return {
    pools: allRefreshed(pools),
    rolloutPlan: {
      ...rolloutPlan,
      ...(rolloutPlan.start && {
        start: { ...rolloutPlan.start, pools: allRefreshed(rolloutPlan.start.pools) },
      }),
      rollouts: rolloutPlan.rollouts.map((rollout) => ({
        ...rollout,
        templates: mapValues(rollout.templates, refreshed),
      })),
    },
  };
}

/** What the provider has room for. A part that could not be read is empty, and its preflight check reports that. */
export interface Capacity {
  images: string[];
  allotments: Allotment[];
  peak: { vms: number; cores: number };
}

export const NOTHING_ASKED: Capacity = { images: [], allotments: [], peak: { vms: 0, cores: 0 } };

/**
 * Lets each rollout of masters provision machines before their turn, as far as there is room: its own further masters
 * ("in line"), and the first spares of the agents' rollout that follows.
 */
export function withEarlyProvisioning(
  supplies: Supply[],
  rolloutPlan: RolloutPlan,
  allotments: Allotment[],
): Allotment[] {
  return allotments.map((own, index) => {
    const masters = own.demands.find(({ pool }) => pool === MASTER_POOL);
    if (rolloutPlan.rollouts[index]?.role !== 'master' || rolloutPlan.inBatches || !masters?.makesVms)
      return own;
    const agents = (rolloutPlan.rollouts[index + 1]?.role === 'agent' && allotments[index + 1]) || own;
    const load = (mastersInLine: number, { demands, concurrency }: Allotment): Allotment => ({
      ...own,
      demands: [
        ...own.demands.filter(({ pool }) => roleOf(pool) === 'gateway'),
        { ...masters, surge: masters.surge + mastersInLine },
        ...demands.filter(({ pool }) => roleOf(pool) === 'agent'),
      ],
      concurrency,
      mastersInLine,
    });
    const withSpares = (inLine: number): Allotment => ({ ...load(inLine, agents), ahead: true });
    const withoutSpares = (inLine: number): Allotment => load(inLine, own);
    const lengths = range(masters.inLine ?? 0, 0, -1);
    // The first master in line saves more time than the spares do, and a second one less.
    const fastestFirst = [...lengths.map(withSpares), ...lengths.map(withoutSpares), withSpares(0)];
    return fastestFirst.find((choice) => fits(supplies, choice)) ?? own;
  });
}

/** The provider retires image versions. A template whose version is gone moves to the newest. */
export function withOfferedImage(template: Template, offered: string[]): Template {
  const { image } = template;
  return offered.includes(image.version)
    ? template
    : { ...template, image: { ...image, version: newestImage(offered) ?? image.version } };
}
