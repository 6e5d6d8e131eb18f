import { sleep } from '@temporalio/activity';
import { toldBy } from '../model/backups';
import type { Backup } from '../model/backups';
import { hasExpired } from '../model/certificates';
import { SlipwayError } from '../model/errors';
import { epochOf, MASTER_POOL } from '../model/names';
import type { Machine } from '../model/node';
import {
  assertCreated,
  isBeingFounded,
  isBeingRestored,
  kubernetesOf,
  settledVersion,
} from '../model/record';
import type { Restore } from '../model/record';
import {
  assertLost,
  assertNotMerelyOff,
  assertRestorable,
  newRestore,
  restoreBegun,
  witnessesAmong,
} from '../model/restore';
import type { Testimony } from '../model/restore';
import { listMachines } from './azure/machines';
import { archiveOf } from './backups';
import { expiryOn } from './certificates';
import type { HeldCluster } from './cluster';
import { observeAzure } from './observe';
import { finishHop } from './route-steps';
import { patience } from './wait';

/** An election, or a master's restart, must not be taken for a loss. */
const DOUBT_MS = 60_000;

export interface RestorePlan {
  restore: Restore;
  /** It takes up no unfinished restore. */
  isNew: boolean;
  /** Some are off by a stop, and must not be taken for dead. */
  agentsStayOff: boolean;
}

function serves({ etcd }: Testimony): boolean {
  return etcd === 'serves';
}

async function machinesOf(cluster: HeldCluster): Promise<Machine[]> {
  return (await observeAzure(cluster, await listMachines(cluster.resources))).nodes;
}

/** It changes nothing. */
export async function chooseBackup(cluster: HeldCluster, named: string | null): Promise<Backup> {
  const { record, name } = cluster;
  const archive = archiveOf(cluster);
  assertCreated(record);
  const { backup: begunWith } = record.restore ?? {};
  if (begunWith && (named ?? begunWith) === begunWith && !isBeingFounded(record)) {
    // The rest of a restore that serves needs nothing from its backup.
    const testimonies = await hearMasters(cluster);
    if (testimonies.some(serves)) return { ...toldBy(begunWith), kubernetesVersion: null, bytes: null };
  }
  const id = named ?? (isBeingRestored(record) ? begunWith : (await archive.ids())[0]);
  if (id === undefined)
    throw new SlipwayError(
      'InvalidInput',
      `The worker's store has no backup of cluster ${name}, whose ID is ${record.id}. Check SLIPWAY_BACKUP_STORE.`,
    );
  assertRestorable(record, id, (await archive.verify(id)).kubernetesVersion);
  assertNotMerelyOff(record, await machinesOf(cluster));
  return archive.describe(id);
}

/** It changes nothing. */
export async function planRestore(cluster: HeldCluster, backup: string): Promise<RestorePlan> {
  const { record } = cluster;
  const agentsStayOff = Boolean(record.stopped || record.partlyOff);
  const unfinished = record.restore?.backup === backup ? record.restore : undefined;
  const testimonies = await hearMasters(cluster);
  const hasServed = !isBeingFounded(record);
  if (unfinished && hasServed && testimonies.some(serves))
    return { restore: unfinished, isNew: false, agentsStayOff };

  assertLost(record, testimonies);
  return unfinished && !hasServed
    ? { restore: unfinished, isNew: false, agentsStayOff }
    : { restore: newRestore(record, backup), isNew: true, agentsStayOff };
}

async function hearMasters(cluster: HeldCluster): Promise<Testimony[]> {
  const { pollMs, timeoutMs } = patience(cluster.services.intervals, DOUBT_MS);
  const witnesses = witnessesAmong(cluster.record, await machinesOf(cluster));
  for (const deadline = Date.now() + timeoutMs; ; await sleep(pollMs)) {
    const isLast = Date.now() >= deadline || witnesses.length === 0;
    const testimonies = await Promise.all(witnesses.map((master) => hear(cluster, master)));
    if (isLast || testimonies.some(serves)) return testimonies;
  }
}

async function hear(cluster: HeldCluster, machine: Machine): Promise<Testimony> {
  const master = machine.name;
  try {
    const answer = await cluster.hosts.call(machine, 'etcd-serves', {});
    const expiry = await expiryOn(cluster, machine);
    return {
      master,
      etcd: answer.serves ? 'serves' : 'fails',
      expired: hasExpired(expiry, Date.now()) ? expiry : undefined,
    };
  } catch {
    return { master, etcd: 'unasked' };
  }
}

export async function beginRestore(cluster: HeldCluster, restore: Restore): Promise<void> {
  await cluster.amend(restoreBegun(cluster.record, restore));
}

/** The epoch of an unfinished restore whose first master has never served. */
export function unservedSince({ record }: HeldCluster): Promise<number | undefined> {
  return Promise.resolve(isBeingFounded(record) ? record.restore?.since : undefined);
}

/** Resolves to whether the old masters may be started. */
export async function abandonRestore(cluster: HeldCluster): Promise<boolean> {
  const { since = Infinity, supersedes = null } = cluster.record.restore ?? {};
  const left = (await machinesOf(cluster)).find(
    ({ name, pool }) => pool === MASTER_POOL && epochOf(name) >= since,
  );
  if (left) throw new Error(`Master ${left.name} is still there.`);
  await cluster.amend({ restore: supersedes });
  return supersedes === null;
}

/** The backup may be from before the last hop, or the masters may have been lost in the middle of one. */
export async function catchUpAddons(cluster: HeldCluster): Promise<void> {
  const { version } = kubernetesOf(cluster.record);
  const restored = (await cluster.flavor.settledVersion?.(cluster)) ?? version;
  if (restored !== version || settledVersion(cluster.record) !== version) await finishHop(cluster);
}

export async function markMastersRestored(cluster: HeldCluster): Promise<void> {
  const { restore } = cluster.record;
  if (restore) await cluster.amend({ restore: { ...restore, hasMasters: true } });
}

export async function finishRestore(cluster: HeldCluster): Promise<void> {
  await cluster.amend({ restore: null });
}
