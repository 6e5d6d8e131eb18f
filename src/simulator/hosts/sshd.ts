import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { Server, utils } from 'ssh2';
import type { AuthContext, Connection, ServerChannel } from 'ssh2';
import { LostReply } from '../changes';
import { ask } from '../site/etcd';
import { HostError } from '../site/site';
import type { Site } from '../site/site';
import type { Host } from '../site/state';
import { writeBackup } from './backup-reader';
import { NOT_OURS, runOwnHostVerb } from './own-hosts';
import { logsOf } from './scripts';
import { snapshotOf } from './snapshots';
import { newSshKey } from './ssh-keys';
import { change, masterCluster, runVerb } from './verbs';

const COMMAND_NOT_FOUND = 127;
const KILLED = 137;

/** Opens a TCP connection, from outside or `from` a host. Returns a handler for the stream, or undefined if refused. */
export type Connect = (address: string, port: number, from?: Host) => ((stream: Duplex) => void) | undefined;

/** Serves SSH on one connection. `onLogin` is called once the client has authenticated. */
export function serveSsh(
  site: Site,
  host: Host,
  stream: Duplex,
  connect: Connect,
  onLogin: () => void,
): void {
  const hostKey = site.faults.on('host-key-changes', host.computerName) ? newSshKey() : host.hostKey;
  const server = new Server({ hostKeys: [hostKey] }, (client: Connection) => {
    client.on('authentication', (attempt) =>
      mayLogIn(host, attempt) ? attempt.accept() : attempt.reject(['publickey']),
    );
    client.on('ready', onLogin).on('error', () => stream.destroy());
    client.on('tcpip', (accept, reject, { destIP, destPort }) => {
      const take = connect(destIP, destPort, host);
      if (take) take(accept());
      else reject();
    });
    client.on('session', (acceptSession) =>
      acceptSession().on('exec', (accept, _reject, { command }) => {
        serveCommand(site, host, command, accept()).catch(() => hangUp(stream));
      }),
    );
  });
  server.injectSocket(stream as Socket);
}

/** Ends a connection. An SSH channel needs `close`, because `destroy` would not notify its peer. */
export function hangUp(stream: Duplex): void {
  if ('close' in stream) (stream as ServerChannel).close();
  else stream.destroy();
}

function mayLogIn({ adminUsername, authorizedKeys }: Host, attempt: AuthContext): boolean {
  if (attempt.method !== 'publickey' || attempt.username !== adminUsername) return false;
  const { key: offered, blob, signature, hashAlgo } = attempt;
  return authorizedKeys.some((line) => {
    const key = utils.parseKey(line);
    if (key instanceof Error || !key.getPublicSSH().equals(offered.data)) return false;
    // Without a signature, the client is only asking whether the key would be accepted.
    return !signature || !blob || key.verify(blob, signature, hashAlgo) === true;
  });
}

async function serveCommand(site: Site, host: Host, command: string, channel: ServerChannel): Promise<void> {
  // Reading the channel as an async iterator would close it before the answer is written.
  const chunks: Buffer[] = [];
  await new Promise((resolve) =>
    channel.on('data', (chunk: Buffer) => chunks.push(chunk)).on('end', resolve),
  );
  const { code, stdout = '', stderr } = await execute(site, host, command, Buffer.concat(chunks));
  if (stderr) channel.stderr.write(stderr);
  channel.exit(code);
  channel.end(stdout);
}

/** Runs an SSH command. There is no shell: a command runs a verb of one of the two scripts, or installs the host script. */
export async function execute(
  site: Site,
  host: Host,
  command: string,
  stdin: Buffer,
): Promise<{ code: number; stdout?: string | Buffer; stderr?: string }> {
  const hangs = (): boolean => site.faults.on('commands-hang', host.computerName) !== undefined;
  if (hangs()) return site.until(() => !hangs()).then(() => ({ code: KILLED }));
  const [, verb, clusterId = /grep -qx id=(\S+)/.exec(command)?.[1]] =
    /^sudo bash \S+ (\S+)(?: (\S+))?$/.exec(command) ?? [];
  // This verb needs no installed script. The CLI sends its own copy, as its release may differ from the worker's.
  if (verb === 'collect-logs') return { code: 0, stdout: logsOf(host) };
  const { own } = host;
  const ownHostLine = /^sudo bash -s (.*)/.exec(command)?.[1];
  if (!ownHostLine && (verb ? !host.hasScript : !command.includes('/usr/local/lib/slipway')))
    return { code: COMMAND_NOT_FOUND };
  try {
    if (own && ownHostLine)
      return { code: 0, stdout: `${await runOwnHostVerb(site, host, own, ownHostLine)}end=yes\n` };
    if (clusterId !== own?.claim?.id) throw new HostError(NOT_OURS);
    return { code: 0, stdout: await outputOf(site, host, verb ?? 'install-script', stdin) };
  } catch (error) {
    if (error instanceof LostReply) throw error;
    return {
      code: 1,
      stderr: error instanceof HostError ? error.message : `The simulator failed: ${String(error)}`,
    };
  }
}

async function outputOf(site: Site, host: Host, verb: string, stdin: Buffer): Promise<Buffer | string> {
  switch (verb) {
    case 'install-script':
      return change(site, host, verb, () => (host.hasScript = true)).then(() => '');
    // These two verbs only read, but are reported as changes so that tests also try a crash in the middle of a backup.
    case 'read-snapshot':
      return change(site, host, verb, () => snapshotOf(ask(site, host)));
    case 'read-database':
      return change(site, host, verb, () => snapshotOf(masterCluster(site, host)));
    case 'write-snapshot':
      return change(site, host, verb, () => (host.snapshot = stdin.toString('base64'))).then(() => '');
    case 'write-backup':
      return change(site, host, verb, () => writeBackup(host, stdin)).then(() => '');
    default:
      return JSON.stringify(await runVerb(site, host, verb, JSON.parse(stdin.toString()) as never));
  }
}
