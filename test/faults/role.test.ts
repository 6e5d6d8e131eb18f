import { exampleRole } from '../../src/simulator/arm/access';
import { useSimulation } from '../simulation/stage';
import { ALL_OPERATIONS, readyFor } from './operations';

const stage = useSimulation();

const isOnHosts = (operation) => operation.startsWith('own-');

it.each(ALL_OPERATIONS.filter(isOnHosts))('%s asks nothing of Azure', (operation) =>
  readyFor(stage, operation, { role: [] }, async (world, start) => {
    await (await start()).result();
    expect(world.azure.requests.filter(({ caller }) => caller === 'worker')).toEqual([]);
  }),
);

it.each(ALL_OPERATIONS.filter((operation) => !isOnHosts(operation)))(
  '%s needs no more than examples/role.json',
  (operation) =>
    readyFor(stage, operation, { role: exampleRole() }, async (world, start) => {
      const { left = [] } = await (await start()).result();
      expect(world.azure.requests.filter(({ status }) => status === 403)).toEqual([]);
      // That role cannot see all that might be in the group, so a delete keeps the group.
      expect(
        left.filter((entry) => !/^disks\/|^resource group prod, as the worker's role/.test(entry)),
      ).toEqual([]);
    }),
);
