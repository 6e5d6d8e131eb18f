import { randomBytes } from 'node:crypto';
import { parse } from 'yaml';
import type { Verbs } from '../../activities/ssh/verbs';
import type { Metadata } from './objects';
import { clusterOf, HostError, hostsOf } from './site';
import type { Site } from './site';
import type { Cluster, Host, KeyFile } from './state';
import { all } from './storage';

// Nothing is encrypted here. The simulator notes which key each Secret is under, and which keys each API server has.

const PLAIN_TEXT = 'identity';
const RELOAD_SECONDS = 30;

interface Configuration {
  resources: [{ providers: { secretbox?: { keys: { name: string; secret: string }[] } }[] }];
}

export function keyFileOf(configuration: string): KeyFile {
  const text = configuration.replace('@NEW_KEY@', randomBytes(32).toString('base64'));
  const { providers } = (parse(text) as Configuration).resources[0];
  const keys = providers.flatMap(
    ({ secretbox }) => secretbox?.keys.map(({ name, secret }) => `${name}:${secret}`) ?? PLAIN_TEXT,
  );
  return { text, keys };
}

export function isLoaded({ setup }: Host): boolean {
  return (setup?.encryption?.pending?.until ?? 0) <= Date.now();
}

function keysInUse(host: Host): string[] {
  const { keys = [PLAIN_TEXT], pending } = host.setup?.encryption ?? {};
  return pending && !isLoaded(host) ? pending.keysMeanwhile : keys;
}

export function writeKeys(
  site: Site,
  host: Host,
  { configuration, replaces }: Verbs['write-encryption-keys']['input'],
): Record<string, never> {
  if (host.setup?.encryption?.text !== replaces)
    throw new HostError('/etc/kubernetes/pki/slipway-encryption.yaml has changed since it was read.');
  const pending = { until: Date.now() + site.pace.ms(RELOAD_SECONDS), keysMeanwhile: keysInUse(host) };
  host.setup.encryption = { ...keyFileOf(configuration), pending };
  return {};
}

/** Masters whose VM is off count too, as they can come back. */
function keyListsOf(site: Pick<Site, 'state'>, cluster: Cluster): string[][] {
  return hostsOf(site, cluster)
    .filter(({ setup }) => cluster.members.some(({ id }) => id === setup?.member))
    .map(keysInUse);
}

function placeOf({ namespace, name }: Metadata): string {
  return `${namespace}/${name}`;
}

/** Any API server may take a write, so the Secret is noted under the first key of each. */
export function noteWritten(site: Site, cluster: Cluster, metadata: Metadata): void {
  const keys = new Set(keyListsOf(site, cluster).flatMap(([first]) => first ?? []));
  cluster.secretKeys = { ...cluster.secretKeys, [placeOf(metadata)]: [...keys] };
}

function secretsWhere(cluster: Cluster, test: (key: string) => boolean): string[] {
  return all(cluster, 'secrets')
    .map(({ metadata }) => placeOf(metadata))
    .filter((place) => cluster.secretKeys?.[place]?.some(test));
}

/** The Secrets that some API server cannot decrypt. */
export function unreadableSecrets(site: Pick<Site, 'state'>, cluster: Cluster): string[] {
  const lists = keyListsOf(site, cluster);
  return secretsWhere(cluster, (key) => lists.some((keys) => !keys.includes(key)));
}

export function secretsUnreadableWith(cluster: Cluster, keys = [PLAIN_TEXT]): string[] {
  return secretsWhere(cluster, (key) => !keys.includes(key));
}

export function plainTextSecrets(cluster: Cluster): string[] {
  return secretsWhere(cluster, (key) => key === PLAIN_TEXT);
}

export function checkSecrets(site: Site, host: Host, { key: wanted }: Verbs['check-secrets']['input']): void {
  const cluster = clusterOf(site, host);
  if (!cluster) throw new HostError('etcd did not answer');
  const [other] = secretsWhere(cluster, (key) => !key.startsWith(`${wanted}:`));
  if (other) throw new HostError(`Secret ${other} is not stored under the new key, so the old key stays.`);
}
