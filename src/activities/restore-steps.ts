import { sleep } from '@temporalio/activity';
import { toldBy } from '../model/backups';
import type { Backup } from '../model/backups';
import { hasExpired } from '../model/certificates';
import { Blocked, messageOf, SlipwayError } from '../model/errors';
import { closed } from '../model/gate';
import { epochOf, MASTER_POOL } from '../model/names';
import type { Machine } from '../model/node';
import {
  assertCreated,
  isBeingFounded,
  isBeingRestored,
  kubernetesOf,
  settledVersion,
} from '../model/record';
import type { ClusterRecord, Restore } from '../model/record';
import {
  assertLost,
  assertNotMerelyOff,
  assertRestorable,
  coveredBy,
  newestDatabase,
  newRestore,
  restoreBegun,
  witnessesAmong,
} from '../model/restore';
import type { Testimony } from '../model/restore';
import { listMachines } from './azure/machines';
import { archiveOf, copyFrom } from './backups';
import { expiryOn } from './certificates';
import type { HeldCluster } from './cluster';
import { observeAzure } from './observe';
import { finishHop } from './route-steps';
import { patience } from './wait';

/** An election, or a master's restart, must not be taken for a loss. */
const DOUBT_MS = 60_000;

export interface RestorePlan {
  /** The one that it takes up, if any. */
  unfinished?: Restore;
  /** Some are off by a stop, and must not be taken for dead. */
  agentsStayOff: boolean;
}

function serves({ etcd }: Testimony): boolean {
  return etcd === 'serves';
}

async function machinesOf(cluster: HeldCluster): Promise<Machine[]> {
  return (await observeAzure(cluster, await listMachines(cluster.resources))).nodes;
}

/** It changes nothing. With an empty store it resolves to nothing, so long as a master runs that may still be read. */
export async function chooseBackup(cluster: HeldCluster, named: string | null): Promise<Backup | undefined> {
  const { record } = cluster;
  const archive = archiveOf(cluster);
  assertCreated(record);
  const { backup: begunWith } = record.restore ?? {};
  if (begunWith && (named ?? begunWith) === begunWith && !isBeingFounded(record)) {
    // The rest of a restore that serves needs nothing from its backup.
    const testimonies = await hearMasters(cluster);
    if (testimonies.some(serves)) return { ...toldBy(begunWith), kubernetesVersion: null, bytes: null };
  }
  const id = named ?? (isBeingRestored(record) ? begunWith : (await archive.ids())[0]);
  if (id !== undefined) assertRestorable(record, id, (await archive.verify(id)).kubernetesVersion);
  const machines = await machinesOf(cluster);
  if (id === undefined && witnessesAmong(record, machines).length === 0) throw noBackup(record);
  assertNotMerelyOff(record, machines);
  return id === undefined ? undefined : archive.describe(id);
}

function noBackup({ spec, id }: ClusterRecord): SlipwayError {
  return new SlipwayError(
    'InvalidInput',
    `The worker's store has no backup of cluster ${spec.name}, whose ID is ${id}. Check SLIPWAY_BACKUP_STORE.`,
  );
}

/** It changes nothing. */
export async function planRestore(cluster: HeldCluster, backup: string | null): Promise<RestorePlan> {
  const { record } = cluster;
  const agentsStayOff = Boolean(record.stopped || record.partlyOff);
  const unfinished = record.restore?.backup === backup ? record.restore : undefined;
  const testimonies = await hearMasters(cluster);
  const hasServed = !isBeingFounded(record);
  if (unfinished && hasServed && testimonies.some(serves)) return { unfinished, agentsStayOff };

  assertLost(record, testimonies);
  return { unfinished: hasServed ? undefined : unfinished, agentsStayOff };
}

/**
 * An old master holds newer data than any backup, so that is stored before anything else happens to it. Resolves to the
 * restore to begin: of the backup that was named, or else of the newest, which that data now is.
 */
export async function saveOldMasters(
  cluster: HeldCluster,
  id: string,
  named: string | null,
): Promise<{ restore: Restore; backup: Backup }> {
  const { record, hosts, services } = cluster;
  const archive = archiveOf(cluster);
  const masters = witnessesAmong(record, await machinesOf(cluster));
  const answers = masters.map(async (master) => {
    const answer = await hosts.tryCall(master, 'etcd-database', {}, DOUBT_MS);
    return answer ? { master: master.name, ...answer } : [];
  });
  const databases = (await Promise.all(answers)).flat();
  let [newest] = await archive.ids();
  // One that does not open holds nothing that could be restored.
  const stored = newest === undefined ? undefined : await archive.open(newest).catch(() => undefined);
  const latest = newestDatabase(databases, stored && { ...toldBy(stored.id), revision: stored.revision });
  const source = masters.find(({ name }) => name === latest?.master);
  if (source) {
    const kubernetesVersion = record.reachedVersion ?? settledVersion(record);
    await copyFrom(cluster, source, 'read-database', {
      id,
      kubernetesVersion,
      revision: latest?.revision,
    }).catch((error: unknown) => {
      const reason = `The database of master ${source.name}, which is newer than any backup, could not be stored: ${messageOf(error)}`;
      throw new Blocked(
        closed(reason, 'Fix that, or stop its VM to go on with a backup. Its disk is then kept.'),
      );
    });
    await services.records.note(record, { lastBackup: await archive.describe(id) });
    newest = id;
  }
  const backup = named ?? newest;
  if (backup === undefined) throw noBackup(record);
  const backedUp = [...(source ? [source.name] : []), ...coveredBy(databases, (latest ?? stored)?.revision)];
  return { restore: newRestore(record, backup, backedUp), backup: await archive.describe(backup) };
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
