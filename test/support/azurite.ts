import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { BlobServiceClient, ContainerSASPermissions, StorageSharedKeyCredential } from '@azure/storage-blob';
import { eventually } from './eventually';
import { guarded } from './processes';

const [ACCOUNT, KEY] = ['slipway', btoa('not a secret')];

/** Microsoft's emulator of Blob Storage, on loopback. `url` is that of a container, with a shared access signature. */
export async function startAzurite() {
  const flags = ['--blobHost', '127.0.0.1', '--blobPort', '0', '--inMemoryPersistence', '--silent'];
  const child = spawn(
    process.execPath,
    [
      require.resolve('azurite/dist/src/blob/main.js'),
      ...flags,
      '--disableTelemetry',
      '--skipApiVersionCheck',
    ],
    { env: guarded({ AZURITE_ACCOUNTS: `${ACCOUNT}:${KEY}` }), stdio: ['ignore', 'pipe', 'inherit'] },
  );
  const closed = once(child, 'close');
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  const origin = await eventually('Azurite listens', () => /listens on (\S+)/.exec(output)?.[1], 60_000);
  const service = new BlobServiceClient(`${origin}/${ACCOUNT}`, new StorageSharedKeyCredential(ACCOUNT, KEY));
  const { containerClient } = await service.createContainer('backups');
  const expiresOn = new Date(Date.now() + 3_600_000);
  return {
    url: await containerClient.generateSasUrl({
      permissions: ContainerSASPermissions.parse('rwdl'),
      expiresOn,
    }),
    async stop() {
      child.kill('SIGKILL');
      await closed;
    },
  };
}
