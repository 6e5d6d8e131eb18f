import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { Readable } from 'node:stream';
import { folderStore } from '../../src/activities/backups/stores';
import { blobStore } from '../../src/activities/providers/azure/blob-store';
import { startAzurite } from '../support/azurite';

const folder = mkdtempSync(path.join(tmpdir(), 'slipway-stores-'));
let azurite;
beforeAll(async () => {
  azurite = await startAzurite();
});
afterAll(async () => {
  await azurite?.stop();
  rmSync(folder, { recursive: true });
});

it.each([
  ['A folder', () => folderStore(folder)],
  ['Blob Storage', () => blobStore(new URL(azurite.url), undefined)],
])('%s lists the clusters that have had a name, and no file or longer name', async (_title, open) => {
  const store = open();
  const { signal } = new AbortController();
  for (const file of [
    'prod/one/a.json',
    'prod/one/b.json',
    'prod/two/a.json',
    'prod/notes.txt',
    'prod-2/three/a.json',
  ])
    await store.write(file, Readable.from([Buffer.from('{}')]), signal);
  expect((await store.folders('prod', signal)).sort()).toEqual(['one', 'two']);
  expect(await store.folders('other', signal)).toEqual([]);
});
