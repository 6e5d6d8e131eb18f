import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { Server, utils } from 'ssh2';
import type { AuthContext, Connection, ServerChannel } from 'ssh2';
import { LostReply } from '../changes';
import { ask } from './etcd';
import { logsOf } from './scripts';
import { HostError } from './site';
import type { Site } from './site';
import { snapshotOf } from './snapshots';
import { newSshKey } from './ssh-keys';
import type { Host } from './state';
import { change, masterCluster, runVerb } from './verbs';

const COMMAND_NOT_FOUND = 127;

/** Opens a TCP connection from a host: nothing if it is refused, or else what takes the stream. */
export type Connect = (address: string, port: number, from?: Host) => ((stream: Duplex) => void) | undefined;

/** Speaks SSH on one connection. `onLogin` marks the end of its handshake. */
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
        execute(site, host, command, accept()).catch(() => hangUp(stream));
      }),
    );
  });
  server.injectSocket(stream as Socket);
}

/** An SSH channel tells its peer of `close`, and not of `destroy`. */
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
    // Without a signature, the client only asks whether the key would do.
    return !signature || !blob || key.verify(blob, signature, hashAlgo) === true;
  });
}

/** No shell is parsed: a command either runs the host script with a verb, or installs it. */
async function execute(site: Site, host: Host, command: string, channel: ServerChannel): Promise<void> {
  // Reading it as an iterator would close the channel before the answer is written.
  const chunks: Buffer[] = [];
  await new Promise((resolve) =>
    channel.on('data', (chunk: Buffer) => chunks.push(chunk)).on('end', resolve),
  );
  const exit = (code: number, stdout: string | Buffer = ''): void => {
    channel.exit(code);
    channel.end(stdout);
  };

  const verb = /^sudo bash \S+ (\S+)$/.exec(command)?.[1];
  try {
    // The CLI sends the script along, as it may be of another release than the worker.
    if (verb === 'collect-logs') {
      exit(0, logsOf(host));
    } else if (verb === 'read-snapshot' && host.hasScript) {
      // It changes nothing, but a crash in the middle of a backup must be tried too.
      exit(0, await change(site, host, verb, () => snapshotOf(ask(site, host))));
    } else if (verb === 'read-database' && host.hasScript) {
      exit(0, await change(site, host, verb, () => snapshotOf(masterCluster(site, host))));
    } else if (verb === 'write-snapshot' && host.hasScript) {
      await change(site, host, verb, () => (host.snapshot = Buffer.concat(chunks).toString('base64')));
      exit(0);
    } else if (verb && host.hasScript) {
      const input = JSON.parse(Buffer.concat(chunks).toString()) as never;
      exit(0, JSON.stringify(await runVerb(site, host, verb, input)));
    } else if (!verb && command.includes('/usr/local/lib/slipway')) {
      await change(site, host, 'install-script', () => (host.hasScript = true));
      exit(0);
    } else {
      exit(COMMAND_NOT_FOUND);
    }
  } catch (error) {
    if (error instanceof LostReply) throw error;
    channel.stderr.write(
      error instanceof HostError ? error.message : `The simulator failed: ${String(error)}`,
    );
    exit(1);
  }
}
