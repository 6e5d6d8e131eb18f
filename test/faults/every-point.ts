import { useStage } from '../scenarios/harness/stage';
import { undisturbedRun } from './operations';
import { interruptAt } from './points';

const WANTED = new RegExp(process.env.SLIPWAY_TEST_POINT ?? '');

/** The points are known only after a run, too late to make a test of each. */
export function everyPointOf(operations, ways = ['crash', 'abandon']) {
  const stage = useStage();
  const cases = [operations].flat().flatMap((operation) => ways.map((how) => [operation, how]));
  it.each(cases)('%s ends as if undisturbed, whatever the %s point', async (operation, how) => {
    const points = (await undisturbedRun(stage, operation)).points.filter((point) => WANTED.test(point));
    const failures = [];
    for (const point of points)
      await interruptAt(stage, operation, point, how).catch(({ message }) => {
        // The last point can be half an hour away.
        process.stderr.write(`${operation} failed at the ${how} point ${point}\n${message}\n`);
        failures.push(point);
      });

    process.stderr.write(
      `${operation}: ${points.length - failures.length} of ${points.length} ${how} points held\n`,
    );
    expect(points).not.toEqual([]);
    expect(failures).toEqual([]);
  });
}
