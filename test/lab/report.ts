import { appendFileSync } from 'node:fs';
import path from 'node:path';
import { follow, reminderLines } from '../../src/cli/follow';

export function report(world, line) {
  process.stderr.write(`${line}\n`);
  appendFileSync(path.join(world.folder, 'figures.txt'), `${line}\n`);
}

/** Shows an operation's progress, and reports how long it took. Times are never asserted. */
export async function timed(world, title, operation) {
  const started = Date.now();
  await follow(operation, { linesOf: reminderLines, show: (line) => process.stderr.write(`${line}\n`) });
  const result = await operation.result();
  report(world, `${title}: ${Math.round((Date.now() - started) / 1000)} s`);
  return result;
}
