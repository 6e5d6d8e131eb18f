import { countBy } from 'lodash';
import { clusterSpec, NAME as name } from '../scenarios/harness/clusters';
import { OLD } from '../scenarios/shared/world';
import { seededRandom } from '../simulation/clock';
import { useSimulation } from '../simulation/stage';
import { eventually } from '../support/eventually';
import { eventsIn, WEBHOOK } from '../support/webhooks';
import { budget, requesting } from '../support/workloads';

// A cluster is left alone on the virtual clock. SLIPWAY_TEST_DAYS=90 plays a whole quarter: see docs/testing.md.

const DAYS = Number(process.env.SLIPWAY_TEST_DAYS ?? 7);
const SEED = Number(process.env.SLIPWAY_TEST_SEED ?? 1);
const [HOUR, DAY] = [3_600_000, 86_400_000];
const stage = useSimulation();

function specOf() {
  const spec = clusterSpec({ masters: 3, agents: 2 });
  const [web] = spec.pools;
  web.rollout = { ...web.rollout, readyTimeout: '10m', healthGates: ['deployment/web'] };
  const scaled = { rollout: web.rollout, labels: { work: 'batch' }, autoscaling: { min: 0, max: 4 } };
  return {
    ...spec,
    pools: [
      { ...web, labels: { work: 'web' } },
      { ...scaled, name: 'spot', spot: true },
      { ...scaled, name: 'batch' },
    ],
    autoRepair: true,
    autoUpgrade: { kubernetes: 'patch', minimumAge: '2d' },
    maintenanceWindows: [
      { days: ['Wednesday', 'Saturday'], start: '22:00', duration: '4h', timeZone: 'UTC' },
    ],
    notifications: [WEBHOOK],
  };
}

it(`a cluster looks after itself for ${DAYS} days`, () =>
  stage.inWorld({ timing: { seed: SEED, slowness: 1, mostTimers: Infinity } }, async (world) => {
    const random = seededRandom(SEED);
    const oneOf = (all) => all[Math.floor(random() * all.length)];
    const inPool = (pool) => world.vms().filter((vm) => vm.includes(`-${pool}-`));
    const happened = { swings: 0, evictions: 0, shortages: 0, deaths: 0, crashes: 0, releases: 0 };
    let newest = OLD;
    await world.publishRelease(newest);
    await (await world.slipway.create({ spec: specOf() })).result();
    const api = await world.apiFor(name);
    const onPool = (work) => ({ nodeSelector: { work } });
    await api.create(
      requesting('web', 2, '1', onPool('web')),
      budget('web', 'web'),
      requesting('job', 0, '1500m', onPool('batch')),
    );
    await world.leaveAlone(name, { isUpgraded: true });

    const disturbances = {
      swings: [
        3,
        () => api.patch('deployments', { name: 'job' }, { spec: { replicas: oneOf([0, 0, 1, 3, 6, 10]) } }),
      ],
      evictions: [
        1,
        () => inPool('spot').length > 0 && world.inject({ name: 'evict', target: oneOf(inPool('spot')) }),
      ],
      shortages: [0.3, () => world.inject({ name: 'allocation-fails', target: 'spot', times: 4 })],
      deaths: [
        0.4,
        () =>
          world.inject({
            name: oneOf(['kubelet-down', 'power-off']),
            target: oneOf(inPool(oneOf(['web', 'master']))),
          }),
      ],
      crashes: [3, () => world.killWorker()],
    };
    const began = Date.now();
    let largestRecord = 0;
    for (let day = 0; day < DAYS; day++) {
      // The simulated mirror has eight more patches, and the last must have time to be installed.
      if (day % 11 === 0 && day < DAYS - 6 && happened.releases < 8)
        await world.publishRelease((newest = `1.32.${3 + ++happened.releases}`));
      while (Date.now() < began + (day + 1) * DAY - 3 * HOUR) {
        // What is under way is disturbed far more often, or hardly anything would ever hit it.
        const isBusy = Boolean((await world.record(name)).holder);
        const stepMs = isBusy ? 60_000 : HOUR / 2;
        await world.passTime(`${Math.ceil(stepMs * (0.5 + random()))}ms`);
        for (const [what, [perDay, disturb]] of Object.entries(disturbances)) {
          const isDue = random() < (perDay * (isBusy && what !== 'deaths' ? 10 : 1) * stepMs) / DAY;
          // Two dead nodes at once are more than maxUnhealthy, and rightly need a person.
          if (!isDue || (what === 'deaths' && !(await world.slipway.status(name)).ready)) continue;
          if ((await disturb()) !== false) happened[what] += 1;
        }
      }

      // Each day ends quietly, and the cluster must have caught up by itself.
      await world.passTime(`${began + (day + 1) * DAY - Date.now()}ms`);
      await eventually('it is at rest', async () => !(await world.record(name)).holder);
      const { state, reasons, autoscaling } = await world.slipway.status(name);
      const { spec, status } = await api.get('deployments', 'job');
      expect({ day, state, reasons, holds: autoscaling.holds, ready: status.readyReplicas }).toMatchObject({
        state: 'Nominal',
        reasons: [],
        ready: spec.replicas,
      });
      expect(inPool('spot').length + inPool('batch').length).toBe(Math.ceil(spec.replicas / 2));
      world.simulator.checker.ended(name, { left: [] });
      await world.leaveAlone(name, { isUpgraded: true });
      expect([...world.simulator.checker.objections]).toEqual([]);
      largestRecord = Math.max(largestRecord, JSON.stringify(await world.record(name)).length);
      world.server.forgetRunsClosedBefore(Date.now() - DAY);
      world.forgetPayloads();
      for (const log of [world.changes, world.azure.requests]) log.length = 0;
    }

    const events = countBy(eventsIn(world.webhooks.received), 'type');
    const { longestHistories } = world.server;
    process.stderr.write(`${JSON.stringify({ happened, events, largestRecord, longestHistories })}\n`);
    const { nodes, lastBackup } = await world.slipway.status(name);
    expect(new Set(nodes.flatMap(({ version }) => version ?? []))).toEqual(new Set([newest]));
    expect(Date.now() - Date.parse(lastBackup.takenAt)).toBeLessThan(DAY + HOUR);
    expect(Object.keys(events)).not.toEqual(expect.arrayContaining(['waiting']));
    expect(largestRecord).toBeLessThan(40_000);
    expect(Math.max(...Object.values(longestHistories))).toBeLessThan(10_240);
    for (const count of Object.values(happened)) expect(count).toBeGreaterThan(0);
  }));
