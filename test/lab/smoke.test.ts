import { smokeScenario } from '../scenarios/shared/smoke';
import { machineLeftovers } from './harness';
import { LAB } from './world';

smokeScenario(LAB);

it('leaves no process, mount or namespace on the machine', async () => {
  expect(await machineLeftovers()).toEqual([]);
});
