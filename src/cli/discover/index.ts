import type { Command } from 'commander';
import { wholeNumber } from '../arguments';
import { outputOption, reportingErrors } from '../output';
import type { DiscoverOptions } from './discover';

export function addDiscoverCommand(program: Command): void {
  program
    .command('discover')
    .description(
      'report on a running kubeadm cluster and print its spec; it changes nothing, and needs no Temporal',
    )
    .requiredOption('--host <address>', 'one of its masters')
    .option('--name <name>', "the name for the spec (default: kubeadm's name for the cluster)")
    .option('--user <user>', 'root, or a user with sudo and no password (default: root)')
    .option('--port <port>', "SSH's port (default: 22)", wholeNumber())
    .option('--jump-host <[user@]address[:port]>', 'a host through which SSH reaches the nodes')
    .option(
      '-i, --identity <file>',
      "a private key (default: the worker's, ~/.ssh/id_ed25519, ~/.ssh/id_rsa and the SSH agent's)",
    )
    .option('-y, --yes', "trust the hosts' keys without asking")
    .addOption(outputOption())
    .action((options: DiscoverOptions) =>
      reportingErrors(options, async () => (await import('./discover.js')).runDiscover(options)),
    );
}
