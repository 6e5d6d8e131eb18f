import type { Machine } from '../../../model/node';
import type { Cluster } from '../../cluster';
import { withoutSecrets } from '../../hosts/redact';
import { FAILED_HOST_LIMIT_MS } from './leave';

const QUOTED_CHARACTERS = 1200;

/** What a part of a master's control plane said as it exited, if one has. kubeadm itself only blames the kubelet. */
export async function crashOn({ hosts }: Cluster, master: Machine): Promise<string | undefined> {
  const { containers = [] } =
    (await hosts.tryCall(master, 'crashed-containers', {}, FAILED_HOST_LIMIT_MS)) ?? {};
  // The others exit too when the one that they need does, and come after it.
  const [first] = containers;
  if (!first) return undefined;
  const log = withoutSecrets(Buffer.from(first.log, 'base64').toString()).trim();
  return `${first.name} has exited on ${master.name}. Its log ends:\n${log.slice(-QUOTED_CHARACTERS)}\n`;
}
