import { setTimeout as sleep } from 'node:timers/promises';
import { agentsMade, median, resumptions, throttlingOf, column } from './measures';
import { snapshotOf, withRig } from './rig';
import { Row, row } from './rows';
import { eachSeed } from './seeds';
import { paceOf } from './times';

const FLEET = 200;

export async function throttling(): Promise<Row[]> {
  const from = await snapshotOf({ masters: 3, pools: [84, 83, 83] });
  const runs = await eachSeed('250 agents', (seed) =>
    withRig({ pace: paceOf(seed), from }, async (rig) => ({
      seconds: await rig.upgrade({ name: 'c0' }),
      ...throttlingOf(rig.simulator.azure.requests),
    })),
  );
  return [
    row('upgrade of 250 agents, s', median(column(runs, 'seconds'))),
    row('its calls answered 429, %', Math.max(...column(runs, 'percent')), ['<', 1]),
    row('its calls repeated before their Retry-After', Math.max(...column(runs, 'earlyRepeats')), ['=', 0]),
  ];
}

export async function fleet(): Promise<Row[]> {
  const from = await snapshotOf({ masters: 1, pools: [1] }, FLEET);
  const runs = await eachSeed('fleet', (seed) =>
    withRig({ pace: { ...paceOf(seed), timeScale: 1 }, from, workers: 2 }, async (rig) => {
      const upgrades = Promise.allSettled(from.records.map(({ spec }) => rig.upgrade({ name: spec.name })));
      // By then, every cluster has VMs on their way.
      while (agentsMade(rig.simulator.azure.requests) < FLEET)
        if (await Promise.race([upgrades, sleep(200)])) break;
      const killedAt = Date.now();
      await rig.workers[0]?.kill();
      const times = (await upgrades).flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
      const failures = (await upgrades).flatMap((each) =>
        each.status === 'rejected' ? [each.reason as unknown] : [],
      );
      for (const failure of failures) console.error(failure);
      const resumed = await resumptions(rig.client, killedAt);
      if (resumed.length === 0) throw new Error('The worker that was killed had no work.');
      return {
        succeeded: FLEET - failures.length,
        lost: resumed.length,
        median: median(times),
        slowest: Math.max(...times),
        seconds: Math.max(...resumed),
      };
    }),
  );
  return [
    row('clusters upgraded at once, with a worker killed', Math.min(...column(runs, 'succeeded')), [
      '=',
      FLEET,
    ]),
    row('its slowest cluster / its median one', median(runs.map((run) => run.slowest / run.median)), [
      '<=',
      1.5,
    ]),
    row('until the last of its work resumed, by the clock, s', median(column(runs, 'seconds')), ['<=', 15]),
  ];
}
