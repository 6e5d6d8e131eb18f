import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { newSshKey, publicKeyOf } from '../../src/simulator/hosts/ssh-keys';

/** A new SSH key, in a file. */
export function keyIn(folder, name) {
  const [key, file] = [newSshKey(), path.join(folder, `${name}-${crypto.randomUUID()}`)];
  writeFileSync(file, key, { mode: 0o600 });
  return { file, publicKey: publicKeyOf(key) };
}
