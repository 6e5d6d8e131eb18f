import { existsSync, readFileSync } from 'node:fs';

import pLimit from 'p-limit';
import type { Document } from 'yaml';
import { SshPool } from '../activities/ssh/pool';
import { asRoot, jumpTarget, targetFor } from '../activities/ssh/target';
import { messageOf } from '../model/common/errors';
import { parse } from '../model/common/parse';
import { validateSpec } from '../model/spec/defaults';
import { isIpv4, jumpLogin } from '../model/spec/inventory';
import type { Login } from '../model/spec/inventory';
import { hostList } from '../model/spec/inventory-schema';
import type { ListedHost } from '../model/spec/inventory-schema';
import { CONCURRENT_SCANS, hostsSectionOf, whyKeysAreUnconfirmed, workerKeyFile } from './host-logins';
import type { LoginOptions } from './host-logins';
import { notWritten, openStarter, saveStarter } from './starter-file';

const ANSWER_LIMIT_MS = 20_000;

export interface HostOptions extends LoginOptions {
  hosts: string[];
  masters?: number;
}

/** Writes a spec for hosts that exist, with the keys that they present and that the user has confirmed. */
export async function writeHostsStarter(file: string, options: HostOptions): Promise<void> {
  const starter = await openStarter(file, 'own-hosts.yaml');
  const { masters = options.hosts.length < 4 ? 1 : 3 } = options;
  const section = hostsSectionOf(options);
  const listed =
    parse(
      hostList,
      options.hosts.map((each) => ({ address: each })),
      'The list of hosts',
    ) ?? [];
  if (masters > listed.length) throw notWritten(file, `${masters} masters need as many hosts.`);

  const ssh = new SshPool([workerKey(file)], process.env.SLIPWAY_PROXY_URL);
  try {
    const jumpHost = section.jumpHost && jumpLogin(section.jumpHost, section.user);
    if (jumpHost) [jumpHost.hostKey] = await forAll(file, ssh, [jumpHost], (each) => ssh.presentedKey(each));
    const logins: Login[] = listed.map(({ address }) => ({
      address,
      port: section.port,
      user: section.user,
      jumpHost,
    }));
    const via = jumpHost && jumpTarget(jumpHost);
    const keys = await forAll(file, ssh, logins, (each) => ssh.presentedKey({ ...each, via }));
    const pinned = logins.map((login, index) => ({ ...login, hostKey: keys[index] }));
    const distrust = await whyKeysAreUnconfirmed([...(jumpHost ? [jumpHost] : []), ...pinned], options.yes);
    if (distrust) throw notWritten(file, distrust);

    const hosts = await forAll(file, ssh, pinned, (login) => listing(ssh, login));
    starter.set('hosts', starter.createNode({ ...section, jumpHost }));
    fill(starter, hosts.slice(0, masters), hosts.slice(masters));
  } finally {
    ssh.close();
  }
  validateSpec(starter.toJS(), 'The spec for these hosts');
  await saveStarter(file, starter);
  console.error(`Wrote ${file}. Next, run: slipway create -f ${file}`);
}

function workerKey(file: string): string {
  const key = workerKeyFile();
  if (existsSync(key)) return readFileSync(key, 'utf8');
  throw notWritten(
    file,
    `the worker's SSH key is not at ${key}. Start slipway serve first, or set SLIPWAY_SSH_KEY_FILE.`,
  );
}

/** Tries every host before it fails, so that all problems show at once. */
async function forAll<T>(
  file: string,
  ssh: SshPool,
  logins: Login[],
  work: (login: Login) => Promise<T>,
): Promise<T[]> {
  const limit = pLimit(CONCURRENT_SCANS);
  const results = await Promise.allSettled(logins.map((login) => limit(work, login)));
  const failures = results.flatMap((result, index) =>
    result.status === 'rejected' ? `  ${logins[index]?.address}: ${messageOf(result.reason)}` : [],
  );
  if (failures.length === 0)
    return results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  const remedy = `Check the addresses. The user must be root or have sudo without a password, and have this line in ~/.ssh/authorized_keys:\n${ssh.publicKey}`;
  throw notWritten(file, `some hosts cannot be used.\n${failures.join('\n')}\n${remedy}`);
}

/** Logs in, which proves the worker's access, and learns the address at which the host was reached. */
async function listing(ssh: SshPool, login: Login): Promise<ListedHost> {
  const { address, hostKey, user } = login;
  const command = `${asRoot(user, 'true')} && printenv SSH_CONNECTION`;
  const { code, stdout, stderr } = await ssh.exec(
    targetFor(address, login),
    command,
    '',
    new AbortController().signal,
    {
      limitMs: ANSWER_LIMIT_MS,
      overdue: () => new Error('it takes the login, but does not answer'),
    },
  );
  if (code !== 0) throw new Error(stderr.trim() || 'it runs no command');
  const own = stdout.trim().split(' ').at(-2) ?? '';
  return { address, ...(own !== address && isIpv4(own) && { privateAddress: own }), hostKey };
}

function fill(starter: Document, masters: ListedHost[], agents: ListedHost[]): void {
  starter.setIn(['masters', 'hosts'], starter.createNode(masters));
  starter.setIn(['pools', 0, 'hosts'], starter.createNode(agents));
}
