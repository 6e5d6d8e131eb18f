import { merge } from 'lodash';
import { blocked, eventually, progressWhere } from '../../support/eventually';
import { budget, deployment, MARKER } from '../../support/workloads';
import { deleteAndExpectNothingLeft, expectNoSecretKept, expectWholeCluster, mastersIn } from './checks';
import { NEW, OLD } from './world';

export function interruptionsScenario(place) {
  describe('a one-master cluster whose operations are interrupted', () => {
    let world;
    let api;
    const name = 'rough';
    const upgrade = () => world.slipway.upgrade({ name, version: NEW });

    const storedVersion = async () =>
      (await api.get('configmaps', 'kubeadm-config', 'kube-system')).data.ClusterConfiguration;

    async function nodeWhere(operation, what, test) {
      const find = async ({ nodes }) =>
        (await Promise.all(nodes.map(async (node) => (await test(node)) && node.name))).find(Boolean);
      let found;
      await progressWhere(operation, what, async (progress) => (found = await find(progress)));
      return found;
    }
    const joinRuns = (operation) =>
      nodeWhere(
        operation,
        'kubeadm runs',
        async (node) => node.pool === 'master' && node.step === 'join' && (await world.isJoining(node.name)),
      );

    async function cancel(operation, afterwards = undefined) {
      await operation.cancel();
      afterwards?.();
      await expect(world.timed('cancel', operation)).rejects.toMatchObject({ code: 'Cancelled' });
      expect((await operation.progress()).left).toEqual([]);
    }

    beforeAll(async () => {
      world = await place.startWorld('interruptions');
    });
    afterAll(() => world?.stop());

    it('is created by a second run after the first was terminated during kubeadm init', async () => {
      const spec = world.spec({
        name,
        masters: 1,
        pools: [{ name: 'web', count: 1, rollout: { drainTimeout: '10s' } }],
      });
      // A failed join has to be cleared from wherever etcd keeps its data.
      merge(spec.kubernetes, {
        kubeadm: { clusterConfiguration: { etcd: { local: { dataDir: '/srv/etcd' } } } },
      });
      const letJoinsEnd = await world.prolong('join', 'master');
      const first = await world.slipway.create({ spec });
      const master = await joinRuns(first);
      await world.terminate(first);
      letJoinsEnd();

      await world.timed('create, taken up', await world.slipway.create({ spec }));
      api = await world.apiFor(name);
      expect(mastersIn(world.vms())).toEqual([master]);
      await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 1 });
      await api.create(MARKER);
    });

    it('scales out and in', async () => {
      const before = world.vms();
      await world.timed('scale from 1 to 3', await world.slipway.scale({ name, count: 3 }));
      await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 3 });
      await world.timed('scale from 3 to 1', await world.slipway.scale({ name, pool: 'web', count: 1 }));
      await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 1 });
      expect(world.vms()).toEqual(before);
    });

    it('takes a failed join out of etcd at once, and the version back when cancelled', async () => {
      const before = world.vms();
      await world.failNextMasterJoin({ everyTry: true });
      const operation = await upgrade();
      const { waitingFor, nodes } = await blocked(operation);
      await operation.pause();
      expect(waitingFor.reason).toContain(`join failed on ${nodes.find((node) => node.blocked).name}`);
      await eventually(
        'etcd has one member',
        async () => (await world.etcdMembers(mastersIn(before)[0])).length === 1,
        30_000,
      );
      expect(await storedVersion()).toContain(`v${NEW}`);

      await cancel(operation);
      expect(world.vms()).toEqual(before);
      expect(await storedVersion()).toContain(`v${OLD}`);
      await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 1 });
    });

    it('joins a master again whose first join failed, and finishes its replacement when cancelled during the second', async () => {
      await world.failNextMasterJoin();
      const letJoinsEnd = await world.prolong('join', 'master');
      const operation = await upgrade();
      const { name: spare } = (await blocked(operation)).nodes.find((node) => node.blocked);
      await operation.resume();
      expect(await joinRuns(operation)).toBe(spare);

      await cancel(operation, letJoinsEnd);
      expect(mastersIn(world.vms())).toEqual([spare]);
      expect((await world.etcdMembers(spare)).map((member) => member.name)).toEqual([spare]);
    });

    it('uncordons the old agent and removes its spare when cancelled during a blocked drain', async () => {
      await api.create(deployment('stubborn', 1), budget('never-evict', 'stubborn'));
      await api.rolledOut('stubborn');
      const before = world.vms();
      const operation = await upgrade();
      await blocked(operation);
      await cancel(operation);

      expect(world.vms()).toEqual(before);
      expect((await api.list('nodes')).map(({ spec }) => spec.unschedulable)).toEqual([undefined, undefined]);
    });

    it('finishes an upgrade that was terminated during a drain, and goes on by itself once the budget is gone', async () => {
      const first = await upgrade();
      await nodeWhere(first, 'the drain waits', ({ step, waitingFor }) => step === 'drain' && waitingFor);
      await world.terminate(first);

      const second = await world.slipway.upgrade({ name });
      await blocked(second);
      await api.delete('poddisruptionbudgets', 'never-evict');
      expect(await world.timed('upgrade, taken up', second)).toMatchObject({
        nodesCreated: 0,
        nodesDeleted: 1,
      });
      await expectWholeCluster(world, api, { version: NEW, masters: 1, agents: 1 });
    });

    it('gets a new gateway when the old one is off', async () => {
      const gateway = world.vms().find((vm) => vm.includes('-gateway-'));
      await world.powerOff(gateway);
      expect(await world.slipway.status(name)).toMatchObject({ state: 'Unknown', ready: false });
      await world.timed('scale that replaces the gateway', await world.slipway.scale({ name, count: 1 }));
      expect(world.vms()).not.toContain(gateway);
      await eventually('it is nominal', async () => (await world.slipway.status(name)).ready);
    });

    it('has kept its data and no secret, and is deleted with its API server dead', async () => {
      expect((await api.get('configmaps', 'marker')).data).toEqual({ kept: 'yes' });
      await expectNoSecretKept(world, name);
      await world.powerOff(mastersIn(world.vms())[0]);
      await deleteAndExpectNothingLeft(world, name);
    });
  });
}
