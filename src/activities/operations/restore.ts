import { sleep } from '@temporalio/activity';
import { assertHostsStayPut } from '../../model/changes/apply/hosts';
import {
  assertLost,
  assertNotMerelyOff,
  assertRestorable,
  coveredBy,
  mastersToProbe,
  newestDatabase,
  newRestore,
  restoreBegun,
  withMastersOf,
} from '../../model/changes/restore';
import type { EtcdProbe } from '../../model/changes/restore';
import type { RolloutPlan } from '../../model/changes/upgrade/plan';
import { parseBackupId } from '../../model/cluster/backups';
import type { Backup } from '../../model/cluster/backups';
import { hasExpired } from '../../model/cluster/certificates';
import { assertCreated } from '../../model/cluster/guards';
import type { Machine } from '../../model/cluster/node';
import { isBeingRestored, isBootstrapping, kubernetesOf, settledVersion } from '../../model/cluster/record';
import type { ClusterRecord, Restore } from '../../model/cluster/record';
import { Blocked, messageOf, SlipwayError } from '../../model/common/errors';
import { MASTER_POOL } from '../../model/common/names';
import { closed, OR_CONFIRM_DEAD } from '../../model/common/obstacle';
import { ENCRYPTION_PATH } from '../../model/kubernetes/control-plane-defaults';
import { hasKeys } from '../../model/kubernetes/encryption';
import { withPolicy } from '../../model/kubernetes/network-policy';
import { adoptAgainRemedy, assertEncryptionFile } from '../../model/kubernetes/own-encryption';
import type { ClusterSpec } from '../../model/spec/cluster-spec';
import { hasInventory } from '../../model/spec/inventory';
import type { NetworkPolicyMode } from '../../model/spec/network';
import type { WrittenSpec } from '../../model/spec/schema';
import type { Contents } from '../backups/archive';
import { archiveOf } from '../context/backups';
import { applyNetworkPolicyAddon } from '../reconcile/addons';
import type { Cluster, HeldCluster } from '../reconcile/cluster';
import { observeMachines, observeReachable } from '../reconcile/observe';
import { waitUpTo } from '../runtime/wait';
import { copyFrom } from './backup';
import { expiryOn } from './certificates';
import { finishHop, finishRollouts } from './upgrade';

/** How long to keep probing etcd, so that a leader election or a master's restart is not mistaken for its loss. */
const PROBE_TIMEOUT_MS = 60_000;

export interface RestorePlan {
  /** The unfinished restore that this one resumes, if any. */
  unfinished?: Restore;
  /** Some agents were powered off by a stop, and must not be mistaken for dead. */
  agentsStayOff: boolean;
}

function serves({ etcd }: EtcdProbe): boolean {
  return etcd === 'serves';
}

export async function machinesOf(cluster: Cluster): Promise<Machine[]> {
  return (await observeMachines(cluster, await cluster.provider.listMachines())).nodes;
}

/**
 * Chooses and verifies the backup to restore, and changes nothing. Resolves to undefined if the store is empty but
 * a master is running whose database may still be read.
 */
export async function chooseBackup(cluster: HeldCluster, named: string | null): Promise<Backup | undefined> {
  const { record } = cluster;
  const archive = archiveOf(cluster);
  assertCreated(record);
  const { backup: begunWith } = record.restore ?? {};
  if (begunWith && (named ?? begunWith) === begunWith && !isBootstrapping(record)) {
    // Once the restored etcd serves, the rest of the restore does not need the backup.
    const probes = await probeMasters(cluster);
    if (probes.some(serves)) return { ...parseBackupId(begunWith), kubernetesVersion: null, bytes: null };
  }
  const id = await verifiedBackupId(cluster, named);
  const machines = await machinesOf(cluster);
  if (id === undefined && mastersToProbe(record, machines).length === 0) throw noBackup(record);
  assertNotMerelyOff(record, machines);
  return id === undefined ? undefined : archive.describe(id);
}

/** The named backup, that of an unfinished restore, or the newest. Throws if it could not be restored. */
export async function verifiedBackupId(cluster: Cluster, named: string | null): Promise<string | undefined> {
  const { record } = cluster;
  const archive = archiveOf(cluster);
  const id = named ?? (isBeingRestored(record) ? record.restore?.backup : (await archive.ids())[0]);
  if (id !== undefined) assertBackupFitsCluster(record, await archive.verify(id));
  return id;
}

function assertBackupFitsCluster(
  record: ClusterRecord,
  { id, kubernetesVersion, encryptionFile, pki }: Contents,
): void {
  assertRestorable(record, id, kubernetesVersion);
  // An adoption could not compare these if the masters were already lost.
  if (encryptionFile !== undefined)
    assertEncryptionFile(
      record,
      encryptionFile ?? (hasKeys(pki) ? ENCRYPTION_PATH : undefined),
      adoptAgainRemedy(record.spec.name),
    );
}

export function noBackup({ spec, id }: ClusterRecord): SlipwayError {
  return new SlipwayError(
    'InvalidInput',
    `The worker's store has no backup of cluster ${spec.name}, whose ID is ${id}. Check SLIPWAY_BACKUP_STORE.`,
  );
}

/** Confirms that etcd is lost, or finds an unfinished restore to resume. Changes nothing. */
export async function planRestore(cluster: HeldCluster, backup: string | null): Promise<RestorePlan> {
  const { record } = cluster;
  const agentsStayOff = Boolean(record.stopped || record.partlyOff);
  const unfinished = record.restore?.backup === backup ? record.restore : undefined;
  const probes = await probeMasters(cluster);
  const hasServed = !isBootstrapping(record);
  if (unfinished && hasServed && probes.some(serves)) return { unfinished, agentsStayOff };

  assertLost(record, probes);
  return { unfinished: hasServed ? undefined : unfinished, agentsStayOff };
}

/**
 * Backs up an old master's database first, because it can hold newer data than any backup. Resolves to the restore
 * to begin: of the named backup, or else of the newest, which includes the one just taken.
 */
export async function saveOldMasters(
  cluster: HeldCluster,
  id: string,
  named: string | null,
): Promise<{ restore: Restore; backup: Backup }> {
  const { record, hosts, services } = cluster;
  const archive = archiveOf(cluster);
  const masters = mastersToProbe(record, await machinesOf(cluster));
  const answers = masters.map(async (master) => {
    const answer = await hosts.tryCall(master, 'etcd-database', {}, PROBE_TIMEOUT_MS);
    return answer ? { master: master.name, ...answer } : [];
  });
  const databases = (await Promise.all(answers)).flat();
  let [newest] = await archive.ids();
  // Ignore a backup that cannot be opened, since it could not be restored.
  const stored = newest === undefined ? undefined : await archive.open(newest).catch(() => undefined);
  const latest = newestDatabase(
    databases,
    stored && { ...parseBackupId(stored.id), revision: stored.revision },
  );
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
        closed(
          reason,
          `Fix that, or stop its VM to go on with a backup. Its disk is then kept. ${OR_CONFIRM_DEAD}`,
        ),
      );
    });
    await services.records.note(record, { lastBackup: await archive.describe(id) });
    newest = id;
  }
  const backup = named ?? newest;
  if (backup === undefined) throw noBackup(record);
  if (source && backup === id) assertBackupFitsCluster(record, await archive.open(id));
  const backedUp = [...(source ? [source.name] : []), ...coveredBy(databases, (latest ?? stored)?.revision)];
  return { restore: newRestore(record, backup, backedUp), backup: await archive.describe(backup) };
}

export async function probeMasters(cluster: Cluster): Promise<EtcdProbe[]> {
  const { pollMs, timeoutMs } = waitUpTo(cluster.services.intervals, PROBE_TIMEOUT_MS);
  const masters = mastersToProbe(cluster.record, await machinesOf(cluster));
  for (const deadline = Date.now() + timeoutMs; ; await sleep(pollMs)) {
    const isLast = Date.now() >= deadline || masters.length === 0;
    const probes = await Promise.all(masters.map((master) => probeEtcd(cluster, master)));
    if (isLast || probes.some(serves)) return probes;
  }
}

async function probeEtcd(cluster: Cluster, machine: Machine): Promise<EtcdProbe> {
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

/** The cluster's spec with the masters' hosts of the given one. Changes nothing. */
export function planNewMasters(
  { record }: Cluster,
  written: WrittenSpec,
): Promise<NonNullable<RolloutPlan['start']>> {
  const spec = withMastersOf(record, written);
  assertHostsStayPut(record, spec);
  return Promise.resolve({ spec, pools: record.pools, scaling: { counts: {} } });
}

export async function beginRestore(
  cluster: HeldCluster,
  restore: Restore,
  spec?: ClusterSpec,
): Promise<void> {
  await cluster.amend({ ...restoreBegun(cluster.record, restore), ...(spec && { spec }) });
}

/** The epoch of an unfinished restore whose first master has never served. */
export function unfinishedRestoreEpoch({ record }: HeldCluster): Promise<number | undefined> {
  return Promise.resolve(isBootstrapping(record) ? record.restore?.since : undefined);
}

/** Clears an abandoned restore from the record. Resolves to whether the old masters may be started. */
export async function abandonRestore(cluster: HeldCluster): Promise<boolean> {
  const { since = Infinity, supersedes = null } = cluster.record.restore ?? {};
  const masters = (await machinesOf(cluster)).filter(({ pool }) => pool === MASTER_POOL);
  const left = masters.find(({ epoch }) => epoch >= since);
  if (left) throw new Error(`Master ${left.name} is still there.`);
  await cluster.amend({ restore: supersedes });
  const { spec } = cluster.record;
  // An old master's host may have been reset to make room.
  return supersedes === null && (!hasInventory(spec) || masters.length >= spec.masters.count);
}

/**
 * Upgrades the add-ons to the masters' version if they lag. The backup may predate the last hop, or the masters
 * may have been lost in the middle of a hop.
 */
export async function catchUpAddons(cluster: HeldCluster): Promise<void> {
  const { version } = kubernetesOf(cluster.record);
  const restored = (await cluster.flavor.settledVersion?.(cluster)) ?? version;
  if (restored !== version || settledVersion(cluster.record) !== version) await finishHop(cluster);
  // The backup may be from the middle of an upgrade, while kube-proxy's rollout was held.
  await finishRollouts(cluster);
}

/**
 * The backup's `network.policy`, if the spec has since changed to `addon`. The spec's own add-ons are left for an
 * apply, and without them nothing would enforce the policies.
 */
export async function findPolicyToKeep(cluster: HeldCluster): Promise<NetworkPolicyMode | undefined> {
  if (cluster.record.spec.network.policy !== 'addon') return undefined;
  return (await cluster.flavor.addons?.policiesInForce(cluster))?.[0];
}

/** The backup may be from before `network.policy` changed. Resolves to entries of `left`. */
export async function catchUpNetworkPolicy(
  cluster: HeldCluster,
  kept: NetworkPolicyMode | null,
): Promise<string[]> {
  if (!kept) {
    await applyNetworkPolicyAddon(cluster);
    return [];
  }
  await cluster.amend({ spec: withPolicy(cluster.record.spec, kept) });
  return [`network.policy at ${kept}, as in the backup. Apply your spec again to return to addon.`];
}

/** Deletes the Nodes that the backup brought back for pools that have since been dropped. No plan would cover them. */
export async function forgetDroppedPools(cluster: HeldCluster): Promise<void> {
  for (const node of await observeReachable(cluster))
    if (node.vm === 'absent' && !Object.hasOwn(cluster.record.pools, node.pool))
      await cluster.hooksFor(node).forget?.(cluster, node);
}

export async function markMastersRestored(cluster: HeldCluster): Promise<void> {
  const { restore } = cluster.record;
  if (restore) await cluster.amend({ restore: { ...restore, hasMasters: true } });
}

export async function finishRestore(cluster: HeldCluster): Promise<void> {
  await cluster.amend({ restore: null });
}

export const restoreSteps = {
  chooseBackup,
  planRestore,
  saveOldMasters,
  planNewMasters,
  beginRestore,
  unfinishedRestoreEpoch,
  abandonRestore,
  catchUpAddons,
  findPolicyToKeep,
  catchUpNetworkPolicy,
  forgetDroppedPools,
  markMastersRestored,
  finishRestore,
};
