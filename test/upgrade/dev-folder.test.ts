import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { lastingPort } from '../../src/cli/local/ports';
import { clusterSpec, NAME } from '../scenarios/harness/clusters';
import { runDev } from '../support/dev';
import { eventually } from '../support/eventually';
import { buildRelease } from './release';

it("opens the folder of the release's slipway dev, with its cluster, its backup and its blocked operation", async () => {
  const folder = mkdtempSync(path.join(tmpdir(), 'slipway-'));
  const ports = { port: await lastingPort(), uiPort: await lastingPort() };
  const file = path.join(folder, 'prod.json');
  writeFileSync(file, JSON.stringify(clusterSpec()));
  let dev = await runDev(folder, ports, buildRelease());
  try {
    await dev.json('create', '-f', file);
    const { backup } = await dev.json('backup', NAME);
    await dev.cli('sim', 'inject', 'allocation-fails');
    expect(await dev.cli('scale', NAME, '--by', '1', '--exit-if-blocked')).toMatchObject({ code: 3 });
    await dev.stop();

    dev = await runDev(folder, ports);
    expect(await dev.json('backups', NAME)).toEqual([backup]);
    expect(await dev.json('watch', NAME, '--exit-if-blocked')).toMatchObject({
      type: 'scale',
      phase: 'blocked',
    });
    await dev.cli('sim', 'lift');
    await eventually('it has ended', async () => (await dev.json('status', NAME)).operation === null);
    expect(await dev.json('nodes', NAME, '--pool', 'web')).toMatchObject([{ ready: true }, { ready: true }]);
  } finally {
    await dev.stop();
    rmSync(folder, { recursive: true });
  }
});
