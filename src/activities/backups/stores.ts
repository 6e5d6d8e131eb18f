import { randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import path from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { TokenCredential } from '@azure/identity';
import type { ContainerClient } from '@azure/storage-blob';
import once from 'lodash/once';

const BLOCK_BYTES = 8 * 1024 * 1024;
const BLOCKS_AT_ONCE = 2;

/** Files by path. One appears whole, or not at all. */
export interface Store {
  write(file: string, content: Readable, signal: AbortSignal): Promise<void>;
  read(file: string, signal: AbortSignal): AsyncIterable<Buffer>;
  /** The names in a folder, without its path. */
  list(folder: string, signal: AbortSignal): Promise<string[]>;
  remove(file: string, signal: AbortSignal): Promise<void>;
}

/** The root must be there, so that a volume which is not mounted is an error and not an empty store. */
export function folderStore(root: string): Store {
  return {
    async write(file, content, signal) {
      const to = path.join(root, file);
      const partial = `${to}.${randomUUID()}.partial`;
      try {
        await readdir(root);
        await mkdir(path.dirname(to), { recursive: true, mode: 0o700 });
        await pipeline(content, createWriteStream(partial, { mode: 0o600, flush: true }), { signal });
        await rename(partial, to);
      } finally {
        await rm(partial, { force: true });
      }
    },
    read: (file, signal) => createReadStream(path.join(root, file), { signal }),
    async list(folder) {
      await readdir(root);
      return readdir(path.join(root, folder)).catch((error: NodeJS.ErrnoException) => {
        if (error.code === 'ENOENT') return [];
        throw error;
      });
    },
    remove: (file) => rm(path.join(root, file), { force: true }),
  };
}

/** A container of Azure Blob Storage. A URL with a shared access signature needs no credential. */
export function blobStore(url: URL, credential: TokenCredential): Store {
  // Loaded on first use, as most of a worker's life needs none of its memory.
  const container = once(async (): Promise<ContainerClient> => {
    const { ContainerClient } = await import('@azure/storage-blob');
    // Temporal is the one retry layer.
    return new ContainerClient(url.href, url.searchParams.has('sig') ? undefined : credential, {
      retryOptions: { maxTries: 1 },
    }) as unknown as ContainerClient;
  });
  return {
    async write(file, content, abortSignal) {
      const blob = (await container()).getBlockBlobClient(file);
      await blob.uploadStream(content, BLOCK_BYTES, BLOCKS_AT_ONCE, { abortSignal });
    },
    async *read(file, abortSignal) {
      const blob = (await container()).getBlobClient(file);
      const { readableStreamBody = [] } = await blob.download(0, undefined, { abortSignal });
      yield* readableStreamBody as AsyncIterable<Buffer>;
    },
    async list(folder, abortSignal) {
      const names: string[] = [];
      for await (const { name } of (await container()).listBlobsFlat({ prefix: `${folder}/`, abortSignal }))
        names.push(name.slice(folder.length + 1));
      return names;
    },
    async remove(file, abortSignal) {
      await (await container()).getBlobClient(file).deleteIfExists({ abortSignal });
    },
  };
}
