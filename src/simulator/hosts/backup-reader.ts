import type { Verbs } from '../../activities/ssh/verbs';
import { discoveryAt } from '../kubernetes/discovery';
import { listAt } from '../kubernetes/rest';
import { keyFileOf, secretsUnreadableWith } from '../site/encryption';
import { clusterOf, HostError } from '../site/site';
import type { Site } from '../site/site';
import type { Host } from '../site/state';
import { contentsOf } from './snapshots';

// What host/parts/backup-reader.bash does. The objects are only read, so no controller sees them.

type Nothing = Record<string, never>;

export function openBackup(_site: Site, host: Host, { encryption }: Verbs['open-backup']['input']): Nothing {
  const { configuration, file } = encryption;
  const keyFile = file ? host.setup?.encryption : configuration ? keyFileOf(configuration) : undefined;
  host.backupReader = { keys: keyFile?.keys };
  return {};
}

export function writeBackup({ backupReader }: Host, snapshot: Buffer): void {
  if (!backupReader) throw new HostError('No backup is being opened.');
  backupReader.snapshot = snapshot.toString('base64');
}

export function backupState(_site: Site, { backupReader }: Host): Verbs['backup-state']['output'] {
  if (!backupReader) return { state: 'failed', log: '' };
  return { state: backupReader.snapshot ? 'open' : 'opening', log: '' };
}

export function readBackup(
  site: Site,
  host: Host,
  { path }: Verbs['read-backup']['input'],
): Verbs['read-backup']['output'] {
  const { backupReader, setup } = host;
  const cluster = clusterOf(site, host);
  if (!cluster || !backupReader?.snapshot) throw new HostError('No backup is open.');
  const contents = { ...cluster, secretKeys: undefined, ...contentsOf(backupReader) };
  const url = new URL(path, 'https://127.0.0.1');
  if (url.pathname === '/api/v1/secrets' && secretsUnreadableWith(contents, backupReader.keys).length > 0)
    return { status: 500 };
  const body = discoveryAt(url.pathname, setup?.controlPlane?.version ?? '') ?? listAt(contents, url);
  return { status: body ? 200 : 404, body };
}

export function closeBackup(_site: Site, host: Host): Nothing {
  delete host.backupReader;
  return {};
}
