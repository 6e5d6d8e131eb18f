import { readdirSync, rmSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { clusterSnapshot, clusterSpec, NAME } from '../scenarios/harness/clusters';
import { inventoryOf } from '../scenarios/harness/inventory';
import { mastersIn } from '../scenarios/shared/checks';
import { plainSpec } from '../scenarios/shared/plain-hosts';
import { NEW } from '../scenarios/shared/world';
import { eventually } from '../support/eventually';
import { IDENTITY } from '../support/fixtures';
import { BORROWED, buildHub } from '../support/others';
import { IMAGE } from '../support/workloads';

/** Only against hanging. On a machine that is busy with other things, a sound run can take minutes. */
export const LIMIT_MS = 300_000;

const upgrade = (slipway) => slipway.upgrade({ name: NAME, version: NEW });

const reimage = (pool) => (slipway) =>
  slipway.upgrade({ name: NAME, pools: [pool], image: '24.04.202605120' });

/**
 * The operations that are disturbed, each with the shape of the cluster that it starts from, and any operation that
 * must come `before` it. One with `inEachHop` has only the points that match, in every hop.
 */
export const OPERATIONS = {
  create: { start: (slipway) => slipway.create({ spec: clusterSpec({ masters: 3 }) }) },
  'scale-out': { shape: { agents: 2 }, start: (slipway) => slipway.scale({ name: NAME, count: 3 }) },
  'scale-in': { shape: { agents: 2 }, start: (slipway) => slipway.scale({ name: NAME, count: 1 }) },
  'upgrade-spare-first': { shape: { masters: 3 }, start: upgrade },
  'upgrade-delete-first': { shape: { masters: 3, maxSurge: 0 }, start: upgrade },
  'upgrade-lone-master': { shape: {}, start: upgrade },
  'upgrade-gateway': { shape: {}, start: reimage('gateway') },
  'upgrade-two-minors': {
    shape: {},
    inEachHop: /store-version|master join|etcd-remove|master DELETE virtualMachines|upgrade-addons/,
    start: (slipway) => slipway.upgrade({ name: NAME, version: '1.34', etcd: '3.5.26' }),
  },
  rollback: {
    shape: { maxSurge: 0 },
    before: reimage('web'),
    start: (slipway) => slipway.rollback({ name: NAME }),
  },
  delete: { shape: {}, start: (slipway) => slipway.delete({ name: NAME, confirm: NAME }) },
};

const stop = (slipway) => slipway.stop({ name: NAME });
const createPlain = (slipway) => slipway.create({ spec: plainSpec({ name: NAME, masters: { count: 1 } }) });

/** It changes keys, ranges and a kubelet setting; and it relabels, shrinks and adds pools. */
function editedSpec() {
  const spec = clusterSpec({ agents: 1 });
  const [web] = spec.pools;
  return {
    ...spec,
    kubernetes: { ...spec.kubernetes, kubeadm: { kubeletConfiguration: { maxPods: 90 } } },
    network: { ...spec.network, allowedCidrs: [...spec.network.allowedCidrs, '192.0.2.0/24'] },
    ssh: { authorizedKeys: ['ssh-ed25519 AAAA someone'] },
    pools: [
      { ...web, labels: { tier: 'web' } },
      { ...web, name: 'batch' },
    ],
  };
}

function deploy(version, groups) {
  const workload = {
    apiVersion: 'slipway/v1',
    name: 'shop',
    namespace: 'shop',
    containers: [{ name: 'web', image: IMAGE, env: { VERSION: version } }],
    services: [{ name: `shop-${version}`, ports: [{ port: 80 }] }],
    coordinates: groups.map((group) => ({ group, zone: 'eastus-1' })),
  };
  return (slipway) => slipway.deploy({ name: NAME, workload });
}

async function loseMasters(slipway, world) {
  await (await slipway.backup({ name: NAME })).result();
  await (await slipway.scale({ name: NAME, by: 1 })).result();
  // One is gone, one is off, and one runs on without a quorum.
  const [gone, off] = mastersIn(world.vms());
  await world.deleteVm(gone);
  await world.powerOff(off);
}

async function lapseWhileStopped(slipway, world) {
  const lapsed = await world.shortenCertificates();
  await (await stop(slipway)).result();
  await sleep(Math.max(0, lapsed - Date.now()));
}

async function loseKubelet(slipway, world) {
  await (await slipway.apply({ spec: { ...clusterSpec({ agents: 2 }), autoRepair: true } })).result();
  await world.inject({ name: 'kubelet-down', target: 'prod-web-1-3' });
  await eventually('it is not ready', async () => (await slipway.nodes(NAME, { ready: false })).length > 0);
}

/** As the watch would, once the node has stayed unhealthy. */
async function repair(_slipway, world) {
  await world.expectRepair(NAME);
  const args = [{ name: NAME, overdue: ['prod-web-1-3'] }];
  const workflowId = `repair-${crypto.randomUUID()}`;
  const workflow = await world.temporal.client.workflow.start('repairCluster', {
    workflowId,
    taskQueue: 'slipway',
    args,
  });
  return { workflowId, result: () => workflow.result(), progress: () => workflow.query('progress') };
}

const RECOVERY_OPERATIONS = {
  restore: {
    shape: { masters: 3 },
    before: loseMasters,
    start: (slipway) => slipway.restore({ name: NAME, confirm: NAME }),
  },
  renew: { shape: { masters: 3 }, start: (slipway) => slipway.renewCertificates({ name: NAME }) },
  'start-expired': {
    shape: {},
    before: lapseWhileStopped,
    start: (slipway) => slipway.start({ name: NAME }),
  },
  backup: { shape: {}, start: (slipway) => slipway.backup({ name: NAME }) },
  repair: { shape: { agents: 2 }, before: loseKubelet, start: repair },
  fleet: {
    shape: {},
    only: /store-version|master join|etcd-remove|upgrade-addons|web DELETE virtualMachines|snapshot/,
    start: (slipway) => slipway.upgradeFleet({ version: NEW, stages: [{ clusters: [NAME] }] }),
  },
};

/** These are disturbed at each of their points, and not by random faults. */
const LIFE_OPERATIONS = {
  'scale-by': {
    shape: {},
    start: (slipway) => slipway.scale({ name: NAME, pool: 'batch', by: 1, size: 'cpu=2' }),
  },
  'scale-remove': {
    shape: { agents: 2 },
    start: (slipway) => slipway.scale({ name: NAME, remove: ['prod-web-1-3'] }),
  },
  'masters-out': { shape: {}, start: (slipway) => slipway.scale({ name: NAME, pool: 'master', count: 3 }) },
  'masters-in': {
    shape: { masters: 3 },
    start: (slipway) => slipway.scale({ name: NAME, pool: 'master', count: 1, confirm: NAME }),
  },
  apply: { shape: { agents: 2 }, start: (slipway) => slipway.apply({ spec: editedSpec(), confirm: NAME }) },
  stop: { shape: { masters: 3 }, start: stop },
  start: { shape: { masters: 3 }, before: stop, start: (slipway) => slipway.start({ name: NAME }) },
  deploy: { shape: {}, start: deploy('v1', ['a', 'b']) },
  redeploy: { shape: {}, before: deploy('v1', ['a', 'b']), start: deploy('v2', ['a', 'c']) },
  undeploy: {
    shape: {},
    before: deploy('v1', ['a', 'b']),
    start: (slipway) => slipway.undeploy({ name: NAME, workload: 'shop', namespace: 'shop' }),
  },
  'plain-create': { start: createPlain },
  'plain-roll': { before: createPlain, start: reimage('web') },
  'plain-delete': { before: createPlain, start: OPERATIONS.delete.start },
};

function borrowingSpec(edited = false) {
  const spec = clusterSpec();
  const chart = {
    repository: 'https://charts.example.com',
    name: 'batch',
    version: edited ? '1.1.0' : '1.0.0',
  };
  const securityRules = [
    {
      name: 'web',
      priority: edited ? 301 : 300,
      sources: ['Internet'],
      destinations: ['10.20.8.0/24'],
      ports: [80],
    },
  ];
  return {
    ...spec,
    azure: { ...spec.azure, identity: IDENTITY, tags: { team: edited ? 'shop' : 'lab' } },
    network: {
      ...spec.network,
      ...BORROWED,
      securityRules,
      privateDnsZone: { name: 'corp.internal' },
      bastion: true,
    },
    addons: [{ name: 'batch', chart }],
  };
}

const createBorrowing = (slipway) => slipway.create({ spec: borrowingSpec() });

/** In another team's network, with add-ons. They have only the points that other operations lack. */
const BORROWING_OPERATIONS = {
  'borrowed-create': { start: createBorrowing },
  'borrowed-apply': {
    before: createBorrowing,
    start: (slipway) => slipway.apply({ spec: borrowingSpec(true) }),
  },
  'borrowed-delete': { before: createBorrowing, start: OPERATIONS.delete.start },
};
const BORROWING_POINTS = /subnets|securityRules|routes|privateDns|bastion|tags|addon|secrets/i;

const ALL = { ...OPERATIONS, ...LIFE_OPERATIONS, ...RECOVERY_OPERATIONS, ...BORROWING_OPERATIONS };

/** Another team's namesake of the cluster's route table, and their entries in the cluster's own resources. */
async function addWhatIsOthers({ asOthers }, { inCluster }) {
  const network = (group) => `/resourceGroups/${group}/providers/Microsoft.Network`;
  await asOthers('PUT', '/resourceGroups/theirs', { location: 'eastus' });
  await asOthers('PUT', `${network('theirs')}/routeTables/prod-routes`, { location: 'eastus' });
  if (!inCluster) return;
  await asOthers('PUT', `${network(NAME)}/routeTables/theirs`, { location: 'eastus' });
  await asOthers('PUT', `${network(NAME)}/routeTables/prod-routes/routes/theirs`, {
    properties: { addressPrefix: '192.168.0.0/24', nextHopType: 'None' },
  });
}

async function snapshotFor(stage, operation) {
  const { shape, before } = ALL[operation];
  const from = shape && (await clusterSnapshot(stage, shape));
  if (!before) return from;
  return stage.once(`before ${operation}`, () =>
    stage.inWorld({ from }, async (world) => {
      if (operation in BORROWING_OPERATIONS) await buildHub(world);
      await (await before(world.slipway, world))?.result();
      return world.snapshot();
    }),
  );
}

/** A stage's worlds share one store, and an earlier run's copy of a master's database would spare this one its own. */
function forgetRestores({ settings: { SLIPWAY_BACKUP_STORE: store } }) {
  for (const file of readdirSync(store, { recursive: true }))
    if (file.includes('-restore.')) rmSync(path.join(store, file));
}

/** Runs `use` in a world that is ready for an operation. `onChange` is given that world too. */
export async function readyFor(stage, operation, onChange, use) {
  const from = await snapshotFor(stage, operation);
  let world;
  return stage.inWorld({ from, onChange: (change) => onChange(change, world) }, async (started) => {
    world = started;
    if (operation === 'borrowed-create') await buildHub(world);
    if (operation === 'restore') forgetRestores(world);
    await addWhatIsOthers(world, { inCluster: !/(create|delete)$|^plain|^borrowed/.test(operation) });
    return use(world, () => ALL[operation].start(world.slipway, world));
  });
}

/**
 * What a world's latest change can be called: by each activity that may have asked for it, with the pool of that
 * activity's node, and last by its kind alone. Of activities side by side, only a node's name tells which it was.
 */
export function namesOf(stage, operation, { changes }) {
  const { kind, target } = changes.at(-1);
  if (operation in BORROWING_OPERATIONS && !BORROWING_POINTS.test(kind)) return [];
  const changing = stage.worker.running().filter(({ name }) => name !== 'planSteps');
  const own = changing.find(({ node }) => node && target.startsWith(node.name));
  const askers = (own ? [own] : changing).map(({ name, node }) =>
    [name, node?.pool, kind].filter(Boolean).join(' '),
  );
  const names = [...new Set([...askers, kind])];
  const { inEachHop, only } = ALL[operation];
  if (only) return only.test(names[0]) ? names : [];
  if (!inEachHop) return names;
  const hopsDone = changes.slice(0, -1).filter((each) => each.kind === 'upgrade-addons').length;
  return inEachHop.test(names[0]) ? names.map((name) => `${name} in hop ${hopsDone + 1}`) : [];
}

/** A change whose asker is in doubt goes by its kind, unless another of that kind has a better name. */
function pointsOf(changes) {
  const isSure = (names) => names.length <= 2;
  const named = new Set(changes.filter(isSure).map((names) => names.at(-1)));
  const points = changes.map((names) =>
    isSure(names) ? names[0] : !named.has(names.at(-1)) && names.at(-1),
  );
  return [...new Set(points.filter(Boolean))];
}

/** How an operation goes when nothing disturbs it. */
export function undisturbedRun(stage, operation) {
  const changes = [];
  return stage.once(operation, () =>
    readyFor(
      stage,
      operation,
      (_change, world) => void changes.push(namesOf(stage, operation, world)),
      async (world, start) => {
        await (await start()).result();
        return {
          points: pointsOf(changes),
          changes: changes.length,
          vmsMade: vmsMade(world).length,
          inventory: await inventoryOf(world, NAME),
          inventoryInAnyPlace: await inventoryOf(world, NAME, PLACES),
          inventoryIfAdopted: await inventoryOf(world, NAME, FORGOTTEN),
        };
      },
    ),
  );
}

/** These depend on which nodes were lost, and when. */
export const PLACES = ['zones', 'topology.kubernetes.io/zone', 'slipway-replaces', 'slipway/replaces'];

/** An adopt also forgets these. */
export const FORGOTTEN = [...PLACES, 'previousTemplate', 'stopped'];

export function vmsMade(world) {
  return world.changes.filter(({ kind }) => kind === 'PUT virtualMachines').map(({ target }) => target);
}

export async function succeeds(operation) {
  const result = await Promise.race([operation.result(), sleep(LIMIT_MS, undefined, { ref: false })]);
  if (!result) throw new Error(`It has not ended: ${JSON.stringify(await operation.progress())}`);
  // A restore keeps the disks that it could not read.
  const isKeptDisk = (entry) => result.type === 'restore' && entry.startsWith('disks/');
  expect((result.left ?? result.skipped).filter((entry) => !isKeptDisk(entry))).toEqual([]);
}
