import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import path from 'node:path';

export interface WorkerProcess {
  pid?: number;
  /** Resolves when it has ended without having been killed from here. */
  died: Promise<void>;
  /** With SIGKILL, which a worker may get at any time. */
  kill(): Promise<void>;
}

/** `slipway worker` as a process of its own. It gets no other environment, so no real credential reaches it. */
export function spawnWorker(settings: NodeJS.ProcessEnv, logFile: string): WorkerProcess {
  const log = openSync(logFile, 'a');
  const { NODE_OPTIONS, SystemRoot } = process.env;
  const child = spawn(process.execPath, [path.join(__dirname, '../../../dist/cli/main.js'), 'worker'], {
    env: { NODE_OPTIONS, SystemRoot, HOME: path.dirname(logFile), ...settings },
    stdio: ['ignore', log, log],
  });
  closeSync(log);
  const exited = once(child, 'exit');
  return {
    pid: child.pid,
    died: new Promise((resolve) => child.once('exit', () => child.killed || resolve())),
    async kill() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}
