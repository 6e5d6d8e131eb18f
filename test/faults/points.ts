import { LostReply } from '../../src/simulator/changes';
import { NAME } from '../scenarios/harness/clusters';
import { inventoryOf } from '../scenarios/harness/inventory';
import { eventually } from '../support/eventually';
import { LIMIT_MS, namesOf, readyFor, succeeds, undisturbedRun, vmsMade } from './operations';

/**
 * The change at `point` takes effect, and the worker dies before the reply. To `abandon` is to terminate the
 * workflow there too, and to start the operation afresh. `terminate` does only that: the activity runs on.
 */
export async function interruptAt(stage, operation, point, how) {
  const undisturbed = await undisturbedRun(stage, operation);
  let running;
  let reached = false;
  let struck = false;

  async function strike(_change, world) {
    if (reached || !namesOf(stage, operation, world).includes(point)) return;
    reached = true;
    if (how !== 'crash') await world.terminate(await running);
    struck = true;
    if (how === 'terminate') return;
    stage.worker.restart();
    throw new LostReply();
  }

  await readyFor(stage, operation, strike, async (world, start) => {
    running = start();
    await eventually('the point is reached', () => struck, LIMIT_MS);
    await succeeds(await (how === 'crash' ? running : start()));

    expect(await inventoryOf(world, NAME)).toEqual(undisturbed.inventory);
    const made = vmsMade(world);
    expect(made).toEqual([...new Set(made)]);
    expect(made).toHaveLength(undisturbed.vmsMade);
    const hosts = Object.values(world.simulator.state.site.hosts);
    expect(hosts.filter(({ joins }) => joins > 1)).toEqual([]);
  });
}
