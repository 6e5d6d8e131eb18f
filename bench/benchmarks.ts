import { inPlace } from './in-place';
import { fleet, throttling } from './loads';
import { list, status } from './look-ups';
import { Row } from './rows';
import { allSteps, baselines, create, minors, upgrade } from './schedules';
import { largest, size } from './sizes';

export const BENCHMARKS = {
  upgrade,
  baselines,
  minors,
  create,
  size,
  largest,
  status,
  list,
  throttling,
  fleet,
  'all-steps': allSteps,
  'in-place': inPlace,
};
export type Name = keyof typeof BENCHMARKS;

async function sendRows(names: Name[]): Promise<void> {
  const rows: Row[] = [];
  for (const name of names) rows.push(...(await BENCHMARKS[name]()));
  process.send?.(rows, () => process.exit());
}

if (require.main === module) void sendRows(process.argv.slice(2) as Name[]);
