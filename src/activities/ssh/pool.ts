import { once } from 'node:events';
import type { Duplex, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { Client, utils } from 'ssh2';
import type { AuthMethod, ClientChannel, ParsedKey } from 'ssh2';
import { ADMIN_USER } from '../../model/cluster/node';
import { Blocked, messageOf, SlipwayError } from '../../model/common/errors';
import { closed } from '../../model/common/obstacle';
import { withDeadline } from '../runtime/deadline';
import type { Fence } from '../runtime/fence';
import { tailOf } from '../runtime/redact';
import { CONNECT_TIMEOUT_MS, dial } from './dial';
import { algorithmsFor, formatKey, readPresentedKey } from './host-keys';
import type { SshTarget } from './target';

const IDLE_MS = 120_000;
/** By default, sshd starts dropping connections at ten unauthenticated ones, and allows ten sessions on each. */
const MAX_HANDSHAKES = 8;
const MAX_SESSIONS = 8;

export interface Output {
  /** Null if the command was cut off. */
  code: number | null;
  stdout: string;
  stderr: string;
}

interface Connection {
  client: Promise<Client>;
  sessions: pLimit.Limit;
  users: number;
  idle?: NodeJS.Timeout;
  /** Set once a command has hung. No further command is sent on this connection. */
  hung?: Error;
}

export interface ExecOptions {
  /** How long the command may take once it is sent, and the error for one that takes longer. */
  limitMs: number;
  overdue: () => Error;
  /** Consumes stdout. */
  take?: (stdout: Readable) => Promise<string>;
  /** Runs once a session is free, just before the command is sent. */
  fence?: Fence;
}

/** The part of `SshPool` that activities use. */
export type Ssh = Pick<
  SshPool,
  'publicKey' | 'exec' | 'reach' | 'forward' | 'presentedKey' | 'cut' | 'close'
>;

/** Shared SSH connections, opened on demand and opened again after they drop. */
export class SshPool {
  readonly publicKey: string;
  private readonly connections = new Map<string, Connection>();
  private readonly handshakes = pLimit(MAX_HANDSHAKES);

  /** The first key is installed on hosts. A second key logs in to hosts that do not have the first yet. */
  constructor(
    private readonly privateKeys: [string, ...string[]],
    private readonly proxy?: string,
    /** The socket of an SSH agent whose keys are tried last. A worker has none. */
    private readonly agent?: string,
  ) {
    privateKeys.forEach(publicKeyOf);
    this.publicKey = publicKeyOf(privateKeys[0]);
  }

  async exec(
    target: SshTarget,
    command: string,
    stdin: string | Readable,
    signal: AbortSignal,
    { limitMs, overdue, take = text, fence }: ExecOptions,
  ): Promise<Output> {
    const connection = this.use(target);
    // sshd counts a session until its command exits, so a connection with hung commands soon takes no others.
    const retire = (): Error => {
      if (this.connections.get(idOf(target)) === connection) this.connections.delete(idOf(target));
      return (connection.hung = overdue());
    };
    try {
      const client = await connection.client;
      return await connection.sessions(async () => {
        await fence?.();
        signal.throwIfAborted();
        if (connection.hung) throw connection.hung;
        return withDeadline(limitMs, retire, (expired) =>
          runCommand(client, command, stdin, take, AbortSignal.any([signal, expired])),
        );
      });
    } finally {
      this.leave(connection);
    }
  }

  /** Resolves once there is a connection to the host. */
  async reach(target: SshTarget): Promise<void> {
    const connection = this.use(target);
    await connection.client.finally(() => this.leave(connection));
  }

  /** A TCP connection made from the given host, or else from the worker. */
  async forward(from: SshTarget | undefined, address: string, port: number): Promise<Duplex> {
    if (!from) return dial(address, port, this.proxy);
    const connection = this.use(from);
    try {
      const client = await connection.client;
      const channel = await new Promise<ClientChannel>((resolve, reject) => {
        // Without this timeout, sshd would try an unresponsive address for two minutes.
        let late = false;
        const timer = setTimeout(() => {
          late = true;
          reject(new Error(`${address}:${port} does not answer from ${from.name}`));
        }, CONNECT_TIMEOUT_MS).unref();
        client.forwardOut('127.0.0.1', 0, address, port, (error, opened) => {
          clearTimeout(timer);
          if (error)
            reject(new Error(`${address}:${port} cannot be reached from ${from.name}: ${error.message}`));
          else if (late) opened.close();
          else resolve(opened);
        });
      });
      return channel.once('close', () => this.leave(connection));
    } catch (error) {
      this.leave(connection);
      throw error;
    }
  }

  /** The key that a host presents, for a person to confirm. */
  async presentedKey({ address, port, via }: Pick<SshTarget, 'address' | 'port' | 'via'>): Promise<string> {
    if (via) await this.reach(via);
    return this.handshakes(async () => readPresentedKey(await this.forward(via, address, port)));
  }

  /**
   * Drops the connection to a host that has lost power. Such a host does not close its connections, so their users
   * would wait for the keepalive to fail.
   */
  cut(target: SshTarget): void {
    const id = idOf(target);
    this.connections.get(id)?.client.then(
      (open) => open.destroy(),
      () => undefined,
    );
    this.connections.delete(id);
  }

  close(): void {
    for (const connection of this.connections.values()) hangUp(connection);
  }

  private use(target: SshTarget): Connection {
    const id = idOf(target);
    let connection = this.connections.get(id);
    if (!connection) {
      const forget = (): void => {
        if (this.connections.get(id) === connection) this.connections.delete(id);
      };
      connection = { client: this.connect(target, forget), sessions: pLimit(MAX_SESSIONS), users: 0 };
      connection.client.catch(forget);
      this.connections.set(id, connection);
    }
    clearTimeout(connection.idle);
    connection.users += 1;
    return connection;
  }

  private leave(connection: Connection): void {
    connection.users -= 1;
    if (connection.users === 0) connection.idle = setTimeout(() => hangUp(connection), IDLE_MS).unref();
  }

  private async connect(target: SshTarget, onClose: () => void): Promise<Client> {
    const { name, address, port, user: username = ADMIN_USER, hostKey, via } = target;
    // Forward before taking a handshake slot: reaching the gateway may itself need one, which could deadlock.
    let sock = via && (await this.forward(via, address, port));
    const client = new Client();
    let impostor = false;
    // Every error is followed by `close`, which is how the connection's users learn of it.
    client.on('error', () => client.destroy()).on('close', onClose);
    // When a host closes its side, as in a reboot, the gateway's channel stays half open and ssh2 never closes it.
    client.on('end', () => sock?.destroy());
    try {
      await this.handshakes(async () => {
        sock ??= await dial(address, port, this.proxy);
        // A host that disconnects during the handshake causes only `close`, and no error.
        const ready = new Promise<void>((resolve, reject) => {
          client
            .once('ready', resolve)
            .once('error', reject)
            .once('close', () => reject(new Error('it hung up')));
        });
        client.connect({
          sock,
          username,
          authHandler: [
            ...this.privateKeys.map((key) => ({ type: 'publickey' as const, username, key })),
            ...(this.agent ? [{ type: 'agent' as const, username, agent: this.agent }] : []),
          ] as AuthMethod[],
          algorithms: { serverHostKey: algorithmsFor(hostKey) },
          hostVerifier: (key: Buffer) => {
            impostor = formatKey(key) !== hostKey;
            return !impostor;
          },
          readyTimeout: CONNECT_TIMEOUT_MS,
          keepaliveInterval: 5000,
        });
        await ready;
      });
      return client;
    } catch (error) {
      sock?.destroy();
      if (!impostor)
        throw new Error(`SSH to ${name} at ${address} failed: ${messageOf(error)}`, { cause: error });
      throw wrongHostKey(target);
    }
  }
}

export function commandFailure(command: string, { code, stderr }: Omit<Output, 'stdout'>): Error {
  return new Error(
    `${command} ${code === null ? 'was cut off' : 'failed'}: ${tailOf(stderr, 1500) || 'it said nothing'}`,
  );
}

export function wrongHostKey({ name, address, user }: SshTarget): Blocked {
  return new Blocked(
    closed(
      `The host at ${address} does not have the SSH key that is pinned to ${name}.`,
      user === undefined
        ? 'Find out why, or stop that VM so that it is replaced.'
        : 'Find out why. If it has a new key for a good reason, put that in the spec.',
    ),
  );
}

/** Ends a connection from `forward`, which closes only once it has been read to its end. */
export function closeUnused(channel: Duplex): void {
  channel
    .on('error', () => undefined)
    .resume()
    .end();
}

async function runCommand(
  client: Client,
  command: string,
  stdin: string | Readable,
  take: (stdout: Readable) => Promise<string>,
  signal: AbortSignal,
): Promise<Output> {
  const channel = await promisify<string, ClientChannel>(client.exec.bind(client))(command).catch(messageOf);
  // Report this as cut off: the command may have started even though no confirmation arrived.
  if (typeof channel === 'string') return { code: null, stdout: '', stderr: channel };
  try {
    signal.throwIfAborted();
    const ended = Promise.all([
      once(channel, 'close', { signal }) as Promise<[number?]>,
      take(channel),
      text(channel.stderr),
    ]);
    const [[code], stdout, stderr] = await Promise.race([ended, feed(channel, stdin)]);
    return { code: code ?? null, stdout, stderr };
  } finally {
    channel.close();
  }
}

/**
 * Writes a command's input, and rejects if that cannot be read. It never resolves, because a command may exit
 * before it has read all of its input.
 */
function feed(channel: ClientChannel, stdin: string | Readable): Promise<never> {
  return new Promise((_resolve, reject) => {
    if (typeof stdin === 'string') channel.end(stdin);
    else stdin.once('error', reject).pipe(channel);
  });
}

function idOf({ address, port, user, hostKey, via, lane }: SshTarget): string {
  return `${user}@${address}:${port} ${hostKey} ${lane} ${via && idOf(via)}`;
}

function usableKey(privateKey: string): ParsedKey | undefined {
  const key = utils.parseKey(privateKey);
  return key instanceof Error || !key?.isPrivateKey() || !['ssh-ed25519', 'ssh-rsa'].includes(key.type)
    ? undefined
    : key;
}

export function isUsableKey(privateKey: string): boolean {
  return usableKey(privateKey) !== undefined;
}

function publicKeyOf(privateKey: string): string {
  const key = usableKey(privateKey);
  if (key) return `${key.type} ${key.getPublicSSH().toString('base64')}`;
  throw new SlipwayError(
    'InvalidInput',
    "The worker's SSH key must be an ed25519 or RSA private key without a passphrase.",
  );
}

function hangUp({ client }: Connection): void {
  client.then(
    (open) => open.end(),
    () => undefined,
  );
}
