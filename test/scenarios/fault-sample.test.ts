import fc from 'fast-check';
import { undisturbedRun } from '../faults/operations';
import { interruptAt } from '../faults/points';
import { randomRun } from '../faults/random';
import { resetAfter } from '../faults/resets';
import { useStage } from './harness/stage';

// A seeded sample of what `npm run test:faults` runs in full.

const stage = useStage();
const bothWays = (operation, times) =>
  Array(times)
    .fill([
      [operation, 'crash'],
      [operation, 'abandon'],
    ])
    .flat();

const draws = [
  ...bothWays('create', 1),
  ...bothWays('scale-out', 2),
  ...bothWays('scale-in', 3),
  ...bothWays('delete', 3),
  ['upgrade-spare-first', 'abandon'],
  ['rollback', 'abandon'],
].map((draw, seed) => [...draw, seed]);

it.each(draws)('%s ends as if undisturbed, from its %s point of seed %i', async (operation, how, seed) => {
  const { points } = await undisturbedRun(stage, operation);
  const [point] = fc.sample(fc.noBias(fc.constantFrom(...points.toSorted())), { seed, numRuns: 1 });
  await interruptAt(stage, operation, point, how).catch((error) => {
    error.message = `At ${point}: ${error.message}`;
    throw error;
  });
});

it.each(['crash', 'abandon'])("goes on after a %s between a member's removal and its VM's", (how) =>
  interruptAt(stage, 'upgrade-lone-master', 'leaveCluster master etcd-remove', how),
);

it.each([1, 4, 5, 8, 12, 16, 23, 27])(
  'random faults break no rule, and the operation converges afterwards (seed %i)',
  async (seed) => {
    await randomRun(stage, seed);
  },
);

it('a Reset of a finished scale-in changes nothing', async () => {
  expect(
    await resetAfter(stage, 'scale-in', (tasks) => tasks.filter((_, index) => index % 3 === 0)),
  ).toBeGreaterThan(2);
});
