import sortBy from 'lodash/sortBy';
import times from 'lodash/times';
import { timingOf } from '../src/simulator/arm/step-times';
import { Pace } from '../src/simulator/pace';
import { Shape, surgeOf } from './clusters';
import { median } from './measures';
import { MEANS, drainOf } from './times';

// In seconds. docs/performance.md derives these.

/** A host prepares itself from its boot on, while its key is read. */
const PROVISION = MEANS.createVm + Math.max(MEANS.runCommand, MEANS.prepare);
const RETIRE = MEANS.drain + MEANS.deleteVm;
const AGENT = PROVISION + MEANS.agentJoin + MEANS.soak + RETIRE;
const MASTER = PROVISION + MEANS.masterJoin + MEANS.soak + RETIRE;

export function upgradeBound({ masters, pools }: Shape): number {
  const mastersReplaced = PROVISION + masters * (MEANS.masterJoin + MEANS.soak + MEANS.drain);
  const slowestPool = Math.max(...pools.map((count) => (count * AGENT) / surgeOf(count)));
  return mastersReplaced + slowestPool - PROVISION;
}

export function serialUpgrade({ masters, pools }: Shape): number {
  return pools.reduce((sum, count) => sum + count * AGENT, masters * MASTER);
}

export function createPath({ masters }: Shape): number {
  return PROVISION + masters * MEANS.masterJoin + MEANS.soak;
}

const PLAYS = 1001;

/**
 * The median time of the same schedule with no cost of its own, when each step takes a random time. A pool ends with its
 * unluckiest node, which a bound from mean times cannot show.
 */
export function idealUpgrade({ masters, pools }: Shape): number {
  const play = (seed: number): number => {
    const pace = new Pace({ seed });
    const vm = (verb: string, node: string): number =>
      timingOf(pace, verb, 'Microsoft.Compute/virtualMachines', node).ms / 1000;
    const provision = (node: string): number => vm('create', node) + MEANS.prepare;
    const mastersReplaced = sortBy(times(masters, (index) => provision(`master ${index}`))).reduce(
      (isFreeAt, readyAt, index) =>
        Math.max(isFreeAt, readyAt) + MEANS.masterJoin + MEANS.soak + drainOf(seed, `master ${index}`),
      0,
    );
    const poolEnd = (count: number, pool: number): number => {
      const freeAt = times(surgeOf(count), () => 0);
      for (const node of times(count, (index) => `agent ${pool} ${index}`)) {
        const joinsAt = Math.max(
          mastersReplaced,
          (freeAt.sort((a, b) => a - b).shift() ?? 0) + provision(node),
        );
        freeAt.push(joinsAt + MEANS.agentJoin + MEANS.soak + drainOf(seed, node) + vm('delete', node));
      }
      return Math.max(...freeAt);
    };
    return Math.max(...pools.map(poolEnd));
  };
  return median(times(PLAYS, play));
}
