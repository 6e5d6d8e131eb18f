import { mayRestart, memberOf } from '../../../model/cluster/etcd';
import type { EtcdMember } from '../../../model/cluster/etcd';
import type { InPlaceWork, Machine } from '../../../model/cluster/node';
import { MASTER_POOL } from '../../../model/common/names';
import { ANNOTATIONS, STALE_TAINT } from '../../../model/kubernetes/nodes';
import type { LeasedContext } from '../../context/cluster';
import { patchNode } from '../../kubernetes/nodes';
import type { NodePatch } from '../../kubernetes/nodes';
import { assertOpen, untilOpen } from '../../runtime/wait';
import { kubernetesApi } from './control-plane';
import { awaitOtherApiServers, handOverLeadership, membersAround } from './etcd-peers';
import { apiServerHealth } from './health';

// Takes a drained node out of the cluster's work while it restarts, and puts it back.

/** A master stays a member of etcd. Its clients and etcd's leadership move to the others, if there are any. */
export async function suspend(cluster: LeasedContext, machine: Machine, work: InPlaceWork): Promise<void> {
  const mark = async (): Promise<void> =>
    patchNode(await kubernetesApi(cluster), machine.name, () => ({
      metadata: { annotations: { [ANNOTATIONS.retirement]: work } },
    }));
  if (machine.pool !== MASTER_POOL) return mark();

  const checkEtcd = async (): Promise<{ members: EtcdMember[]; own: EtcdMember }> => {
    const members = await membersAround(cluster, machine);
    const own = memberOf(members, machine);
    if (!own) throw new Error(`${machine.name} is not a member of etcd.`);
    assertOpen(mayRestart(members, own));
    return { members, own };
  };
  const before = await checkEtcd();
  await awaitOtherApiServers(cluster, before.members, before.own);
  await mark();
  if (before.members.length === 1) return;
  await cluster.provider.apiBalancer?.setServing(machine.name, false);
  // Look again, because a change of the balancer can take a minute.
  const { members, own } = await checkEtcd().catch(async (error: unknown) => {
    await serveAgain(cluster, machine);
    throw error;
  });
  if (own.leader) await handOverLeadership(cluster, machine, members, own);
}

/** The balancer's own probe keeps traffic from an API server that is not ready. */
export async function serveAgain({ provider }: LeasedContext, { name, pool }: Machine): Promise<void> {
  if (pool === MASTER_POOL) await provider.apiBalancer?.setServing(name, true);
}

export async function resume(
  cluster: LeasedContext,
  machine: Machine,
  { labels, annotations }: NodePatch['metadata'] = {},
): Promise<void> {
  await serveAgain(cluster, machine);
  // A lone master's Node cannot be written before that.
  if (machine.pool === MASTER_POOL)
    await untilOpen(() => apiServerHealth(cluster, machine), cluster.readyTimeout(MASTER_POOL));
  await patchNode(await kubernetesApi(cluster), machine.name, ({ spec }) => ({
    metadata: { labels, annotations: { ...annotations, [ANNOTATIONS.retirement]: 'restarted' } },
    spec: { taints: (spec?.taints ?? []).filter(({ key }) => key !== STALE_TAINT.key) },
  }));
}
