import { Slipway } from '../../../src/client';
import { issueToken } from '../../../src/activities/kubernetes/tokens';
import { clusterSnapshot, clusterSpec, inCluster, NAME } from '../../scenarios/harness/clusters';
import { NEW } from '../../scenarios/shared/world';
import { useSimulation } from '../../simulation/stage';
import { blocked, eventually, progressWhere } from '../../support/eventually';
import { succeeds } from '../operations';

const stage = useSimulation();
const scale = (world, count) => world.slipway.scale({ name: NAME, count });
const replaceAgents = (world, rollout = {}) =>
  world.slipway.upgrade({ name: NAME, pools: ['web'], replaceAll: true, rollout });

// Time here is the virtual clock's, so these limits do not depend on the machine.
it.each([
  ['a new agent', 'prod-web-2-1', (world) => scale(world, 2)],
  ['the gateway', 'prod-gateway-1-1', (world) => scale(world, 2)],
  ['the only master', 'prod-master-1-2', (world) => world.slipway.upgrade({ name: NAME, version: NEW })],
])('%s whose commands hang is named in a block within two minutes', (_host, target, start) =>
  inCluster(stage, {}, async (world) => {
    await world.inject({ name: 'commands-hang', target });
    const since = Date.now();
    const operation = await start(world);
    expect((await blocked(operation)).waitingFor.reason).toContain(
      `Host ${target} accepts SSH, but has not finished`,
    );
    expect(Date.now() - since).toBeLessThan(120_000);

    world.lift();
    await succeeds(operation);
  }),
);

it('a step that keeps failing shows why before it is blocked', () =>
  inCluster(stage, {}, async (world) => {
    await world.inject({ name: 'run-command-fails' });
    const { phase, waitingFor } = await progressWhere(
      await scale(world, 2),
      'it waits',
      (now) => now.waitingFor,
    );
    expect({ phase, waitingFor }).toMatchObject({
      phase: 'running',
      waitingFor: { reason: expect.stringContaining('run a command') },
    });
  }));

it('a join that stands still shows in the progress', () =>
  inCluster(stage, {}, async (world) => {
    await world.inject({ name: 'join-stalls' });
    const { waitingFor } = await progressWhere(await scale(world, 2), 'it waits', (now) => now.waitingFor);
    expect(waitingFor.reason).toBe('join is still running on prod-web-2-1.');
  }));

it("an operation is blocked while no worker polls its cluster's task queue", () =>
  inCluster(stage, {}, async (world) => {
    const record = await world.record(NAME);
    await world.putBackRecord({ ...record, spec: { ...record.spec, taskQueue: 'deserted' } });
    expect((await blocked(await scale(world, 2))).waitingFor.reason).toContain(
      'No worker answers on the task queue',
    );
  }));

it('a long run outlasts an outage that falls on its continue-as-new', async () =>
  stage.inWorld({ from: await clusterSnapshot(stage), timing: { historyFactor: 40 } }, async (world) => {
    const execute = world.worker.execute.bind(world.worker);
    let leases = 0;
    world.worker.execute = (attempt) => {
      if (attempt.name === 'acquireLease' && ++leases === 2)
        void world.inject({ name: 'temporal-down', target: 'cluster' });
      return execute(attempt);
    };
    const upgrade = await world.slipway.upgrade({ name: NAME, version: NEW });
    expect((await blocked(upgrade)).waitingFor.reason).toContain('Temporal is UNAVAILABLE');
    await world.passTime('30m');
    world.lift();
    await succeeds(upgrade);
  }));

it('a scheduled backup outlasts ten minutes without its record', () =>
  inCluster(stage, {}, async (world) => {
    await world.inject({ name: 'temporal-down', target: 'cluster' });
    const backup = await world.temporal.client.workflow.start('scheduledBackup', {
      workflowId: 'nightly',
      args: [{ name: NAME }],
    });
    await world.passTime('10m');
    world.lift();
    expect(await backup.result()).toMatchObject({ kind: 'scheduled' });
  }));

describe('a soak', () => {
  const soaking = (upgrade) =>
    progressWhere(upgrade, 'it soaks', ({ waitingFor }) => waitingFor?.reason.includes('must stay healthy'));

  it('ends on time, though it outlasts several watches and the worker keeps restarting', () =>
    inCluster(stage, {}, async (world) => {
      const upgrade = await replaceAgents(world, { soak: '130m' });
      await soaking(upgrade);
      for (let restarts = 0; restarts < 4; restarts++) {
        await world.passTime('30m');
        await world.killWorker();
      }
      await world.passTime('9m');
      expect(await upgrade.progress()).toMatchObject({ phase: 'running', nodesDeleted: 0 });
      await world.passTime('5m');
      expect(await upgrade.progress()).toMatchObject({ phase: 'succeeded', nodesDeleted: 1 });
    }));

  async function falter(world) {
    await world.passTime('8m');
    await world.inject({ name: 'kubelet-down', target: 'prod-web-2' });
    await world.passTime('1m');
    world.lift();
  }

  it('begins again when its node falters, however late that is', () =>
    inCluster(stage, {}, async (world) => {
      const upgrade = await replaceAgents(world, { soak: '10m', readyTimeout: '5m' });
      await soaking(upgrade);
      await falter(world);
      expect(await upgrade.progress()).toMatchObject({ phase: 'running' });
      await world.passTime('9m');
      expect(await upgrade.progress()).toMatchObject({ phase: 'running', nodesDeleted: 0 });
      await succeeds(upgrade);
    }));

  it('is blocked when its node falters a third time', () =>
    inCluster(stage, {}, async (world) => {
      const upgrade = await replaceAgents(world, { soak: '10m', readyTimeout: '5m' });
      await soaking(upgrade);
      for (const phase of ['running', 'running', 'blocked']) {
        await falter(world);
        expect(await upgrade.progress()).toMatchObject({ phase });
      }
    }));
});

describe('a full etcd', () => {
  const defragment = async (world) => (await world.slipway.defragmentEtcd({ name: NAME })).result();

  it('blocks a scale, and is defragmented member by member with the leader last', () =>
    inCluster(stage, { masters: 3 }, async (world) => {
      await world.fillEtcd();
      const scaling = await scale(world, 2);
      expect((await blocked(scaling)).waitingFor.remedy).toBe('Run slipway etcd defrag prod.');
      const leader = (await world.etcdMembers('prod-master-1-2')).find((member) => member.leader).name;

      expect((await defragment(world)).etcd.alarms).toEqual([]);
      const steps = world.changes.filter(({ kind }) => kind.startsWith('etcd-'));
      expect(steps.map(({ kind }) => kind.slice(5))).toEqual([
        'compact',
        ...Array(3).fill('defragment'),
        'disarm',
      ]);
      expect(steps[3].target).toBe(leader);
      await succeeds(scaling);
    }));

  it('has one member paused at a time, also when a second run follows one that was terminated', async () =>
    stage.inWorld(
      { from: await clusterSnapshot(stage, { masters: 3 }), timing: { slowness: 1 } },
      async (world) => {
        const paused = () =>
          Object.values(world.simulator.state.site.hosts).filter(
            ({ jobs }) => jobs['etcd-defragment']?.state === 'running',
          ).length;
        const first = await world.slipway.defragmentEtcd({ name: NAME });
        await eventually(
          'one member is done and the next is paused',
          () => world.changes.some(({ kind }) => kind === 'etcd-defragment') && paused() === 1,
        );
        let most = 0;
        const watch = setInterval(() => (most = Math.max(most, paused())), 200);
        await expect(defragment(world)).rejects.toMatchObject({ code: 'ClusterBusy' });
        await world.temporal.client.workflow.getHandle(first.workflowId).terminate();
        // Temporal ends the child a moment after its parent. The member's own job runs on.
        await expect(world.temporal.client.workflow.getHandle(`defrag/${NAME}`).result()).rejects.toThrow();
        expect(paused()).toBe(1);
        await defragment(world).finally(() => clearInterval(watch));
        expect(most).toBe(1);
      },
    ));

  it('is defragmented although a member is down, which a healthy etcd is not', () =>
    inCluster(stage, { masters: 3 }, async (world) => {
      await world.inject({ name: 'etcd-down', target: 'prod-master-1-2' });
      await expect(defragment(world)).rejects.toThrow('could cost the quorum');
      await world.fillEtcd();
      expect((await defragment(world)).etcd).toMatchObject({ alarms: [], members: { length: 2 } });
    }));

  it('is not defragmented under a running operation, or by another owner', () =>
    inCluster(stage, {}, async (world) => {
      await world.inject({ name: 'join-stalls' });
      await scale(world, 2);
      await world.stalledJoin(0);
      await expect(defragment(world)).rejects.toMatchObject({ code: 'ClusterBusy' });
      await world.takeOverElsewhere(NAME);
      await expect(defragment(world)).rejects.toMatchObject({ code: 'NotOwner' });
    }));
});

it('a restore from before a pool was renamed forgets the nodes of the old pool', () =>
  inCluster(stage, {}, async (world, api) => {
    const { backup } = await (await world.slipway.backup({ name: NAME })).result();
    const spec = await world.slipway.get(NAME);
    await succeeds(
      await world.slipway.apply({
        spec: { ...spec, pools: [{ ...spec.pools[0], name: 'app' }] },
        confirm: NAME,
      }),
    );
    await world.deleteVm('prod-master-1-2');

    await succeeds(await world.slipway.restore({ name: NAME, confirm: NAME, backup: backup.id }));
    expect((await api.list('nodes')).filter(({ metadata }) => metadata.name.includes('-web-'))).toEqual([]);
  }));

function paddedSpec(padding) {
  const spec = clusterSpec();
  return { ...spec, kubernetes: { ...spec.kubernetes, containerdConfiguration: { padding } } };
}

it('a spec at the limits of pools and of size goes through two minors, with continue-as-new', () =>
  stage.inWorld({ timing: { historyFactor: 10 } }, async (world) => {
    const spec = clusterSpec();
    const withPadding = (character) => ({
      ...paddedSpec(character.repeat(360_000)),
      pools: Array.from({ length: 100 }, (_, index) => ({
        ...spec.pools[0],
        name: `p${index}`,
        count: Number(index === 0),
      })),
    });
    await succeeds(await world.slipway.create({ spec: withPadding('a') }));
    await succeeds(await world.slipway.apply({ spec: withPadding('b') }));
    await succeeds(await world.slipway.upgrade({ name: NAME, version: '1.34', etcd: '3.5.26' }));
    expect((await world.slipway.get(NAME)).kubernetes).toMatchObject({
      containerdConfiguration: withPadding('b').kubernetes.containerdConfiguration,
    });
  }));

it('a larger spec works, until its versions together are more than Temporal carries', () =>
  stage.inWorld({ timing: { historyFactor: 10 } }, async (world) => {
    const withPadding = (character) => paddedSpec(character.repeat(700_000));
    await succeeds(await world.slipway.create({ spec: withPadding('a') }));
    await succeeds(await world.slipway.apply({ spec: { ...withPadding('a'), protected: true } }));
    const before = world.vms();
    await expect((await world.slipway.apply({ spec: withPadding('b') })).result()).rejects.toMatchObject({
      code: 'InvalidInput',
      message: expect.stringContaining('and the limit is 1800 KB'),
    });
    expect(world.vms()).toEqual(before);
  }));

it("a join token expires by the cluster's clock", async () => {
  const clusterNow = new Date('2031-05-05T12:00:00Z');
  const core = {
    listNamespaceWithHttpInfo: async () => ({ headers: { date: clusterNow.toUTCString() } }),
    deleteNamespacedSecret: async () => undefined,
    createNamespacedSecret: jest.fn(),
  };
  await issueToken({ core } as never, 'prod-web-1-3');
  expect(core.createNamespacedSecret.mock.calls[0][0].body.stringData.expiration).toBe(
    '2031-05-05T12:30:00.000Z',
  );
});

it('an ID that was used on a deleted cluster is refused, and does not pass for a success', () =>
  stage.inWorld({}, async (world) => {
    const slipway = new Slipway(world.temporal.client, { taskQueue: 'slipway' });
    const create = (id) =>
      world
        .order('create', { spec: clusterSpec() })
        .then(() => slipway.create({ spec: clusterSpec() }, { id }));
    const remove = (id) =>
      world.order('delete', { name: NAME }).then(() => slipway.delete({ name: NAME, confirm: NAME }, { id }));
    const again = {
      create: () => slipway.create({ spec: clusterSpec() }, { id: 'make' }),
      remove: () => slipway.delete({ name: NAME, confirm: NAME }, { id: 'drop' }),
    };

    await succeeds(await create('make'));
    await succeeds(await again.create());
    await succeeds(await remove('drop'));
    await succeeds(await again.remove());
    await expect(again.create()).rejects.toThrow(
      'The ID make is taken by the create of an earlier cluster prod',
    );

    await succeeds(await create('make-anew'));
    await expect(again.create()).rejects.toMatchObject({ code: 'InvalidInput' });
    await expect(again.remove()).rejects.toMatchObject({ code: 'InvalidInput' });
  }));
