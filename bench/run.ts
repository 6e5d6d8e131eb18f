import { fork } from 'node:child_process';
import { Argument, program } from 'commander';
import Table from 'easy-table';
import { BENCHMARKS } from './benchmarks';
import { Row } from './rows';

const NAMES = Object.keys(BENCHMARKS);

/** The simulator runs in that process, and holds up to 150,000 pods. */
const HEAP = ['--max-old-space-size=10000', '--max-semi-space-size=64'];

function tableOf(rows: Row[]): string {
  return Table.print(
    rows.map(({ name, value, target, met }) => ({ name, value, target: target ?? '', met: met ?? '' })),
  );
}

void program
  .name('npm run bench --')
  .addArgument(new Argument('[benchmarks...]').choices(NAMES).default(NAMES, 'all'))
  .option('--json', 'print rows of { name, value, target, met }')
  .action((names: string[], { json }: { json?: boolean }) => {
    // Temporal's server writes to the standard output that it inherits, which must hold only the result.
    fork(require.resolve('./benchmarks'), names, {
      stdio: ['ignore', 2, 2, 'ipc'],
      execArgv: [...process.execArgv, ...HEAP],
    })
      .on('message', (rows: Row[]) => console.log(json ? JSON.stringify(rows, null, 2) : tableOf(rows)))
      .on('exit', (code) => (process.exitCode = code ?? 1));
  })
  .parse();
