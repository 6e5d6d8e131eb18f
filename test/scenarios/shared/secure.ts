import { setTimeout as sleep } from 'node:timers/promises';
import { progressWhere } from '../../support/eventually';
import { deployment } from '../../support/workloads';
import { expectNoSecretKept, expectWholeCluster, mastersIn } from './checks';
import { NEW } from './world';

export const VALUE = 'correct-horse-battery-staple';

export const secret = (name) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name },
  stringData: { password: VALUE },
});

export async function keysOn(world, cluster) {
  const replies = await world.asWorker(cluster, ({ hosts }, machines) =>
    Promise.all(
      machines
        .filter(({ pool }) => pool === 'master')
        .map((master) => hosts.call(master, 'read-encryption-keys', {})),
    ),
  );
  return replies.map(({ configuration = '' }) =>
    [...configuration.matchAll(/secret: "(.*)"/g)].map(([, key]) => key),
  );
}

export function secureScenario(place) {
  describe('a cluster with no security setting in its spec', () => {
    const name = 'vault';
    const keysSeen = [];
    let world;
    let api;
    let backup;
    const master = () => mastersIn(world.vms())[0];

    async function expectEncryptedAndReadable() {
      expect(atob((await api.get('secrets', 'first')).data.password)).toBe(VALUE);
      expect(await world.plainTextInEtcd(VALUE)).toEqual([]);
      const [keys] = await keysOn(world, name);
      expect(keys).toHaveLength(1);
      keysSeen.push(...keys);
    }

    beforeAll(async () => {
      world = await place.startWorld('secure');
    });
    afterAll(() => world?.stop());

    it('keeps a Secret encrypted from the start, and lacks no protection', async () => {
      const spec = world.spec({ name, masters: 1, pools: [{ name: 'web', count: 1 }] });
      await (await world.slipway.create({ spec })).result();
      api = await world.apiFor(name);
      // More than one page of them, for the rewrite and for its check.
      for (const each of ['first', ...Array.from({ length: 120 }, (_, index) => `more-${index}`)])
        await api.create(secret(each));
      await expectEncryptedAndReadable();
      expect((await world.slipway.status(name)).missingProtections).toEqual([]);
    });

    if (place.carriesTraffic) {
      it("has a ConfigMap's value in etcd's files, where the search for the Secret's would find it", async () => {
        await api.create({
          apiVersion: 'v1',
          kind: 'ConfigMap',
          metadata: { name: 'open' },
          data: { a: 'in-the-open' },
        });
        expect(await world.plainTextInEtcd('in-the-open')).not.toEqual([]);
      });

      it("audits the reading of a Secret, without its value, in a log that is root's alone", async () => {
        const logs = await world.onHost(
          master(),
          'bash /usr/local/lib/slipway/host-*.sh collect-logs </dev/null',
        );
        expect(logs).toMatch(
          /"requestURI":"[^"]*\/secrets\/first\??","verb":"get","user":\{"username":"slipway:/,
        );
        expect([VALUE, btoa(VALUE)].filter((form) => logs.includes(form))).toEqual([]);
        expect(await world.onHost(master(), 'stat -c %a /var/log/slipway/audit/audit.log')).toBe('600');
      });

      it('serves no profiles, and warns of a privileged pod', async () => {
        const agent = world.vms().find((vm) => vm.includes('-web-'));
        for (const path of ['/debug/pprof/heap', `/api/v1/nodes/${agent}/proxy/debug/pprof/heap`])
          await expect(world.kubectlOn(master(), `get --raw ${path}`)).rejects.toThrow(
            /NotFound|MethodNotAllowed/,
          );
        expect(
          await world.kubectlOn(master(), 'run root --image none --privileged --dry-run=server 2>&1'),
        ).toContain('would violate PodSecurity "baseline:latest"');
      });

      it('reserves CPU and memory, has a shutdown grace, and lets containers open many files', async () => {
        for (const { metadata, status } of await api.list('nodes')) {
          expect(status.allocatable.cpu).toBe(`${990 * status.capacity.cpu - 60}m`);
          expect(parseInt(status.capacity.memory) - parseInt(status.allocatable.memory)).toBeGreaterThan(
            400_000,
          );
          const { kubeletconfig } = JSON.parse(
            await world.kubectlOn(master(), `get --raw /api/v1/nodes/${metadata.name}/proxy/configz`),
          );
          expect(kubeletconfig).toMatchObject({
            shutdownGracePeriod: '30s',
            imageGCHighThresholdPercent: 100,
          });
        }
        await api.create(deployment('web', 1));
        await api.rolledOut('web');
        const limit = await world.kubectlOn(master(), "exec deployment/web -- sh -c 'ulimit -n'");
        expect(Number(limit)).toBeGreaterThan(1024);
      });
    }

    it('hands the key to the master that an upgrade makes', async () => {
      await (await world.slipway.upgrade({ name, version: NEW, controlPlaneOnly: true })).result();
      await expectEncryptedAndReadable();
      expect(keysSeen[1]).toBe(keysSeen[0]);
      ({ backup } = await (await world.slipway.backup({ name })).result());
    });

    it('gets a new key, and can read the Secret all the while', async () => {
      const reads = [];
      let isOver = false;
      const reading = (async () => {
        for (; !isOver; await sleep(200))
          reads.push((await api.request('GET', 'secrets', { name: 'first' })).status);
      })();
      // This simulator's steps are too short to interrupt. The fault suite does that at each of them.
      if (place.carriesTraffic) {
        const first = await world.slipway.rotateEncryptionKey({ name });
        await progressWhere(
          first,
          'it has a new key',
          async () => (await keysOn(world, name))[0].length === 2,
        );
        await world.terminate(first);
      }
      expect(await world.cli('rotate-encryption-key', name)).toMatchObject({ code: 0 });
      isOver = true;
      await reading;

      expect([...new Set(reads)]).toEqual([200]);
      await expectEncryptedAndReadable();
      expect(keysSeen[2]).not.toBe(keysSeen[1]);
    });

    it('finds in etcd a Secret that is under another key', async () => {
      const check = world.asWorker(name, ({ hosts }, machines) =>
        hosts.runJob(
          machines.find(({ pool }) => pool === 'master'),
          'check-secrets',
          { key: 'key-1-first' },
        ),
      );
      await expect(check).rejects.toThrow('Secret default/first');
    });

    it('is restored from a backup that is older than the rotation', async () => {
      await world.deleteVm(master());
      await (await world.slipway.restore({ name, confirm: name, backup: backup.id })).result();
      await expectEncryptedAndReadable();
      expect(keysSeen[3]).toBe(keysSeen[0]);
    });

    it('has put no key in Temporal, a log or Azure', async () => {
      await (await world.slipway.upgrade({ name, version: NEW })).result();
      await expectWholeCluster(world, api, { version: NEW, masters: 1, agents: 1 });
      await expectNoSecretKept(world, name, [...keysSeen, VALUE, btoa(VALUE)]);
    });
  });
}
