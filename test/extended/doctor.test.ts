import { useStage } from '../scenarios/harness/stage';
import { BORROWED } from '../support/others';
import { runCli } from '../support/processes';

const stage = useStage();
let world;
beforeAll(async () => (world = await stage.startWorld()));

async function doctor(settings = {}, ...args) {
  const { code, stdout } = await runCli(['doctor', '-o', 'json', ...args], {
    ...world.settings,
    ...settings,
  });
  const { checks } = JSON.parse(stdout);
  const unwell = checks.filter(({ status }) => status !== 'passed');
  return {
    code,
    checked: checks.length,
    ...Object.fromEntries(
      unwell.map(({ name, status, evidence, remedy }) => [name, `${status}: ${evidence} ${remedy}`]),
    ),
  };
}

const saying = (pattern) => expect.stringMatching(pattern);

it('finds nothing wrong with a worker that is well, and changes nothing', async () => {
  expect(await doctor()).toEqual({ code: 0, checked: 9 });
  expect(world.writes()).toEqual([]);
});

it('names a missing permission where the spec needs it, and a provider to register', async () => {
  await world.inject({ name: 'role-lacks', target: 'Microsoft.Network/routeTables/routes/write' });
  await world.inject({ name: 'provider-unregistered', target: 'Microsoft.Compute' });
  const file = world.specFile('prod', { network: { allowedCidrs: ['203.0.113.0/24'], ...BORROWED } });
  expect(await doctor({}, '-f', file)).toEqual({
    code: 1,
    checked: 9,
    spec: saying(/^warning: network.allowedCidrs has only 203.0.113.0\/24/),
    'azure-permissions': saying(
      /^failed: On \S+\/hub\/\S+\/routeTables\/paths, it lacks \S+\/routes\/write\. Give it/,
    ),
    'azure-providers': saying(/az provider register --namespace Microsoft.Compute/),
  });
  world.lift();
});

it('checks its own environment when no worker polls', async () => {
  expect(await doctor({ SLIPWAY_TASK_QUEUE: 'idle', AZURE_CLIENT_SECRET: 'wrong' })).toEqual({
    code: 1,
    checked: 9,
    spec: saying(/^skipped/),
    worker: saying(/^failed: No worker answers on task queue idle/),
    clock: saying(/^skipped/),
    backups: saying(/^skipped/),
    'azure-credential': saying(/^failed: .*Invalid client secret/s),
    'azure-permissions': saying(/^skipped/),
    'azure-providers': saying(/^skipped/),
  });
});

it('names a namespace that is not there, and a key that is none', async () => {
  expect(await doctor({ TEMPORAL_NAMESPACE: 'nope', SLIPWAY_SSH_KEY_FILE: __filename })).toMatchObject({
    code: 1,
    temporal: saying(/^failed: .*nope.*TEMPORAL_NAMESPACE/),
    'ssh-key': saying(/^failed: .*ssh-keygen/),
  });
});
