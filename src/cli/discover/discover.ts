import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import path from 'node:path';
import pLimit from 'p-limit';
import { isUsableKey, SshPool } from '../../activities/ssh/pool';
import { jumpTarget } from '../../activities/ssh/target';
import { discover } from '../../activities/takeover/discover';
import type { Discovery } from '../../activities/takeover/discover';
import { Surveyor } from '../../activities/takeover/surveyor';
import { messageOf, SlipwayError } from '../../model/common/errors';
import { clusterName } from '../../model/common/names';
import { parse } from '../../model/common/parse';
import { jumpLogin } from '../../model/spec/inventory';
import type { Login } from '../../model/spec/inventory';
import { listedHost, MAX_HOSTS } from '../../model/spec/inventory-schema';
import type { ListedHost } from '../../model/spec/inventory-schema';
import { addressOf, nameOf } from '../../model/takeover/survey';
import { newSshKey } from '../../simulator/hosts/ssh-keys';
import { EXIT } from '../exit-status';
import { CONCURRENT_SCANS, hostsSectionOf, whyKeysAreUnconfirmed, workerKeyFile } from '../host-logins';
import type { LoginOptions } from '../host-logins';
import { asYaml, print } from '../output';
import type { OutputOptions } from '../output';
import { describeDiscovery } from './report';

export interface DiscoverOptions extends LoginOptions, OutputOptions {
  host: string;
  name?: string;
  identity?: string;
}

/** The spec goes to stdout and the report to stderr, so that the spec can be sent to a file. */
export async function runDiscover(options: DiscoverOptions): Promise<void> {
  const ssh = new SshPool(
    keysFor(options),
    process.env.SLIPWAY_PROXY_URL,
    options.identity ? undefined : process.env.SSH_AUTH_SOCK,
  );
  const discovery = await discoverThrough(ssh, options).finally(() => ssh.close());
  if (options.output === 'json') print(options, discovery, '');
  else {
    if (discovery.spec) console.log(await asYaml(discovery.spec));
    console.error(describeDiscovery(discovery));
  }
  if (discovery.refusals.length > 0) process.exitCode = EXIT.badInput;
}

function keysFor({ identity }: DiscoverOptions): [string, ...string[]] {
  if (identity) {
    const key = existsSync(identity) ? readFileSync(identity, 'utf8') : '';
    if (isUsableKey(key)) return [key];
    throw stopped(
      `${identity} is no ed25519 or RSA private key without a passphrase. Add any other to your SSH agent.`,
    );
  }
  const files = [
    workerKeyFile(),
    ...['id_ed25519', 'id_rsa'].map((name) => path.join(homedir(), '.ssh', name)),
  ];
  const keys = files
    .flatMap((file) => (existsSync(file) ? readFileSync(file, 'utf8') : []))
    .filter(isUsableKey);
  // The pool needs a key, even if only the agent's will do.
  const [first = newSshKey(), ...others] = keys;
  return [first, ...others];
}

function stopped(why: string): SlipwayError {
  return new SlipwayError('InvalidInput', `No cluster was discovered: ${why}`);
}

async function discoverThrough(ssh: SshPool, options: DiscoverOptions): Promise<Discovery> {
  const given = options.name === undefined ? undefined : parse(clusterName, options.name, '--name');
  const { address } = parse(listedHost, { address: options.host }, '--host');
  const section = hostsSectionOf(options);
  const confirm = async (logins: Login[]): Promise<void> => {
    const distrust = logins.length > 0 && (await whyKeysAreUnconfirmed(logins, options.yes));
    if (distrust) throw stopped(distrust);
  };
  const pinned = async (login: Login): Promise<Login> => ({
    ...login,
    hostKey: await ssh.presentedKey({ ...login, via: login.jumpHost && jumpTarget(login.jumpHost) }),
  });
  const orStop = (at: string) => (error: unknown) => {
    const why = messageOf(error).replace(/\.$/, '');
    throw stopped(`${why.includes(at) ? '' : `${at}: `}${why}. Check the address, --user and --identity.`);
  };

  const jumpHost =
    section.jumpHost &&
    (await pinned(jumpLogin(section.jumpHost, section.user)).catch(orStop('the jump host')));
  if (jumpHost) await confirm([jumpHost]);
  const loginAt = (at: string): Login => ({ address: at, port: section.port, user: section.user, jumpHost });
  const first = await pinned(loginAt(address)).catch(orStop(address));
  await confirm([first]);
  const surveyor = new Surveyor(ssh, new AbortController().signal);
  const cluster = await surveyor.cluster({ name: address, login: first }).catch(orStop(address));
  if (cluster.nodes.length > MAX_HOSTS)
    throw stopped(`it has ${cluster.nodes.length} nodes, which is over the limit of ${MAX_HOSTS} hosts.`);

  // The master that was named may be reached at another address than its Node's, and the others only at theirs.
  const limit = pLimit(CONCURRENT_SCANS);
  const silent: { name: string; why: string }[] = [];
  const targets = await Promise.all(
    cluster.nodes.map((node) =>
      limit(async () => {
        const [name, own = ''] = [nameOf(node), addressOf(node)];
        if (name === cluster.askedNode) return { name, address: own, login: first };
        const login = await pinned(loginAt(own)).catch((error: unknown) => {
          silent.push({
            name,
            why: `${own}: ${messageOf(error)}. If a jump host leads there, name it with --jump-host`,
          });
          return loginAt(own);
        });
        return { name, address: own, login };
      }),
    ),
  );
  const reached = targets.filter(({ login }) => login.hostKey);
  await confirm(reached.map(({ login }) => login).filter((login) => login !== first));
  const found = await surveyor.hosts(reached);

  const listed = targets.map(({ name, address: own, login }): [string, ListedHost] => [
    name,
    {
      name,
      address: login.address,
      ...(login.address !== own && { privateAddress: own }),
      hostKey: login.hostKey,
    },
  ]);
  const name = given ?? clusterName.safeParse(cluster.stored?.clusterName).data ?? 'kubernetes';
  const survey = { cluster, hosts: found.hosts, silent: [...silent, ...found.silent] };
  return discover(
    surveyor,
    survey,
    { name, hosts: { ...section, jumpHost }, listed: new Map(listed) },
    Date.now(),
  );
}
