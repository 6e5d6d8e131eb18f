import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { stringify } from 'yaml';
import { logsOf, throughTunnel } from '../../support/access';
import { progressWhere } from '../../support/eventually';
import { keyIn } from '../../support/keys';
import { MARKER, nodeWebhook } from '../../support/workloads';
import { deleteAndExpectNothingLeft, expectNoSecretKept, expectWholeCluster, mastersIn } from './checks';
import { NEW, OLD } from './world';

const name = 'life';

export function lifeScenario(place) {
  describe("one cluster's whole life", () => {
    let world;
    let api;
    let spec;
    let people;
    beforeAll(async () => {
      world = await place.startWorld('life');
      people = keyIn(world.folder, 'people');
    });
    afterAll(() => world?.stop());

    const run = async (title, operation) => world.timed(title, await operation);
    const agents = () => world.vms().filter((vm) => !/-(master|gateway)-/.test(vm));
    const addresses = async () =>
      (await world.slipway.nodes(name)).map((node) => [node.name, node.address, node.publicAddress]);
    const powers = () => Object.values(world.azure.state.guests).map(({ power }) => power);
    const change = (edit) => (spec = { ...spec, ...edit });
    function fileOf(content) {
      const file = path.join(world.folder, 'life.yaml');
      writeFileSync(file, typeof content === 'string' ? content : stringify(content));
      return file;
    }
    async function expectWhole(shape) {
      expect((await api.get('configmaps', 'marker')).data).toEqual({ kept: 'yes' });
      await expectWholeCluster(world, api, { version: OLD, masters: 3, ...shape });
    }

    it('is created, with a size that a sizing chose', async () => {
      spec = world.spec({
        name,
        masters: 1,
        pools: [{ name: 'web', count: 1, size: 'cpu~2,ram>=8', labels: { tier: 'web', old: 'yes' } }],
      });
      await run('create, 1 master and 1 agent', world.slipway.create({ spec }));
      api = await world.apiFor(name);
      await api.create(MARKER);

      expect(await world.slipway.nodes(name, { pool: 'web' })).toMatchObject([
        { size: 'Standard_D2s_v5', ready: true },
      ]);
      expect(await world.slipway.status(name)).toMatchObject({ state: 'Nominal', reasons: [] });
    });

    it('is scaled out by a number, and in by a name', async () => {
      const [first] = agents();
      await run('scale out by 1', world.slipway.scale({ name, by: 1 }));
      const [, second] = agents();
      await run('remove a node', world.slipway.scale({ name, remove: [first] }));

      expect(agents()).toEqual([second]);
      await expectWhole({ masters: 1, agents: 1 });
    });

    it('goes from 1 master to 3', async () => {
      const [first] = mastersIn(world.vms());
      await run('1 master to 3', world.slipway.scale({ name, pool: 'master', count: 3 }));
      change({ masters: { ...spec.masters, count: 3 } });

      await expectWhole({ agents: 1 });
      expect(await world.slipway.availableMaster(name)).toMatchObject({ name: first });
    });

    it('is stopped and started, twice each, and keeps its addresses', async () => {
      const before = await addresses();
      const { checks } = await run('stop, 3 masters and 1 agent', world.slipway.stop({ name }));
      expect(checks).toMatchObject([
        { name: 'webhooks', status: 'passed' },
        { name: 'certificates', status: 'passed' },
      ]);
      expect(powers()).toEqual(Array(5).fill('deallocated'));
      expect(await world.slipway.status(name)).toMatchObject({ state: 'Stopped', ready: false });

      const stopped = world.writes().length;
      await (await world.slipway.stop({ name })).result();
      await expect((await world.slipway.scale({ name, count: 1 })).result()).rejects.toThrow(
        'Run slipway start life first',
      );
      expect(world.writes()).toHaveLength(stopped);

      await run('start, 3 masters and 1 agent', world.slipway.start({ name }));
      const order = world
        .writes()
        .flatMap(({ path }) => /-(\w+)-\d+-\d+\/(deallocate|start)$/.exec(path)?.slice(1).join(' ') ?? []);
      expect([...new Set(order)]).toEqual([
        'web deallocate',
        'master deallocate',
        'gateway deallocate',
        'gateway start',
        'master start',
        'web start',
      ]);
      expect(await addresses()).toEqual(before);
      await expectWhole({ agents: 1 });
      if (place.carriesTraffic) await world.expectWorkingNetwork(api);

      const started = world.writes().length;
      await (await world.slipway.start({ name })).result();
      // The record notes that a start is under way, and the owner's mark follows the record.
      const isMark = ({ body }) => body?.properties?.tags?.['slipway-generation'] !== undefined;
      expect(
        world
          .writes()
          .slice(started)
          .filter((write) => !isMark(write)),
      ).toEqual([]);
    });

    it('warns of a webhook before a stop, and names it when the start runs out of time', async () => {
      const withTimeout = (readyTimeout) => ({
        ...spec,
        masters: { ...spec.masters, rollout: { ...spec.masters.rollout, readyTimeout } },
        pools: spec.pools.map((pool) => ({ ...pool, rollout: { ...pool.rollout, readyTimeout } })),
      });
      await api.create(nodeWebhook('guard.example.com'));
      const { checks } = await (await world.slipway.stop({ name })).result();
      expect(checks).toMatchObject([
        { status: 'warning', evidence: expect.stringContaining('guard.example.com') },
        { name: 'certificates', status: 'passed' },
      ]);

      await (await world.slipway.apply({ spec: withTimeout('45s') })).result();
      await expect((await world.slipway.start({ name })).result()).rejects.toThrow(
        /degraded: Node life-master-\S+ has not reported since it booted.*Webhook guard\.example\.com/,
      );

      await api.delete('validatingwebhookconfigurations', 'guard.example.com');
      await (await world.slipway.apply({ spec })).result();
      await (await world.slipway.start({ name })).result();
      await expectWhole({ agents: 1 });
    });

    it('has labels, taints and keys changed in place, and a pool added', async () => {
      const before = world.vms();
      const [web] = agents();
      await api.patch('nodes', { name: web }, { metadata: { labels: { mine: 'yes' } } });
      const [pool] = spec.pools;
      change({
        protected: true,
        ssh: { authorizedKeys: [people.publicKey] },
        pools: [
          { ...pool, labels: { tier: 'front' } },
          { name: 'batch', count: 1, rollout: pool.rollout },
        ],
      });
      const { code, stderr } = await world.cli('apply', '-f', fileOf(spec));

      expect({ code, stderr }).toMatchObject({
        code: 0,
        stderr: expect.stringContaining('pools.web.labels.tier: from "web" to "front"'),
      });
      expect(world.vms()).toEqual(expect.arrayContaining(before));
      const { labels } = (await api.get('nodes', web)).metadata;
      expect([labels.tier, labels.old, labels.mine]).toEqual(['front', undefined, 'yes']);
      for (const vm of world.vms()) {
        const keys = await world.authorizedKeysOf(vm);
        expect(keys).toHaveLength(2);
        expect(keys).toContain(people.publicKey);
      }
      await expectWhole({ agents: 2 });
      await expect((await world.slipway.delete({ name, confirm: name })).result()).rejects.toThrow(
        'is protected',
      );
    });

    if (place.carriesTraffic)
      it('lets people in with their own key: ssh, logs and a tunnel', async () => {
        const [master] = mastersIn(world.vms());
        const [agent] = agents();
        expect(await world.cli('ssh', name, '-i', people.file, '--', 'hostname')).toMatchObject({
          code: 0,
          stdout: `${master}\n`,
        });
        expect(
          await world.cli('ssh', name, agent, '-i', people.file, '--', 'hostname; exit 7'),
        ).toMatchObject({ code: 7, stdout: `${agent}\n` });
        expect(
          await world.cli('ssh', name, '-i', keyIn(world.folder, 'other').file, '--', 'true'),
        ).toMatchObject({ code: 255 });

        const logs = await logsOf(world, name, people, '--node', master, '--pool', 'gateway');
        expect(Object.keys(logs)).toEqual([expect.stringContaining('gateway'), `${master}.log`]);
        for (const part of [' kubelet[', '==> /var/log/slipway/join.log', '/kube-system_etcd-'])
          expect(logs[`${master}.log`].includes(part)).toBe(true);
        expect(
          await throughTunnel(world, name, people, (near) => near.get('configmaps', 'marker')),
        ).toMatchObject(MARKER);
      });

    it("has the worker's key rotated", async () => {
      const next = keyIn(world.folder, 'worker');
      await world.killWorker({
        SLIPWAY_SSH_KEY_FILE: next.file,
        SLIPWAY_SSH_OLD_KEY_FILE: world.settings.SLIPWAY_SSH_KEY_FILE,
      });
      await (await world.slipway.apply({ spec })).result();
      await world.killWorker({ SLIPWAY_SSH_OLD_KEY_FILE: '' });

      for (const vm of world.vms())
        expect(await world.authorizedKeysOf(vm)).toEqual([next.publicKey, people.publicKey]);
      expect(await world.slipway.status(name)).toMatchObject({ state: 'Nominal' });
    });

    it('is rolled for a kubelet setting and a size, and loses a pool only once that is confirmed', async () => {
      const { kubeadm } = spec.kubernetes;
      const kubeletConfiguration = { ...kubeadm.kubeletConfiguration, maxPods: 90 };
      change({
        protected: false,
        kubernetes: { ...spec.kubernetes, kubeadm: { ...kubeadm, kubeletConfiguration } },
        pools: [{ ...spec.pools[0], size: 'Standard_D4s_v5' }],
      });
      const before = world.writes().length;
      expect(await world.cli('apply', '-f', fileOf(spec))).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('It removes 1 of the 1 nodes of pool batch'),
      });
      expect(world.writes()).toHaveLength(before);

      await run('apply, rolling 3 masters and 1 agent', world.slipway.apply({ spec, confirm: name }));
      await expectWhole({ agents: 1 });
      expect((await api.list('nodes')).map(({ status }) => status.capacity.pods)).toEqual(
        Array(4).fill('90'),
      );
      expect((await api.get('nodes', agents()[0])).metadata.labels).toMatchObject({
        'node.kubernetes.io/instance-type': 'Standard_D4s_v5',
        tier: 'front',
        mine: 'yes',
      });
    });

    it('is not written to by the same spec again, or by the one that get prints', async () => {
      const state = async () => [
        world.writes().length,
        (await world.record(name)).revision,
        await Promise.all(world.vms().map(world.authorizedKeysOf)),
      ];
      const before = await state();
      for (const content of [spec, (await world.cli('get', name)).stdout]) {
        const { stdout } = await world.cli('apply', '-f', fileOf(content), '-o', 'json');
        expect(JSON.parse(stdout)).toMatchObject({ changes: [], nodesCreated: 0, nodesDeleted: 0 });
      }
      expect(await state()).toEqual(before);
    });

    it("is adopted after the loss of Temporal's database, from a file with an old count", async () => {
      await expectNoSecretKept(world, name);
      const { id, pools, reachedVersion, publicApiAddress } = await world.record(name);
      const writesButMarks = () =>
        world.writes().filter(({ body }) => !body?.properties?.tags?.['slipway-owner']);
      const before = [writesButMarks().length, world.vms()];
      await world.loseTemporal(name);
      await expect((await world.slipway.upgrade({ name, version: NEW })).result()).rejects.toMatchObject({
        code: 'ClusterNotFound',
      });

      const old = { ...spec, masters: { ...spec.masters, count: 1 } };
      // In the lab, a new server has taken the old one's place, and nothing tells Slipway that the old one is gone.
      const takeOver = place.carriesTraffic;
      if (takeOver)
        await expect((await world.slipway.adopt({ spec: old })).result()).rejects.toThrow('--take-over');
      expect(await run('adopt', world.slipway.adopt({ spec: old, takeOver }))).toMatchObject({
        checks: [{ name: 'adoption', status: 'passed' }],
        changes: [{ field: 'masters.count', from: 3, to: 1 }],
      });
      const record = await world.record(name);
      expect(record).toMatchObject({ id, reachedVersion, publicApiAddress });
      for (const [pool, { zones, template }] of Object.entries(pools))
        expect(record.pools[pool]).toEqual({ zones, template });
      await (await world.slipway.apply({ spec })).result();
      expect([writesButMarks().length, world.vms()]).toEqual(before);
    });

    it('is upgraded, and scaled out while that is paused', async () => {
      const upgrade = await world.slipway.upgrade({ name, version: NEW, masterRollout: { canary: 1 } });
      await progressWhere(upgrade, 'the canary is in service', ({ phase }) => phase === 'paused');
      await expect((await world.slipway.rollback({ name })).result()).rejects.toMatchObject({
        code: 'ClusterBusy',
      });
      await run('scale out under a paused upgrade', world.slipway.scale({ name, by: 1 }));
      expect(await world.slipway.nodes(name, { pool: 'web' })).toMatchObject([
        { version: OLD },
        { version: OLD, ready: true },
      ]);
      expect(await upgrade.progress()).toMatchObject({ phase: 'paused' });

      await upgrade.resume();
      await upgrade.result();
      await expectWhole({ version: NEW, agents: 2 });
    });

    it('is deleted without a trace', () => deleteAndExpectNothingLeft(world, name));
  });
}
