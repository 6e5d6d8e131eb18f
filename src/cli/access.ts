import { mkdir, open } from 'node:fs/promises';
import path from 'node:path';
import type { Command } from 'commander';
import pLimit from 'p-limit';
import { dial } from '../activities/ssh/dial';
import { asRoot } from '../activities/ssh/target';
import { SCRIPT } from '../activities/ssh/verbs';
import type { ClusterStatus, NodeStatus } from '../client';
import { messageOf, SlipwayError } from '../model/common/errors';
import { API_PORT } from '../model/spec/network-schema';
import { list, wholeNumber } from './arguments';
import { withSlipway } from './connect';
import { EXIT } from './exit-status';
import { gatewayOf, withSsh } from './openssh';
import type { Ssh } from './openssh';
import { outputOption, print, reportingErrors } from './output';
import type { OutputOptions } from './output';

/** The gateway's sshd starts dropping connections when ten have not authenticated yet. */
const CONCURRENT_LOGINS = 4;

interface AccessOptions {
  identity?: string;
}

type LogOptions = AccessOptions & OutputOptions & { node?: string[]; pool?: string[]; dir?: string };

export function addAccessCommands(program: Command): void {
  const command = (usage: string, description: string): Command =>
    program
      .command(usage)
      .description(description)
      .option(
        '-i, --identity <file>',
        "your private key, if ssh does not find it; on Azure, the spec's ssh.authorizedKeys must list it",
      );

  command(
    'ssh <name> [node] [command...]',
    'log in to a node, by default an available master; put -- before a command',
  ).action(async (name: string, node: string | undefined, words: string[], { identity }: AccessOptions) => {
    // Everything after `--` is the command, so the node can be omitted.
    const afterDashes = process.argv.slice(process.argv.indexOf('--') + 1);
    const hasNoNode = process.argv.includes('--') && afterDashes.length === words.length + 1;
    const status = await statusOf(name);
    const target = node === undefined || hasNoNode ? availableMaster(status) : nodeNamed(status, node);
    const call = { command: hasNoNode ? afterDashes : words };
    process.exitCode = await withSsh(status, identity, (ssh) => ssh(target, call));
  });

  command('tunnel <name>', 'bring a private API server to a local port, until Ctrl-C')
    .option('--port <port>', 'the local port', wholeNumber(1, 65_535), API_PORT)
    .action(async (name: string, { identity, port }: AccessOptions & { port: number }) => {
      const status = await statusOf(name);
      const { apiAddress } = status.network;
      const isOnHosts = status.nodes.some(({ login }) => login);
      const gateway = isOnHosts ? availableMaster(status) : gatewayOf(status);
      const apiPort = (isOnHosts && status.controlPlaneEndpoint?.port) || API_PORT;
      if (!apiAddress || !gateway)
        throw new SlipwayError(
          'InvalidInput',
          `Cluster ${name} has no ${apiAddress ? 'running gateway' : 'API'} to tunnel to.`,
        );
      console.error(
        `Tunnelling 127.0.0.1:${port} to the API of ${name}. Use: slipway kubeconfig ${name} --tunnel-port ${port}`,
      );
      const options = [
        '-N',
        '-o',
        'ExitOnForwardFailure=yes',
        '-L',
        `127.0.0.1:${port}:${apiAddress}:${apiPort}`,
      ];
      process.exitCode = await withSsh(status, identity, (ssh) => ssh(gateway, { options }));
    });

  command(
    'logs <name>',
    "collect the journal, the audit log and the logs of Slipway, cloud-init and kube-system's pods into a folder",
  )
    .option('--node <node>', 'from this node', list)
    .option('--pool <pool>', 'from this pool; by default, from the masters', list)
    .option('--dir <dir>', 'the folder; by default, a new one here')
    .addOption(outputOption())
    .action((name: string, options: LogOptions) =>
      reportingErrors(options, () => collectLogs(name, options)),
    );

  // Used as ssh's ProxyCommand when SLIPWAY_PROXY_URL is set.
  program.command('dial <address> <port>', { hidden: true }).action(async (address: string, port: string) => {
    const socket = await dial(address, Number(port), process.env.SLIPWAY_PROXY_URL);
    process.stdin.pipe(socket).pipe(process.stdout);
    socket.on('error', () => socket.destroy()).on('close', () => process.stdin.destroy());
  });
}

function statusOf(name: string): Promise<ClusterStatus> {
  return withSlipway((slipway) => slipway.status(name));
}

function nodeNamed({ name: cluster, nodes }: ClusterStatus, name: string): NodeStatus {
  const node = nodes.find((each) => each.name === name);
  if (node) return node;
  throw new SlipwayError('InvalidInput', `Cluster ${cluster} has no node ${name}. slipway nodes lists them.`);
}

/** Prefers a ready master, but accepts any that runs, because people log in when something is wrong. */
function availableMaster({ name, nodes }: ClusterStatus): NodeStatus {
  const masters = nodes.filter(({ role, vm }) => role === 'master' && vm === 'running');
  const master = masters.find(({ ready }) => ready) ?? masters[0];
  if (master) return master;
  throw new SlipwayError('Failed', `No master of cluster ${name} is running. slipway status says more.`);
}

async function collectLogs(name: string, options: LogOptions): Promise<void> {
  const { node: named = [], pool: pools = named.length > 0 ? [] : ['master'], identity } = options;
  const status = await statusOf(name);
  const empty = pools.find((pool) => !status.nodes.some((node) => node.pool === pool));
  if (empty) throw new SlipwayError('InvalidInput', `Cluster ${name} has no node in a pool ${empty}.`);
  const nodes = new Set([
    ...named.map((node) => nodeNamed(status, node)),
    ...status.nodes.filter(({ pool }) => pools.includes(pool)),
  ]);

  const { dir = `${name}-logs-${new Date().toISOString().replace(/[-:]|\.\d+/g, '')}` } = options;
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const limit = pLimit(CONCURRENT_LOGINS);
  const results = await withSsh(status, identity, (ssh) =>
    Promise.all([...nodes].map((node) => limit(collectFrom, ssh, node, dir))),
  );
  if (results.some(({ error }) => error)) process.exitCode = EXIT.failed;
  const lines = results.map(({ node, file, error }) => `${node}: ${error ?? file}`);
  print(options, { dir, nodes: results }, lines.join('\n'));
}

async function collectFrom(
  ssh: Ssh,
  node: NodeStatus,
  dir: string,
): Promise<{ node: string; file: string; error: string | null }> {
  const file = path.join(dir, `${node.name}.log`);
  try {
    // Make the file private, because logs can hold secrets. Never overwrite one: it may be all that remains of a
    // deleted host.
    const output = await open(file, 'wx', 0o600);
    const command = [asRoot(node.login?.user, 'bash -s collect-logs')];
    const code = await ssh(node, { command, input: SCRIPT, stdio: ['pipe', output.fd, 'inherit'] }).finally(
      () => output.close(),
    );
    return { node: node.name, file, error: code === 0 ? null : `ssh ended with status ${code}` };
  } catch (error) {
    return { node: node.name, file, error: messageOf(error) };
  }
}
