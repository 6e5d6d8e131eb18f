import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { stringify } from 'yaml';
import { lastingPort } from '../../src/cli/local/ports';
import { runDev } from '../support/dev';
import { eventually } from '../support/eventually';
import { specInput } from '../support/fixtures';
import { runCli } from '../support/processes';

const folder = mkdtempSync(path.join(tmpdir(), 'slipway dev '));
const dir = path.join(folder, 'state');
const running = new Set();

afterAll(async () => {
  for (const dev of running) await dev.stop();
  rmSync(folder, { recursive: true });
});

async function startDev(ports) {
  const dev = await runDev(dir, ports);
  running.add(dev);
  return dev;
}

it('keeps a cluster, its faults and its blocked operation across a restart', async () => {
  const ports = { port: await lastingPort(), uiPort: await lastingPort() };
  const { uiPort } = ports;
  const file = path.join(folder, 'cluster.yaml');
  writeFileSync(file, stringify(specInput()));
  const create = ['create', '-f', file, '--id', 'first'];

  const first = await startDev(ports);
  expect(first.output).toMatch(new RegExp(`simulated[^]*http://127.0.0.1:${uiPort}`));
  expect((await fetch(`http://127.0.0.1:${uiPort}`)).status).toBe(200);
  expect((await first.cli('sim', 'inject', 'install-fails', '--target', 'default')).stdout).toContain(
    'Faults: install-fails --target default',
  );
  expect(await first.cli('sim', 'inject', 'power-off', '--target', 'nobody')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('the whole name of a VM'),
  });
  expect(await first.json(...create, '--exit-if-blocked')).toMatchObject({
    waitingFor: { reason: expect.stringContaining('prepare failed on prod-default') },
  });
  expect(await first.stop()).toBe(0);
  expect(existsSync(path.join(dir, 'env'))).toBe(false);
  expect((await first.cli('sim')).stderr).toContain('No simulator answers');

  const second = await startDev(ports);
  expect(await second.json('sim')).toMatchObject({
    faults: [{ name: 'install-fails' }],
    vms: [{ node: null }, { name: 'prod-gateway-1-1' }, { etcd: 'leader', node: 'Ready' }],
  });
  await second.cli('sim', 'inject', 'temporal-down');
  await eventually('Temporal is down', async () =>
    (await second.cli('list')).stderr.includes('Temporal does not answer'),
  );
  expect((await second.json('sim', 'lift')).faults).toEqual([]);
  await eventually('Temporal is back', async () => (await second.cli('list')).code === 0);
  expect(await second.json(...create)).toMatchObject({ type: 'create', nodesCreated: 3, left: [] });
}, 240_000);

it.each(['dev', 'demo'])(
  '%s names a port that is taken, and the flag that chooses another',
  async (command) => {
    const server = createServer();
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { port } = server.address();
    const where = command === 'dev' ? ['--dir', path.join(folder, 'unused')] : [];
    const result = await runCli([command, ...where, '--port', String(port)]);
    server.close();
    expect(result).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(`Port ${port}, for Temporal, is taken.*--port`),
    });
  },
);
