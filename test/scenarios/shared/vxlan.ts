import { eventually } from '../../support/eventually';
import { deployment } from '../../support/workloads';
import { deleteAndExpectNothingLeft, expectWholeCluster } from './checks';
import { OLD } from './world';

export function vxlanScenario(place) {
  describe('a cluster whose pods talk through VXLAN', () => {
    const name = 'tunnel';
    const master = 'tunnel-master-1-2';
    let world;
    let api;
    beforeAll(async () => {
      world = await place.startWorld('vxlan');
    });
    afterAll(() => world?.stop());

    const done = async (operation) => (await operation).result();
    const rangesOfOthers = async (node) =>
      (await api.list('nodes')).flatMap(({ metadata, spec }) => (metadata.name === node ? [] : spec.podCIDR));
    const expectTunnelsOn = (node) =>
      eventually('its tunnels are those of the nodes', async () => {
        const routes = JSON.parse(await world.onHost(node, 'ip -json route show dev slipway-vxlan'));
        return String(routes.map(({ dst }) => dst).sort()) === String((await rangesOfOthers(node)).sort());
      });

    it('needs no route and no IP forwarding', async () => {
      const plain = world.spec({ name, masters: 1, pools: [{ name: 'web', count: 1 }] });
      const spec = { ...plain, network: { ...plain.network, podNetwork: 'vxlan' } };
      await world.timed('create, with VXLAN', await world.slipway.create({ spec }));
      api = await world.apiFor(name);
      expect(world.ofType('routeTables')).toEqual([]);
      expect(
        world.ofType('networkInterfaces').filter(({ body }) => body.properties.enableIPForwarding),
      ).toEqual([]);
      await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 1, hasRoutes: false });
      if (place.carriesTraffic) await world.expectWorkingNetwork(api);
    });

    if (!place.carriesTraffic) return;

    it('catches up with the nodes that came and went while it was not looking', async () => {
      const [first] = world.vms().filter((vm) => vm.includes('-web-'));
      await world.onHost(master, 'systemctl stop slipway-vxlan');
      await done(world.slipway.upgrade({ name, nodes: [first] }));
      await world.onHost(master, 'systemctl start slipway-vxlan');
      await expectTunnelsOn(master);
      expect(await world.onHost(master, 'bridge fdb show dev slipway-vxlan | grep -c dst')).toBe('1');
    });

    it('is back after a reboot', async () => {
      const [agent] = world.vms().filter((vm) => vm.includes('-web-'));
      await done(world.slipway.patch({ name, nodes: [agent], reboot: 'always' }));
      await expectTunnelsOn(agent);
      await world.expectWorkingNetwork(api);
    });

    it('drops what a pod, or a host that is no node, sends to a tunnel', async () => {
      const [agent] = world.vms().filter((vm) => vm.includes('-web-'));
      const { address } = (await api.get('nodes', master)).status.addresses[0];
      const forge = `bash -c 'echo forged >/dev/udp/${address}/8472'`;
      const dropped = (node, chain) =>
        world.onHost(
          node,
          `iptables -t mangle -xnvL ${chain} | awk '/DROP/ { sum += $1 } END { print sum }'`,
        );
      const before = Number(await dropped(master, 'SLIPWAY-VXLAN'));
      await world.onHost('tunnel-gateway-1-1', forge);
      await eventually('it is dropped', async () => Number(await dropped(master, 'SLIPWAY-VXLAN')) > before);

      await api.create(deployment('web', 1));
      await api.rolledOut('web');
      await world.onHost(agent, `ip netns exec $(ls /run/netns | head -n 1) ${forge}`);
      expect(await dropped(agent, 'SLIPWAY-VXLAN-PODS')).toBe('1');
    });

    it("carries full packets from a pod to another node's own address", async () => {
      const { address } = (await api.get('nodes', master)).status.addresses[0];
      const [{ metadata, status }] = await api.list('pods', { labels: 'app=web' });
      await world.kubectlFor(api)(
        'exec',
        metadata.name,
        '--',
        'sh',
        '-c',
        'head -c 1000000 /dev/zero >/dev/shm/large',
      );
      const call = `curl -sS -m 20 --interface ${address} http://${status.podIP}:8080/large | wc -c`;
      expect(await world.onHost(master, call)).toBe('1000000');
    });

    it('is deleted without a trace', () => deleteAndExpectNothingLeft(world, name));
  });
}
