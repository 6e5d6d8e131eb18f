import { failed, passed, warning, worstOf } from './checks';
import type { Finding } from './checks';

/** Something that every new VM takes some of: cores, addresses or routes. */
export interface Supply {
  check: 'quota' | 'addresses';
  /** Such as "the standardDSv3Family cores quota in eastus". */
  name: string;
  limit: number;
  used: number;
  /** What one VM takes, by pool. */
  cost: Record<string, number>;
  /** What the VMs that are replaced by another size will take beyond what they do now. */
  growth?: number;
}

/** What one pool asks for during one leg. */
export interface Demand {
  pool: string;
  count: number;
  /** The VMs that it has now. */
  vms: number;
  /** The spares that it would use: none if it deletes first or replaces nothing. */
  surge: number;
  /** Whether it makes any VM. One that deletes first needs no more room, but cannot do with less. */
  makesVms: boolean;
}

export interface Allotment {
  demands: Demand[];
  /** The pools take turns, as there is no room for a spare in each. */
  inTurn: boolean;
  /** Those of `demands` that have less surge than they asked for. */
  narrowed: Demand[];
  findings: (Finding & Pick<Supply, 'check'>)[];
}

const REMEDIES: Record<Supply['check'], string> = {
  quota: 'Raise that quota in Azure, or free some of it.',
  addresses: 'Free some, or scale a pool in.',
};

/** The most that is needed at one time, where each of a pool's extra VMs takes `costOf`. */
export function peakOf(
  allotments: Pick<Allotment, 'demands' | 'inTurn'>[],
  costOf: (pool: string) => number,
): number {
  const needOf = ({ pool, count, surge, vms }: Demand): number =>
    Math.max(0, count + surge - vms) * costOf(pool);
  const moments = allotments.flatMap(({ demands, inTurn }) => momentsOf(demands, inTurn));
  return Math.max(0, ...moments.map((demands) => demands.reduce((sum, each) => sum + needOf(each), 0)));
}

/** The demands that are there at the same time: all of them, or one pool's surge at a time. */
function momentsOf(demands: Demand[], inTurn: boolean): Demand[][] {
  return inTurn
    ? demands.map((own) => demands.map((each) => (each === own ? each : { ...each, surge: 0 })))
    : [demands];
}

function shortages(
  supplies: Supply[],
  demands: Demand[],
  inTurn: boolean,
): { supply: Supply; need: number }[] {
  return supplies
    .filter(({ cost }) => demands.some(({ pool, makesVms }) => makesVms && cost[pool]))
    .map((supply) => ({
      supply,
      need: (supply.growth ?? 0) + peakOf([{ demands, inTurn }], (pool) => supply.cost[pool] ?? 0),
    }))
    .filter(({ supply, need }) => supply.used + need > supply.limit);
}

/** Gives each pool as much of its surge as there is room for, but never less than one spare. */
export function allot(supplies: Supply[], wanted: Demand[]): Allotment {
  const short = shortages(supplies, wanted, false);
  if (short.length === 0) return { demands: wanted, inTurn: false, narrowed: [], findings: [] };

  const demands = wanted.map((demand) => ({ ...demand, surge: Math.min(1, demand.surge) }));
  const inTurn = shortages(supplies, demands, false).length > 0;
  const lacking = shortages(supplies, demands, inTurn);
  const describe = ({ supply: { name, limit, used }, need }: (typeof short)[number]): string =>
    `There is too little of ${name}: its limit is ${limit}, ${used} are in use, and ${need} more are needed.`;
  if (lacking.length > 0) {
    const findings = lacking.map((each) => ({
      ...failed(describe(each), REMEDIES[each.supply.check]),
      check: each.supply.check,
    }));
    return { demands: wanted, inTurn: false, narrowed: [], findings };
  }

  const asked = new Map(wanted.map(({ pool, surge }) => [pool, surge]));
  const isNarrowed = ({ pool, surge }: Demand): boolean => surge !== asked.get(pool);
  for (let growing = demands; growing.length > 0;) {
    growing = growing.filter(isNarrowed).filter((demand) => {
      demand.surge += 1;
      if (shortages(supplies, demands, inTurn).length === 0) return true;
      demand.surge -= 1;
      return false;
    });
  }
  const narrowed = demands.filter(isNarrowed);
  const measures = narrowed.map(
    ({ pool, surge }) => `The surge of pool ${pool} is narrowed from ${asked.get(pool)} to ${surge}.`,
  );
  const outcome = [...measures, ...(inTurn ? ['The pools take turns.'] : [])].join(' ');
  const findings = short.map((each) => ({
    ...warning(`${describe(each)} ${outcome}`, `For the full speed: ${REMEDIES[each.supply.check]}`),
    check: each.supply.check,
  }));
  return { demands, inTurn, narrowed, findings };
}

export function roomFinding(check: Supply['check'], supplies: Supply[], allotments: Allotment[]): Finding {
  const free = supplies
    .filter((supply) => supply.check === check)
    .map(({ name, limit, used }) => `${limit - used} of ${name}`);
  return worstOf(
    allotments.flatMap(({ findings }) => findings).filter((finding) => finding.check === check),
    passed(`Free: ${free.join('; ') || 'no limit is known'}.`),
  );
}
