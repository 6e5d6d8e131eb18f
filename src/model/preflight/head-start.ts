import { MASTER_POOL, roleOf } from '../names';
import type { Route } from '../upgrade/route';
import { fits } from './room';
import type { Allotment, Supply } from './room';

/** Lets each leg of masters provision the next master and the next leg's first spares, if there is room for all at once. */
export function withHeadStarts(supplies: Supply[], route: Route, allotments: Allotment[]): Allotment[] {
  return allotments.map((own, index) => {
    const masters = own.demands.find(({ pool }) => pool === MASTER_POOL);
    if (route.legs[index]?.role !== 'master' || route.inBatches || !masters?.makesVms) return own;
    const agents = (route.legs[index + 1]?.role === 'agent' && allotments[index + 1]) || own;
    const demands = [
      ...own.demands.filter(({ pool }) => roleOf(pool) === 'gateway'),
      { ...masters, surge: masters.surge + Number(masters.hasNextInLine ?? false) },
      ...agents.demands.filter(({ pool }) => roleOf(pool) === 'agent'),
    ];
    const ahead = { ...own, demands, concurrency: agents.concurrency, ahead: true };
    return fits(supplies, ahead) ? ahead : own;
  });
}
