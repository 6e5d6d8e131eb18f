import { epochOf, MASTER_POOL } from '../names';
import type { Observation } from '../node';
import { plan } from '.';
import type { Goal, Plan, Work } from './types';

/**
 * Plans a restore's first master. The old ones hold newer data than the backup, so they stay, switched off, until
 * that one is valid. It sees them only as places to fill.
 */
export function planFounding(since: number, goal: Goal, observation: Observation, work: Work): Plan {
  const masters = observation.nodes.filter(({ pool }) => pool === MASTER_POOL);
  const nodes = masters.filter(({ name, vm }) => epochOf(name) >= since || vm === 'unrecognised');
  if (nodes.some(({ stage, member }) => stage === 'valid' && member?.voting)) return { steps: [] };
  const vacancies = masters.filter(({ name, vm }) => epochOf(name) < since && vm !== 'absent');
  const pools = goal.pools.filter(({ name }) => name === MASTER_POOL).map((pool) => ({ ...pool, count: 1 }));
  return plan({ ...goal, pools }, { nodes, vacancies, unreachable: observation.unreachable }, work);
}
