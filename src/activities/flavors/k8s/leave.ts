import { mayRemove, memberOf, survivorOf } from '../../../model/etcd';
import type { EtcdMember } from '../../../model/etcd';
import { ANNOTATIONS, membershipOf } from '../../../model/kubernetes/nodes';
import { MASTER_POOL } from '../../../model/names';
import type { Machine } from '../../../model/node';
import { reaching } from '../../../model/record';
import { readMachine } from '../../azure/machines';
import { setServing } from '../../azure/provision';
import type { HeldCluster } from '../../cluster';
import { deleteNode, patchNode, readNode } from '../../kubernetes/nodes';
import { revokeToken } from '../../kubernetes/tokens';
import { assertOpen } from '../../wait';
import { etcdMembers, kubernetesApi } from './control-plane';

export async function leave(cluster: HeldCluster, machine: Machine): Promise<void> {
  if (machine.pool !== MASTER_POOL) return;
  const node = await readNode(await kubernetesApi(cluster), machine.name);
  await leaveControlPlane(cluster, machine, { undoingJoin: !node || membershipOf(node).stage !== 'valid' });
}

/** Takes a master out of service and out of etcd. Clients have moved on before its member goes. */
export async function leaveControlPlane(
  cluster: HeldCluster,
  machine: Machine,
  purpose: { undoingJoin: boolean },
): Promise<void> {
  const { hosts } = cluster;
  const readMembers = async (): Promise<{ members: EtcdMember[]; own?: EtcdMember }> => {
    const members = await etcdMembers(cluster);
    const own = memberOf(members, machine);
    if (own) assertOpen(mayRemove(members, own, purpose));
    return { members, own };
  };

  const before = await readMembers();
  const isDead = before.own?.voting === true && !before.own.healthy;
  const onHost = async (verb: 'halt-join' | 'stop-control-plane'): Promise<void> => {
    if (machine.vm !== 'running' || machine.hostKey === undefined) return;
    try {
      await hosts.call(machine, verb, {});
    } catch (error) {
      // A host that hangs must not keep its dead member in etcd.
      if (!isDead && !(await isLeaving(cluster, machine, before.own))) throw error;
    }
  };

  // A join that still ran could add or promote a member after the reads below.
  await onHost('halt-join');
  if (before.own?.voting && machine.version) await cluster.amend(reaching(cluster.record, [machine.version]));
  await patchNode(await kubernetesApi(cluster), machine.name, () => ({
    metadata: { annotations: { [ANNOTATIONS.retirement]: 'leaving' } },
  }));
  await setServing(cluster.resources, machine.name, false);
  await onHost('stop-control-plane');

  const { members, own } = await readMembers();
  if (!own) return;
  const survivor = survivorOf(members, own);
  if (own.leader) await hosts.call(machine, 'etcd-move-leader', { id: survivor.id });
  await hosts.call(
    await readMachine(cluster.resources, { name: survivor.name, pool: MASTER_POOL }),
    'etcd-remove',
    { id: own.id },
  );
  if (memberOf(await etcdMembers(cluster), machine))
    throw new Error(`${machine.name} is still a member of etcd.`);
}

/** Whether an earlier attempt already took this master out of etcd. */
async function isLeaving(cluster: HeldCluster, { name }: Machine, member?: EtcdMember): Promise<boolean> {
  const node = await readNode(await kubernetesApi(cluster), name);
  return !member && node !== undefined && membershipOf(node).retirement === 'leaving';
}

export async function forget(cluster: HeldCluster, { name }: Machine): Promise<void> {
  const kubernetes = await kubernetesApi(cluster);
  await revokeToken(kubernetes, name);
  await deleteNode(kubernetes, name);
}
