import type { TokenCredential } from '@azure/identity';
import type { ContainerClient } from '@azure/storage-blob';
import once from 'lodash/once';
import type { Store } from '../../backups/stores';

const BLOCK_BYTES = 8 * 1024 * 1024;
const BLOCKS_AT_ONCE = 2;

/** A container of Azure Blob Storage. A URL with a shared access signature needs no credential. */
export function blobStore(url: URL, credential: TokenCredential): Store {
  // Load the SDK on first use, because it takes memory that a worker rarely needs.
  const container = once(async (): Promise<ContainerClient> => {
    const { ContainerClient } = await import('@azure/storage-blob');
    // Disable the SDK's retries: only Temporal retries.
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
    async folders(folder, abortSignal) {
      const names: string[] = [];
      const entries = (await container()).listBlobsByHierarchy('/', { prefix: `${folder}/`, abortSignal });
      for await (const { kind, name } of entries)
        if (kind === 'prefix') names.push(name.slice(folder.length + 1, -1));
      return names;
    },
    async remove(file, abortSignal) {
      await (await container()).getBlobClient(file).deleteIfExists({ abortSignal });
    },
  };
}
