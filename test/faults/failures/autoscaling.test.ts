import { sum } from 'lodash';
import { clusterSpec, inCluster, NAME as name } from '../../scenarios/harness/clusters';
import { NEW } from '../../scenarios/shared/world';
import { useSimulation } from '../../simulation/stage';
import { eventually, progressWhere } from '../../support/eventually';
import { requesting } from '../../support/workloads';

const stage = useSimulation();
const done = async (operation) => (await operation).result();
const inPool = (world, pool) => world.vms().filter((vm) => vm.includes(`-${pool}-`));
const holds = async (world) => (await world.slipway.status(name)).autoscaling.holds.join(' ');
const untilCount = (world, pool, count) =>
  eventually(
    `${pool} has ${count}`,
    async () => inPool(world, pool).length === count && !(await world.record(name)).holder,
  );

const BATCH = { nodeSelector: { work: 'batch' } };

function specWith(...pools) {
  const spec = clusterSpec();
  const { rollout } = spec.pools[0];
  const scaled = pools.map((pool) => ({
    rollout,
    labels: { work: 'batch' },
    autoscaling: { min: 0, max: 5 },
    ...pool,
  }));
  return { ...spec, pools: [...spec.pools, ...scaled] };
}

const withPools = (pools, use, shape = {}) =>
  inCluster(stage, shape, async (world, api) => {
    const spec = specWith(...pools);
    spec.masters.count = shape.masters ?? 1;
    await done(world.slipway.apply({ spec }));
    await world.leaveAlone(name);
    await use(world, api, spec);
  });

/** Resolves to how long after `act` the next VM of the pool was asked for. */
async function msUntilVm(world, pool, act) {
  const before = inPool(world, pool).length;
  const began = Date.now();
  await act();
  while (inPool(world, pool).length === before && Date.now() - began < 600_000) await world.passTime('1s');
  return Date.now() - began;
}

it('grows from zero within 30 s, is not reset by an apply, and shrinks again', () =>
  withPools([{ name: 'batch' }], async (world, api, spec) => {
    await world.passTime('7m');
    expect(
      await msUntilVm(world, 'batch', () => api.create(requesting('job', 5, '1500m', BATCH))),
    ).toBeLessThan(30_000);
    await api.rolledOut('job');
    await untilCount(world, 'batch', 3);
    expect(await done(world.slipway.apply({ spec }))).toMatchObject({ changes: [], nodesDeleted: 0 });

    await api.patch('deployments', { name: 'job' }, { spec: { replicas: 1 } });
    await world.passTime('9m');
    expect(inPool(world, 'batch')).toHaveLength(3);
    await untilCount(world, 'batch', 1);
    await eventually('it says why', async () => (await holds(world)).includes('would fit on no other node'));
    await api.delete('deployments', 'job');
    await untilCount(world, 'batch', 0);
    const { state, autoscaling } = await world.slipway.status(name);
    expect([state, autoscaling.decisions[0].message, autoscaling.decisions.at(-1).message]).toEqual([
      'Nominal',
      expect.stringMatching(/grows from 0 to 3 nodes, for pod default\/job-/),
      expect.stringContaining('shrinks from 1 to 0'),
    ]);
  }));

it('grows in the middle of an upgrade, and does not shrink until that is over', () =>
  withPools(
    [{ name: 'batch' }],
    async (world, api) => {
      const goOn = await world.prolong('join', 'master');
      const upgrade = await world.slipway.upgrade({ name, version: NEW, rollout: { canary: 1 } });
      await world.stalledJoin(1);
      expect(
        await msUntilVm(world, 'batch', () => api.create(requesting('job', 2, '3', BATCH))),
      ).toBeLessThan(30_000);
      await api.rolledOut('job');
      goOn();
      await progressWhere(upgrade, 'it pauses', ({ phase }) => phase === 'paused');
      await api.delete('deployments', 'job');
      await world.passTime('30m');
      expect([inPool(world, 'batch').length, await holds(world)]).toEqual([
        2,
        expect.stringContaining('rollout'),
      ]);
      await upgrade.resume();
      await upgrade.result();
      await untilCount(world, 'batch', 0);
    },
    { masters: 3 },
  ));

it('costs an idle cluster few actions of Temporal', () =>
  withPools([{ name: 'batch' }], async (world) => {
    await world.passTime('10m');
    world.server.actions = {};
    await world.passTime('1d');
    process.stderr.write(`Actions in an idle day: ${JSON.stringify(world.server.actions)}\n`);
    expect(sum(Object.values(world.server.actions))).toBeLessThan(1000);
  }));

it('goes by taints, zones and the maximum', () =>
  withPools(
    [
      { name: 'gpu', taints: [{ key: 'gpu', effect: 'NoSchedule' }] },
      { name: 'batch', autoscaling: { min: 0, max: 2 } },
    ],
    async (world, api) => {
      const inZone = { nodeSelector: { work: 'batch', 'topology.kubernetes.io/zone': 'eastus-3' } };
      await api.create(requesting('job', 3, '3', inZone), requesting('huge', 1, '64', BATCH));
      await untilCount(world, 'batch', 2);
      await world.passTime('6m');
      expect((await world.slipway.nodes(name, { pool: 'batch' })).map(({ zone }) => zone)).toEqual([
        '3',
        '3',
      ]);
      expect(inPool(world, 'gpu')).toEqual([]);
      expect(await holds(world)).toMatch(/huge.*would fit.*job.*pool batch is at its maximum/);
    },
  ));

it('stops growing for a pod that a new node did not help', () =>
  withPools([{ name: 'batch' }], async (world, api) => {
    // The simulator's scheduler does not know this operator, so to it no node fits.
    const nodeSelectorTerms = [{ matchExpressions: [{ key: 'work', operator: 'Exists' }] }];
    const affinity = {
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
    };
    await api.create(requesting('odd', 1, '1', { affinity }));
    await untilCount(world, 'batch', 1);
    await world.passTime('1h');
    const made = world.changes.filter(
      ({ kind, target }) => kind === 'PUT virtualMachines' && target.includes('batch'),
    );
    expect([made.length, inPool(world, 'batch').length]).toEqual([1, 0]);
    expect(await holds(world)).toContain('a new node of pool batch did not help');
  }));

it.each(['allocation-fails', 'size-unavailable'])('turns to the next pool when %s in the first', (fault) =>
  withPools([{ name: 'spot', spot: true }, { name: 'batch' }], async (world, api) => {
    await world.inject({ name: fault, target: 'spot' });
    await api.create(requesting('job', 2, '3', BATCH));
    await api.rolledOut('job');
    await untilCount(world, 'spot', 0);
    const { state, autoscaling } = await world.slipway.status(name);
    expect([state, autoscaling.pools.map(({ count }) => count)]).toEqual(['Nominal', [0, 2]]);
    expect(autoscaling.decisions).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining('spot could not grow') }),
    );
  }),
);

it('clears evicted spot nodes away, and replaces those that are needed', () =>
  withPools([{ name: 'spot', spot: true }], async (world, api) => {
    await api.create(requesting('job', 2, '3', BATCH));
    await untilCount(world, 'spot', 2);
    const [evicted] = inPool(world, 'spot');
    await world.inject({ name: 'evict', target: evicted });
    await eventually('it is gone', () => !world.vms().includes(evicted));
    await api.rolledOut('job');
    await untilCount(world, 'spot', 2);
  }));

it("keeps to cluster-autoscaler's annotations, and gives a blocked drain up", () =>
  withPools([{ name: 'batch', count: 3 }], async (world, api) => {
    const [first, second, third] = inPool(world, 'batch');
    const annotations = { 'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true' };
    await api.patch('nodes', { name: first }, { metadata: { annotations } });
    const pinned = requesting('pinned', 1, '100m', { nodeSelector: { 'kubernetes.io/hostname': second } });
    pinned.spec.template.metadata.annotations = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' };
    await api.create(pinned, requesting('small', 3, '100m', BATCH));
    await world.inject({ name: 'eviction-refused' });
    await eventually('it gives up', async () => (await holds(world)).includes('could not shrink'));
    await untilCount(world, 'batch', 3);
    expect((await api.get('nodes', third)).spec.unschedulable).toBeFalsy();

    world.lift();
    await untilCount(world, 'batch', 2);
    await world.passTime('30m');
    expect(inPool(world, 'batch')).toEqual([first, second]);
    expect(await holds(world)).toMatch(/scale-down-disabled/);
    expect(await holds(world)).toMatch(/not safe to evict/);
  }));

it("gives way to a person's operation, and ends with its cluster", () =>
  withPools([{ name: 'batch' }], async (world, api) => {
    const goOn = await world.prolong('join', 'batch');
    await api.create(requesting('job', 1, '3', BATCH));
    await world.stalledJoin(0);
    await expect(done(world.slipway.scale({ name, pool: 'batch', count: 9 }))).rejects.toThrow(
      'between 0 and 5',
    );
    const deletion = await world.slipway.delete({ name, confirm: name });
    await world.passTime('10s');
    goOn();
    await deletion.result();
    await world.passTime('6m');
    expect(world.azure.resources()).toEqual([]);
    expect(world.server.latest.get(`autoscaler/${name}`).status).toBe('COMPLETED');
  }));
