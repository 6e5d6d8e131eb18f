import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { eventually } from './eventually';

export const CLI = path.join(__dirname, '../../dist/cli/main.js');

/** Nothing of the developer's own Azure or Temporal settings may reach a test's processes. */
export function guarded(settings = {}) {
  const { PATH, TEMPORAL_CLI, SLIPWAY_TEST_LAB } = process.env;
  const guard = path.join(__dirname, 'network-guard.js');
  return {
    PATH,
    TEMPORAL_CLI,
    HOME: __dirname,
    SLIPWAY_TEST_LAB,
    NODE_OPTIONS: `--require "${guard}"`,
    ...settings,
  };
}

export async function run(program, args, { settings = {} } = {}) {
  const child = spawn(program, args, { env: guarded(settings) });
  child.stdin.on('error', () => undefined).end();
  const [[code], stdout, stderr] = await Promise.all([
    once(child, 'close'),
    text(child.stdout),
    text(child.stderr),
  ]);
  return { code, stdout, stderr };
}

/** A process that runs on. `output` gives what it has printed so far, and `stop` its exit status. */
export function startCli(args, settings = {}, cli = CLI) {
  const child = spawn(process.execPath, [cli, ...args], { env: guarded(settings) });
  const closed = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  return {
    output: () => output,
    signal: (name) => child.kill(name),
    status: async () => (await closed)[0],
    async prints(words) {
      await eventually(`it prints ${words}`, () => output.includes(words) || child.exitCode !== null);
      if (!output.includes(words)) throw new Error(`It ended before it printed ${words}:\n${output}`);
    },
    async stop(signal = 'SIGINT') {
      child.kill(signal);
      return (await closed)[0];
    },
  };
}

export function runCli(args, settings = {}, cli = CLI) {
  return run(process.execPath, [cli, ...args], { settings });
}
