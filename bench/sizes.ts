import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_NODES } from '../src/model/spec/schema';
import { all } from '../src/simulator/site/storage';
import { NEW } from './clusters';
import { median, secondsOf, peakMemory, historySizes, column } from './measures';
import { Rig, withRig } from './rig';
import { type Row, row } from './rows';
import { eachSeed } from './seeds';
import { NO_STEP_TIMES } from './times';
import { isAllRunning, addWorkloads } from './workloads';

// How the cost of an upgrade grows with the number of agents.

const MASTERS = 3;
const PAUSE_EVERY_MS = 20_000;

type Costs = Record<'seconds' | 'calls' | 'memoryMb' | 'pauseSeconds' | 'events' | 'payloadKb', number>;

/** Pauses the upgrade again and again until it ends, and resolves to the longest that a pause took to show. */
async function slowestPause({ slipway }: Rig, upgrading: Promise<unknown>): Promise<number> {
  const ended = upgrading.then(
    () => true,
    () => true,
  );
  let slowest = 0;
  while (!(await Promise.race([ended, sleep(PAUSE_EVERY_MS, false, { ref: false })]))) {
    const operation = await slipway.currentOperation('c0');
    if (!operation) continue;
    const pause = async (): Promise<void> => {
      await operation.pause();
      while ((await operation.progress()).phase === 'running') await sleep(50);
    };
    const seconds = await secondsOf(pause)
      .then((taken) => operation.resume().then(() => taken))
      .catch(async (error: unknown) => {
        if (await Promise.race([ended, sleep(PAUSE_EVERY_MS)])) return 0;
        throw error;
      });
    slowest = Math.max(slowest, seconds);
  }
  return slowest;
}

function assertUpgraded({ simulator: { site } }: Rig, nodes: number): void {
  const versions = Object.values(site.state.clusters)
    .flatMap((cluster) => all(cluster, 'nodes'))
    .map(({ status }) => status?.nodeInfo?.kubeletVersion);
  if (
    versions.length !== nodes ||
    versions.some((version) => version !== `v${NEW}`) ||
    !isAllRunning(site.state)
  )
    throw new Error(`The cluster does not have ${nodes} nodes at ${NEW}, with all its pods running.`);
}

/** The cluster is made in the same run, as the state of a large one is too much to copy. */
export function costsOf(agents: number, seed: number): Promise<Costs> {
  const shape = { masters: MASTERS, pools: [agents], podNetwork: 'addon' as const };
  return withRig({ pace: { ...NO_STEP_TIMES, seed }, from: { shape }, isChecked: false }, async (rig) => {
    const { requests } = rig.simulator.azure;
    const createSeconds = await secondsOf(() => rig.create('c0'));
    console.error(`${agents} agents were created in ${Math.round(createSeconds)} s.`);
    await addWorkloads(rig.simulator);
    const callsBefore = requests.length;
    const upgrading = secondsOf(() => rig.upgrade({ name: 'c0', rollout: { soak: '0s' } }));
    const [seconds, pauseSeconds] = await Promise.all([upgrading, slowestPause(rig, upgrading)]);
    assertUpgraded(rig, shape.masters + agents);
    return {
      seconds,
      calls: requests.length - callsBefore,
      memoryMb: peakMemory(rig.workers[0]?.pid),
      pauseSeconds,
      ...(await historySizes(rig.client)),
    };
  });
}

function runsOf(agents: number, { once = false } = {}): Promise<Costs[]> {
  return eachSeed(`${agents} agents`, (seed) => costsOf(agents, seed), { once });
}

function comparing(
  small: Costs[],
  large: Costs[],
): Record<'middle' | 'ratio' | 'worst', (key: keyof Costs) => number> {
  return {
    middle: (key) => median(column(large, key)),
    ratio: (key) => median(column(large, key)) / median(column(small, key)),
    worst: (key) => Math.max(...column(large, key)),
  };
}

export async function size(): Promise<Row[]> {
  const { middle, ratio, worst } = comparing(await runsOf(100), await runsOf(1000));
  return [
    row('upgrade of 1,000 agents, by the clock, s', middle('seconds')),
    row('its time / that of 100', ratio('seconds'), ['<=', 12]),
    row('its Azure calls', middle('calls')),
    row('its Azure calls / those of 100', ratio('calls'), ['<=', 12]),
    row("its worker's peak memory, MB", worst('memoryMb'), ['<', 700]),
    row('its longest history, events', worst('events'), ['<=', 10_000]),
    row('its largest payload, KB', worst('payloadKb'), ['<=', 256]),
  ];
}

export async function largest(): Promise<Row[]> {
  const { middle, ratio, worst } = comparing(
    await runsOf(500),
    await runsOf(MAX_NODES - MASTERS, { once: true }),
  );
  return [
    row('upgrade of 5,000 agents, by the clock, s', middle('seconds')),
    row('its time / that of 500', ratio('seconds'), ['<=', 11]),
    row('its Azure calls / those of 500', ratio('calls'), ['<=', 11]),
    row("the worker's peak memory at 5,000, MB", worst('memoryMb'), ['<', 1500]),
    row('its slowest pause, by the clock, s', worst('pauseSeconds'), ['<=', 5]),
    row('the longest history at 5,000, events', worst('events'), ['<=', 10_000]),
  ];
}
