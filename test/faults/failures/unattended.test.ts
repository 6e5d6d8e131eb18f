import { clusterSnapshot, clusterSpec, NAME as name } from '../../scenarios/harness/clusters';
import { expectWholeCluster } from '../../scenarios/shared/checks';
import { NEW, OLD } from '../../scenarios/shared/world';
import { useSimulation } from '../../simulation/stage';
import { blocked, eventually, progressWhere } from '../../support/eventually';
import { eventsIn, WEBHOOK } from '../../support/webhooks';

const stage = useSimulation();
const done = async (operation) => (await operation).result();
const events = (world, type) => eventsIn(world.webhooks.received).filter((event) => event.type === type);
const untilEvent = (world, type, test = () => true) =>
  eventually(`${type} is sent`, () => events(world, type).find(test), 3_600_000);
const upgrades = async (world) =>
  (await world.record(name)).operations.filter(({ type }) => type === 'upgrade');
const [PATCH, LATER] = ['1.32.4', '1.32.5'];

async function withSettings(settings, use, { healthGates = [] } = {}) {
  const from = await clusterSnapshot(stage, { agents: 2 });
  return stage.inWorld({ from, timing: { mostTimers: 1_000_000 } }, async (world) => {
    await world.publishRelease(OLD);
    const spec = { ...clusterSpec({ agents: 2 }), notifications: [WEBHOOK], ...settings };
    spec.pools[0].rollout = { ...spec.pools[0].rollout, healthGates };
    await done(world.slipway.apply({ spec }));
    await world.leaveAlone(name, {
      isUpgraded: Boolean(settings.autoUpgrade),
      isPatched: settings.autoUpgrade?.os === 'packages',
    });
    await use(world, await world.apiFor(name), spec);
  });
}

describe('automatic upgrades', () => {
  const EAGER = { autoUpgrade: { kubernetes: 'patch', minimumAge: '0s' } };
  const GATED = { healthGates: ['deployment/web'] };
  const versionsIn = async (world, pool) =>
    (await world.slipway.nodes(name, { pool })).map(({ version }) => version);

  it('do not reject a release for a workload that fails for a moment', () =>
    withSettings(
      EAGER,
      async (world) => {
        await world.inject({ name: 'allocation-fails', target: 'web' });
        await world.publishRelease(PATCH);
        await blocked(await eventually('it runs', () => world.slipway.currentOperation(name), 7_200_000));
        await world.inject({ name: 'pods-crash', target: 'default' });
        await world.passTime('70s');
        world.lift();
        await untilEvent(world, 'finished', ({ operation }) => operation.type === 'upgrade');
        expect(await versionsIn(world, 'web')).toEqual([PATCH, PATCH]);
      },
      GATED,
    ));

  it('do not finish an upgrade that a person has cancelled', () =>
    withSettings(EAGER, async (world) => {
      const upgrade = await world.slipway.upgrade({ name, version: NEW, rollout: { canary: 1 } });
      await progressWhere(upgrade, 'its canary serves', ({ phase }) => phase === 'paused');
      await upgrade.cancel();
      await expect(upgrade.result()).rejects.toMatchObject({ code: 'Cancelled' });
      const before = await versionsIn(world, 'web');
      await world.leaveAlone(name, { isUpgraded: true });
      await world.publishRelease('1.33.5');
      await world.passTime('3h');
      expect(await versionsIn(world, 'web')).toEqual(before);
      expect((await world.slipway.status(name)).autoUpgrade.outlook).toContain('cancelled');
    }));

  it('keep the masters from running ahead of a pool that was rolled back, which gets the next patch', () =>
    withSettings(
      { autoUpgrade: { kubernetes: 'stable', minimumAge: '0s' } },
      async (world) => {
        await world.publishRelease(NEW);
        await world.inject({ name: 'pods-crash', target: `default-v${NEW}` });
        await untilEvent(world, 'upgrade-rejected');
        await world.passTime('3h');
        expect([await versionsIn(world, 'master'), await versionsIn(world, 'web')]).toEqual([
          [NEW],
          [OLD, OLD],
        ]);

        await world.publishRelease('1.33.5');
        await untilEvent(
          world,
          'finished',
          ({ operation }) => operation.type === 'upgrade' && operation.outcome === 'succeeded',
        );
        expect(await versionsIn(world, 'web')).toEqual(['1.33.5', '1.33.5']);
      },
      GATED,
    ));

  it('install a patch once it is old enough, in the first window after a freeze, and an old file undoes nothing', () =>
    withSettings(
      {
        autoUpgrade: {
          kubernetes: 'patch',
          minimumAge: '1d',
          freezes: [{ from: '2027-01-06', to: '2027-01-06' }],
        },
        maintenanceWindows: [{ start: '02:10', duration: '30m', timeZone: 'UTC' }],
      },
      async (world, api, spec) => {
        await world.publishRelease(PATCH);
        await world.passTime('2h');
        expect((await world.slipway.status(name)).autoUpgrade.outlook).toContain(
          `${PATCH} waits for its minimum age`,
        );
        await world.passTime('3d');
        expect(await upgrades(world)).toMatchObject([
          { outcome: 'succeeded', startedAt: expect.stringMatching(/^2027-01-07T02:10/) },
        ]);
        await expectWholeCluster(world, api, { version: PATCH, masters: 1, agents: 2 });
        expect(await done(world.slipway.apply({ spec }))).toMatchObject({ changes: [] });
      },
    ));

  it.each([
    ['a health gate', ['deployment/web']],
    ['a moved workload', []],
  ])('are rolled back when %s fails, and take only a later release', (_what, healthGates) =>
    withSettings(
      { autoUpgrade: { kubernetes: 'patch', minimumAge: '0s' } },
      async (world, api) => {
        await world.inject({ name: 'pods-crash', target: `default-v${PATCH}` });
        await world.publishRelease(PATCH);
        expect(await untilEvent(world, 'upgrade-rejected')).toMatchObject({
          summary: expect.stringContaining(`${PATCH} was rolled back`),
          reason: expect.stringContaining('web'),
        });
        await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 2 });
        await api.rolledOut('web');
        await world.passTime('2d');
        expect(await upgrades(world)).toHaveLength(1);
        expect((await world.slipway.status(name)).autoUpgrade.rejected).toMatchObject([{ release: PATCH }]);

        await world.publishRelease(LATER);
        await untilEvent(
          world,
          'finished',
          ({ operation }) => operation.type === 'upgrade' && operation.outcome === 'succeeded',
        );
        await expectWholeCluster(world, api, { version: LATER, masters: 1, agents: 2 });
      },
      { healthGates },
    ),
  );

  it('do not begin while a gate fails already, and do not undo a rollback by hand', () =>
    withSettings(
      { autoUpgrade: { kubernetes: 'patch', minimumAge: '0s' } },
      async (world) => {
        await world.inject({ name: 'pods-crash', target: 'default' });
        await world.publishRelease(PATCH);
        await world.passTime('3h');
        expect([await upgrades(world), (await world.slipway.status(name)).autoUpgrade.outlook]).toEqual([
          [],
          expect.stringContaining('web'),
        ]);
        world.lift();
        await untilEvent(world, 'finished', ({ operation }) => operation.type === 'upgrade');
        await done(world.slipway.rollback({ name }));
        await world.passTime('3h');
        expect((await world.slipway.status(name)).kubernetesVersion).toBe(OLD);
      },
      { healthGates: ['deployment/web'] },
    ));

  it('take the next minor on the channel stable, and patch the packages once a week', () =>
    withSettings(
      { autoUpgrade: { kubernetes: 'stable', os: 'packages', minimumAge: '5h' } },
      async (world, api) => {
        await world.publishRelease(NEW);
        await world.passTime('8h');
        await expectWholeCluster(world, api, { version: NEW, masters: 1, agents: 2 });
        const { operations } = await world.record(name);
        expect(operations.slice(-2)).toMatchObject(
          ['patch', 'upgrade'].map((type) => ({ type, outcome: 'succeeded' })),
        );
      },
    ));

  it('take a new image on the channel image', () =>
    stage.inWorld({}, async (world) => {
      await world.inject({ name: 'image-withdrawn' });
      await done(
        world.slipway.create({ spec: { ...clusterSpec(), autoUpgrade: { os: 'image', minimumAge: '1h' } } }),
      );
      const before = world.vms();
      await world.leaveAlone(name, { isUpgraded: true });
      world.lift();
      await world.passTime('5h');
      expect([world.vms().length, world.vms().filter((vm) => before.includes(vm))]).toEqual([3, []]);
      expect(await upgrades(world)).toHaveLength(1);
    }));

  it("of a fleet to latest give every stage the first one's release", () =>
    withSettings({}, async (world) => {
      await done(
        world.slipway.create({ spec: { ...clusterSpec(), name: 'second', notifications: [WEBHOOK] } }),
      );
      await world.publishRelease(PATCH);
      const stages = [{ clusters: [name] }, { clusters: ['second'], approval: true }];
      const fleet = await world.slipway.upgradeFleet({ version: '1.32', image: 'latest', stages });
      expect(await untilEvent(world, 'waiting')).toMatchObject({
        cluster: 'second',
        operation: { type: 'fleet' },
      });
      await world.publishRelease(LATER);
      await fleet.approve();
      await fleet.result();
      expect((await world.slipway.status('second')).kubernetesVersion).toBe(PATCH);
    }));
});

describe('notifications', () => {
  it('tell of the start, a block with its remedy and link, the wait for a person, and the end', () =>
    withSettings({}, async (world) => {
      await world.inject({ name: 'old-apis-used' });
      const upgrade = await world.slipway.upgrade({ name, version: NEW, rollout: { canary: 1 } });
      const { waitingFor } = await blocked(upgrade);
      await world.passTime('1h');
      world.lift();
      await progressWhere(upgrade, 'it pauses', ({ phase }) => phase === 'paused');
      await upgrade.resume();
      await upgrade.result();
      await done(world.slipway.delete({ name, confirm: name }));
      await untilEvent(world, 'finished', ({ operation }) => operation.type === 'delete');
      expect(
        eventsIn(world.webhooks.received).filter(
          ({ operation }) => operation?.workflowId === upgrade.workflowId,
        ),
      ).toMatchObject([
        { type: 'started' },
        {
          type: 'blocked',
          remedy: waitingFor.remedy,
          url: expect.stringMatching(`/namespaces/default/workflows/${upgrade.workflowId}$`),
        },
        { type: 'waiting', reason: expect.stringContaining('canary') },
        { type: 'finished', operation: { outcome: 'succeeded' } },
      ]);
    }));

  it('hold nothing up while the receiver is down, arrive later, and never show its URL', () =>
    withSettings({}, async (world) => {
      world.webhooks.status = 0;
      const scale = await world.slipway.scale({ name, count: 3 });
      await scale.result();
      await world.passTime('2h');
      expect((await world.slipway.status(name)).warnings).toContainEqual(
        expect.stringContaining('Webhook HOOK takes no'),
      );
      world.webhooks.status = 200;
      await untilEvent(world, 'finished', ({ operation }) => operation.workflowId === scale.workflowId);
      await world.passTime('11m');
      expect((await world.slipway.status(name)).warnings.join()).not.toContain('Webhook');
      expect([...world.historiesOf().values()].join()).not.toContain('s3cret-path');
    }));

  it('need their secrets on the worker', () =>
    withSettings({}, async (world, _api, spec) => {
      const apply = await world.slipway.apply({
        spec: { ...spec, notifications: [{ url: 'OTHER', format: 'slack' }] },
      });
      expect((await blocked(apply)).waitingFor.reason).toContain('SLIPWAY_SECRET_OTHER is not set');
      await apply.cancel();
      await expect(apply.result()).rejects.toThrow();
    }));

  it('tell once a day of a repair that stands down, and once of the end of support and of certificates', () =>
    withSettings({ autoRepair: { after: '10m' } }, async (world) => {
      for (const vm of world.vms())
        if (world.host(vm).setup) world.host(vm).setup.expiresAt = Date.now() + 20 * 86_400_000;
      await world.slipway.status(name);
      await world.inject({ name: 'kubelet-down', target: 'web' });
      await world.passTime('26h');
      const types = ['repair-standing-down', 'support-ending', 'certificate-expiring'];
      expect(types.map((type) => events(world, type).length)).toEqual([2, 1, 1]);
    }));
});

describe('backups', () => {
  const HOURLY = { backups: { every: '1h' } };
  const reasons = async (world) => (await world.slipway.status(name)).reasons.join(' ');

  it('are not written to a store that has lost the earlier ones, as one that is not mounted has', () =>
    withSettings(HOURLY, async (world) => {
      world.backups.clear();
      expect((await untilEvent(world, 'backup-failing')).reason).toContain('mounted');
      expect([world.backups.size, await world.slipway.status(name)]).toMatchObject([
        0,
        { state: 'Degraded' },
      ]);
      await expect(done(world.slipway.backup({ name }))).rejects.toThrow('--new-store');
      await done(world.slipway.backup({ name, newStore: true }));
      expect(await reasons(world)).toBe('');
    }));

  it('show as overdue when their Schedule is paused', () =>
    withSettings(HOURLY, async (world) => {
      await world.temporal.client.schedule.getHandle(`backup/${name}`).pause();
      await world.passTime('110m');
      expect(await reasons(world)).toBe('');
      expect((await untilEvent(world, 'backup-failing')).reason).toContain('overdue');
      expect(await reasons(world)).toContain('overdue');
    }));

  it('go on in a full store, in place of the oldest', () =>
    withSettings({ backups: { every: '1h', keep: 14 } }, async (world, _api, spec) => {
      await world.passTime('250m');
      await done(
        world.slipway.apply({ spec: { ...spec, backups: { every: '1h', keep: 3 } }, confirm: name }),
      );
      const { backups } = world;
      const [room, set] = [backups.size, backups.set.bind(backups)];
      backups.set = (file, bytes) => {
        if (backups.size >= room) throw new Error('ENOSPC: no space left on device');
        return set(file, bytes);
      };
      await world.passTime('3h');
      const scheduled = (await world.slipway.backups(name)).filter(({ kind }) => kind === 'scheduled');
      expect([scheduled.length, Date.now() - Date.parse(scheduled[0].takenAt) < 3_600_000]).toEqual([
        3,
        true,
      ]);
      expect(await reasons(world)).toBe('');
    }));

  it('go on after a stop that was cancelled before the masters were off', () =>
    withSettings(HOURLY, async (world) => {
      const stop = await world.slipway.stop({ name });
      while (!(await world.record(name)).stopped) await world.passTime('5ms');
      await stop.cancel();
      await expect(stop.result()).rejects.toMatchObject({ code: 'Cancelled' });
      await world.passTime('70m');
      expect((await world.slipway.backups(name))[0].kind).toBe('scheduled');
    }));
});
