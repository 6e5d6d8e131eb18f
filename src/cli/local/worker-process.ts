import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import path from 'node:path';

export interface WorkerProcess {
  pid?: number;
  /** Resolves if the worker exits without `kill` having been called. */
  died: Promise<void>;
  isRunning(): boolean;
  /** Sends SIGKILL, which a worker must tolerate at any time. */
  kill(): Promise<void>;
}

/** Runs `slipway worker` as a child process. A credential reaches it only through `settings`. */
export function spawnWorker(settings: NodeJS.ProcessEnv, logFile: string): WorkerProcess {
  const log = openSync(logFile, 'a');
  const { NODE_OPTIONS, SystemRoot } = process.env;
  const child = spawn(process.execPath, [path.join(__dirname, '../../../dist/cli/main.js'), 'worker'], {
    env: { NODE_OPTIONS, SystemRoot, HOME: path.dirname(logFile), ...settings },
    stdio: ['ignore', log, log, 'ipc'],
  });
  closeSync(log);
  const exited = once(child, 'exit');
  return {
    pid: child.pid,
    died: new Promise((resolve) => child.once('exit', () => child.killed || resolve())),
    isRunning: () => child.exitCode === null && child.signalCode === null,
    async kill() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}
