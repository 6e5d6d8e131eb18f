import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import path from 'node:path';
import { text } from 'node:stream/consumers';

export const CLI = path.join(__dirname, '../../dist/cli/main.js');

/** Nothing of the developer's own Azure or Temporal settings may reach a test's processes. */
function environment(settings) {
  const { PATH, SLIPWAY_TEST_LAB } = process.env;
  const guard = path.join(__dirname, 'network-guard.js');
  return {
    PATH,
    HOME: __dirname,
    SLIPWAY_TEST_LAB,
    NODE_OPTIONS: `--require "${guard}"`,
    ...settings,
  };
}

export async function run(program, args, { settings = {}, input = '' } = {}) {
  const child = spawn(program, args, { env: environment(settings) });
  child.stdin.on('error', () => undefined).end(input);
  const [[code], stdout, stderr] = await Promise.all([
    once(child, 'close'),
    text(child.stdout),
    text(child.stderr),
  ]);
  return { code, stdout, stderr };
}

export function runCli(args, settings = {}) {
  return run(process.execPath, [CLI, ...args], { settings });
}

/** `slipway worker` as a process of its own, so that it can be killed. */
export function spawnWorker(settings, logFile) {
  const log = openSync(logFile, 'a');
  const child = spawn(process.execPath, [CLI, 'worker'], {
    env: environment(settings),
    stdio: ['ignore', log, log],
  });
  const exited = once(child, 'exit');
  return {
    async kill() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}
