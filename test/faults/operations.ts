import { setTimeout as sleep } from 'node:timers/promises';
import { clusterSnapshot, clusterSpec, NAME, ownSpec } from '../scenarios/harness/clusters';
import { inventoryOf } from '../scenarios/harness/inventory';
import { mastersIn } from '../scenarios/shared/checks';
import { plainSpec } from '../scenarios/shared/plain-hosts';
import { secret } from '../scenarios/shared/secure';
import { NEW } from '../scenarios/shared/world';
import { eventually, hangLimitMs } from '../support/eventually';
import { IDENTITY } from '../support/fixtures';
import { BORROWED, buildHub } from '../support/others';
import { IMAGE } from '../support/workloads';

const upgrade = (slipway) => slipway.upgrade({ name: NAME, version: NEW });

const reimage = (pool) => (slipway) =>
  slipway.upgrade({ name: NAME, pools: [pool], image: '24.04.202605120' });

const OWN = { masters: 'abc', agents: 'mn' };
const applyOwn = (own) => (slipway, world) => slipway.apply({ spec: ownSpec(world, own), confirm: NAME });

/**
 * The operations that are disturbed, each with the shape of the cluster that it starts from, and any operation that
 * must come `before` it. One with `only` has just the points that match, as other operations cover the rest.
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
    only: /store-version|master join|etcd-remove|master DELETE virtualMachines|upgrade-addons/,
    start: (slipway) => slipway.upgrade({ name: NAME, version: '1.34', etcd: '3.5.26' }),
  },
  'upgrade-in-place': { shape: { masters: 3, agents: 2, inPlace: true }, start: upgrade },
  'upgrade-lone-in-place': { shape: { inPlace: true }, only: / master /, start: upgrade },
  patch: { shape: { masters: 3 }, start: (slipway) => slipway.patch({ name: NAME }) },
  rollback: {
    shape: { maxSurge: 0 },
    before: reimage('web'),
    start: (slipway) => slipway.rollback({ name: NAME }),
  },
  delete: { shape: {}, start: (slipway) => slipway.delete({ name: NAME, confirm: NAME }) },
  'own-create': { start: (slipway, world) => slipway.create({ spec: ownSpec(world, { masters: 'abc' }) }) },
  'own-upgrade': { shape: { own: OWN }, start: upgrade },
  'own-swap': { shape: { own: OWN }, start: applyOwn({ masters: 'abd', agents: 'mo' }) },
  'own-delete': { shape: { own: OWN }, start: (slipway) => slipway.delete({ name: NAME, confirm: NAME }) },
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

async function revokeAndLoseMaster(slipway, world) {
  await slipway.kubeconfig(NAME, { user: 'mallory' });
  await (await slipway.backup({ name: NAME })).result();
  await slipway.revokeAccess(NAME, 'mallory');
  await world.deleteVm(mastersIn(world.vms())[0]);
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

const restore = (slipway) => slipway.restore({ name: NAME, confirm: NAME });

/** Backs the cluster up, and then loses these masters' hosts for good. */
const loseOwn = (letters) => async (slipway, world) => {
  await (await slipway.backup({ name: NAME })).result();
  for (const letter of letters) {
    await world.inject({ name: 'power-off', target: `prod-master-${letter}` });
    await world.confirmDead(NAME, `prod-master-${letter}`);
  }
};

const RECOVERY_OPERATIONS = {
  'own-dead-master': {
    shape: { own: OWN },
    before: loseOwn('b'),
    start: applyOwn({ ...OWN, masters: 'acd' }),
  },
  // The master that is left runs on without a quorum, and its host takes a new one.
  'own-restore': {
    shape: { own: OWN },
    before: loseOwn('bc'),
    start: (slipway, world) =>
      slipway.restore({ name: NAME, confirm: NAME, spec: ownSpec(world, { ...OWN, masters: 'ade' }) }),
  },
  restore: { shape: { masters: 3 }, before: loseMasters, start: restore },
  'restore-lone-master': { shape: {}, before: revokeAndLoseMaster, only: /^join/, start: restore },
  renew: { shape: { masters: 3 }, start: (slipway) => slipway.renewCertificates({ name: NAME }) },
  rotate: {
    shape: { masters: 3 },
    before: async (_slipway, world) => void (await (await world.apiFor(NAME)).create(secret('password'))),
    start: (slipway) => slipway.rotateEncryptionKey({ name: NAME }),
  },
  'start-expired': {
    shape: {},
    before: lapseWhileStopped,
    start: (slipway) => slipway.start({ name: NAME }),
  },
  'from-backup': {
    shape: {},
    only: /copyBackup|closeBackup/,
    before: async (slipway) => {
      await (await slipway.backup({ name: NAME })).result();
      return slipway.delete({ name: NAME, confirm: NAME });
    },
    start: (slipway) => slipway.create({ spec: clusterSpec(), fromBackup: NAME }),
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
  'add-identity': {
    shape: {},
    only: /applyEarlyAddons|applyAddon|master PUT|master join|upgrade-addons/,
    start: (slipway) =>
      slipway.apply({ spec: { ...clusterSpec(), azure: { location: 'eastus', identity: IDENTITY } } }),
  },
  'create-without-zones': {
    only: /availabilitySets/,
    start: (slipway) => slipway.create({ spec: { ...clusterSpec(), azure: { location: 'westcentralus' } } }),
  },
  stop: { shape: { masters: 3 }, start: stop },
  start: { shape: { masters: 3 }, before: stop, start: (slipway) => slipway.start({ name: NAME }) },
  deploy: { shape: {}, start: deploy('v1', ['a', 'b']) },
  redeploy: { shape: {}, before: deploy('v1', ['a', 'b']), start: deploy('v2', ['a', 'c']) },
  undeploy: {
    shape: {},
    before: deploy('v1', ['a', 'b']),
    start: (slipway) => slipway.undeploy({ name: NAME, workload: 'shop', namespace: 'shop' }),
  },
  'own-patch': { shape: { own: {} }, start: OPERATIONS.patch.start },
  'own-lone-swap': { shape: { own: {} }, start: applyOwn({ masters: 'b' }) },
  'own-plain-create': {
    start: (slipway, world) =>
      slipway.create({
        spec: { ...ownSpec(world), kubernetes: undefined, flavor: 'boh', scripts: plainSpec().scripts },
      }),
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
const BORROWING_POINTS = /subnets|securityRules|routes|privateDns|bastion|tags|addon|secrets/i;
const BORROWING_OPERATIONS = {
  'borrowed-create': { only: BORROWING_POINTS, start: createBorrowing },
  'borrowed-apply': {
    only: BORROWING_POINTS,
    before: createBorrowing,
    start: (slipway) => slipway.apply({ spec: borrowingSpec(true) }),
  },
  'borrowed-delete': { only: BORROWING_POINTS, before: createBorrowing, start: OPERATIONS.delete.start },
};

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

export const ALL_OPERATIONS = Object.keys(ALL);

/** Runs `use` in a world that is ready for an operation. `onChange` is given that world too. */
export async function readyFor(
  stage,
  operation,
  { onChange = undefined, timing = undefined, role = undefined },
  use,
) {
  const from = await snapshotFor(stage, operation);
  let world;
  return stage.inWorld(
    { from, timing, role, onChange: (change) => onChange?.(change, world) },
    async (started) => {
      world = started;
      if (operation === 'borrowed-create') await buildHub(world);
      await addWhatIsOthers(world, {
        inCluster: !/^create|^from-backup|delete$|^plain|^borrowed|^own/.test(operation),
      });
      return use(world, () => ALL[operation].start(world.slipway, world));
    },
  );
}

/**
 * Names the change that a world has just seen: by the activity that asked for it, the pool of that activity's node,
 * its kind and its hop. Only the in-process worker can tell the activity.
 */
export function pointOf({ changes, worker }) {
  const { name, node } = worker.caller?.() ?? {};
  const hopsDone = changes.slice(0, -1).filter(({ kind }) => kind === 'upgrade-addons').length;
  const point = [name, node?.pool, changes.at(-1).kind].filter(Boolean).join(' ');
  return hopsDone > 0 && node?.pool === 'master' ? `${point} in hop ${hopsDone + 1}` : point;
}

/** How an operation goes when nothing disturbs it. */
export function undisturbedRun(stage, operation) {
  const points = [];
  const onChange = (_change, world) => void points.push(pointOf(world));
  return stage.once(operation, () =>
    readyFor(stage, operation, { onChange }, async (world, start) => {
      await (await start()).result();
      return {
        points: [...new Set(points)].filter((point) => ALL[operation].only?.test(point) ?? true),
        changes: points.length,
        vmsMade: vmsMade(world).length,
        inventory: await inventoryOf(world, NAME),
        inventoryInAnyPlace: await inventoryOf(world, NAME, PLACES),
        inventoryIfAdopted: await inventoryOf(world, NAME, FORGOTTEN),
      };
    }),
  );
}

/** These depend on which nodes were lost, and when. */
export const PLACES = [
  'zones',
  'topology.kubernetes.io/zone',
  'slipway-replaces',
  'slipway/replaces',
  'slipway/template',
  'slipway/version',
];

/** An adopt also forgets these. */
export const FORGOTTEN = [...PLACES, 'previousTemplate', 'wasReimaged', 'stopped'];

export function vmsMade(world) {
  return world.changes
    .filter(({ kind }) => kind === 'PUT virtualMachines' || kind === 'claim')
    .map(({ target }) => target);
}

export async function succeeds(operation) {
  const result = await Promise.race([operation.result(), sleep(hangLimitMs(), undefined, { ref: false })]);
  if (!result) throw new Error(`It has not ended: ${JSON.stringify(await operation.progress())}`);
  // A restore keeps the disks that it could not read.
  const isKeptDisk = (entry) => result.type === 'restore' && /^disks\/|slipway-kept/.test(entry);
  const isDeadHost = (entry) => entry.includes('since it is dead');
  expect((result.left ?? result.skipped).filter((entry) => !isKeptDisk(entry) && !isDeadHost(entry))).toEqual(
    [],
  );
}
