import once from 'lodash/once';
import { UpgradeInput } from '../src/client';
import { createPath, serialUpgrade, upgradeBound, idealUpgrade } from './bounds';
import { Shape } from './clusters';
import { agentsMade, median } from './measures';
import { Snapshot, snapshotOf, withRig } from './rig';
import { Row, row } from './rows';
import { eachSeed } from './seeds';
import { NO_STEP_TIMES, paceOf } from './times';

const SIXTY: Shape = { masters: 3, pools: [20, 20, 20] };
const THREE: Shape = { masters: 3, pools: [1, 1, 1] };

/** With a surge of 1, that is one node at a time. */
const IN_BATCHES = { schedule: 'batches', poolConcurrency: 1 } as const;

const sixty = once(() => snapshotOf(SIXTY));

function upgradeTime(
  from: Snapshot,
  seed: number,
  input: Partial<UpgradeInput> = {},
  allSteps = false,
): Promise<number> {
  return withRig({ pace: paceOf(seed, { allSteps }), from }, (rig) => rig.upgrade({ name: 'c0', ...input }));
}

const sliding = once(async () => {
  const from = await sixty();
  return median(await eachSeed('sliding', (seed) => upgradeTime(from, seed)));
});

export async function upgrade(): Promise<Row[]> {
  const [seconds, bound] = [await sliding(), upgradeBound(SIXTY)];
  return [
    row('upgrade of 60 agents, s', seconds, ['<=', 1000]),
    row('its lower bound, s', bound),
    row('upgrade / lower bound', seconds / bound, ['<=', 1.15]),
    row('the same schedule at no cost, with random step times, s', idealUpgrade(SIXTY)),
  ];
}

export async function baselines(): Promise<Row[]> {
  const seconds = await sliding();
  const [large, small] = [await sixty(), await snapshotOf(THREE)];
  // These work on a few nodes at a time, and mostly wait.
  const [batches = [], serial = []] = await Promise.all([
    eachSeed('batches', (seed) => upgradeTime(large, seed, IN_BATCHES), { sideBySide: true }),
    eachSeed('serial', (seed) => upgradeTime(small, seed, IN_BATCHES), { sideBySide: true }),
  ]);
  return [
    row('upgrade in batches, s', median(batches)),
    row('batches / upgrade', median(batches) / seconds, ['>=', 2.4]),
    row('serial run of 6 nodes / its formula', median(serial) / serialUpgrade(THREE), ['>=', 1]),
    row('serial upgrade, by that formula, s', serialUpgrade(SIXTY)),
    row('serial / upgrade', serialUpgrade(SIXTY) / seconds, ['>=', 11]),
  ];
}

export async function allSteps(): Promise<Row[]> {
  const from = await sixty();
  const seconds = await eachSeed('all steps', (seed) => upgradeTime(from, seed, {}, true));
  return [row("upgrade with the simulator's other step times too, s", median(seconds))];
}

export async function minors(): Promise<Row[]> {
  const from = await sixty();
  const replacements = (version: string): Promise<number> =>
    withRig({ pace: NO_STEP_TIMES, from }, async (rig) => {
      await rig.upgrade({ name: 'c0', version, etcd: '3.5.26', rollout: { soak: '0s' } });
      return agentsMade(rig.simulator.azure.requests) / 60;
    });
  return [
    row('replacements of an agent, across three minors', await replacements('1.35'), ['=', 1]),
    row('replacements of an agent, across four minors', await replacements('1.36'), ['=', 2]),
  ];
}

export async function create(): Promise<Row[]> {
  const run = (seed: number): Promise<number> =>
    withRig({ pace: paceOf(seed), from: { shape: SIXTY } }, (rig) => rig.create('c0'));
  const [seconds, path] = [median(await eachSeed('create', run)), createPath(SIXTY)];
  return [
    row('create of 60 agents, s', seconds, ['<=', 300]),
    row('its critical path, s', path),
    row('create / critical path', seconds / path),
  ];
}
