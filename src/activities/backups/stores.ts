import { randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import type { Dirent } from 'node:fs';
import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import path from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';

/** Stores files by path. Writes are atomic: a file appears complete or not at all. */
export interface Store {
  write(file: string, content: Readable, signal: AbortSignal): Promise<void>;
  read(file: string, signal: AbortSignal): AsyncIterable<Buffer>;
  /** The names of the files in a folder, without the folder's path. */
  list(folder: string, signal: AbortSignal): Promise<string[]>;
  /** The names of the folders in a folder. */
  folders(folder: string, signal: AbortSignal): Promise<string[]>;
  remove(file: string, signal: AbortSignal): Promise<void>;
}

/** The root folder must already exist, so that an unmounted volume is an error and not an empty store. */
export function folderStore(root: string): Store {
  async function entriesOf(folder: string): Promise<Dirent[]> {
    await readdir(root);
    return readdir(path.join(root, folder), { withFileTypes: true }).catch((error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT') return [];
      throw error;
    });
  }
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
    list: async (folder) => (await entriesOf(folder)).map(({ name }) => name),
    folders: async (folder) =>
      (await entriesOf(folder)).flatMap((entry) => (entry.isFile() ? [] : entry.name)),
    remove: (file) => rm(path.join(root, file), { force: true }),
  };
}
