import { progressWhere } from '../../support/eventually';
import {
  deleteAndExpectNothingLeft,
  expectNoSecretKept,
  expectNoVmMadeTwice,
  expectWholeCluster,
  mastersIn,
} from './checks';
import { NEW, NEWEST, OLD, OLDEST } from './world';

const SYSTEM = 'kube-system';
const STUB_ZONE = 'corp.example:53 {\n    forward . 10.0.0.9\n}\n';

export function severalMinorsScenario(place) {
  describe('three masters and two pools, taken through three minors and to a newer etcd in one operation under load', () => {
    let world;
    let api;
    let plan;
    let upgrade;
    let upgraded;
    let oldAgents;
    const name = 'leap';
    const request = { name, version: '1.34', via: [OLD, NEW], masterRollout: { canary: 1 } };
    const agents = () => world.vms().filter((vm) => /-(web|batch)-/.test(vm));
    const versionsOfMasters = () => Promise.all(mastersIn(world.vms()).map(world.apiServerVersion));
    const versionsOfEtcd = () => Promise.all(mastersIn(world.vms()).map(world.etcdVersion));
    const imagesOf = async (labels) =>
      (await api.list('pods', { namespace: SYSTEM, labels })).map(
        ({ spec }) => spec.containers[0].image.split(':')[1],
      );
    const canaryOf = (version) =>
      progressWhere(
        upgrade,
        `the canary of ${version} is in service`,
        ({ phase, stage }) => phase === 'paused' && stage.includes(version),
        1_200_000,
      );

    beforeAll(async () => {
      world = await place.startWorld('several-minors');
      request.etcd = world.newerEtcd;
    });
    afterAll(() => world?.stop());

    it('is created, and its CoreDNS tuned', async () => {
      const pools = [
        { name: 'web', count: 2, labels: { tier: 'web' } },
        { name: 'batch', count: 1 },
      ];
      await (
        await world.slipway.create({ spec: world.spec({ name, version: OLDEST, masters: 3, pools }) })
      ).result();
      api = await world.apiFor(name);
      oldAgents = agents();

      const { template } = (await api.get('deployments', 'coredns', SYSTEM)).spec;
      template.spec.containers[0].resources = { limits: { memory: '333Mi' } };
      await api.patch('deployments', { name: 'coredns', namespace: SYSTEM }, { spec: { template } });
      if (!place.carriesTraffic) return;
      const { Corefile } = (await api.get('configmaps', 'coredns', SYSTEM)).data;
      await api.patch(
        'configmaps',
        { name: 'coredns', namespace: SYSTEM },
        { data: { Corefile: Corefile + STUB_ZONE } },
      );
    });

    it('has a plan, which changes nothing', async () => {
      await world.startLoad(api, NEWEST, { nodeSelector: { tier: 'web' } });
      const state = async () => [world.writes().length, await world.record(name)];
      const before = await state();
      ({ plan } = await (await world.slipway.upgrade({ ...request, dryRun: true })).result());
      expect(await state()).toEqual(before);
      expect(plan).toMatchObject({
        hops: [OLD, NEW, NEWEST],
        peak: { vms: 5, cores: 20 },
        dataLoss: [],
        ready: true,
      });
      expect(plan.checks).toHaveLength(16);
      expect(plan.checks.filter(({ status }) => status !== 'passed' && status !== 'warning')).toEqual([]);
    });

    it('joins the first new master through the old ones, with a kubelet that uses its own API server', async () => {
      upgrade = await world.slipway.upgrade(request);
      upgraded = world.timed(`upgrade from ${OLDEST} to ${NEWEST}, 3 masters and 3 agents`, upgrade);
      upgraded.catch(() => undefined);
      expect((await canaryOf(OLD)).waitingFor.reason).toContain('canary nodes of pool master');
      expect(await versionsOfMasters()).toEqual([OLDEST, OLDEST, OLD]);
      expect(await versionsOfEtcd()).toEqual(['3.5.16', '3.5.16', world.newerEtcd]);
      expect(await world.usesOwnApiServer(mastersIn(world.vms()).at(-1))).toBe(true);
      await upgrade.resume();
    });

    it('finishes each hop before the next, and leaves the agents alone', async () => {
      await canaryOf(NEW);
      expect(await imagesOf('k8s-app=kube-proxy')).toEqual(Array(6).fill(`v${OLD}`));
      await upgrade.resume();
      await canaryOf(NEWEST);
      expect((await versionsOfMasters()).sort()).toEqual([NEW, NEW, NEWEST]);
      expect((await imagesOf('component=kube-scheduler')).sort()).toEqual(
        [NEW, NEW, NEWEST].map((each) => `v${each}`),
      );
      expect(await imagesOf('k8s-app=kube-proxy')).toEqual(Array(6).fill(`v${NEW}`));
      expect(agents()).toEqual(oldAgents);
      await upgrade.resume();
    });

    it('replaces each agent once, and makes the nodes that its plan foresaw', async () => {
      expect(await upgraded).toMatchObject({ nodesCreated: 12, nodesDeleted: 12, left: [] });
      expectNoVmMadeTwice(world, 19);
      expect(await versionsOfEtcd()).toEqual(Array(3).fill(world.newerEtcd));
      const foreseen = plan.stages
        .flatMap(({ waves }) => waves.flat())
        .filter(({ action, pool }) => action === 'create' && pool !== 'master');
      const made = world.ofType('virtualMachines').filter((vm) => agents().includes(vm.name));
      expect(made.map(({ body }) => [body.tags['slipway-replaces'], body.zones[0]]).sort()).toEqual(
        foreseen.map(({ replaces, zone }) => [replaces, zone]).sort(),
      );
    });

    if (place.carriesTraffic)
      it('failed no call, lost no write, and never held writes up for long', () =>
        world.expectLoadUndisturbed());

    it('ends whole, with CoreDNS still tuned', async () => {
      await expectWholeCluster(world, api, { version: NEWEST, masters: 3, agents: 3 });
      for (const component of ['apiserver', 'controller-manager', 'scheduler'])
        expect(await imagesOf(`component=kube-${component}`)).toEqual(Array(3).fill(`v${NEWEST}`));
      const [coredns] = (await api.get('deployments', 'coredns', SYSTEM)).spec.template.spec.containers;
      expect(coredns.resources.limits).toEqual({ memory: '333Mi' });
      await expectNoSecretKept(world, name);
      if (!place.carriesTraffic) return;
      expect(coredns.image).toBe('registry.k8s.io/coredns/coredns:v1.12.1');
      expect((await api.get('configmaps', 'coredns', SYSTEM)).data.Corefile).toContain('corp.example:53');
      await world.expectWorkingNetwork(api);
    });

    if (place.carriesTraffic)
      it('has logs and exec through each API server, and the RBAC of a cluster that was made at that version', async () => {
        for (const master of mastersIn(world.vms())) {
          expect(await world.kubectlOn(master, 'logs deployment/web')).toContain('serving');
          expect(await world.kubectlOn(master, 'exec deployment/web -- echo inside')).toContain('inside');
        }
        const upgradedRbac = await world.kubeadmRbac();
        expect(Object.keys(upgradedRbac)).toContain('ClusterRoleBinding kubeadm:cluster-admins');
        await deleteAndExpectNothingLeft(world, name);
        await (
          await world.slipway.create({ spec: world.spec({ name, version: NEWEST, masters: 1, pools: [] }) })
        ).result();
        expect(upgradedRbac).toEqual(await world.kubeadmRbac());
      });

    it('is deleted without a trace', () => deleteAndExpectNothingLeft(world, name));
  });
}
