import fc from 'fast-check';
import { LostReply } from '../../src/simulator/changes';
import { servesEtcd } from '../../src/simulator/hosts/etcd';
import { NAME } from '../scenarios/harness/clusters';
import { inventoryOf } from '../scenarios/harness/inventory';
import { eventually } from '../support/eventually';
import { scripts, TRUE_REASONS } from './disturbances';
import { LIMIT_MS, readyFor, succeeds, undisturbedRun, PLACES } from './operations';

/** Plays the script that a seed gives, and resolves to how the operation ended. A failure prints both. */
export async function randomRun(stage, seed) {
  let ending;
  const property = fc.asyncProperty(scripts, async (script) => void (ending = await play(stage, script)));
  await fc.assert(property, { seed, numRuns: 1, endOnFailure: true, includeErrorInReport: true });
  return ending;
}

async function play(stage, { operation, disturbances, whenBlocked }) {
  const undisturbed = await undisturbedRun(stage, operation);
  const run = {
    whenBlocked,
    pending: [...disturbances],
    injected: [],
    cancelled: false,
    handle: undefined,
    start: undefined,
  };

  async function onChange(_change, world) {
    const reached = (100 * world.changes.length) / undisturbed.changes;
    const due = run.pending.filter(({ at }) => at < reached);
    run.pending = run.pending.filter((each) => !due.includes(each));
    for (const each of due) await disturb(world, run, each);
    if (!due.some(({ crash }) => crash)) return;
    stage.worker.restart();
    throw new LostReply();
  }

  return readyFor(stage, operation, onChange, async (world, start) => {
    run.start = start;
    run.handle = start();
    const { phase, wasBlocked } = await attend(world, run);
    run.pending = [];
    expect(['succeeded', 'blocked', ...(run.cancelled ? ['cancelled'] : [])]).toContain(phase);
    if (!(await mend(world)) && operation !== 'delete') return `${phase}, with the quorum taken`;

    if ((await world.record(NAME)).lifecycle === 'deleting')
      await succeeds(await world.slipway.delete({ name: NAME, confirm: NAME }));
    // A run that has succeeded must need no second one, unless a VM was taken from it that it was done with.
    const lostVm = run.injected.some((fault) => fault === 'power-off' || fault === 'delete-vm');
    if (operation !== 'delete' && (phase !== 'succeeded' || lostVm)) await succeeds(await start());
    expect(await inventoryOf(world, NAME, PLACES)).toEqual(undisturbed.inventoryInAnyPlace);
    return wasBlocked ? `${phase}, after a block` : phase;
  });
}

async function send(world, run, signal) {
  if (signal === 'cancel') run.cancelled = true;
  // A create that is being undone cannot be started again. Two terminations that fall together take turns.
  if (signal === 'terminate' && !run.cancelled) run.handle = run.handle.then(world.terminate).then(run.start);
  const handle = await run.handle;
  if (signal !== 'terminate') await (signal === 'force all' ? handle.force({ all: true }) : handle[signal]());
}

async function disturb(world, run, { fault, aim, times, step, signal }) {
  if (signal) return send(world, run, signal);
  const vms = world.vms();
  const target = typeof aim === 'number' ? vms[aim % vms.length] : aim;
  if (!fault || (typeof aim === 'number' && !target)) return;
  await world.inject({ name: fault, target, times, step }).then(
    () => run.injected.push(fault),
    // Azure does not stop or delete a VM that it is busy with.
    ({ message }) => expect(message).toMatch('Azure refused'),
  );
}

/** Plays the operator: resumes a pause that has taken hold, and mends or cancels what is blocked. */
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
    if (!run.injected.some((fault) => TRUE_REASONS[fault].test(waitingFor.reason))) return 'untrue';
    if (run.whenBlocked === 'mend') return !(await mend(world));
    if (!run.cancelled) await send(world, run, 'cancel');
    return false;
  };
  const ending = await eventually('it ends', isOver, LIMIT_MS).catch(() => 'stuck');
  if (ending !== true) throw new Error(`Its progress is ${ending}: ${JSON.stringify(progress)}`);
  if (progress.phase === 'failed') await (await run.handle).result();
  return { phase: progress.phase, wasBlocked };
}

/** Lifts the faults, and starts stopped masters if etcd needs them. Tells whether etcd, if there is one, has its quorum. */
async function mend(world) {
  const { site } = world.simulator;
  const { reachedVersion, lifecycle } = await world.record(NAME);
  const hosts = () => Object.values(site.state.hosts);
  const hasQuorum = () => hosts().some((host) => servesEtcd(site, host));
  world.lift();
  if (reachedVersion === undefined || ['deleting', 'deleted'].includes(lifecycle)) return true;
  for (const { id, running, setup } of hosts())
    if (!running && setup?.member && !hasQuorum()) await world.asOthers('POST', `${id}/start`);
  return hasQuorum();
}
