import { createHash } from 'node:crypto';
import { pipeline, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { ReadableStream } from 'node:stream/web';
import { createGunzip, createGzip } from 'node:zlib';
import type { Decrypter, Encrypter } from 'age-encryption' with { 'resolution-mode': 'import' };
import { z } from 'zod';
import {
  backupsAmong,
  descriptionFile,
  filesToDrop,
  parseBackupId,
  snapshotFile,
  unusableBackup,
} from '../../model/cluster/backups';
import type { Backup, Keep } from '../../model/cluster/backups';
import { messageOf } from '../../model/common/errors';
import type { SlipwayError } from '../../model/common/errors';
import type { Store } from './stores';

/** A worker's backup store and its age keys. The first key encrypts; any of them may decrypt. */
export interface EncryptedStore {
  store: Store;
  keys: [string, ...string[]];
}

const FORMAT_VERSION = 1;
const CALL_LIMIT_MS = 60_000;

const newerDescription = z.object({ formatVersion: z.int().gt(FORMAT_VERSION) });

const description = z.object({
  formatVersion: z.literal(FORMAT_VERSION),
  kubernetesVersion: z.string(),
  bytes: z.int(),
  /** The JSON of `contents`, encrypted and base64-encoded. */
  sealed: z.string(),
});

const contents = z.object({
  clusterId: z.string(),
  id: z.string(),
  kubernetesVersion: z.string(),
  bytes: z.int(),
  digest: z.string(),
  /** A lower bound for the snapshot's etcd revision. Backups written by Slipway 0.1.0 lack it. */
  revision: z.number().optional(),
  pki: z.record(z.string(), z.string()),
  /** The user's own file that Secrets were encrypted with, or null. Absent if that is not known. */
  encryptionFile: z.string().nullish(),
});
export type Contents = z.output<typeof contents>;

/** The store could not be read. That may be temporary, and does not mean that the backup is damaged. */
class StoreError extends Error {}

/** One cluster's backups. docs/recovery.md describes their format. */
export class Archive {
  private readonly folder: string;

  constructor(
    private readonly backupStore: EncryptedStore,
    private readonly record: { id: string; spec: { name: string } },
    private readonly signal: AbortSignal,
  ) {
    // The path includes the ID, so that a later cluster with the same name cannot restore or prune these backups.
    this.folder = `${record.spec.name}/${record.id}`;
  }

  /** Newest first. */
  async ids(): Promise<string[]> {
    return backupsAmong(await this.files());
  }

  async describe(id: string): Promise<Backup> {
    const { kubernetesVersion = null, bytes = null } =
      description.safeParse(await this.descriptionOf(id)).data ?? {};
    return { ...parseBackupId(id), kubernetesVersion, bytes };
  }

  async writeSnapshot(id: string, snapshot: Readable): Promise<void> {
    const compressed = ReadableStream.from<Uint8Array>(
      pipeline(snapshot, createGzip({ level: 1 }), () => undefined),
    );
    const sealed = await (await this.encrypter()).encrypt(compressed as never);
    await this.backupStore.store.write(
      this.pathOf(snapshotFile(id)),
      Readable.from(sealed, { objectMode: false }),
      this.signal,
    );
  }

  /** Verifies the stored snapshot, then writes its description. A backup exists only once it has a description. */
  async finish(given: Omit<Contents, keyof Measure | 'clusterId'>): Promise<void> {
    const { id, kubernetesVersion } = given;
    const measure = await measureSnapshot(await this.snapshot(id)).catch((error: unknown) => {
      throw new Error(`The snapshot could not be verified in the store: ${messageOf(error)}`);
    });
    const secrets: Contents = { ...given, ...measure, clusterId: this.record.id };
    const sealed = Buffer.from(await (await this.encrypter()).encrypt(JSON.stringify(secrets))).toString(
      'base64',
    );
    const json = JSON.stringify({
      formatVersion: FORMAT_VERSION,
      kubernetesVersion,
      bytes: measure.bytes,
      sealed,
    });
    await this.backupStore.store.write(
      this.pathOf(descriptionFile(id)),
      Readable.from([Buffer.from(json)]),
      this.signal,
    );
  }

  /**
   * Decrypts a backup's description, without reading the snapshot. Throws if the backup is damaged, belongs to
   * another cluster, or matches none of the keys.
   */
  async open(id: string): Promise<Contents> {
    const files = await this.files();
    if (!backupsAmong(files).includes(id)) throw this.unusable(id, 'the store does not have it.');
    if (!files.includes(snapshotFile(id))) throw this.unusable(id, 'its snapshot is missing.');
    const data = await this.descriptionOf(id);
    if (newerDescription.safeParse(data).success) throw this.unusable(id, 'a newer Slipway has written it.');
    const found = description.safeParse(data).data;
    if (!found) throw this.unusable(id, 'its description is damaged.');
    const decrypter = await this.decrypter();
    const json = await decrypter
      .decrypt(Buffer.from(found.sealed, 'base64'), 'text')
      .catch((error: unknown) => {
        const isWrongKey = /no identity matched/.test(messageOf(error));
        throw this.unusable(
          id,
          isWrongKey
            ? "none of the keys in the worker's SLIPWAY_BACKUP_KEY_FILE opens it. Add the key that it was made with."
            : 'its description is damaged.',
        );
      });
    const opened = contents.parse(JSON.parse(json));
    if (opened.id !== id || opened.clusterId !== this.record.id)
      throw this.unusable(
        id,
        `it is a copy of backup ${opened.id} of the cluster with ID ${opened.clusterId}.`,
      );
    return opened;
  }

  /** Like `open`, but also reads the whole snapshot and verifies its checksum. */
  async verify(id: string): Promise<Contents> {
    const opened = await this.open(id);
    try {
      if ((await measureSnapshot(await this.snapshot(id))).digest === opened.digest) return opened;
    } catch (error) {
      if (error instanceof StoreError) throw error;
    }
    throw this.unusable(id, 'its snapshot is damaged.');
  }

  async snapshot(id: string): Promise<Readable> {
    const sealed = ReadableStream.from<Uint8Array>(this.read(snapshotFile(id)));
    const compressed = await (await this.decrypter()).decrypt(sealed as never);
    return pipeline(Readable.from(compressed, { objectMode: false }), createGunzip(), () => undefined);
  }

  async prune(keep: Keep, inUse?: string): Promise<void> {
    for (const file of filesToDrop(await this.files(), keep, Date.now(), inUse))
      await this.backupStore.store.remove(this.pathOf(file), this.briefly());
  }

  private async descriptionOf(id: string): Promise<unknown> {
    const json = await text(this.read(descriptionFile(id)));
    try {
      return JSON.parse(json);
    } catch {
      return undefined;
    }
  }

  private async *read(file: string): AsyncIterable<Buffer> {
    try {
      yield* this.backupStore.store.read(this.pathOf(file), this.signal);
    } catch (error) {
      throw new StoreError(`${file} could not be read from the store of backups: ${messageOf(error)}`);
    }
  }

  private files(): Promise<string[]> {
    return this.backupStore.store.list(this.folder, this.briefly()).catch((error: unknown) => {
      throw new StoreError(`The store of backups could not be listed: ${messageOf(error)}`);
    });
  }

  /** The signal for a call that transfers no file. */
  private briefly(): AbortSignal {
    return AbortSignal.any([this.signal, AbortSignal.timeout(CALL_LIMIT_MS)]);
  }

  private pathOf(file: string): string {
    return `${this.folder}/${file}`;
  }

  private unusable(id: string, why: string): SlipwayError {
    return unusableBackup(this.record.spec.name, id, why);
  }

  private async encrypter(): Promise<Encrypter> {
    const age = await import('age-encryption');
    const encrypter = new age.Encrypter();
    encrypter.addRecipient(await age.identityToRecipient(this.backupStore.keys[0]));
    return encrypter;
  }

  private async decrypter(): Promise<Decrypter> {
    const decrypter = new (await import('age-encryption')).Decrypter();
    for (const key of this.backupStore.keys) decrypter.addIdentity(key);
    return decrypter;
  }
}

const HASH_BYTES = 32;

export interface Measure {
  bytes: number;
  /** SHA-256, in hex. */
  digest: string;
}

/**
 * Verifies the SHA-256 that etcd appends to a snapshot, which detects truncation and corruption.
 * @see https://etcd.io/docs/v3.6/op-guide/recovery/
 */
export async function measureSnapshot(snapshot: AsyncIterable<Buffer>): Promise<Measure> {
  const hash = createHash('sha256');
  let [bytes, tail] = [0, Buffer.alloc(0)];
  for await (const chunk of snapshot) {
    const unhashed = Buffer.concat([tail, chunk]);
    hash.update(unhashed.subarray(0, -HASH_BYTES));
    tail = unhashed.subarray(-HASH_BYTES);
    bytes += chunk.length;
  }
  if (bytes <= HASH_BYTES || !hash.digest().equals(tail))
    throw new Error("it does not match etcd's checksum");
  return { bytes, digest: tail.toString('hex') };
}
