import type { Machine } from '../../model/cluster/node';
import { GATEWAY_POOL } from '../../model/common/names';
import type { Login } from '../../model/spec/inventory';

export const SSH_PORT = 22;

export interface SshTarget {
  name: string;
  address: string;
  port: number;
  /** Default: the user that Slipway makes on its own VMs. */
  user?: string;
  /** The pinned key, as `ssh-ed25519 AAAA…`. The host must present exactly this key. */
  hostKey: string;
  via?: SshTarget;
  /** Commands of different lanes do not share a connection, and so never wait for each other's sessions. */
  lane?: string;
}

export function targetOf({
  name,
  pool,
  vm,
  address: privateAddress,
  publicAddress,
  hostKey,
  login,
}: Machine): SshTarget {
  if (vm === 'unrecognised')
    throw new Error(
      login ? `Host ${name} has lost the cluster's claim.` : `The VM of ${name} lacks the cluster's tags.`,
    );
  if (vm === 'absent') throw new Error(`The VM of ${name} is off or gone.`);
  if (login) return targetFor(name, login);
  const address = pool === GATEWAY_POOL ? publicAddress : privateAddress;
  if (address === undefined || hostKey === undefined)
    throw new Error(`${name} has no address or no pinned host key.`);
  return { name, address, port: SSH_PORT, hostKey };
}

export function targetFor(name: string, { hostKey, jumpHost, ...place }: Login): SshTarget {
  if (hostKey === undefined) throw new Error(`The spec has no hostKey for ${name}.`);
  return { name, ...place, hostKey, via: jumpHost && jumpTarget(jumpHost) };
}

export function jumpTarget(jumpHost: Login): SshTarget {
  return targetFor('the jump host', jumpHost);
}

/** A host that root logs in to need not have sudo. */
export function asRoot(user: string | undefined, command: string): string {
  return user === 'root' ? command : `sudo ${command}`;
}
