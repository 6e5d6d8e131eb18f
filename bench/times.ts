import { createHash } from 'node:crypto';
import { STEPS } from '../src/simulator/arm/step-times';
import { PaceOptions } from '../src/simulator/pace';

export const TIME_SCALE = 5;

const DRAIN = { median: 30, sigma: 0.5 };

function meanOf(step: string): number {
  const [least, median, most] = STEPS[`${step} virtualMachines`]?.time ?? [NaN, NaN, NaN];
  return (least + 2 * median + most) / 4;
}

/** In seconds. The first three are recorded, and the others assumed. */
export const MEANS = {
  createVm: meanOf('create'),
  runCommand: meanOf('runCommand'),
  deleteVm: meanOf('delete'),
  prepare: 60,
  agentJoin: 10,
  masterJoin: 30,
  soak: 30,
  drain: DRAIN.median * Math.exp(DRAIN.sigma ** 2 / 2),
};

export function drainOf(seed: number, node: string): number {
  const hash = createHash('sha256').update(`${seed} drain ${node}`).digest();
  const uniform = (offset: number): number => (hash.readUInt32BE(offset) + 0.5) / 2 ** 32;
  const normal = Math.sqrt(-2 * Math.log(uniform(0))) * Math.cos(2 * Math.PI * uniform(4));
  return DRAIN.median * Math.exp(DRAIN.sigma * normal);
}

/** The times above. Every other step takes none or, with `allSteps`, the simulator's own. */
export function paceOf(seed: number, { allSteps = false } = {}): PaceOptions {
  return {
    seed,
    timeScale: TIME_SCALE,
    secondsOf(step, drawn) {
      const drained = /^(\S+) stop pod /.exec(step)?.[1];
      if (drained) return drainOf(seed, drained);
      if (step.endsWith(' prepare all')) return MEANS.prepare;
      // A master's join is an agent's two parts, and two more.
      if (/ join (start|node)$/.test(step)) return MEANS.agentJoin / 2;
      if (/ join (member|voter)$/.test(step)) return (MEANS.masterJoin - MEANS.agentJoin) / 2;
      if (/ init \w+$/.test(step)) return MEANS.masterJoin / 3;
      const isRecorded = /^(create|delete|runCommand) virtualMachines /.test(step);
      const isTimeout = / (silent|toleration|orphans)$/.test(step);
      return allSteps || isRecorded || isTimeout ? drawn : 0;
    },
  };
}

export const NO_STEP_TIMES: PaceOptions = { instant: true, timeScale: 10 };
