import { clusterSpec, inCluster, NAME } from '../scenarios/harness/clusters';
import { useStage } from '../scenarios/harness/stage';
import { expectWholeCluster, mastersIn } from '../scenarios/shared/checks';
import { NEW, OLD } from '../scenarios/shared/world';
import { blocked, eventually, progressWhere } from '../support/eventually';

const stage = useStage();
const name = NAME;
const agentsIn = (world) => world.vms().filter((vm) => vm.includes('-web-'));
const withSettings = (shape, settings, use) =>
  inCluster(stage, shape, async (world, api) => {
    await (await world.slipway.apply({ spec: { ...clusterSpec(shape), ...settings } })).result();
    // The apply has written the record's generation.
    world.azure.requests.length = 0;
    return use(world, api);
  });

describe('auto-repair', () => {
  const ON = { autoRepair: { after: '1m' } };
  const repairs = async (world) =>
    (await world.record(name)).operations
      .filter(({ type }) => type === 'repair')
      .map(({ outcome }) => outcome);
  const untilRepaired = (world) =>
    eventually('it is repaired', async () => (await repairs(world)).includes('succeeded'));
  const watchSays = (world, words) =>
    eventually(`a watch says ${words}`, async () => {
      const { info } = await world.temporal.client.schedule.getHandle(`repair/${name}`).describe();
      const { workflowId } = info.recentActions.at(-1).action.workflow;
      return (await world.temporal.client.workflow.getHandle(workflowId).result()).includes(words);
    });

  async function watchOfASickAgent(world) {
    await world.inject({ name: 'kubelet-down', target: agentsIn(world)[0] });
    return eventually('a watch waits', async () => {
      const { info } = await world.temporal.client.schedule.getHandle(`repair/${name}`).describe();
      const { workflow } = info.runningActions[0];
      return (await world.historyOf(workflow)).labels.some((label) => label.includes('recovers')) && workflow;
    });
  }

  it('is off by default', () =>
    withSettings({}, {}, async (world) => expect(await world.schedulesOf(name)).toEqual([`backup/${name}`])));

  it.each([
    ['an agent whose kubelet is dead', 'kubelet-down', agentsIn],
    ['an agent that is gone', 'delete-vm', agentsIn],
    ['a master whose etcd is dead', 'etcd-down', (world) => mastersIn(world.vms())],
  ])('replaces %s', (_what, fault, among) =>
    withSettings({ masters: 3, agents: 2 }, ON, async (world, api) => {
      const [target] = among(world);
      await world.expectRepair(name);
      await world.inject({ name: fault, target });
      await untilRepaired(world);

      expect(world.vms()).not.toContain(target);
      await expectWholeCluster(world, api, { version: OLD, masters: 3, agents: 2 });
    }),
  );

  it('leaves a node that recovers in time', () =>
    withSettings({ agents: 2 }, { autoRepair: { after: '8m' } }, async (world) => {
      const workflow = await watchOfASickAgent(world);
      world.lift();

      expect(await world.temporal.client.workflow.getHandle(workflow.workflowId).result()).toBe(
        'Every node is healthy.',
      );
      expect(world.writes()).toEqual([]);
    }));

  it('is held off by a pause of its Schedule, also in mid-count', () =>
    withSettings({ agents: 2 }, { autoRepair: { after: '8m' } }, async (world) => {
      const { workflowId } = await watchOfASickAgent(world);
      await world.temporal.client.schedule.getHandle(`repair/${name}`).pause();

      expect(await world.temporal.client.workflow.getHandle(workflowId).result()).toContain('is paused');
      expect(world.writes()).toEqual([]);
    }));

  it.each([
    ['too many nodes are unhealthy', { name: 'kubelet-down', target: 'web' }, 'maxUnhealthy allows 1'],
    ['the cluster cannot be seen', { name: 'etcd-down' }, 'cannot be reached'],
    ['its only master is not ready', { name: 'kubelet-down', target: 'master' }, 'cannot safely spare it'],
  ])('stands down when %s', (_when, fault, words) =>
    withSettings({ agents: 2 }, ON, async (world) => {
      await world.inject(fault);
      await watchSays(world, words);
      expect(world.writes()).toEqual([]);
    }),
  );

  it('gives way to an operation that a person starts', () =>
    withSettings({ agents: 2 }, ON, async (world, api) => {
      await world.inject({ name: 'install-fails' });
      await world.expectRepair(name);
      await world.powerOff(agentsIn(world)[0]);
      await blocked(await eventually('a repair runs', () => world.slipway.currentOperation(name)));
      const upgrade = await world.slipway.upgrade({ name, version: NEW });
      await eventually('it has given way', async () => (await repairs(world)).includes('cancelled'));
      world.lift();
      await upgrade.result();
      await expectWholeCluster(world, api, { version: NEW, masters: 1, agents: 2 });
    }));
});

describe('a maintenance window', () => {
  // In Berlin, the clocks go from 02:00 to 03:00 on 28 March 2027.
  const maintenanceWindows = [{ start: '04:00', duration: '1h', timeZone: 'Europe/Berlin' }];
  const waitsFor = (operation, words) =>
    progressWhere(
      operation,
      `it waits for ${words}`,
      ({ phase, waitingFor, nodes }) =>
        phase === 'paused' && nodes.length === 0 && waitingFor.reason.includes(words),
    );

  it('closes in mid-upgrade, and the run goes on in the next, an hour sooner by UTC', () =>
    withSettings({ agents: 2 }, { maintenanceWindows }, async (world, api) => {
      world.setClock('2027-03-27T02:30:00Z');
      const upgrade = await world.slipway.upgrade({ name, version: NEW });
      await waitsFor(upgrade, 'Saturday 2027-03-27 04:00 Europe/Berlin');
      expect(world.writes()).toEqual([]);

      const letDrainsEnd = await world.prolong('drain', 'web');
      world.setClock('2027-03-27T03:30:00Z');
      await upgrade.resume();
      await progressWhere(upgrade, 'an agent drains', ({ nodes }) =>
        nodes.some(({ pool, step }) => pool === 'web' && step === 'drain'),
      );
      world.setClock('2027-03-27T04:00:01Z');
      letDrainsEnd();
      await waitsFor(upgrade, 'Sunday 2027-03-28 04:00 Europe/Berlin');
      const versions = (await world.slipway.nodes(name, { pool: 'web' })).map(({ version }) => version);
      expect(versions).toEqual([OLD, NEW]);

      // The signal only has it look at the clock. It must then wake by itself.
      world.setClock('2027-03-28T01:59:57Z');
      await upgrade.resume();
      await upgrade.result();
      await expectWholeCluster(world, api, { version: NEW, masters: 1, agents: 2 });
    }));

  it('holds an apply that evicts pods, and has the checks run again when it opens', () =>
    withSettings({}, { maintenanceWindows }, async (world) => {
      world.setClock('2027-03-27T12:00:00Z');
      const spec = await world.slipway.get(name);
      const pools = [{ ...spec.pools[0], count: 2, taints: [{ key: 'closed', effect: 'NoExecute' }] }];
      const apply = await world.slipway.apply({ spec: { ...spec, pools }, confirm: name });
      await waitsFor(apply, 'Sunday');
      await world.inject({ name: 'quota-spent' });
      world.setClock('2027-03-28T02:00:00Z');
      await apply.resume();

      expect((await blocked(apply)).waitingFor.reason).toContain('Check quota failed');
      expect(world.changes.filter(({ kind }) => kind.includes('nodes'))).toEqual([]);
      world.lift();
      await apply.result();
    }));

  it('lets a pool grow meanwhile, holds a scale-in, and is overridden by force', () =>
    withSettings({}, { maintenanceWindows }, async (world, api) => {
      world.setClock('2027-03-27T12:00:00Z');
      const upgrade = await world.slipway.upgrade({ name, version: NEW });
      const { checks } = await waitsFor(upgrade, 'Sunday');
      expect(checks).toContainEqual(expect.objectContaining({ name: 'window', status: 'warning' }));
      await (await world.slipway.scale({ name, by: 1 })).result();
      await upgrade.force();
      await upgrade.result();

      const scale = await world.slipway.scale({ name, count: 1 });
      await waitsFor(scale, 'Sunday');
      await scale.force();
      await scale.result();
      await (await world.slipway.upgrade({ name, pools: ['web'], force: true })).result();
      await expectWholeCluster(world, api, { version: NEW, masters: 1, agents: 1 });
    }));
});
