import maxBy from 'lodash/maxBy';
import unionBy from 'lodash/unionBy';
import { parse, stringify } from 'yaml';
import { z } from 'zod';
import { kubernetesOf } from '../cluster/record';
import type { ClusterRecord } from '../cluster/record';
import { closed } from '../common/obstacle';
import type { Obstacle } from '../common/obstacle';
import { ENCRYPTION_FILE, hasSecureDefaults } from './control-plane-defaults';

// The keys with which API servers encrypt Secrets in etcd. They live in a file on each master, and nowhere else but
// in backups. An API server writes with the first key of its list, and reads with any.
// https://kubernetes.io/docs/tasks/administer-cluster/encrypt-data/#rotating-a-decryption-key

export interface EncryptionKey {
  /** `key-GENERATION-ID`. etcd has it at the start of each value. */
  name: string;
  secret?: string;
}

/** Stands for no encryption. Turning encryption on is a rotation away from this key. */
export const PLAIN_TEXT: EncryptionKey = { name: 'identity' };

/** The host script puts random bytes in its place, so that a key is made on a master. */
const TO_BE_MADE = '@NEW_KEY@';

/** `id` tells which run made the key, and keeps apart two keys of the same generation. */
export function keyAfter(keys: EncryptionKey[], id: string): EncryptionKey {
  return { name: `key-${Math.max(0, ...keys.map(generationOf)) + 1}-${id}`, secret: TO_BE_MADE };
}

function generationOf({ name }: EncryptionKey): number {
  return Number(name.split('-')[1] ?? 0);
}

export function isPlainText({ name }: EncryptionKey): boolean {
  return name === PLAIN_TEXT.name;
}

export function encryptionConfiguration(keys: EncryptionKey[]): string {
  const providers = keys.map((key) => (isPlainText(key) ? { identity: {} } : { secretbox: { keys: [key] } }));
  return stringify(
    {
      apiVersion: 'apiserver.config.k8s.io/v1',
      kind: 'EncryptionConfiguration',
      resources: [{ resources: ['secrets'], providers }],
    },
    { defaultKeyType: 'PLAIN', defaultStringType: 'QUOTE_DOUBLE' },
  );
}

/**
 * The file for a master that joins these masters, or is restored from their backup. If they have none, they cannot
 * read an encrypted Secret, so it must not write one yet.
 */
export function inheritedConfiguration(
  record: ClusterRecord,
  pki: Record<string, string>,
): string | undefined {
  return pki[ENCRYPTION_FILE] ?? newConfiguration(record, PLAIN_TEXT);
}

/** The first file of a master, if the spec has Slipway's secure defaults. */
export function newConfiguration(record: ClusterRecord, key: EncryptionKey): string | undefined {
  return hasSecureDefaults(kubernetesOf(record)) ? encryptionConfiguration([key]) : undefined;
}

const provider = z.union([
  z.strictObject({ identity: z.object({}) }).transform(() => PLAIN_TEXT),
  z
    .strictObject({
      secretbox: z.object({
        keys: z.tuple([z.object({ name: z.string().regex(/^key-\d+-\w+$/), secret: z.base64().length(44) })]),
      }),
    })
    .transform(({ secretbox }) => secretbox.keys[0]),
]);

const ownConfiguration = z.object({
  resources: z.tuple([
    z.object({ resources: z.tuple([z.literal('secrets')]), providers: z.array(provider).min(1) }),
  ]),
});

/** Undefined unless the file is as Slipway writes it: rewriting another could drop a key that is in use. */
export function keysIn(configuration: string): EncryptionKey[] | undefined {
  try {
    return ownConfiguration.parse(parse(configuration, { logLevel: 'error' })).resources[0].providers;
  } catch {
    // A parser's message quotes the text, which holds the keys.
    return undefined;
  }
}

/** Whether Secrets may be under one of Slipway's keys. An update that was undone can leave a file that has none. */
export function hasKeys(pki: Record<string, string>): boolean {
  return keysIn(pki[ENCRYPTION_FILE] ?? '')?.every(isPlainText) === false;
}

/** An API server runs on with the keys that it has loaded, so only this keeps a damaged file from being passed on. */
export function assertKeysIntact(master: string, pki: Record<string, string>): void {
  const configuration = pki[ENCRYPTION_FILE];
  if (configuration !== undefined && !keysIn(configuration)) throw new Error(damagedKeys(master).reason);
}

export function damagedKeys(master: string): Obstacle {
  return closed(
    `/etc/kubernetes/pki/${ENCRYPTION_FILE} on ${master} is not as Slipway wrote it.`,
    'Put back the file of another master, or of a backup.',
  );
}

/**
 * The steps of a rotation. Each may begin once every API server has loaded the one before it, and `drop` only once
 * every Secret has been rewritten. Each master can then always read what any other writes, so one that joins may copy any.
 */
export type RotationStep = 'share' | 'promote' | 'drop';

export function allKeys(masters: EncryptionKey[][]): EncryptionKey[] {
  return unionBy(masters.flat(), ({ name }) => name);
}

export function newestKey(masters: EncryptionKey[][]): EncryptionKey {
  const byName = allKeys(masters).toSorted((a, b) => (a.name < b.name ? -1 : 1));
  return maxBy(byName, generationOf) ?? PLAIN_TEXT;
}

/** The list that a master has after a step, given its own and those of all masters. */
export function keysAfter(
  step: RotationStep,
  own: EncryptionKey[],
  masters: EncryptionKey[][],
): EncryptionKey[] {
  const newest = newestKey(masters);
  if (step === 'share') return allKeys([own, ...masters]);
  return step === 'promote' ? allKeys([[newest], own]) : [newest];
}
