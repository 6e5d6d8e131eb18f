import { hasEvenVoters, mayRemove, memberOf, survivorOf } from '../../../model/cluster/etcd';
import type { EtcdMember } from '../../../model/cluster/etcd';
import { NOT_JOINED } from '../../../model/cluster/node';
import type { Machine } from '../../../model/cluster/node';
import { reaching } from '../../../model/cluster/record';
import { MASTER_POOL } from '../../../model/common/names';
import { internalApiUrl } from '../../../model/kubernetes/kubeadm';
import { ANNOTATIONS, membershipOf } from '../../../model/kubernetes/nodes';
import type { LeasedContext } from '../../context/cluster';
import type { Kubernetes } from '../../kubernetes/connections';
import { deleteNode, patchNode, readNode, SYSTEM } from '../../kubernetes/nodes';
import { revokeToken } from '../../kubernetes/tokens';
import { assertOpen } from '../../runtime/wait';
import { etcdMembers, FAILED_HOST_LIMIT_MS, kubernetesApi } from './control-plane';
import { awaitOtherApiServers, handOverLeadership, masterOf, membersAround } from './etcd-peers';

/** Takes a master out of service and then out of etcd, so that clients have moved before its member is removed. */
export async function leave(
  cluster: LeasedContext,
  machine: Machine,
  { keepsKubelet = false } = {},
): Promise<void> {
  if (machine.pool !== MASTER_POOL) return;
  const { hosts, provider } = cluster;
  const kubernetes = await kubernetesApi(cluster);
  const node = await readNode(kubernetes, machine.name);
  const { joinStage, retirement } = node ? membershipOf(node) : NOT_JOINED;
  const undoingJoin = joinStage !== 'valid';
  const hasBegun = retirement === 'leaving';

  const readMembers = async (): Promise<{ members: EtcdMember[]; own?: EtcdMember }> => {
    const members = await membersAround(cluster, machine);
    const own = memberOf(members, machine);
    if (own) assertOpen(mayRemove(members, own, { undoingJoin }));
    return { members, own };
  };
  const before = await readMembers();
  if (before.own?.healthy && !undoingJoin && !hasBegun)
    await awaitOtherApiServers(cluster, before.members, before.own);

  // An unreachable host must not block the removal of a dead etcd member, or of a master that has left etcd.
  const mayBeUnreachable = before.own ? before.own.voting && !before.own.healthy : hasBegun;
  const onHost = async (verb: 'halt-join' | 'stop-control-plane'): Promise<void> => {
    if (machine.vm !== 'running' || machine.hostKey === undefined) return;
    if (undoingJoin) return void (await hosts.tryCall(machine, verb, {}, FAILED_HOST_LIMIT_MS));
    try {
      await hosts.call(machine, verb, {});
    } catch (error) {
      if (!mayBeUnreachable) throw error;
    }
  };

  // A join that is still running could add or promote an etcd member after the reads below.
  await onHost('halt-join');
  if (before.own?.voting && machine.version) await cluster.amend(reaching(cluster.record, [machine.version]));
  await patchNode(kubernetes, machine.name, () => ({
    metadata: { annotations: { [ANNOTATIONS.retirement]: 'leaving' } },
  }));
  const leaveService = async (): Promise<void> => {
    await provider.apiBalancer?.setServing(machine.name, false);
    const server = internalApiUrl(cluster.record);
    if (keepsKubelet) await hosts.tryCall(machine, 'use-balancer', { server }, 2 * FAILED_HOST_LIMIT_MS);
    await onHost('stop-control-plane');
  };
  // When undoing a join, leave etcd first: the master has few clients or none, and its vote is the greater risk.
  if (!undoingJoin) await leaveService();
  let { members, own } = await readMembers();
  if (own?.leader) {
    await handOverLeadership(cluster, machine, members, own);
    ({ members, own } = await readMembers());
  }
  if (own) await removeMember(cluster, machine, members, own);
  await (undoingJoin ? leaveService() : unlistApiServer(kubernetes, machine));
}

/** Its kubelet cannot report that the pod has ended, and kubeadm upgrades no add-on while an old one is listed. */
async function unlistApiServer({ core }: Kubernetes, { name }: Machine): Promise<void> {
  const pod = { namespace: SYSTEM, name: `kube-apiserver-${name}`, body: { gracePeriodSeconds: 0 } };
  // If this is refused, the pod goes with its Node, and the add-ons wait for that.
  await core.deleteNamespacedPod(pod).catch(() => undefined);
}

async function removeMember(
  cluster: LeasedContext,
  machine: Machine,
  members: EtcdMember[],
  own: EtcdMember,
): Promise<void> {
  await cluster.hosts.call(await masterOf(cluster, survivorOf(members, own)), 'etcd-remove', { id: own.id });
  if (memberOf(await etcdMembers(cluster), machine))
    throw new Error(`${machine.name} is still a member of etcd.`);
}

/**
 * Removes a master from etcd early, unless it is one of an odd number of voters. Its kubelet switches to the load
 * balancer, so that the drain can continue. Resolves to whether the master is out of etcd.
 */
export async function stepDown(cluster: LeasedContext, machine: Machine): Promise<boolean> {
  if (machine.pool !== MASTER_POOL) return false;
  const members = await etcdMembers(cluster);
  if (memberOf(members, machine)?.voting && !hasEvenVoters(members)) return false;
  await leave(cluster, machine, { keepsKubelet: true });
  return true;
}

export async function forget(cluster: LeasedContext, { name }: Machine): Promise<void> {
  const kubernetes = await kubernetesApi(cluster);
  await revokeToken(kubernetes, name);
  await deleteNode(kubernetes, name);
}
