import { failed, passed, warning, worstOf } from '../common/checks';
import type { Finding } from '../common/checks';
import { roleOf } from '../common/names';

/** A limited resource that new VMs use: cores, addresses or routes. */
export interface Supply {
  check: 'quota' | 'addresses';
  /** Such as "the standardDSv3Family cores quota in eastus". */
  name: string;
  limit: number;
  used: number;
  /** How much one VM uses, by pool. */
  cost: Record<string, number>;
  /** How much more the VMs that change size will use after they are replaced. */
  growth?: number;
}

/** What one pool needs during one rollout. */
export interface Demand {
  pool: string;
  count: number;
  /** The number of VMs that the pool has. */
  vms: number;
  /** The number of spares that the pool would use: 0 if it deletes first or replaces nothing. */
  surge: number;
  /** Whether the pool creates any VM. A pool that deletes first needs no extra room, but must be within the limit. */
  makesVms: boolean;
  /** For masters that are etcd members: how many more could be provisioned in addition to the spare. */
  inLine?: number;
}

interface Load {
  demands: Demand[];
  /** How many pools of agents have their spares at the same time. */
  concurrency: number;
}

export interface Allotment extends Load {
  /** The pools take turns, as there is no room for a spare in each. */
  inTurn?: boolean;
  /** `demands` include the nodes that are provisioned ahead of their turn. */
  ahead?: boolean;
  /** How many of those are masters. */
  mastersInLine?: number;
  /** The entries of `demands` that get less surge than they asked for. */
  narrowed: Demand[];
  findings: (Finding & Pick<Supply, 'check'>)[];
}

const REMEDIES: Record<Supply['check'], string> = {
  quota: 'Raise that quota, or free some of it.',
  addresses: 'Free some, or scale a pool in.',
};

/** The peak need at any one time, where each extra VM in a pool uses `costOf(pool)`. */
export function peakOf(loads: Load[], costOf: (pool: string) => number): number {
  const needOf = ({ pool, count, surge, vms }: Demand): number =>
    Math.max(0, count + surge - vms) * costOf(pool);
  const forSparesOf = (demand: Demand): number => needOf(demand) - needOf({ ...demand, surge: 0 });
  const peaks = loads.map(({ demands, concurrency }) => {
    const agents = demands.filter(({ pool }) => roleOf(pool) === 'agent');
    const waiting = agents
      .map(forSparesOf)
      .sort((a, b) => b - a)
      .slice(concurrency);
    return total(demands.map(needOf)) - total(waiting);
  });
  return Math.max(0, ...peaks);
}

function total(amounts: number[]): number {
  return amounts.reduce((sum, amount) => sum + amount, 0);
}

function shortages(supplies: Supply[], load: Load): { supply: Supply; need: number }[] {
  return supplies
    .filter(({ cost }) => load.demands.some(({ pool, makesVms }) => makesVms && cost[pool]))
    .map((supply) => ({
      supply,
      need: (supply.growth ?? 0) + peakOf([load], (pool) => supply.cost[pool] ?? 0),
    }))
    .filter(({ supply, need }) => supply.used + need > supply.limit);
}

export function fits(supplies: Supply[], load: Load): boolean {
  return shortages(supplies, load).length === 0;
}

/** Gives each pool as much of its surge as there is room for, but never less than one spare. */
export function allot(supplies: Supply[], wanted: Demand[], concurrency = Infinity): Allotment {
  const asIs = { demands: wanted, concurrency, narrowed: [] };
  const short = shortages(supplies, asIs);
  if (short.length === 0) return { ...asIs, findings: [] };

  const demands = wanted.map((demand) => ({ ...demand, surge: Math.min(1, demand.surge) }));
  const inTurn = !fits(supplies, { demands, concurrency });
  const load = { demands, concurrency: inTurn ? 1 : concurrency };
  const lacking = shortages(supplies, load);
  const describe = ({ supply: { name, limit, used }, need }: (typeof short)[number]): string =>
    `Not enough is left of ${name}: its limit is ${limit}, ${used} are in use, and ${need} more are needed.`;
  if (lacking.length > 0) {
    const findings = lacking.map((each) => ({
      ...failed(describe(each), REMEDIES[each.supply.check]),
      check: each.supply.check,
    }));
    return { ...asIs, findings };
  }

  const asked = new Map(wanted.map(({ pool, surge }) => [pool, surge]));
  const isNarrowed = ({ pool, surge }: Demand): boolean => surge !== asked.get(pool);
  for (let growing = demands; growing.length > 0;) {
    growing = growing.filter(isNarrowed).filter((demand) => {
      demand.surge += 1;
      if (fits(supplies, load)) return true;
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
  return { ...load, inTurn, narrowed, findings };
}

export function capacityFinding(
  check: Supply['check'],
  supplies: Supply[],
  allotments: Allotment[],
): Finding {
  const free = supplies
    .filter((supply) => supply.check === check)
    .map(({ name, limit, used }) => `${limit - used} of ${name}`);
  return worstOf(
    allotments.flatMap(({ findings }) => findings).filter((finding) => finding.check === check),
    passed(`Free: ${free.join('; ') || 'no limit is known'}.`),
  );
}
