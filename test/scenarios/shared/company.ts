import { X509Certificate } from 'node:crypto';
import { eventually } from '../../support/eventually';
import { azureAsText, BORROWED, buildHub } from '../../support/others';
import { MARKER } from '../../support/workloads';
import { expectNoSecretKept, expectWholeCluster, mastersIn } from './checks';
import { NEW, OLD } from './world';

const name = 'corp';
const PASSWORD = 'an "odd" $ecret: no';

export function companyScenario(place) {
  describe("a private cluster in another team's network", () => {
    let world;
    let api;
    let spec;
    let untouched;
    beforeAll(async () => {
      world = await place.startWorld('company');
      await world.killWorker({ SLIPWAY_SECRET_GREETER: PASSWORD });
      await buildHub(world);
      untouched = azureAsText(world);
    });
    afterAll(() => world?.stop());

    const gateways = () => world.vms().filter((vm) => vm.includes('-gateway-'));
    const greeter = (version) => ({
      name: 'hello',
      namespace: 'greetings',
      chart: { repository: world.charts, name: 'greeter', version },
      values: { auth: { user: 'no' } },
      secretValues: { 'auth.password': 'GREETER' },
    });
    const settings = (value) => ({
      name: 'settings',
      manifest: `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: settings, namespace: default }\ndata: { value: "${value}" }`,
    });

    it('is created, with a chart and a manifest', async () => {
      const plain = world.spec({ name, masters: 3, pools: [{ name: 'web', count: 1 }] });
      spec = {
        ...plain,
        gateways: { count: 2 },
        network: {
          ...plain.network,
          ...BORROWED,
          privateDnsZone: { name: 'corp.internal' },
          controlPlaneEndpoint: { host: 'k8s.example.com' },
        },
        addons: [settings('$(one)'), greeter('1.0.0')],
      };
      await world.timed('create, 2 gateways, 3 masters and 1 agent', await world.slipway.create({ spec }));

      api = await world.privateApiFor(name);
      await expectWholeCluster(world, api, { version: OLD, masters: 3, agents: 1 });
      expect(world.ofType('publicIPAddresses')).toHaveLength(3);
      expect((await api.get('configmaps', 'settings')).data).toEqual({ value: '$(one)' });
      expect(await world.releaseOf(api, 'hello', 'greetings')).toEqual({
        version: '1.0.0',
        revision: 1,
        values: { auth: { user: 'no', password: PASSWORD } },
      });
      if (place.carriesTraffic) await world.expectWorkingNetwork(api);
    });

    it('is known by its given name and by its private zone, in DNS and in its certificate', async () => {
      const status = await world.slipway.status(name);
      expect(status).toMatchObject({
        ready: true,
        controlPlaneEndpoint: { host: 'k8s.example.com', port: 6443 },
        network: { cidr: '10.20.0.0/16', apiAddress: expect.stringMatching(/^10\.20\.1\./) },
      });
      const record =
        '/resourceGroups/corp/providers/Microsoft.Network/privateDnsZones/corp.internal/A/corp-api';
      expect((await world.asOthers('GET', record)).properties.aRecords).toEqual([
        { ipv4Address: status.network.apiAddress },
      ]);
      expect(api.kubeconfig).toContain('server: https://k8s.example.com:6443');
      const certificate = new X509Certificate((await api.request('GET', 'nodes')).certificate);
      for (const host of ['k8s.example.com', 'corp-api.corp.internal'])
        expect(certificate.checkHost(host)).toBe(host);
    });

    it('has its chart upgraded by apply, once', async () => {
      spec.addons = [settings('two'), greeter('1.1.0')];
      for (const changed of [2, 0]) {
        const { changes } = await (await world.slipway.apply({ spec })).result();
        expect(changes).toHaveLength(changed);
        expect(await world.releaseOf(api, 'hello', 'greetings')).toMatchObject({
          version: '1.1.0',
          revision: 2,
        });
      }
      expect((await api.get('configmaps', 'settings')).data).toEqual({ value: 'two' });
      expect((await api.get('deployments', 'hello', 'greetings')).status).toMatchObject({
        replicas: 1,
        updatedReplicas: 1,
        availableReplicas: 1,
      });
    });

    it('is upgraded, though the gateway in use is killed on the way', async () => {
      await api.create(MARKER);
      const [before, [kept, killed]] = [world.vms(), gateways()];
      const letJoinEnd = await world.prolong('join', 'master');
      const upgrade = await world.slipway.upgrade({ name, version: NEW });
      await eventually('a new master joins', async () => {
        const spares = mastersIn(world.vms()).filter((vm) => !before.includes(vm));
        const answers = await Promise.allSettled(spares.map(async (spare) => world.isJoining(spare)));
        return answers.some(({ value }) => value);
      });
      await world.powerOff(killed);

      // This needs the cluster's own API, so it has come through the other gateway.
      expect((await world.slipway.status(name)).conditions).toContainEqual(
        expect.objectContaining({ type: 'AgentsReady', status: 'True' }),
      );
      await letJoinEnd();
      await world.timed('upgrade, with a gateway killed', upgrade);

      expect(gateways()).toEqual([kept, expect.not.stringMatching(killed)]);
      api = await world.privateApiFor(name);
      await expectWholeCluster(world, api, { version: NEW, masters: 3, agents: 1 });
      expect((await api.get('configmaps', 'marker')).data).toEqual({ kept: 'yes' });
      if (place.carriesTraffic) await world.expectWorkingNetwork(api);
      await expectNoSecretKept(world, name, ['$ecret']);
    });

    it("is adopted from a file with old versions, with what it has in others' resources", async () => {
      const { id, privateApiAddress, borrowedRanges, spec: recorded } = await world.record(name);
      await world.loseTemporal(name);
      // The lab's new Temporal has a namespace with another ID, so it must take the cluster over.
      const file = { ...spec, addons: [settings('two'), greeter('1.0.0')] };
      await (await world.slipway.adopt({ spec: file, takeOver: place.carriesTraffic })).result();
      expect(await world.record(name)).toMatchObject({
        id,
        privateApiAddress,
        borrowedRanges,
        spec: recorded,
      });
    });

    it("is deleted, and leaves the other team's resources byte for byte as they were", async () => {
      const { left } = await (await world.slipway.delete({ name, confirm: name })).result();
      expect(left).toEqual([]);
      expect(azureAsText(world)).toBe(untouched);
      expect(await world.hostLeftovers()).toEqual([]);
    });
  });
}
