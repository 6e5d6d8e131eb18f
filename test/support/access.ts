import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { lastingPort } from '../../src/cli/local/ports';
import { eventually } from './eventually';
import { kubernetesApi } from './kubernetes';
import { CLI, guarded } from './processes';

/** Runs `use` with the API as it is reached through `slipway tunnel`. */
export async function throughTunnel(world, name, key, use) {
  const port = String(await lastingPort());
  const args = [CLI, 'tunnel', name, '--port', port, '-i', key.file];
  const tunnel = spawn(process.execPath, args, { env: guarded(world.settings), stdio: 'ignore' });
  const ended = once(tunnel, 'close');
  try {
    const api = kubernetesApi((await world.cli('kubeconfig', name, '--tunnel-port', port)).stdout);
    await eventually('the tunnel is up', () => api.list('nodes'), 90_000);
    return await use(api);
  } finally {
    tunnel.kill();
    await ended;
  }
}

/** What `slipway logs` has collected, by file. */
export async function logsOf(world, name, key, ...flags) {
  const dir = path.join(world.folder, `logs-${crypto.randomUUID()}`);
  expect(await world.cli('logs', name, '-i', key.file, '--dir', dir, ...flags)).toMatchObject({ code: 0 });
  return Object.fromEntries(
    readdirSync(dir).map((file) => [file, readFileSync(path.join(dir, file), 'utf8')]),
  );
}
