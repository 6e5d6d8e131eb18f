import pLimit from 'p-limit';
import type { Machine } from '../../model/cluster/node';
import { Blocked, messageOf, someOf } from '../../model/common/errors';
import { closed } from '../../model/common/obstacle';
import { CONCURRENT_HOSTS } from '../runtime/concurrency';
import type { HeldCluster } from './cluster';
import { observe } from './observe';

/** cloud-init writes the keys in any order. */
function linesOf(base64: string): string {
  return Buffer.from(base64, 'base64').toString().split('\n').sort().join();
}

/** Sets a host's authorized keys to exactly the worker's first key and the spec's keys. */
export async function authorizeKeysOn(
  { hosts, authorizedKeys }: HeldCluster,
  machine: Machine,
): Promise<void> {
  const content = Buffer.from(authorizedKeys.map((key) => `${key}\n`).join('')).toString('base64');
  if (linesOf((await hosts.call(machine, 'read-keys', {})).content) !== linesOf(content))
    await hosts.call(machine, 'write-keys', { content });
}

export async function authorizeKeys(cluster: HeldCluster): Promise<void> {
  const authorize = async (machine: Machine): Promise<string[]> => {
    try {
      await authorizeKeysOn(cluster, machine);
      return [];
    } catch (error) {
      // Ignore a VM that is off or gone: it is about to be replaced.
      return (await cluster.provider.readMachine(machine)).vm === 'running' ? [messageOf(error)] : [];
    }
  };
  const limit = pLimit(CONCURRENT_HOSTS);
  const machines = (await observe(cluster)).nodes.filter(({ hostKey }) => hostKey !== undefined);
  const failures = (await Promise.all(machines.map((machine) => limit(authorize, machine)))).flat();
  if (failures.length === 0) return;
  throw new Blocked(
    closed(
      `The SSH keys could not be set on every host: ${someOf(failures, '; ')}.`,
      'Fix that host, stop its VM so that it is replaced, or send force to leave its keys as they are.',
      { forcible: true },
    ),
  );
}
