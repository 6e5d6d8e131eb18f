import { memberOf, survivorOf } from '../../../model/cluster/etcd';
import type { EtcdMember } from '../../../model/cluster/etcd';
import type { Machine } from '../../../model/cluster/node';
import { allRecognised } from '../../../model/cluster/removal';
import { MASTER_POOL } from '../../../model/common/names';
import type { LeasedContext } from '../../context/cluster';
import { assertOpen, untilOpen, waitUpTo } from '../../runtime/wait';
import { etcdMembers, FAILED_HOST_LIMIT_MS } from './control-plane';
import { apiServerHealth } from './health';

// What a master needs of the others before it leaves or restarts.

const SURVIVOR_TIMEOUT_MS = 30_000;

/**
 * Lists etcd's members. A voter other than `leaving` counts as unhealthy once its VM is being stopped or deleted,
 * because it goes on answering for a while after someone has asked for that.
 */
export async function membersAround(cluster: LeasedContext, leaving: Machine): Promise<EtcdMember[]> {
  const members = await etcdMembers(cluster);
  const own = memberOf(members, leaving);
  if (!own?.voting) return members;
  return Promise.all(
    members.map(async (member) => {
      if (member === own || !member.voting || !member.healthy) return member;
      const { vm, isStopping } = await masterOf(cluster, member);
      return { ...member, healthy: vm === 'running' && !isStopping };
    }),
  );
}

export async function masterOf({ provider }: LeasedContext, { name }: EtcdMember): Promise<Machine> {
  const master = await provider.readMachine({ name, pool: MASTER_POOL });
  assertOpen(allRecognised([master]));
  return master;
}

/** Waits for the other masters' API servers, which may have failed since validation although etcd is healthy. */
export async function awaitOtherApiServers(
  cluster: LeasedContext,
  members: EtcdMember[],
  leaving: EtcdMember,
): Promise<void> {
  for (const member of members.filter(({ id, voting }) => voting && id !== leaving.id)) {
    const master = await masterOf(cluster, member);
    await untilOpen(
      () => apiServerHealth(cluster, master),
      waitUpTo(cluster.services.intervals, SURVIVOR_TIMEOUT_MS),
    );
  }
}

/**
 * Without this, etcd would have no leader for the second or two that an election takes.
 * @see https://etcd.io/docs/v3.6/op-guide/runtime-configuration/
 */
export async function handOverLeadership(
  { hosts }: LeasedContext,
  machine: Machine,
  members: EtcdMember[],
  own: EtcdMember,
): Promise<void> {
  await hosts.tryCall(
    machine,
    'etcd-move-leader',
    { id: survivorOf(members, own).id },
    2 * FAILED_HOST_LIMIT_MS,
  );
}
