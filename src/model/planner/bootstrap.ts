import sortBy from 'lodash/sortBy';
import type { NodeState, Observation } from '../cluster/node';
import { MASTER_POOL } from '../common/names';
import { plan } from '.';
import { freeHosts, stepFor } from './steps';
import type { Goal, Plan, Work } from './types';

/**
 * Plans the first master of a restore. The old masters hold newer data than the backup, so they are kept, switched
 * off, until the new one is valid. The planner sees them only as vacancies.
 */
export function planBootstrap(since: number, goal: Goal, observation: Observation, work: Work): Plan {
  const masters = observation.nodes.filter(({ pool }) => pool === MASTER_POOL);
  const nodes = masters.filter(({ epoch, vm }) => epoch >= since || vm === 'unrecognised');
  if (nodes.some(({ joinStage, member }) => joinStage === 'valid' && member?.voting)) return { steps: [] };
  const vacancies = masters.filter(({ epoch, vm }) => epoch < since && vm !== 'absent');
  const old = masters.filter((node) => !nodes.includes(node));
  const pools = goal.pools
    .filter(({ name }) => name === MASTER_POOL)
    .map((pool) => ({
      ...pool,
      count: 1,
      inventory: pool.inventory && freeHosts({ goal: pool, nodes: old }),
    }));
  if (nodes.length === 0 && pools[0]?.inventory?.length === 0) return vacateHost(goal, old, work);
  return plan({ ...goal, pools }, { nodes, vacancies, unreachable: observation.unreachable }, work);
}

/** With no host to spare, one old master must go first. Its host keeps a copy of etcd's data. */
function vacateHost({ pools }: Goal, old: NodeState[], { running }: Work): Plan {
  const listed = new Set(pools.flatMap(({ inventory = [] }) => inventory.map(({ name }) => name)));
  const [first] = sortBy(
    old.filter(({ name }) => listed.has(name)),
    ({ fault }) => fault !== undefined,
    ({ vm }) => vm !== 'absent',
  );
  return {
    steps: first && running.length === 0 ? [{ ...stepFor('discard', first), cause: 'restored' }] : [],
  };
}
