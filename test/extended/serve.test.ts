import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { parse } from 'yaml';
import { lastingPort } from '../../src/cli/local/ports';
import { temporalCli } from '../../src/cli/local/temporal';
import { startSimulator } from '../../src/simulator';
import { afterAzLogin } from '../support/az';
import { eventually } from '../support/eventually';
import { runCli, startCli } from '../support/processes';

const home = mkdtempSync(path.join(tmpdir(), 'slipway serve '));
const dir = path.join(home, '.local/share/slipway');
const file = path.join(home, 'cluster.yaml');
let simulator;
let shell;
let flags;
let serve;

const slipway = (...args) => runCli(args, shell);
const json = async (...args) => JSON.parse((await slipway(...args, '-o', 'json')).stdout);
const login = (options = {}) =>
  afterAzLogin(home, { azure: simulator.azure, settings: simulator.environment(home) }, options);

async function start() {
  serve = startCli(['serve', ...flags], shell);
  await serve.prints('Ctrl-C stops it');
}

/** The processes that have the folder in their command line or their environment. */
function processes(pattern) {
  const listed = execFileSync('ps', ['-A', '-ww', 'e', '-o', 'pid=,args='], {
    encoding: 'utf8',
    maxBuffer: Infinity,
  });
  return listed
    .split('\n')
    .filter((line) => line.includes(dir) && line.includes(pattern))
    .map((line) => parseInt(line));
}

beforeAll(async () => {
  simulator = await startSimulator({
    instant: true,
    timeScale: 100,
    quotas: { cores: 10, standardDSv5Family: 0 },
  });
  const [port, uiPort] = [await lastingPort(), await lastingPort()];
  flags = ['--port', String(port), '--ui-port', String(uiPort)];
  const { SLIPWAY_PROXY_URL, SLIPWAY_MIRRORS_URL, SLIPWAY_TIME_SCALE } = simulator.environment(home);
  shell = {
    ...login(),
    ...{ SLIPWAY_PROXY_URL, SLIPWAY_MIRRORS_URL, SLIPWAY_TIME_SCALE },
    TEMPORAL_ADDRESS: `127.0.0.1:${port}`,
    TEMPORAL_CLI: (await temporalCli()).path,
  };
});
afterAll(async () => {
  await serve?.stop();
  await simulator.close();
  rmSync(home, { recursive: true });
});

it('makes its keys, says what to keep, and fits the starter to the quota', async () => {
  await start();
  expect(serve.output()).toMatch(/az login[^]*Keep a copy[^]*ssh-key[^]*backup.key/);
  expect(['.', 'ssh-key', 'backup.key'].map((name) => statSync(path.join(dir, name)).mode & 0o777)).toEqual([
    0o700, 0o600, 0o600,
  ]);

  expect((await json('sizes', 'cpu=4,ram=16')).sizes).toMatchObject([{ name: 'Standard_D4as_v5' }]);
  expect((await slipway('sizes', '--all')).stdout).toMatch(/^(?![^]*_v3 .*DSv3)[^]*Standard_D4s_v5 .* 0 VMs/);
  expect(await slipway('sizes', '--location', 'atlantis')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no size in atlantis'),
  });

  await slipway('init', file);
  expect(parse(readFileSync(file, 'utf8'))).toMatchObject({
    azure: { subscriptionId: simulator.azure.subscriptionId },
    network: { allowedCidrs: ['198.18.0.7/32'] },
    masters: { count: 1, size: 'Standard_D2as_v5' },
  });
  expect(await json('create', '-f', file)).toMatchObject({ nodesCreated: 3 });
}, 240_000);

it('lets no second one use its folder', async () => {
  const second = await slipway('serve', '--port', String(await lastingPort()));
  expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining('Another slipway serve') });
});

it('starts a killed Temporal or worker again', async () => {
  for (const pid of [...processes('start-dev'), ...processes('main.js worker')]) process.kill(pid, 'SIGKILL');
  await serve.prints('The worker has stopped');
  await eventually('it answers', async () => (await slipway('status', 'prod')).code === 0);
}, 240_000);

it('survives kill -9 with its cluster and its backups, and leaves no worker behind', async () => {
  serve.signal('SIGKILL');
  await eventually('the worker ends', () => processes('main.js worker').length === 0);
  Object.assign(shell, login({ withMfa: false }));
  await start();
  expect(serve.output()).not.toContain('Keep a copy');
  expect(processes('start-dev')).toHaveLength(1);
  await eventually('it answers', async () => (await json('backups', 'prod')).length === 1);
}, 240_000);

it('has doctor find a login without MFA, which Azure then refuses to write with', async () => {
  expect((await json('doctor')).checks).toContainEqual(
    expect.objectContaining({
      name: 'azure-credential',
      status: 'failed',
      remedy: expect.stringContaining('MFA'),
    }),
  );
  expect((await json('scale', 'prod', '--by', '1', '--exit-if-blocked')).waitingFor.remedy).toContain(
    'az login with MFA',
  );
});

it('stops all of itself, and makes no new key in place of one that is lost', async () => {
  expect(await serve.stop()).toBe(0);
  expect(processes('')).toEqual([]);
  renameSync(path.join(dir, 'backup.key'), path.join(home, 'elsewhere.key'));
  expect(await slipway('serve', ...flags)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('backup.key is missing'),
  });
});
