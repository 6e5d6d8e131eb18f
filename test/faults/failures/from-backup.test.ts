import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { generateIdentity } from 'age-encryption';
import { LostReply } from '../../../src/simulator/changes';
import { clusterSnapshot, clusterSpec, NAME, ownSpec } from '../../scenarios/harness/clusters';
import { expectNoSecretInHistory, mastersIn } from '../../scenarios/shared/checks';
import { secret, VALUE } from '../../scenarios/shared/secure';
import { NEW, NEWEST, OLDEST } from '../../scenarios/shared/world';
import { useSimulation } from '../../simulation/stage';
import { blocked, eventually } from '../../support/eventually';
import { deployment } from '../../support/workloads';

const stage = useSimulation();
const COPY = 'drill';
const done = async (operation) => (await operation).result();

const CLAIM = {
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name: 'data' },
  spec: { volumeName: 'disk-1' },
};
const VOLUME = {
  apiVersion: 'v1',
  kind: 'PersistentVolume',
  metadata: { name: 'disk-1' },
  spec: { csi: { volumeHandle: '/disks/one' } },
};
const CLAIM_LEFT = expect.stringContaining('default/data Pending. Its volume was disk-1 (/disks/one)');

function copySpec(overrides = {}) {
  const network = { cidr: '10.20.0.0/16', podCidr: '10.140.0.0/16', serviceCidr: '10.100.0.0/20' };
  return { ...clusterSpec({ network }), name: COPY, ...overrides };
}

/** Runs `use` in a world whose cluster has a workload, a Secret and a claim, all in its newest backup. */
async function withOriginal(use, onChange = undefined) {
  const cluster = await clusterSnapshot(stage);
  const from = await stage.once('backed up', () =>
    stage.inWorld({ from: cluster }, async (world) => {
      await (await world.apiFor(NAME)).create(secret('password'), VOLUME, CLAIM);
      await done(world.slipway.backup({ name: NAME }));
      return world.snapshot();
    }),
  );
  return stage.inWorld({ from, onChange }, use);
}

const recover = (world, input = {}) => world.slipway.create({ spec: copySpec(), fromBackup: NAME, ...input });
const deleteOriginal = (world) => done(world.slipway.delete({ name: NAME, confirm: NAME }));
const originalsFiles = (world) => [...world.worker.backups].filter(([file]) => file.startsWith(`${NAME}/`));
const readers = (world) =>
  Object.values(world.simulator.site.state.hosts).filter(({ backupReader }) => backupReader);

async function expectRecovered(world, name = COPY) {
  const api = await world.apiFor(name);
  await api.rolledOut('web');
  expect(atob((await api.get('secrets', 'password')).data.password)).toBe(VALUE);
  expect(await api.list('persistentvolumes')).toEqual([]);
  expect((await api.list('nodes')).map(({ metadata }) => metadata.name).sort()).toEqual(
    (await world.slipway.nodes(name)).flatMap((node) => (node.role === 'gateway' ? [] : node.name)).sort(),
  );
  expect(readers(world)).toEqual([]);
  await expectNoSecretInHistory(world);
  const histories = [...(await world.historiesOf('')).values()].join();
  expect([VALUE, btoa(VALUE), 'secretbox'].filter((text) => histories.includes(text))).toEqual([]);
  return api;
}

describe('a create from a backup', () => {
  it("brings back a deleted cluster's workloads, in another region and at the next minor", () =>
    withOriginal(async (world) => {
      await deleteOriginal(world);
      const [newest] = await world.slipway.backups(NAME);
      expect(newest).toMatchObject({ kind: 'manual', formerClusterId: expect.any(String) });

      const azure = { ...copySpec().azure, location: 'westeurope' };
      const result = await done(recover(world, { spec: copySpec({ azure, kubernetes: { version: NEW } }) }));
      expect(result).toMatchObject({
        recovery: { cluster: NAME, backup: { id: newest.id }, refused: 0 },
        left: [CLAIM_LEFT],
      });
      await expectRecovered(world);
    }));

  it('changes nothing of an original that still runs, and neither does the delete of the copy', () =>
    withOriginal(async (world) => {
      const [original] = Object.values(world.simulator.site.state.clusters);
      const stateOfOriginal = async () =>
        JSON.stringify([
          world.azure.resources().filter(({ id }) => id.includes(NAME)),
          original.objects,
          await world.record(NAME),
          originalsFiles(world),
        ]);
      const before = await stateOfOriginal();

      await done(recover(world, { spec: copySpec({ backups: { keep: 1 } }) }));
      await expectRecovered(world);
      expect(world.host(mastersIn(world.vms())[0]).setup.encryption.keys).not.toEqual(
        world.host(mastersIn(world.vms())[1]).setup.encryption.keys,
      );
      await done(world.slipway.delete({ name: COPY, confirm: COPY, deleteDisks: true }));

      expect(await stateOfOriginal()).toBe(before);
      expect(world.changes.filter(({ target }) => target?.startsWith(`${NAME}-`))).toEqual([]);
    }));

  it("needs no record of the original's", () =>
    withOriginal(async (world) => {
      await world.loseTemporal(NAME);
      expect(await world.slipway.backups(NAME)).toHaveLength(2);
      await done(recover(world));
      await expectRecovered(world);
    }));

  it('moves a cluster from Azure to hosts', () =>
    withOriginal(async (world) => {
      await deleteOriginal(world);
      await done(recover(world, { spec: { ...ownSpec(world, { masters: 'abc' }), name: COPY } }));
      await expectRecovered(world);
    }));

  it('can reuse the name, and takes the newest backup of all that have had it unless one is named', () =>
    withOriginal(async (world) => {
      await deleteOriginal(world);
      const [wanted] = await world.slipway.backups(NAME);
      await done(world.slipway.create({ spec: clusterSpec() }));
      expect(await world.slipway.backups(NAME)).toHaveLength(1);
      const listed = await world.slipway.backups(NAME, { all: true });
      expect(listed.map(({ formerClusterId }) => formerClusterId)).toEqual([
        undefined,
        wanted.formerClusterId,
        wanted.formerClusterId,
      ]);
      expect((await done(recover(world))).recovery.backup.id).toBe(listed[0].id);
      await done(world.slipway.delete({ name: COPY, confirm: COPY }));

      await deleteOriginal(world);
      await done(recover(world, { spec: clusterSpec(), fromBackup: `${NAME}/${wanted.id}` }));
      await expectRecovered(world, NAME);
    }));

  it('lists an object that is refused, and copies the rest', () =>
    withOriginal(async (world) => {
      const api = await world.apiFor(NAME);
      await api.create({
        apiVersion: 'networking.k8s.io/v1',
        kind: 'NetworkPolicy',
        metadata: { name: 'deny' },
        spec: {},
      });
      await done(world.slipway.backup({ name: NAME }));
      const spec = copySpec({ network: { ...copySpec().network, policy: 'none' } });
      expect(await done(recover(world, { spec }))).toMatchObject({
        recovery: { refused: 1 },
        left: [expect.stringContaining('NetworkPolicy default/deny not copied'), CLAIM_LEFT],
      });
      await expectRecovered(world);
    }));

  it('fills no cluster a second time, and none that was not begun from that backup', () =>
    withOriginal(async (world) => {
      const { recovery } = await done(recover(world));
      const api = await world.apiFor(COPY);
      await api.delete('secrets', 'password');
      await done(world.slipway.backup({ name: NAME }));
      for (const fromBackup of [NAME, `${NAME}/${recovery.backup.id}`, undefined])
        expect(await done(recover(world, { fromBackup }))).not.toHaveProperty('recovery');
      expect(await api.list('secrets')).toEqual([]);

      const [{ id }] = await world.slipway.backups(NAME);
      await expect(done(recover(world, { fromBackup: `${NAME}/${id}` }))).rejects.toThrow(
        `was created from backup ${NAME}/${recovery.backup.id}`,
      );
      await expect(done(recover(world, { spec: clusterSpec(), fromBackup: COPY }))).rejects.toThrow(
        'a backup is copied only into a new cluster',
      );
    }));
});

describe('a backup that cannot be used', () => {
  const newest = (world, ending) => originalsFiles(world).findLast(([file]) => file.endsWith(ending));
  const CASES = [
    ['an unknown name', 'has no backup of a cluster named other', () => ({ fromBackup: 'other' })],
    [
      'an unknown ID',
      'the store does not have it',
      () => ({ fromBackup: `${NAME}/20200101-000000-000-manual` }),
    ],
    ['a path', "must be a cluster's name", () => ({ fromBackup: `../${NAME}` })],
    ['an older minor', 'of 1.32 or 1.33', () => ({ spec: copySpec({ kubernetes: { version: OLDEST } }) })],
    ['two minors later', 'of 1.32 or 1.33', () => ({ spec: copySpec({ kubernetes: { version: NEWEST } }) })],
    [
      'a missing snapshot',
      'its snapshot is missing',
      (world) => void world.worker.backups.delete(newest(world, '.age')[0]),
    ],
    [
      'a damaged snapshot',
      'its snapshot is damaged',
      (world) => {
        const [file, bytes] = newest(world, '.age');
        world.worker.backups.set(file, bytes.subarray(0, -1));
      },
    ],
    [
      'a wrong key',
      'none of the keys',
      async (world) => {
        const file = path.join(world.folder, 'other.key');
        writeFileSync(file, await generateIdentity());
        await world.killWorker({ SLIPWAY_BACKUP_KEY_FILE: file });
      },
    ],
  ];

  it.each(CASES)('is refused before anything is made: %s', (_title, message, arrange) =>
    withOriginal(async (world) => {
      await expect(done(recover(world, await arrange(world)))).rejects.toThrow(message);
      expect(world.changes).toEqual([]);
      await expect(world.slipway.get(COPY)).rejects.toMatchObject({ code: 'ClusterNotFound' });
    }),
  );
});

describe('a copy that is interrupted', () => {
  /** Calls `strike` once, when the first change of that kind has taken effect. */
  function interruptedAt(kind, strike, then) {
    let act;
    const onChange = (change) => change.kind === kind && act?.();
    return withOriginal(async (world) => {
      let struck = false;
      const start = (input) => {
        const operation = recover(world, input);
        act = async () => {
          act = undefined;
          await strike(world, await operation).finally(() => (struck = true));
        };
        return eventually('it is interrupted', () => struck).then(() => operation);
      };
      await then(world, start);
    }, onChange);
  }
  async function crash(world) {
    world.worker.restart();
    throw new LostReply();
  }
  const cancel = (_world, operation) => operation.cancel();

  it.each(['open-backup', 'write-backup', 'POST persistentvolumeclaims', 'POST deployments', 'close-backup'])(
    'ends the same if the worker dies at %s',
    (kind) =>
      interruptedAt(kind, crash, async (world, start) => {
        expect(await done(start())).toMatchObject({
          recovery: { copied: 4, refused: 0 },
          left: [CLAIM_LEFT],
        });
        await expectRecovered(world);
      }),
  );

  it('is undone by a cancellation', () =>
    interruptedAt('write-backup', cancel, async (world, start) => {
      const before = world.azure.resources().map(({ id }) => id);
      await expect(done(start())).rejects.toMatchObject({ code: 'Cancelled' });
      expect(world.azure.resources().map(({ id }) => id)).toEqual(before);
    }));

  it('leaves no data on a cluster that is kept, and is finished from the same backup', () =>
    interruptedAt('write-backup', cancel, async (world, start) => {
      const [pinned] = await world.slipway.backups(NAME);
      await expect(done(start({ keepOnFailure: true }))).rejects.toMatchObject({ code: 'Cancelled' });
      expect(readers(world)).toEqual([]);

      await (await world.apiFor(NAME)).create(deployment('later', 1));
      await done(world.slipway.backup({ name: NAME }));
      await expect(done(recover(world, { fromBackup: undefined }))).rejects.toThrow(
        `Finish it with --from-backup ${NAME}/${pinned.id}`,
      );
      expect((await done(recover(world))).recovery.backup).toEqual(pinned);
      expect(await (await expectRecovered(world)).list('deployments')).toHaveLength(1);
    }));

  it("blocks if the backup's Secrets cannot be decrypted, in place of going on without them", () =>
    withOriginal(async (world) => {
      const [original] = Object.values(world.simulator.site.state.clusters);
      original.secretKeys['default/password'] = ['a key that is lost'];
      await done(world.slipway.backup({ name: NAME }));
      original.secretKeys['default/password'] = [];
      expect((await blocked(await recover(world))).waitingFor.reason).toMatch(
        /The secrets in backup .* cannot be read/,
      );
    }));
});

describe("a restore's dry run", () => {
  const preview = async (world, input = {}) =>
    (await done(world.slipway.restore({ name: NAME, dryRun: true, ...input }))).restore;

  it('verifies the backup of a healthy cluster, with no confirmation, lease or change', () =>
    withOriginal(async (world) => {
      const record = await world.record(NAME);
      const [newest, first] = await world.slipway.backups(NAME);
      expect(await preview(world)).toMatchObject({ backup: newest, etcd: 'serving', obstacles: [] });
      expect((await preview(world, { backup: first.id })).backup).toEqual(first);
      expect([await world.record(NAME), world.changes]).toEqual([record, []]);
      await expect(world.slipway.restore({ name: NAME })).rejects.toThrow("must equal the cluster's name");
    }));

  it('finds that etcd is lost, and the restore then uses the backup that it named', () =>
    withOriginal(async (world) => {
      const [master] = mastersIn(world.vms());
      await world.powerOff(master);
      const found = await preview(world);
      expect(found).toMatchObject({
        etcd: 'lost',
        obstacles: [],
        steps: expect.arrayContaining([expect.stringContaining(master)]),
      });
      expect(world.changes).toEqual([]);
      expect((await done(world.slipway.restore({ name: NAME, confirm: NAME }))).backup).toEqual(found.backup);
    }));

  it('does not take a stopped cluster for a lost one', () =>
    withOriginal(async (world) => {
      await done(world.slipway.stop({ name: NAME }));
      expect(await preview(world)).toMatchObject({
        etcd: 'unknown',
        obstacles: [expect.stringContaining('slipway start')],
      });
    }));

  it('fails for a damaged backup', () =>
    withOriginal(async (world) => {
      const [file] = originalsFiles(world).findLast(([name]) => name.endsWith('.age'));
      world.worker.backups.set(file, Buffer.from('damaged'));
      await expect(preview(world)).rejects.toThrow('its snapshot is damaged');
    }));
});
