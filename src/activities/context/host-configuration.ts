import partition from 'lodash/partition';
import { configuredFiles } from '../../model/cluster/host-files';
import type { HostFile } from '../../model/cluster/host-files';
import { poolRecord } from '../../model/cluster/record';
import type { ClusterRecord } from '../../model/cluster/record';
import { failed, passed, worstOf } from '../../model/common/checks';
import type { Checks } from '../../model/common/checks';
import { Blocked } from '../../model/common/errors';
import { closed } from '../../model/common/obstacle';
import { missingSecrets } from '../../model/kubernetes/addons';
import type { PreflightScope } from '../../model/preflight/scope';
import { secretsIn } from '../../model/spec/host-schema';
import type { EncodedFile, HostSetup } from '../ssh/verbs';
import type { ClusterContext } from './cluster';

function secretsFor(record: ClusterRecord, pool: string): string[] {
  return secretsIn(poolRecord(record, pool).template.hostConfiguration);
}

const lacksSecret = (pool: string, variable: string): [reason: string, remedy: string] => [
  `The hosts of pool ${pool} need a secret that this worker lacks.`,
  `Set ${variable} on every worker.`,
];

/** A pool's `hostConfiguration`, with the flavor's `own` files, as the host script takes them. */
export function hostSetup(
  { record, services }: ClusterContext,
  pool: string,
  own: HostFile[] = [],
): HostSetup {
  const [missing] = missingSecrets(secretsFor(record, pool), services.secrets);
  if (missing) throw new Blocked(closed(...lacksSecret(pool, missing)));
  return {
    files: [...configuredFiles(record, pool, services.secrets, base64Of), ...own].map(encoded),
    packages: packagesFor(record, pool),
  };
}

/** The same without the files that are secret, whose paths are `withheld`. It never reads the worker's secrets. */
export function setupWithoutSecrets(
  { record }: ClusterContext,
  pool: string,
  own: HostFile[],
): { setup: HostSetup; withheld: string[] } {
  const [secret, open] = partition(
    [...configuredFiles(record, pool, new Map(), base64Of), ...own],
    'isSecret',
  );
  return {
    setup: { files: open.map(encoded), packages: packagesFor(record, pool) },
    withheld: secret.map(({ path }) => path),
  };
}

export function packagesFor(record: ClusterRecord, pool: string): string[] {
  return poolRecord(record, pool).template.hostConfiguration?.packages ?? [];
}

function encoded({ path, mode = '0644', content }: HostFile): EncodedFile {
  return { path, mode, base64: base64Of(content) };
}

function base64Of(text: string): string {
  return Buffer.from(text).toString('base64');
}

export function hostSecretChecks({ services }: ClusterContext, { installs }: PreflightScope): Checks {
  const needs = installs.map(({ record, pool }) => ({ pool, names: secretsFor(record, pool) }));
  if (needs.every(({ names }) => names.length === 0)) return {};
  const lacking = needs.flatMap(({ pool, names }) =>
    missingSecrets(names, services.secrets).map((variable) => failed(...lacksSecret(pool, variable))),
  );
  return { 'host-secrets': worstOf(lacking, passed('The worker has the secrets that new hosts need.')) };
}
