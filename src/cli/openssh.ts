import { spawn } from 'node:child_process';
import type { StdioOptions } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import path from 'node:path';
import { quote } from 'shell-quote';
import { SSH_PORT } from '../activities/ssh/target';
import type { ClusterStatus, NodeStatus } from '../client';
import { ADMIN_USER } from '../model/cluster/node';
import { messageOf, SlipwayError } from '../model/common/errors';
import type { Login } from '../model/spec/inventory';
import { isHostKey } from '../model/spec/inventory-schema';
import { defaultServeFolder, FILES } from './serve/folder';

export interface SshCall {
  options?: string[];
  command?: string[];
  /** @default the caller's own streams */
  stdio?: StdioOptions;
  input?: string;
}

/** Resolves to ssh's exit status. */
export type Ssh = (node: NodeStatus, call: SshCall) => Promise<number>;

/** Also validates the host key, because it can come from an Azure tag and is written to ssh's configuration. */
function isReachable({ vm, hostKey, address, publicAddress, login }: NodeStatus): boolean {
  // A host that a restore has halted still takes logins.
  return (
    (vm === 'running' || login !== undefined) && isHostKey(hostKey ?? '') && Boolean(publicAddress ?? address)
  );
}

/** A node's name has no dot. */
function jumpHostOf({ name }: NodeStatus): string {
  return `jump.${name}`;
}

export function gatewayOf({ nodes }: ClusterStatus): NodeStatus | undefined {
  const gateways = nodes.filter((node) => node.role === 'gateway' && isReachable(node));
  return gateways.findLast(({ ready }) => ready) ?? gateways.at(-1);
}

/** The key of `slipway serve`, if this machine has one. Naming a key turns off ssh's defaults, so those are named too. */
function defaultKeys(): string[] {
  const served = path.join(defaultServeFolder(), FILES.sshKey);
  const own = ['id_ed25519', 'id_rsa'].map((name) => path.join(homedir(), '.ssh', name));
  return existsSync(served) ? [...own.filter((key) => existsSync(key)), served] : [];
}

function configurationOf(status: ClusterStatus, folder: string, identity?: string): string {
  const literal = (text: string): string => text.replaceAll('%', '%%');
  const file = (name: string): string => JSON.stringify(literal(path.resolve(folder, name)));
  const gateway = gatewayOf(status);
  const firstHop = process.env.SLIPWAY_PROXY_URL
    ? [`ProxyCommand ${literal(quote([process.execPath, path.join(__dirname, 'main.js'), 'dial']))} %h %p`]
    : [];
  const loginLines = (alias: string, { address, port, user }: Login): string[] => [
    `Host ${alias}`,
    `HostName ${address}`,
    `Port ${port}`,
    `User ${user}`,
    `HostKeyAlias ${alias}`,
  ];
  const linesOf = (node: NodeStatus): string[] => {
    const { name, login, role } = node;
    if (login?.jumpHost)
      return [
        ...loginLines(jumpHostOf(node), login.jumpHost),
        ...firstHop,
        ...loginLines(name, login),
        `ProxyJump ${jumpHostOf(node)}`,
      ];
    return [
      ...loginLines(
        name,
        login ?? { address: node.publicAddress ?? node.address ?? '', port: SSH_PORT, user: ADMIN_USER },
      ),
      ...(gateway && role !== 'gateway' ? [`ProxyJump ${gateway.name}`] : firstHop),
    ];
  };
  return [
    ...status.nodes.filter(isReachable).flatMap(linesOf),
    'Host *',

    'StrictHostKeyChecking yes',
    // Clusters can have the same private addresses, so a multiplexed connection could reach the wrong cluster.
    'ControlMaster no',
    'ControlPath none',
    'ConnectTimeout 20',
    'ServerAliveInterval 15',
    `UserKnownHostsFile ${file('known_hosts')}`,
    ...(identity
      ? [`IdentityFile ${file(path.resolve(identity))}`, 'IdentitiesOnly yes']
      : defaultKeys().map((key) => `IdentityFile ${file(key)}`)),
    // Include the user's own keys and ssh-agent settings. The options above take precedence.
    'Include ~/.ssh/config',
    '',
  ].join('\n');
}

/** Runs the user's OpenSSH with their keys, configured to go through the gateway and trust only pinned host keys. */
export async function withSsh<T>(
  status: ClusterStatus,
  identity: string | undefined,
  use: (ssh: Ssh) => Promise<T>,
): Promise<T> {
  const folder = await mkdtemp(path.join(tmpdir(), 'slipway-ssh-'));
  const configuration = path.join(folder, 'config');
  const ssh: Ssh = async (node, { options = [], command = [], stdio = 'inherit', input }) => {
    const isGatewayDown = status.nodes.some(({ role }) => role === 'gateway') && !gatewayOf(status);
    if (isGatewayDown || !isReachable(node))
      throw new SlipwayError(
        'Failed',
        `${isGatewayDown ? 'The gateway' : `Node ${node.name}`} of cluster ${status.name} is not running. slipway status says more.`,
      );
    const child = spawn('ssh', ['-F', configuration, ...options, '--', node.name, ...command], { stdio });
    child.stdin?.on('error', () => undefined).end(input);
    // Forward signals to ssh, so that this process survives to remove the temporary folder.
    const end = (signal: NodeJS.Signals): boolean => child.kill(signal);
    process.on('SIGINT', end).on('SIGTERM', end);
    try {
      const [code] = (await once(child, 'close')) as [number | null];
      return code ?? 1;
    } catch (error) {
      throw new SlipwayError(
        'Failed',
        `ssh could not be run: ${messageOf(error)}. Install OpenSSH's client.`,
      );
    } finally {
      process.off('SIGINT', end).off('SIGTERM', end);
    }
  };
  try {
    const pins = status.nodes
      .filter(isReachable)
      .flatMap((node) => [
        `${node.name} ${node.hostKey}\n`,
        ...(node.login?.jumpHost ? [`${jumpHostOf(node)} ${node.login.jumpHost.hostKey}\n`] : []),
      ]);
    await writeFile(path.join(folder, 'known_hosts'), pins.join(''));
    await writeFile(configuration, configurationOf(status, folder, identity));
    return await use(ssh);
  } finally {
    await rm(folder, { recursive: true });
  }
}
