import { Shape, surgeOf } from './clusters';
import { MEANS } from './times';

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
