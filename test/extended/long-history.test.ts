import { useStage } from '../scenarios/harness/stage';
import { eventually } from '../support/eventually';

const stage = useStage(['limit.historyCount.suggestContinueAsNew=40']);

it('an operation keeps its lease, its blocked node and its pause when it continues as new, and the record its content', async () => {
  const world = await stage.startWorld();
  const create = await world.blockedCreate('long');
  const runs = new Set();
  await eventually(
    'it has continued twice more',
    async () => runs.add((await world.record('long')).holder.runId).size > 2,
  );
  await create.pause();

  expect(await create.progress()).toMatchObject({
    phase: 'paused',
    nodes: [{ name: 'long-gateway-1-1', blocked: true }],
  });
  expect(await world.record('long')).toMatchObject({ epoch: 1, operations: [] });
  expect(
    world.writes().filter(({ method, path }) => method === 'PUT' && path.includes('/virtualMachines/')),
  ).toHaveLength(3);

  await (await world.slipway.currentOperation('long')).cancel();
  await expect(create.result()).rejects.toMatchObject({ code: 'Cancelled' });
  expect(world.azure.resources()).toEqual([]);
});
