import path from 'node:path';
import { fingerprintOf } from '../activities/ssh/host-keys';
import { parse } from '../model/common/parse';
import type { Login } from '../model/spec/inventory';
import { hostsSection } from '../model/spec/inventory-schema';
import type { HostsSection } from '../model/spec/inventory-schema';
import { ask } from './confirmation';
import { defaultServeFolder, FILES } from './serve/folder';

// What the commands share that log in to hosts before there is a spec.

export const CONCURRENT_SCANS = 8;

export interface LoginOptions {
  user?: string;
  port?: number;
  jumpHost?: string;
  yes?: boolean;
}

export function hostsSectionOf({ user, port, jumpHost = '' }: LoginOptions): HostsSection {
  const [, jumpUser, address, jumpPort] = /^(?:(.*)@)?(.*?)(?::(\d+))?$/.exec(jumpHost) ?? [];
  const jump = address ? { address, user: jumpUser, port: jumpPort } : undefined;
  return parse(hostsSection, { user, port, jumpHost: jump }, 'The login');
}

export function workerKeyFile(): string {
  return process.env.SLIPWAY_SSH_KEY_FILE || path.join(defaultServeFolder(), FILES.sshKey);
}

/** Shows the fingerprints of the hosts' keys, and resolves to why they may not be trusted, or to undefined. */
export async function whyKeysAreUnconfirmed(logins: Login[], yes = false): Promise<string | undefined> {
  const width = Math.max(...logins.map(({ address }) => address.length));
  console.error(
    [
      'The hosts present these keys. On each, ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub shows its own.',
      ...logins.map(
        ({ address, hostKey = '' }) =>
          `  ${address.padEnd(width)}  ${fingerprintOf(hostKey)} (${hostKey.split(' ')[0]})`,
      ),
    ].join('\n'),
  );
  if (yes) return undefined;
  if (!process.stdin.isTTY) return 'the keys need confirmation. Compare them, and add --yes.';
  return /^y(es)?$/i.test(await ask('Are they right? Type yes to trust them: '))
    ? undefined
    : 'the keys were not confirmed.';
}
