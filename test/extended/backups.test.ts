import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { writeBackupKey } from '../../src/cli/backup-key';
import { clusterSpec, inCluster, NAME } from '../scenarios/harness/clusters';
import { useStage } from '../scenarios/harness/stage';
import { disksOf, expectWholeCluster, mastersIn } from '../scenarios/shared/checks';
import { NEW, OLD } from '../scenarios/shared/world';
import { blocked, eventually, progressWhere } from '../support/eventually';
import { localVolume, MARKER } from '../support/workloads';

const stage = useStage();
const name = NAME;
const backUp = async (world) => (await (await world.slipway.backup({ name })).result()).backup;
const restore = (world, more = {}) => world.slipway.restore({ name, confirm: name, ...more });
const checkOf = ({ checks }, wanted) => checks.find((check) => check.name === wanted);

/** Each test has a store of its own, as all have the same cluster. Its record must then know of no other backup. */
const withStore = (shape, use) =>
  inCluster(stage, shape, async (world, api) => {
    const store = path.join(world.folder, crypto.randomUUID());
    mkdirSync(store);
    await world.putBackRecord({ ...(await world.record(name)), lastBackup: undefined });
    await world.killWorker({ SLIPWAY_BACKUP_STORE: store });
    return use(world, api, store);
  });

it('backups run on a Schedule, and only the newest of each kind are kept', () =>
  withStore({}, async (world) => {
    const manual = await backUp(world);
    const apply = async (backups) =>
      (await world.slipway.apply({ spec: { ...clusterSpec(), backups }, confirm: name })).result();
    await apply({ every: '10m', keep: 1 });
    const scheduled = async () =>
      (await world.slipway.backups(name)).filter(({ kind }) => kind === 'scheduled');
    const first = await eventually('one is taken', async () => (await scheduled())[0]);
    await eventually(
      'the next has taken its place',
      async () => !(await scheduled()).some(({ id }) => id === first.id),
    );

    expect(await world.slipway.backups(name)).toContainEqual(manual);
    await apply({ every: 'never' });
    expect(await world.schedulesOf(name)).toEqual([]);
  }));

it('a backup needs no lease, and each hop takes its own', () =>
  withStore({}, async (world) => {
    await world.inject({ name: 'install-fails' });
    const upgrade = await world.slipway.upgrade({ name, version: '1.34', etcd: '3.5.26' });
    await blocked(upgrade);
    await backUp(world);
    world.lift();
    await upgrade.result();

    const backups = (await world.slipway.backups(name)).reverse();
    expect(backups.map(({ kind, kubernetesVersion }) => `${kind} ${kubernetesVersion.slice(0, 4)}`)).toEqual([
      'upgrade 1.32',
      'manual 1.32',
      'upgrade 1.33',
    ]);
    await world.deleteVm(mastersIn(world.vms())[0]);
    await expect((await restore(world, { backup: backups[0].id })).result()).rejects.toThrow(
      'only their own minor',
    );
  }));

it('with no store, a backup and the plan of an upgrade say what to set', () =>
  inCluster(stage, {}, async (world) => {
    await world.killWorker({ SLIPWAY_BACKUP_STORE: '' });
    const { code, stderr } = await world.cli('backup', name);
    expect([code, stderr]).toEqual([2, expect.stringContaining('SLIPWAY_BACKUP_STORE')]);
    const result = await (await world.slipway.upgrade({ name, version: NEW, dryRun: true })).result();
    expect(checkOf(result, 'backup')).toMatchObject({
      status: 'failed',
      remedy: expect.stringContaining('SLIPWAY_BACKUP_STORE'),
    });
  }));

it('a store that is gone blocks an upgrade before its first change, and so does a backup that fails', () =>
  withStore({}, async (world, _api, store) => {
    renameSync(store, `${store}-away`);
    const upgrade = await world.slipway.upgrade({ name, version: NEW });
    expect((await blocked(upgrade)).waitingFor.reason).toContain('Check backup failed');
    await upgrade.pause();
    renameSync(`${store}-away`, store);
    await world.inject({ name: 'reply-lost' });
    await upgrade.resume();
    await progressWhere(upgrade, 'the backup fails', ({ waitingFor }) =>
      waitingFor?.reason.includes('The backup has failed'),
    );
    expect(world.writes()).toEqual([]);

    await upgrade.force();
    world.lift();
    await upgrade.result();
  }));

it('a wrong key is refused before anything changes, and an older key in the file opens the backup', () =>
  withStore({}, async (world, api) => {
    await backUp(world);
    await world.deleteVm(mastersIn(world.vms())[0]);
    const [old, file] = [world.settings.SLIPWAY_BACKUP_KEY_FILE, path.join(world.folder, 'other.key')];
    await writeBackupKey(file);
    await world.killWorker({ SLIPWAY_BACKUP_KEY_FILE: file });
    const { code, stderr } = await world.cli('restore', name, '--yes');
    expect([code, stderr]).toEqual([2, expect.stringContaining('none of the keys')]);
    expect(world.writes()).toEqual([]);

    writeFileSync(file, `${readFileSync(file)}# earlier\r\n${readFileSync(old)}`);
    await world.killWorker();
    await (await restore(world)).result();
    expect(await world.deleteKeptDisks()).toEqual(['prod-master-1-2-etcd']);
    await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 1 });
  }));

it('a named backup is restored after quorum is lost, and the old masters stay until the first new one is valid', () =>
  withStore({ masters: 3 }, async (world, api) => {
    const named = await backUp(world);
    await api.create({ ...MARKER, metadata: { name: 'later' } });
    await backUp(world);
    const old = mastersIn(world.vms());
    for (const master of old.slice(1)) await world.inject({ name: 'etcd-down', target: master });
    await world.inject({ name: 'pods-crash', target: 'master' });
    const restoring = await restore(world, { backup: named.id });
    await blocked(restoring);

    expect(world.vms()).toEqual(expect.arrayContaining(old));
    expect(old.map((master) => world.host(master).running)).toEqual([false, false, false]);
    expect((await world.slipway.status(name)).state).toBe('Restoring');
    world.lift();
    await restoring.result();
    // Nothing says how far the etcd of these had come.
    expect(await world.deleteKeptDisks()).toEqual(old.slice(1).flatMap(disksOf));
    await expectWholeCluster(world, api, { version: OLD, masters: 3, agents: 1 });
    expect((await api.list('configmaps')).map(({ metadata }) => metadata.name)).toEqual(['marker']);
  }));

it('a restore that is cancelled before its master has served leaves the old ones to be started', () =>
  withStore({}, async (world, api) => {
    await backUp(world);
    await api.create({ ...MARKER, metadata: { name: 'later' } });
    const before = world.vms();
    await world.powerOff(mastersIn(before)[0]);
    await world.inject({ name: 'join-fails', step: 'voter' });
    const restoring = await restore(world);
    await blocked(restoring);
    await expect((await world.slipway.backup({ name })).result()).rejects.toThrow('is unfinished');
    await restoring.cancel();
    await expect(restoring.result()).rejects.toThrow('with its masters off');

    expect(world.vms()).toEqual(before);
    await (await world.slipway.start({ name })).result();
    expect(await api.get('configmaps', 'later')).toBeDefined();
  }));

it('a second restore that is undone does not let two control planes be started', () =>
  withStore({}, async (world, api) => {
    await backUp(world);
    await world.powerOff(mastersIn(world.vms())[0]);
    await world.inject({ name: 'pods-crash', target: 'master' });
    const first = await restore(world);
    await blocked(first);
    await first.cancel();
    await expect(first.result()).rejects.toThrow('Run restore again');
    await world.powerOff(mastersIn(world.vms())[1]);
    await world.inject({ name: 'install-fails' });
    const second = await restore(world);
    await blocked(second);
    await second.cancel();
    await expect(second.result()).rejects.toThrow('Run restore again');

    await expect((await world.slipway.start({ name })).result()).rejects.toThrow('is unfinished');
    world.lift();
    await (await restore(world)).result();
    expect(await world.deleteKeptDisks()).toEqual(['prod-master-1-2', 'prod-master-2-1'].flatMap(disksOf));
    await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 1 });
  }));

it('a restore keeps the disk of a dead agent, whose volume the backup does not know', () =>
  withStore({}, async (world, api) => {
    await backUp(world);
    const [, master, agent] = world.vms();
    await api.create(localVolume('ledger', agent));
    await Promise.all([world.deleteVm(master), world.powerOff(agent)]);

    const { left } = await (await restore(world)).result();
    expect(left).toEqual([
      expect.stringContaining('data of etcd that no backup has'),
      expect.stringContaining('local data that the backup does not know of'),
    ]);
    expect(await world.deleteKeptDisks()).toEqual([`${master}-etcd`, `${agent}-os`]);
  }));

it('a cluster whose master will not start is restored, and then started', () =>
  withStore({}, async (world, api) => {
    await backUp(world);
    await (await world.slipway.stop({ name })).result();
    await world.inject({ name: 'allocation-fails', target: mastersIn(world.vms())[0] });
    const start = await world.slipway.start({ name });
    await blocked(start);
    await start.cancel();
    await start.result().catch(() => undefined);

    expect((await (await restore(world)).result()).left).toEqual([
      expect.stringContaining('disks/prod-master-1-2-os'),
      expect.stringContaining('disks/prod-master-1-2-etcd'),
      expect.stringContaining('Run slipway start'),
    ]);
    await world.deleteKeptDisks();
    await (await world.slipway.start({ name })).result();
    await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 1 });
  }));

it('once its masters are whole, a restore that cannot finish lets other operations in', () =>
  withStore({}, async (world, api) => {
    await backUp(world);
    await Promise.all(world.vms().slice(1).map(world.deleteVm));
    await world.inject({ name: 'install-fails', target: 'web' });
    const restoring = await restore(world);
    await blocked(restoring);
    await restoring.cancel();
    await restoring.result().catch(() => undefined);

    await backUp(world);
    world.lift();
    await (await world.slipway.apply({ spec: clusterSpec() })).result();
    expect(await world.deleteKeptDisks()).toEqual(['prod-master-1-2-etcd']);
    await expectWholeCluster(world, api, { version: OLD, masters: 1, agents: 1 });
    expect((await world.record(name)).restore).toBeUndefined();
  }));

it('masters that only do not answer are not taken for lost, and a stopped cluster is not restored', () =>
  withStore({}, async (world) => {
    await backUp(world);
    await world.inject({ name: 'host-key-changes', target: 'master' });
    await world.inject({ name: 'cut-connections' });
    const restoring = await restore(world);
    expect((await blocked(restoring)).waitingFor).toMatchObject({
      reason: expect.stringContaining('may still have its quorum'),
      forcible: false,
    });
    world.lift();
    await expect(restoring.result()).rejects.toThrow('its etcd has a quorum');
    expect(world.writes()).toEqual([]);

    await (await world.slipway.stop({ name })).result();
    await expect((await restore(world)).result()).rejects.toThrow('is stopped');
  }));

it('a cluster that has lost its masters and its record is adopted and restored', () =>
  withStore({ masters: 3 }, async (world, api) => {
    await backUp(world);
    const lost = mastersIn(world.vms());
    await Promise.all(lost.map(world.deleteVm));
    await world.loseTemporal(name);
    await (await world.slipway.adopt({ spec: clusterSpec({ masters: 3 }) })).result();
    await (await restore(world)).result();
    expect(await world.deleteKeptDisks()).toEqual(lost.map((master) => `${master}-etcd`).sort());
    await expectWholeCluster(world, api, { version: OLD, masters: 3, agents: 1 });
  }));

it('a restore needs confirmation, and a backup', () =>
  withStore({}, async (world) => {
    await expect(world.slipway.restore({ name })).rejects.toThrow("confirm: must equal the cluster's name");
    expect(await world.cli('restore', name)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--yes'),
    });
    await world.deleteVm(mastersIn(world.vms())[0]);
    await expect((await restore(world)).result()).rejects.toThrow('has no backup of cluster prod');
  }));
