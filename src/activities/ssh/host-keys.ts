import { createHash } from 'node:crypto';
import type { Duplex } from 'node:stream';
import { Client } from 'ssh2';
import type { ServerHostKeyAlgorithm } from 'ssh2';
import { CONNECT_TIMEOUT_MS } from './dial';

/** The signature algorithms for each type of key, with the best type first. */
const ALGORITHMS: Record<string, ServerHostKeyAlgorithm[]> = {
  'ssh-ed25519': ['ssh-ed25519'],
  'ecdsa-sha2-nistp256': ['ecdsa-sha2-nistp256'],
  'ecdsa-sha2-nistp384': ['ecdsa-sha2-nistp384'],
  'ecdsa-sha2-nistp521': ['ecdsa-sha2-nistp521'],
  'ssh-rsa': ['rsa-sha2-512', 'rsa-sha2-256'],
};

/** A host has keys of several types, and must be asked for the one that is pinned. */
export function algorithmsFor(hostKey: string): ServerHostKeyAlgorithm[] {
  return ALGORITHMS[hostKey.replace(/ .*/, '')] ?? [];
}

/** A key begins with the length of its type, and that type. */
export function formatKey(key: Buffer): string {
  return `${key.toString('latin1', 4, 4 + key.readUInt32BE())} ${key.toString('base64')}`;
}

/** As `ssh-keygen -l` shows it. */
export function fingerprintOf(publicKey: string): string {
  const [, data = ''] = publicKey.split(' ');
  return `SHA256:${createHash('sha256').update(data, 'base64').digest('base64').replace(/=+$/, '')}`;
}

/** Reads the key that a host presents, and hangs up before logging in. Nothing vouches for that key. */
export function readPresentedKey(sock: Duplex): Promise<string> {
  return new Promise<string>((resolve, reject) => {
    new Client()
      .on('error', reject)
      .on('close', () => reject(new Error('it hung up')))
      .connect({
        sock,
        username: 'nobody',
        algorithms: { serverHostKey: Object.values(ALGORITHMS).flat() },
        hostVerifier(key: Buffer) {
          resolve(formatKey(key));
          return false;
        },
        readyTimeout: CONNECT_TIMEOUT_MS,
      });
  }).finally(() => sock.destroy());
}
