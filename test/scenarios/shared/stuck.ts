import { blocked, eventually } from '../../support/eventually';
import { MARKER } from '../../support/workloads';
import { expectWholeCluster, mastersIn } from './checks';
import { OLD } from './world';

const QUOTA_BYTES = 64 * 2 ** 20;

export function stuckScenario(place) {
  describe('three masters and an agent, with hosts that hang and an etcd that fills up', () => {
    const name = 'stuck';
    let world;
    let api;
    const status = async () => JSON.parse((await world.cli('status', name, '-o', 'json')).stdout);

    async function expectBlockNaming(host, operation) {
      const since = Date.now();
      const { waitingFor } = await blocked(operation);
      world.report?.(`${host} hangs: blocked after ${Math.round((Date.now() - since) / 1000)} s`);
      expect(waitingFor.reason).toContain(`Host ${host} accepts SSH, but has not finished`);
    }

    beforeAll(async () => {
      world = await place.startWorld('stuck');
    });
    afterAll(() => world?.stop());

    it('is created', async () => {
      const spec = world.spec({ name, masters: 3, pools: [{ name: 'web', count: 1 }] });
      const extraArgs = [{ name: 'quota-backend-bytes', value: String(QUOTA_BYTES) }];
      Object.assign(spec.kubernetes.kubeadm.clusterConfiguration.etcd.local, { extraArgs });
      await (await world.slipway.create({ spec })).result();
      api = await world.apiFor(name);

      const { etcd } = await status();
      expect(etcd.alarms).toEqual([]);
      expect(etcd.members.map(({ member }) => member).sort()).toEqual(mastersIn(world.vms()));
    });

    it('is blocked by a new host whose commands hang, and goes on once they do not', async () => {
      const host = `${name}-web-2-1`;
      const scale = await world.slipway.scale({ name, count: 2 });
      const endHang = await world.hangCommands(host);

      await expectBlockNaming(host, scale);
      await endHang();
      await scale.resume();
      expect(await scale.result()).toMatchObject({ nodesCreated: 1, left: [] });
    });

    it('is blocked by a gateway whose commands hang, and has a status meanwhile', async () => {
      const gateway = world.vms().find((vm) => vm.includes('-gateway-'));
      const endHang = await world.hangCommands(gateway);
      const scale = await world.slipway.scale({ name, count: 1 });

      await expectBlockNaming(gateway, scale);
      expect(await status()).toMatchObject({ state: 'Unknown', operation: { phase: 'blocked' } });
      await endHang();
      await scale.resume();
      expect(await scale.result()).toMatchObject({ nodesDeleted: 1, left: [] });
    });

    it('shows a full etcd in its status', async () => {
      await world.fillEtcd(api);

      const { state, reasons, etcd } = await status();
      expect({ state, alarms: etcd.alarms }).toEqual({ state: 'Degraded', alarms: ['NOSPACE'] });
      expect(reasons.join()).toContain(`slipway etcd defrag ${name}`);
      expect(Math.max(...etcd.members.map((each) => each.databaseBytes / each.quotaBytes))).toBeGreaterThan(
        0.9,
      );
      world.report?.((await world.cli('status', name)).stdout);
    });

    it('has the alarm cleared by a defragmentation, while an upgrade that it blocks holds the lease', async () => {
      const agent = world.vms().find((vm) => vm.includes('-web-'));
      const upgrade = await world.slipway.upgrade({ name, nodes: [agent] });
      const { waitingFor } = await blocked(upgrade);
      expect(waitingFor.reason).toMatch(/etcd-health .* NOSPACE.* of its quota/);

      const { code, stdout } = await world.cli('etcd', 'defrag', name, '-o', 'json');
      expect({ code, stdout }).toMatchObject({ code: 0 });
      const { alarms, members } = JSON.parse(stdout).etcd;
      world.report?.(`After the defragmentation: ${JSON.stringify(members)}`);
      expect(alarms).toEqual([]);
      expect(members.filter((each) => each.databaseBytes < each.quotaBytes / 2)).toHaveLength(3);
      await api.create(MARKER);
      expect(await upgrade.result()).toMatchObject({ nodesCreated: 1, nodesDeleted: 1, left: [] });
    });

    it('ends whole', async () => {
      await eventually('it is nominal', async () => (await status()).state === 'Nominal');
      await expectWholeCluster(world, api, { version: OLD, masters: 3, agents: 1 });
    });
  });
}
