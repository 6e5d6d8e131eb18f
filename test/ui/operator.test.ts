import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { lastingPort } from '../../src/cli/local/ports';
import { runDev } from '../support/dev';
import { PASTED } from '../support/ui-manual';
import { openUi } from './temporal-ui';

const dir = mkdtempSync(path.join(tmpdir(), 'slipway-'));
const pasted = (wanted) => PASTED.find(([type]) => type === wanted)[1];
let dev;
let ui;

beforeAll(async () => {
  const ports = { port: await lastingPort(), uiPort: await lastingPort() };
  dev = await runDev(dir, ports);
  ui = await openUi(`http://127.0.0.1:${ports.uiPort}`);
});

afterAll(async () => {
  await ui?.close();
  await dev?.stop();
  rmSync(dir, { recursive: true });
});

it('fails bad input at once, and names the field', async () => {
  await ui.start('createCluster', 'typo', pasted('createCluster').replace('"pools"', '"pols"'));
  await ui.open('typo', 'Timeline');
  await ui.page.getByText('spec.pols: is not a field; the nearest is pools').first().waitFor();
  // The start, one workflow task, three events that note its format, and the failure: no activity ran.
  await ui.page.getByRole('tab', { name: 'Event History 8' }).waitFor();
  expect((await dev.json('sim')).vms).toEqual([]);
});

it("creates a cluster from the manual's JSON", async () => {
  await ui.start('createCluster', 'create', pasted('createCluster'));
  await ui.open('create');
  await ui.details(/The create of prod: succeeded/);
  await ui.open('cluster/prod');
  expect(await ui.details(/Nominal/)).toMatch(/Kubernetes 1.35.9[^]*web: 1 of Standard_/);
});

it('pauses and resumes an upgrade, and forces its blocked drain', async () => {
  await dev.cli('sim', 'inject', 'eviction-refused', '--target', 'web');
  await dev.cli('sim', 'inject', 'join-stalls', '--target', 'master');
  await ui.start('upgradeCluster', 'upgrade', pasted('upgradeCluster'));
  await ui.open('upgrade');
  await ui.details(/prod-master-2-\d/);

  await ui.signal('pause');
  await dev.cli('sim', 'lift', 'join-stalls');
  await ui.details(/prod: paused[^]*deleted: 1/);
  // The spare was provisioned beside the master. It must not have joined.
  const agents = (await dev.json('sim')).vms.filter(({ name }) => name.startsWith('prod-web-'));
  expect(agents.filter(({ node }) => node).map(({ name }) => name)).toEqual([
    expect.stringMatching(/^prod-web-1-/),
  ]);

  await ui.signal('resume');
  expect(await ui.details(/prod: blocked/)).toMatch(
    /cannot be evicted[^]*send force[^]*prod-web-1-\d: drain/,
  );
  expect(await ui.finds('SlipwayPhase = "blocked"', 'upgrade')).toBe(1);

  await ui.open((await dev.json('watch', 'prod', '--exit-if-blocked')).url);
  await ui.details(/prod: blocked/);
  if (process.env.SLIPWAY_TEST_SCREENSHOT)
    await ui.page.screenshot({ path: process.env.SLIPWAY_TEST_SCREENSHOT });
  await ui.signal('force', (dialog) => dialog.getByText('Override what holds the run now').waitFor());
  await ui.details(/The upgrade of prod: succeeded/);
  expect(await dev.json('status', 'prod')).toMatchObject({ state: 'Nominal', kubernetesVersion: '1.36.4' });
});

it('labels the timeline, and finds the cluster by name, state and version', async () => {
  await ui.open('create', 'Timeline');
  await ui.page
    .getByRole('button', { name: /Validate the cluster/ })
    .first()
    .waitFor();
  await ui.page.getByRole('button', { name: /^create prod-web-1-\d/ }).waitFor();
  const query = 'SlipwayCluster = "prod" AND SlipwayState = "Nominal" AND SlipwayVersion = "1.36.4"';
  expect(await ui.finds(query, 'cluster/prod')).toBe(1);
});
