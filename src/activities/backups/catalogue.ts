import { cancellationSignal } from '@temporalio/activity';
import pLimit from 'p-limit';
import { parseBackupSource } from '../../model/cluster/origin';
import type { ListedBackup, Origin } from '../../model/cluster/origin';
import { assertHasKubernetes } from '../../model/cluster/record';
import type { ClusterRecord } from '../../model/cluster/record';
import { messageOf, SlipwayError } from '../../model/common/errors';
import { assertCanDecrypt } from '../../model/recovery/encryption';
import { assertCanRead, chooseSource, newestFirst, noStore } from '../../model/recovery/origin';
import type { StoredBackup } from '../../model/recovery/origin';
import { CONCURRENT_READS } from '../runtime/concurrency';
import { Archive } from './archive';
import type { EncryptedStore } from './archive';

const LIST_LIMIT_MS = 60_000;
/** Limits a transfer, because a stalled stream never fails by itself. */
export const TRANSFER_LIMIT_MS = 3_600_000;

/** The backups of another cluster, which must never be written or pruned. */
export type ReadOnlyArchive = Pick<Archive, 'ids' | 'describe' | 'open' | 'verify' | 'snapshot'>;

export function archiveNamed(
  backupStore: EncryptedStore | undefined,
  { cluster, clusterId }: Pick<Origin, 'cluster' | 'clusterId'>,
): ReadOnlyArchive {
  if (!backupStore) throw noStore(cluster);
  return new Archive(backupStore, { id: clusterId, spec: { name: cluster } }, within(TRANSFER_LIMIT_MS));
}

/** Newest first. With `all`, or if no cluster has the name now, they are those of every cluster that has had it. */
export async function listStoredBackups(
  backupStore: EncryptedStore | undefined,
  cluster: string,
  record: ClusterRecord | undefined,
  all: boolean,
): Promise<ListedBackup[]> {
  if (record) assertHasKubernetes(record);
  const stored = newestFirst(await storedUnder(backupStore, cluster)).filter(
    ({ clusterId }) => all || clusterId === (record?.id ?? clusterId),
  );
  if (!record && stored.length === 0)
    throw new SlipwayError(
      'ClusterNotFound',
      `There is no cluster ${cluster}, and the worker's store has no backup of one. Check the name, and SLIPWAY_BACKUP_STORE.`,
    );
  const limit = pLimit(CONCURRENT_READS);
  const describe = async ({ clusterId, id }: StoredBackup): Promise<ListedBackup> => ({
    ...(await archiveNamed(backupStore, { cluster, clusterId }).describe(id)),
    ...(clusterId !== record?.id && { formerClusterId: clusterId }),
  });
  return Promise.all(stored.map((backup) => limit(describe, backup)));
}

/** Finds the backup that `CLUSTER[/ID]` means, reads it whole, and checks that the drafted cluster can use it. */
export async function verifiedOrigin(
  backupStore: EncryptedStore | undefined,
  draft: ClusterRecord,
  source: string,
): Promise<Origin> {
  assertHasKubernetes(draft);
  const { cluster } = parseBackupSource(source);
  const { clusterId, id } = chooseSource(source, await storedUnder(backupStore, cluster));
  const archive = archiveNamed(backupStore, { cluster, clusterId });
  const contents = await archive.open(id);
  assertCanRead(draft, cluster, id, contents.kubernetesVersion);
  assertCanDecrypt(draft, cluster, contents);
  await archive.verify(id);
  return { cluster, clusterId, backup: await archive.describe(id) };
}

async function storedUnder(
  backupStore: EncryptedStore | undefined,
  cluster: string,
): Promise<StoredBackup[]> {
  if (!backupStore) throw noStore(cluster);
  const clusterIds = await backupStore.store
    .folders(cluster, within(LIST_LIMIT_MS))
    .catch((error: unknown) => {
      throw new Error(`The store of backups could not be listed: ${messageOf(error)}`);
    });
  const stored: StoredBackup[] = [];
  for (const clusterId of clusterIds)
    for (const id of await archiveNamed(backupStore, { cluster, clusterId }).ids())
      stored.push({ clusterId, id });
  return stored;
}

function within(limitMs: number): AbortSignal {
  return AbortSignal.any([cancellationSignal(), AbortSignal.timeout(limitMs)]);
}
