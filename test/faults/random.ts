import { LostReply } from '../../src/simulator/changes';
import { servesEtcd } from '../../src/simulator/site/etcd';
import { find, remove, save } from '../../src/simulator/site/storage';
import { NAME } from '../scenarios/harness/clusters';
import { inventoryOf } from '../scenarios/harness/inventory';
import { expectNoSecretInHistory } from '../scenarios/shared/checks';
import { eventually } from '../support/eventually';
import { localVolume } from '../support/workloads';
import { TRUE_REASONS } from './disturbances';
import { FORGOTTEN, PLACES, readyFor, succeeds, undisturbedRun } from './operations';

const NO_WORKER = /No worker has finished this step/;

/** Plays a script, and resolves to how the operation ended. */
export async function play(stage, { operation, disturbances, whenBlocked = 'fix', timing }) {
  const undisturbed = await undisturbedRun(stage, operation);
  const run = {
    whenBlocked,
    pending: [...disturbances],
    injected: [],
    cancelled: false,
    handle: undefined,
    start: undefined,
    /** What the operator does to undo a disturbance that is no fault of the simulator's. */
    remedies: [],
    thaws: [],
    /** The record as it was when the operation began. */
    copy: undefined,
    isDisowned: false,
    lostWorker: false,
  };

  async function onChange(_change, world) {
    const reached = (100 * world.changes.length) / undisturbed.changes;
    const due = run.pending.filter(({ at }) => at < reached);
    run.pending = run.pending.filter((each) => !due.includes(each));
    for (const each of due) await disturb(world, run, each);
    if (!due.some(({ crash }) => crash)) return;
    world.worker.restart();
    throw new LostReply();
  }

  return readyFor(stage, operation, { onChange, timing }, async (world, start) => {
    run.start = start;
    run.copy = await world.record(NAME).catch(() => undefined);
    run.handle = start();
    const { phase, left, wasBlocked } = await attend(world, run);
    run.pending = [];
    expect([
      'succeeded',
      'blocked',
      ...(run.cancelled ? ['cancelled'] : []),
      ...(run.isDisowned ? ['failed'] : []),
    ]).toContain(phase);
    const lostVm = run.injected.some((fault) => fault === 'power-off' || fault === 'delete-vm');
    // Azure takes a while to stop a VM.
    if (lostVm) await world.passTime('2m');
    const hasQuorum = await fix(world, run);
    if (phase !== 'blocked') await world.conclude();
    const isHeld = async () => Boolean((await world.record(NAME).catch(() => ({}))).holder);
    const wasHeld = await isHeld();
    for (const thaw of run.thaws) await thaw();
    // A thawed worker may take the free lease for a terminated run. The next operation must take it over.
    const hasStaleHolder = !wasHeld && (await isHeld());
    if (!hasQuorum && !operation.endsWith('delete')) return `${phase}, with the quorum taken`;
    // The join token of a node that was listed as left may stay until it expires.
    if (left.length > 0) await world.passTime('30m');
    if (run.isDisowned) await regain(world, run);

    // A cancelled request must not live on, so an unrelated operation may remove no node on its behalf.
    const wasTerminated = disturbances.some(({ signal }) => signal === 'terminate');
    if (operation === 'scale-in' && phase === 'cancelled' && !wasTerminated && !run.isDisowned)
      await succeeds(await world.slipway.scale({ name: NAME, pool: 'master', count: 1 }));
    if ((await world.record(NAME).catch(() => ({}))).lifecycle === 'deleting')
      await succeeds(await world.slipway.delete({ name: NAME, confirm: NAME }));
    // A run that has succeeded must need no second one, unless a VM was taken from it that it was done with.
    if (
      !operation.endsWith('delete') &&
      (phase !== 'succeeded' || lostVm || run.isDisowned || hasStaleHolder)
    )
      await succeeds(await start());
    await world.deleteKeptDisks();
    // Evicted pods take a while to start elsewhere.
    await world.passTime('1m');
    const { inventoryInAnyPlace, inventoryIfAdopted } = undisturbed;
    expect(await inventoryOf(world, NAME, run.isDisowned ? FORGOTTEN : PLACES)).toEqual(
      run.isDisowned ? inventoryIfAdopted : inventoryInAnyPlace,
    );
    await expectNoSecretInHistory(world);
    return wasBlocked ? `${phase}, after a block` : phase;
  });
}

/** A record that is not the cluster's latest must change nothing, until an adopt. */
async function regain(world, { copy }) {
  const { generation = 0, spec } = await world.record(NAME);
  const { tags } = world.ofType('networkSecurityGroups')[0].body;
  if (tags['slipway-owner'].startsWith('elsewhere') || Number(tags['slipway-generation']) > generation) {
    world.disown(NAME);
    const refused = await world.slipway.scale({ name: NAME, count: 0 });
    await expect(refused.result()).rejects.toMatchObject({ code: 'NotOwner' });
  }
  await (
    await world.slipway.adopt({ spec: { ...copy.spec, kubernetes: spec.kubernetes }, takeOver: true })
  ).result();
  // An adopt cannot tell a dead VM from a stopped one, so only a confirmed apply replaces it.
  if ((await world.record(NAME)).partlyOff)
    await succeeds(await world.slipway.apply({ spec: await world.slipway.get(NAME), confirm: NAME }));
}

async function disown(world, run, writer) {
  run.isDisowned = true;
  world.supersede(NAME);
  if (writer === 'older record') await world.putBackRecord(run.copy);
  else
    await world
      .takeOverElsewhere(NAME)
      .catch(({ message }) => expect(message).toMatch('AnotherOperationInProgress'));
}

/** A volume can come only to a node that takes pods. */
function addVolume(world, run, node) {
  const [cluster] = Object.values(world.simulator.state.site.clusters);
  const found = cluster && find(cluster, 'nodes', node);
  if (!found || found.spec.unschedulable) return;
  const volume = save(cluster, 'persistentvolumes', localVolume(node, node));
  run.injected.push('local-volume');
  run.remedies.push(() => remove(cluster, 'persistentvolumes', volume));
}

/** Gives a function that puts the tags of a VM and its NIC back as they are now. */
function tagsOf(world, vm) {
  const tagged = world.azure.resources().filter(({ name }) => name === vm || name === `${vm}-nic`);
  return async () => {
    for (const { id, body } of tagged) {
      const patch = { operation: 'Merge', properties: { tags: body.tags ?? {} } };
      await eventually('the tags are back', async () =>
        [200, 404].includes(
          (await world.azure.act('PATCH', `${id}/providers/Microsoft.Resources/tags/default`, patch)).status,
        ),
      );
    }
  };
}

async function send(world, run, signal) {
  if (signal === 'cancel') run.cancelled = true;
  // A create that is being undone cannot be started again. Two terminations that fall together take turns.
  if (signal === 'terminate' && !run.cancelled) run.handle = run.handle.then(world.terminate).then(run.start);
  const handle = await run.handle;
  if (signal !== 'terminate') await (signal === 'force all' ? handle.force({ all: true }) : handle[signal]());
}

async function disturb(world, run, { fault, aim, times, step, minutes, signal, crash, freeze, writer }) {
  run.lostWorker ||= crash || freeze;
  if (freeze) return void run.thaws.push(world.worker.freeze());
  if (writer) return disown(world, run, writer);
  if (fault) await inject(world, run, { fault, aim, times, step });
  // Nobody can even see a block while Temporal is down, so that fault ends by itself.
  if (minutes) void world.passTime(`${minutes}m`).then(() => world.lift(fault));
  if (signal) await send(world, run, signal);
}

async function inject(world, run, { fault, aim, times, step }) {
  const own = Object.values(world.simulator.state.site.hosts).filter((host) => host.own);
  const vms = own.length > 0 ? own.map(({ computerName }) => computerName) : world.vms();
  const target = typeof aim === 'number' ? vms[aim % vms.length] : aim;
  if (typeof aim === 'number' && !target) return;
  if (fault === 'local-volume') return addVolume(world, run, target);
  // Slipway makes no other in its place.
  if (fault === 'power-off' && own.length > 0)
    run.remedies.push(() => world.inject({ name: 'power-on', target }));
  if (fault === 'strip-tags') {
    // Its VM may lose them although Azure is too busy with its NIC.
    run.injected.push(fault);
    run.remedies.push(tagsOf(world, target));
  }
  await world.inject({ name: fault, target, times, step }).then(
    () => run.injected.push(fault),
    // Azure does not stop or delete a VM that it is busy with.
    ({ message }) => expect(message).toMatch('Azure refused'),
  );
}

/** Plays the operator: resumes a pause that has taken hold, and fixes or cancels what is blocked. */
async function attend(world, run) {
  let wasBlocked = false;
  let progress;
  const isOver = async () => {
    const handle = await run.handle;
    progress = await handle.progress();
    if (handle !== (await run.handle)) return false;
    const { phase, nodes, waitingFor } = progress;
    if (phase === 'paused' && nodes.every(({ waitingFor }) => waitingFor)) await handle.resume();
    if (phase !== 'blocked') return phase !== 'running' && phase !== 'paused';

    wasBlocked = true;
    const reasons = [
      ...run.injected.map((fault) => TRUE_REASONS[fault]),
      ...(run.lostWorker ? [NO_WORKER] : []),
    ];
    if (!reasons.some((reason) => reason.test(waitingFor.reason))) return 'untrue';
    const [, holder] = /--node (\S+) --lose-data/.exec(waitingFor.remedy) ?? [];
    if (holder && run.whenBlocked === 'fix') await handle.force({ node: holder, loseData: true });
    // While a lone master is updated, no agent can be made in place of a lost one, so its pods have nowhere to go.
    else if (run.whenBlocked === 'fix' && /last ready replica.*unschedulable/.test(waitingFor.reason))
      await handle.force();
    // Azure does not start a VM that it is still stopping.
    else if (run.whenBlocked === 'fix')
      return !(await fix(world, run)) && !(await world.passTime('2m').then(() => fix(world, run)));
    if (run.whenBlocked === 'fix') return false;
    if (!run.cancelled) await send(world, run, 'cancel');
    return false;
  };
  const ending = await eventually('it ends', isOver).catch(() => 'stuck');
  if (ending !== true) throw new Error(`Its progress is ${ending}: ${JSON.stringify(progress)}`);
  if (progress.phase === 'failed') {
    const error = await (await run.handle).result().catch((failure) => failure);
    if (!run.isDisowned || !['NotOwner', 'LeaseLost', 'ClusterNotFound'].includes(error.code)) throw error;
  }
  return { ...progress, wasBlocked };
}

/** Lifts the faults, and starts stopped masters if etcd needs them. Tells whether etcd, if there is one, has its quorum. */
async function fix(world, run) {
  const { site } = world.simulator;
  const { reachedVersion, lifecycle } = await world.record(NAME);
  for (const remedy of run.remedies.splice(0)) await remedy();
  const hosts = () => Object.values(site.state.hosts);
  const hasQuorum = () => hosts().some((host) => servesEtcd(site, host));
  world.lift();
  const hasCluster = reachedVersion !== undefined && !['deleting', 'deleted'].includes(lifecycle);
  for (const { id, running, setup } of hasCluster ? hosts() : [])
    if (!running && setup?.member && !hasQuorum()) await world.asOthers('POST', `${id}/start`);
  await clearAlarm(world, run, hasCluster);
  return !hasCluster || hasQuorum();
}

/** Slipway can do that only for a cluster that it owns and reaches. Otherwise the operator does it by hand. */
async function clearAlarm(world, run, hasCluster) {
  const { site } = world.simulator;
  const full = () => Object.values(site.state.clusters).filter(({ space }) => space?.hasAlarm);
  if (full().length === 0) return;
  const failure = await (await world.slipway.defragmentEtcd({ name: NAME })).result().then(
    () => undefined,
    (error) => error,
  );
  const isOnlyFault =
    run.injected.every((fault) => fault === 'etcd-full') && !run.lostWorker && !run.cancelled;
  if (failure && hasCluster && isOnlyFault && !run.isDisowned) throw failure;
  for (const cluster of failure ? full() : []) delete cluster.space;
  site.settle();
}
