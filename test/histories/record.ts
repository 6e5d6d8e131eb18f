import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { gzipSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { version } from '../../package.json';
import { templateId } from '../../src/activities/runtime/template-id';
import { clusterSpec, NAME as name, ownSpec } from '../scenarios/harness/clusters';
import { useStage } from '../scenarios/harness/stage';
import { mastersIn } from '../scenarios/shared/checks';
import { NEW } from '../scenarios/shared/world';
import { blocked, eventually, progressWhere } from '../support/eventually';
import { deployment, IMAGE, MARKER, requesting } from '../support/workloads';

// Not a test: `npm run record-histories` adds what this code writes to the sets that `npm test` must read.

const stage = useStage(['limit.historyCount.suggestContinueAsNew=150']);
const folder = path.join(__dirname, version);

/** A worker's identity and its own task queue name the machine, and a stack trace its paths. */
function withoutMachine(key, value) {
  if (key === 'identity' || key === 'stackTrace') return undefined;
  return value?.kind === 'TASK_QUEUE_KIND_STICKY' ? { ...value, name: 'sticky' } : value;
}

it('records a set', async () => {
  mkdirSync(folder);
  const world = await stage.startWorld();
  const { slipway, temporal } = world;
  const done = async (operation) => (await operation).result();
  const histories = new Map();

  /** Keeps one history for each way in which a type of workflow has gone. */
  async function keep(listed) {
    for await (const { workflowId, runId, type } of listed) {
      const workflow = temporal.client.workflow.getHandle(workflowId, runId);
      const [history, { status }] = [await workflow.fetchHistory(), await workflow.describe()];
      const steps = history.events.map(
        (event) => event.activityTaskScheduledEventAttributes?.activityType.name,
      );
      const json = JSON.parse(historyToJSON(history), withoutMachine);
      histories.set(`${type} ${status.name} ${[...new Set(steps)]}`, {
        workflowId,
        type,
        status: status.name,
        json,
      });
    }
  }
  const keepRunning = () => keep(temporal.client.workflow.list({ query: "ExecutionStatus = 'Running'" }));
  async function keptWhileBlocked(fault, start) {
    await world.inject(fault);
    const operation = await start();
    await blocked(operation);
    await keepRunning();
    return operation;
  }

  const spec = {
    ...clusterSpec({ masters: 3 }),
    maintenanceWindows: [{ start: '04:00', duration: '1h', timeZone: 'Europe/Berlin' }],
  };
  world.setClock('2027-03-27T03:00:00Z');
  const create = await keptWhileBlocked({ name: 'install-fails' }, () => slipway.create({ spec }));
  world.lift();
  await create.result();
  const api = await world.apiFor(name);
  await api.create(MARKER, deployment('web', 1));
  await temporal.client.workflow.execute('workerCheckup', {
    workflowId: 'doctor',
    taskQueue: 'slipway',
    args: [{}],
  });
  const workload = {
    apiVersion: 'slipway/v1',
    name: 'shop',
    containers: [{ name: 'web', image: IMAGE }],
    coordinates: [{ group: 'main', zone: 'eastus-1' }],
  };
  await done(slipway.deploy({ name, workload }));
  await done(slipway.undeploy({ name, workload: 'shop' }));
  await done(slipway.scale({ name, count: 2 }));

  const reimage = { name, pools: ['web'], image: '24.04.202605120' };
  const cancelled = await keptWhileBlocked({ name: 'eviction-refused' }, () => slipway.upgrade(reimage));
  await cancelled.cancel();
  await cancelled.result().catch(() => undefined);
  world.lift();
  await done(slipway.rollback({ name }));
  await done(slipway.upgrade({ name, version: '1.32.11', rollout: { strategy: 'inPlace' } }));
  await done(slipway.patch({ name }));
  await done(slipway.upgrade({ name, version: NEW, dryRun: true }));

  world.setClock('2027-03-27T12:00:00Z');
  const fleet = await slipway.upgradeFleet({ version: NEW, stages: [{ clusters: [name], approval: true }] });
  await fleet.approve({ stage: 'stage-1' });
  await progressWhere(fleet, 'it waits for its window', ({ waitingFor }) =>
    waitingFor?.reason.includes('window'),
  );
  await fleet.pause();
  await keepRunning();
  await fleet.resume();
  await (await slipway.currentOperation(name)).force();
  await fleet.result();

  await slipway.kubeconfig(name, { user: 'alice', role: 'view' });
  await slipway.access(name);
  await slipway.sizes({ location: 'eastus' });
  await slipway.verify({ name });
  await slipway.revokeAccess(name, 'alice');
  await done(slipway.renewCertificates({ name }));
  await done(slipway.rotateEncryptionKey({ name }));
  await done(slipway.defragmentEtcd({ name }));
  await done(slipway.stop({ name }));
  await done(slipway.start({ name }));
  await temporal.client.schedule.getHandle(`backup/${name}`).trigger();
  await eventually(
    'the Schedule has taken one',
    async () => (await slipway.backups(name))[0].kind === 'scheduled',
  );
  const { backup } = await done(slipway.backup({ name }));
  await Promise.all(mastersIn(world.vms()).map(world.deleteVm));
  const restore = await keptWhileBlocked({ name: 'install-fails' }, () =>
    slipway.restore({ name, confirm: name }),
  );
  world.lift();
  await restore.result();

  const repairing = { ...(await slipway.get(name)), autoRepair: { after: '1m' } };
  await done(slipway.apply({ spec: repairing }));
  await world.expectRepair(name);
  const repair = await keptWhileBlocked({ name: 'install-fails' }, async () => {
    await world.powerOff(world.vms().find((vm) => vm.includes('-web-')));
    return eventually('a repair runs', () => slipway.currentOperation(name));
  });
  world.lift();
  await repair.result();
  await temporal.client.schedule.getHandle(`repair/${name}`).pause();

  const pools = [{ ...repairing.pools[0], autoscaling: { min: 2, max: 3 } }];
  const autoUpgrade = { kubernetes: 'patch', minimumAge: '0s' };
  await world.killWorker({ SLIPWAY_SECRET_HOOK: 'http://127.0.0.1:9/' });
  const notifications = [{ url: 'HOOK', format: 'slack', events: ['finished'] }];
  await done(
    slipway.apply({ spec: { ...repairing, pools, autoUpgrade, notifications, maintenanceWindows: [] } }),
  );
  await world.leaveAlone(name, { isUpgraded: true });
  const automatic = await keptWhileBlocked({ name: 'old-apis-used' }, async () => {
    await world.inject({ name: 'images-missing' });
    await temporal.client.schedule.getHandle(`upkeep/${name}`).trigger();
    return eventually('an upgrade runs', () => slipway.currentOperation(name));
  });
  await api.create(requesting('job', 3, '3'));
  await api.rolledOut('job');
  await eventually('the pool has grown', async () => (await world.record(name)).guests.length === 0);
  await api.delete('deployments', 'job');
  await done(slipway.scale({ name, count: 2 }));
  await keepRunning();
  await automatic.cancel();
  await temporal.client.workflow.getHandle(`auto-upgrade/${name}`).result();
  world.lift();
  await done(slipway.apply({ spec: repairing }));

  await slipway.status(name);
  const record = await world.record(name);
  const templateIds = Object.entries(record.pools).map(([pool, { template }]) => [
    pool,
    templateId(template),
  ]);
  const write = (file, content) => writeFileSync(path.join(folder, file), JSON.stringify(content, null, 2));
  write('record.json', record);
  write('template-ids.json', Object.fromEntries(templateIds));
  const snapshot = await world.snapshotFileOf(name, backup);
  for (const file of [snapshot, snapshot.replace('.db.gz.age', '.json')])
    cpSync(file, path.join(folder, 'backups', path.relative(world.settings.SLIPWAY_BACKUP_STORE, file)));
  cpSync(world.settings.SLIPWAY_BACKUP_KEY_FILE, path.join(folder, 'test-only.key'));

  await keepRunning();
  await world.loseTemporal(name);
  await done(slipway.adopt({ spec: repairing, takeOver: true }));
  await done(slipway.delete({ name, confirm: name }));
  await done(
    slipway.create({
      spec: { ...clusterSpec(), name: 'copy', kubernetes: repairing.kubernetes },
      fromBackup: name,
    }),
  );
  await done(slipway.delete({ name: 'copy', confirm: 'copy' }));

  const own = { ...ownSpec(world), name: 'own' };
  await done(slipway.create({ spec: own }));
  await world.inject({ name: 'power-off', target: 'prod-master-a' });
  await world.confirmDead('own', 'prod-master-a');
  await done(
    slipway.restore({
      name: 'own',
      confirm: 'own',
      spec: { ...ownSpec(world, { masters: 'b' }), name: 'own' },
    }),
  );
  await done(slipway.release({ name: 'own', confirm: 'own' }));
  await done(slipway.adopt({ spec: { ...ownSpec(world, { masters: 'b' }), name: 'own' } }));
  await done(slipway.delete({ name: 'own', confirm: 'own', deleteTakenOver: true }));

  const closed = "ExecutionStatus != 'Running'";
  await eventually('the list has caught up', async () => {
    const { count } = await temporal.client.workflow.count(`${closed} AND WorkflowType = 'deleteCluster'`);
    return count > 2;
  });
  await keep(temporal.client.workflow.list({ query: closed }));
  writeFileSync(
    path.join(folder, 'histories.json.gz'),
    gzipSync(JSON.stringify([...histories.values()]), { level: 9 }),
  );
});
