import { existsSync, mkdirSync } from 'node:fs';
import path from 'node:path';
import { writeBackupKey } from '../backup-key';

/** The settings that give a worker a store and a key in `dir`. Those that are there are kept. */
export async function backupEnvironment(dir: string): Promise<Record<string, string>> {
  const [store, key] = [path.resolve(dir, 'backups'), path.resolve(dir, 'backup.key')];
  mkdirSync(store, { recursive: true });
  if (!existsSync(key)) await writeBackupKey(key);
  return { SLIPWAY_BACKUP_STORE: store, SLIPWAY_BACKUP_KEY_FILE: key };
}
