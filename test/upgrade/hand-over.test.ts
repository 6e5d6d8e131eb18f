import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { DefaultLogger } from '@temporalio/worker';
import { OperationHandle } from '../../src/client/operation-handle';
import { COMPONENTS } from '../../src/model/common/components';
import { WORKFLOW_FORMAT } from '../../src/model/operation/checkpoint';
import { HandOvers } from '../../src/worker/hand-over';
import { clusterSpec } from '../scenarios/harness/clusters';
import { mastersIn } from '../scenarios/shared/checks';
import { DENY_ALL, secret, VALUE } from '../scenarios/shared/secure';
import { NEW } from '../scenarios/shared/world';
import { startDeployment } from '../support/deployment';
import { eventually, progressWhere } from '../support/eventually';
import { kubernetesApi } from '../support/kubernetes';
import { runCli, startCli } from '../support/processes';
import { buildRelease } from './release';

// The release's CLI and worker begin all of this. Then its worker is killed, and today's finishes it.

const CLUSTERS = [
  'idle',
  'kept',
  'lost',
  'paused',
  'canary',
  'lender',
  'shrunk',
  'dropped',
  'ailing',
  'east',
  'west',
];

let site;
let oldCli;
let slipway;
let watcher;
let fleetWatcher;
let backup;
const started = {};
const vmsBefore = {};

const specOf = (name, shape = {}) => ({ ...clusterSpec(shape), name });
const namesOf = (cluster) => site.vmsOf(cluster).map(({ name }) => name);
const versionsIn = (cluster) => site.vmsOf(cluster).flatMap(({ kubelet }) => kubelet ?? []);
const handleOf = (name) =>
  new OperationHandle(site.client().workflow.getHandle(started[name]), '', new AbortController().signal);
const inPhase = (name, wanted, test = () => true) =>
  progressWhere(
    handleOf(name),
    `${name} is ${wanted}`,
    (progress) => progress.phase === wanted && test(progress),
  );
const isAtRest = ({ nodes }) => nodes.length === 0;

async function old(...words) {
  const { code, stdout, stderr } = await runCli([...words, '-o', 'json'], site.settings, oldCli);
  expect({ code, stderr }).toMatchObject({ code: 0 });
  return JSON.parse(stdout);
}

async function begin(name, ...words) {
  started[name] = (await old(...words, '--detach')).workflowId;
}

beforeAll(async () => {
  oldCli = buildRelease();
  site = await startDeployment();
  slipway = site.slipway();
  const { inject, lift } = site.simulator;
  await site.startWorker({ cli: oldCli });
  const specs = {
    canary: specOf('canary', { agents: 3 }),
    shrunk: specOf('shrunk', { masters: 3 }),
    ailing: { ...specOf('ailing', { agents: 3 }), autoRepair: { after: '1m' } },
  };
  for (const name of CLUSTERS) await old('create', '-f', site.specFile(specs[name] ?? specOf(name)));
  ({ backup } = await old('backup', 'lost'));

  await inject({ name: 'join-stalls', target: 'paused-master', step: 'voter' });
  await begin('paused', 'upgrade', 'paused', '--to', NEW);
  await inPhase('paused', 'running', ({ nodes }) => nodes.some(({ step }) => step === 'join'));
  await old('pause', 'paused');
  lift('join-stalls');
  await inPhase('paused', 'paused', ({ nodesDeleted, nodes }) => nodesDeleted === 1 && nodes.length === 0);
  watcher = startCli(['watch', 'paused'], site.settings, oldCli);
  await watcher.prints('PAUSED');

  await begin('canary', 'upgrade', 'canary', '--to', NEW, '--canary', '1');
  await inPhase('canary', 'paused');
  await inject({ name: 'eviction-refused', target: 'canary-web' });
  await inject({ name: 'allocation-fails', target: 'canary-web' });
  await old('resume', 'canary');
  await inPhase('canary', 'blocked');

  await inject({ name: 'allocation-fails', target: 'lender' });
  await begin('lender', 'upgrade', 'lender', '--to', NEW);
  await inPhase('lender', 'blocked');
  await begin('borrower', 'scale', 'lender', '--by', '1');
  await inPhase('borrower', 'blocked');

  await inject({ name: 'kubelet-down', target: namesOf('shrunk').find((vm) => vm.includes('master')) });
  await inject({ name: 'etcd-down', target: 'shrunk-master' });
  await begin('shrunk', 'scale', 'shrunk', '--pool', 'master', '--count', '1');
  await inPhase('shrunk', 'blocked');

  await inject({ name: 'install-fails', target: 'dropped' });
  await begin('dropped', 'scale', 'dropped', '--count', '2');
  await inPhase('dropped', 'blocked');

  await inject({ name: 'install-fails', target: 'ailing' });
  await inject({ name: 'power-off', target: namesOf('ailing').at(-1) });
  started.repair = (await eventually('a repair runs', () => slipway.currentOperation('ailing'))).workflowId;
  await inPhase('repair', 'blocked');

  const fleet = { version: NEW, stages: [{ clusters: ['east'] }, { clusters: ['west'], approval: true }] };
  writeFileSync(path.join(site.folder, 'fleet.json'), JSON.stringify(fleet));
  await inject({ name: 'install-fails', target: 'east' });
  await old('fleet', 'upgrade', '-f', path.join(site.folder, 'fleet.json'), '--id', 'spring', '--detach');
  await old('fleet', 'approve', 'spring', '--stage', 'stage-2');
  started.east = 'spring/east/1';
  await eventually(
    'its upgrade is blocked',
    async () => (await handleOf('east').progress()).phase === 'blocked',
  );
  await old('pause', 'east');
  fleetWatcher = handleOf('east').result();
  fleetWatcher.catch(() => undefined);

  await inject({ name: 'join-stalls', target: 'young-web', step: 'start' });
  await begin('young', 'create', '-f', site.specFile(specOf('young')));
  await inPhase('young', 'running', ({ nodes }) =>
    nodes.some(({ pool, step }) => pool === 'web' && step === 'join'),
  );

  await site.stopWorkers();
  // No worker has seen this by the time of the hand-over.
  await handleOf('dropped').cancel();
  for (const name of [...CLUSTERS, 'young']) vmsBefore[name] = namesOf(name);
  lift();
  await Promise.all([site.startWorker(), site.startWorker()]);
});

afterAll(async () => {
  await watcher?.stop('SIGKILL');
  await site?.stop();
});

it('finishes a create that was running, with the VMs that it had made', async () => {
  expect(await handleOf('young').result()).toMatchObject({ nodesCreated: 3, left: [] });
  expect(namesOf('young')).toEqual(vmsBefore.young);
  expect(await slipway.backups('young')).toMatchObject([{ kind: 'create' }]);
});

it('finishes a blocked upgrade, and does not pause again at the canary that was approved', async () => {
  // The VM that Azure could not allocate is deleted too.
  expect(await handleOf('canary').result()).toMatchObject({ nodesCreated: 4, nodesDeleted: 5, left: [] });
  expect(versionsIn('canary')).toEqual(Array(4).fill(NEW));
});

it('finishes a scale-out, and then the upgrade that had lent it its lease', async () => {
  await handleOf('borrower').result();
  await handleOf('lender').result();
  expect(versionsIn('lender')).toEqual(Array(3).fill(NEW));
});

it('finishes a scale that would now need confirmation', async () => {
  await handleOf('shrunk').result();
  expect(mastersIn(namesOf('shrunk'))).toHaveLength(1);
});

it('winds down an operation that was cancelled while no worker ran', async () => {
  await expect(handleOf('dropped').result()).rejects.toMatchObject({ code: 'Cancelled' });
  expect((await site.client().workflow.getHandle(started.dropped).describe()).status.name).toBe('CANCELLED');
  expect((await slipway.get('dropped')).pools[0].count).toBe(1);
  expect(namesOf('dropped')).toEqual(vmsBefore.dropped.slice(0, -1));
});

it('finishes a repair under its own ID', async () => {
  expect(await handleOf('repair').result()).toMatchObject({ type: 'repair' });
  expect((await slipway.status('ailing')).state).toBe('Nominal');
});

it("keeps a paused upgrade paused, and the release's CLI follows it to its end", async () => {
  await inPhase('paused', 'paused', isAtRest);
  expect(namesOf('paused')).toEqual(vmsBefore.paused);
  expect((await slipway.currentOperation('paused')).workflowId).toBe(started.paused);

  await old('resume', 'paused');
  expect(await watcher.status()).toBe(0);
  expect(watcher.output()).toContain('The upgrade of paused succeeded. Nodes created: 2, deleted: 2.');
  expect(versionsIn('paused')).toEqual([NEW, NEW]);
});

it("keeps a fleet's approval and the pause of its upgrade, which keeps its ID", async () => {
  await inPhase('east', 'paused', isAtRest);
  expect(namesOf('east')).toEqual(vmsBefore.east);

  await (await slipway.currentOperation('east')).resume();
  expect(await fleetWatcher).toMatchObject({ cluster: 'east' });
  expect(await (await slipway.fleet('spring')).result()).toEqual({ upgraded: ['east', 'west'], skipped: [] });
});

it('marks a cluster with its owner at its next operation, and replaces no node for that', async () => {
  const marks = () =>
    site.simulator.azure
      .resources()
      .filter(({ name, body }) => name.startsWith('idle-') && body.tags?.['slipway-owner']);
  expect(marks()).toEqual([]);
  expect(await (await slipway.apply({ spec: specOf('idle') })).result()).toMatchObject({
    changes: [],
    nodesCreated: 0,
  });
  expect(await (await slipway.upgrade({ name: 'idle' })).result()).toMatchObject({ nodesCreated: 0 });
  expect([marks().length, namesOf('idle')]).toEqual([1, vmsBefore.idle]);
});

it("lists what the release's cluster lacks, and brings it with the next upgrade", async () => {
  const lacking = async () => (await slipway.status('idle')).missingProtections.map(({ name }) => name);
  const api = kubernetesApi(await slipway.kubeconfig('idle'), site.settings.SLIPWAY_PROXY_URL);
  await api.create(secret('old'));
  const hasContainerd = async (version) =>
    (await site.client().workflow.getHandle('cluster/idle').query('record')).pools.web.template.kubernetes
      .components.containerd === version;
  expect(await hasContainerd('2.1.5')).toBe(true);
  expect(await lacking()).toEqual([
    'secret-encryption',
    'control-plane',
    'node-limits',
    'cloud-credentials',
    'machine-features',
    'kubelet-certificates',
  ]);
  await expect((await slipway.rotateEncryptionKey({ name: 'idle' })).result()).rejects.toThrow(
    'an earlier release made master',
  );

  await (await slipway.upgrade({ name: 'idle', version: NEW })).result();
  expect(await lacking()).toEqual([]);
  expect(atob((await api.get('secrets', 'old')).data.password)).toBe(VALUE);
  expect(await hasContainerd(COMPONENTS.containerd)).toBe(true);
});

it("brings the release's nodes the same in place, but for what only a new VM can have", async () => {
  const name = 'kept';
  const upgrade = await slipway.upgrade({ name, version: NEW, rollout: { strategy: 'inPlace' } });
  expect(await upgrade.result()).toMatchObject({ nodesCreated: 0, nodesUpdated: 2, left: [] });
  expect((await slipway.status(name)).missingProtections.map((each) => each.name)).toEqual([
    'machine-features',
  ]);
});

it('enforces the NetworkPolicies of an upgrade that was handed over only in a later one, once confirmed', async () => {
  const name = 'paused';
  const lacking = async () => (await slipway.status(name)).missingProtections.map((each) => each.name);
  expect(await lacking()).toContain('network-policy');
  await kubernetesApi(await slipway.kubeconfig(name), site.settings.SLIPWAY_PROXY_URL).create(DENY_ALL);

  const upgrade = (...flags) => runCli(['upgrade', name, '--replace-all', ...flags], site.settings);
  expect(await upgrade()).toMatchObject({ code: 2, stderr: expect.stringContaining('default/deny-all') });
  expect(await upgrade('--yes')).toMatchObject({ code: 0 });
  expect(await lacking()).toEqual([]);
});

it("adopts the release's cluster with its own components, so that no node is outdated", async () => {
  await site.client().workflow.getHandle('cluster/shrunk').terminate();
  const adoption = await (await slipway.adopt({ spec: specOf('shrunk') })).result();
  expect(adoption).toMatchObject({ checks: [{ status: 'passed' }], changes: [] });
});

it("restores from the release's backup", async () => {
  await site.simulator.inject({ name: 'delete-vm', target: mastersIn(namesOf('lost'))[0] });
  expect(await (await slipway.restore({ name: 'lost', confirm: 'lost' })).result()).toMatchObject({
    backup,
    left: [],
  });
  expect(await slipway.status('lost')).toMatchObject({
    state: 'Nominal',
    missingProtections: [
      'node-limits',
      'cloud-credentials',
      'machine-features',
      'kubelet-certificates',
      'network-policy',
    ].map((name) => ({ name })),
  });
});

it("hands over today's operations too, as the next release will", async () => {
  const upgrade = await slipway.upgrade({
    name: 'canary',
    version: NEW,
    replaceAll: true,
    pools: ['web'],
    rollout: { canary: 1 },
  });
  await progressWhere(upgrade, 'its canary is in service', ({ phase }) => phase === 'paused');
  const atCanary = namesOf('canary');
  await site.stopWorkers();
  await new HandOvers(site.client(), 'slipway', new DefaultLogger('ERROR'), WORKFLOW_FORMAT + 1).round();
  await site.startWorker();

  await progressWhere(upgrade, 'it has taken over', ({ stage }) => stage === 'Plan the upgrade');
  expect((await upgrade.progress()).waitingFor.reason).toContain('canary');
  expect(namesOf('canary')).toEqual(atCanary);
  await upgrade.resume();
  expect(await upgrade.result()).toMatchObject({ nodesCreated: 3, nodesDeleted: 3 });
});
