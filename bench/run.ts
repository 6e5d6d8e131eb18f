import { Argument, program } from 'commander';
import Table from 'easy-table';
import { fleet, size, throttling } from './loads';
import type { Row } from './rows';
import { allSteps, baselines, create, minors, upgrade } from './schedules';

const BENCHMARKS = { upgrade, baselines, minors, create, size, throttling, fleet, 'all-steps': allSteps };
type Name = keyof typeof BENCHMARKS;
const NAMES = Object.keys(BENCHMARKS) as Name[];

function tableOf(rows: Row[]): string {
  return Table.print(
    rows.map(({ name, value, target, met }) => ({ name, value, target: target ?? '', met: met ?? '' })),
  );
}

void program
  .name('npm run bench --')
  .addArgument(new Argument('[benchmarks...]').choices(NAMES).default(NAMES, 'all'))
  .option('--json', 'print rows of { name, value, target, met }')
  .action(async (names: Name[], { json }: { json?: boolean }) => {
    const rows: Row[] = [];
    for (const name of names) rows.push(...(await BENCHMARKS[name]()));
    console.log(json ? JSON.stringify(rows, null, 2) : tableOf(rows));
  })
  .parseAsync();
